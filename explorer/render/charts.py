"""Bars and line plots, as HTML and SVG that follow the notebook's theme."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from explorer.render.markup import Html, tag

_WIDTH, _HEIGHT = 380, 190
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 14, 10, 36
_MARKERS = "●■▲◆▼★"  # Series differ by shape as well as by colour.


class Dot(NamedTuple):
    category: str
    value: float
    series: str
    wrong: bool


def bar(start: float, stop: float, low: float, high: float, faint: bool) -> Html:
    """A bar from `start` to `stop`, on a track from `low` to `high`."""
    scale = 100 / ((high - low) or 1)
    place = f"left: {(start - low) * scale:.1f}%; width: {(stop - start) * scale:.1f}%"
    return tag("div.tx-track", tag("i.tx-faint" if faint else "i", style=place))


def line_plot(dots: Sequence[Dot], across: str, up: str, written: Callable[[float], str]) -> Html:
    """Over evenly spaced categories, on a log scale if values lie far apart. A wrong result is a cross."""
    categories = list(dict.fromkeys(dot.category for dot in dots))
    series = list(dict.fromkeys(dot.series for dot in dots))
    low, high = min(dot.value for dot in dots), max(dot.value for dot in dots)
    if high > 20 * low:
        scale: Callable[[float], float] = math.log10
        ticks = [10.0**power for power in range(math.floor(scale(low)), math.ceil(scale(high)) + 1)]
    else:
        scale, power = float, 10 ** math.floor(math.log10(high / 4))
        step = next(power * factor for factor in (1, 2, 5, 10) if 4 * power * factor >= high)
        ticks = [step * tick for tick in range(math.ceil(high / step) + 1)]

    def x(category: str) -> float:
        return round(
            _LEFT + (_WIDTH - _LEFT - _RIGHT) * (categories.index(category) + 0.5) / len(categories), 1
        )

    def y(value: float) -> float:
        share = (scale(value) - scale(ticks[0])) / (scale(ticks[-1]) - scale(ticks[0]))
        return round(_HEIGHT - _BOTTOM - (_HEIGHT - _BOTTOM - _TOP) * share, 1)

    def axes() -> Iterator[Html]:
        for value in ticks:
            yield tag("line", x1=_LEFT, x2=_WIDTH - _RIGHT, y1=y(value), y2=y(value))
            yield tag("text", written(value) if value else 0, x=_LEFT - 6, y=y(value), text_anchor="end")
        for category in categories:
            yield tag("text", category, x=x(category), y=_HEIGHT - _BOTTOM + 12, text_anchor="middle")
        yield tag("text", across, x=(_LEFT + _WIDTH - _RIGHT) / 2, y=_HEIGHT - 8, text_anchor="middle")

    def line(number: int, name: str) -> Iterator[Html]:
        own = [dot for dot in dots if dot.series == name]
        yield tag(
            "polyline", points=" ".join(f"{x(dot.category)},{y(dot.value)}" for dot in own if not dot.wrong)
        )
        for dot in own:
            marker = "✖" if dot.wrong else _MARKERS[number % len(_MARKERS)]
            title = tag("title", f"{across}={dot.category} {name}: {written(dot.value)}")
            yield tag("text", marker, title, x=x(dot.category), y=y(dot.value), text_anchor="middle")

    lines = (tag("g.tx-series", line(number, name), style=hue(number)) for number, name in enumerate(series))
    legend = (
        tag("span.tx-series", f"{_MARKERS[number % len(_MARKERS)]} {name} ", style=hue(number))
        for number, name in enumerate(series)
        if name
    )
    plot = tag(
        "svg.tx-chart",
        axes(),
        lines,
        width=_WIDTH,
        height=_HEIGHT,
        role="img",
        aria_label=f"{up} by {across}",
    )
    return tag("figure", tag("figcaption.tx-muted", up), plot, tag("figcaption.tx-legend", legend))


def hue(number: int) -> str:
    """A style that gives neighbouring numbers distant colours."""
    return f"--tx-hue: {(215 + number * 137) % 360}"
