"""One snapshot, with its heading and pictures, as every report of values shows it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from explorer.investigations.values.pictures import value_picture
from explorer.investigations.values.series import Series, Snapshot
from explorer.investigations.values.summaries import summarise, time_of
from explorer.render.markup import Html, joined, python_line, tag


def line_name(series: Series) -> str:
    return f"line {series.place.line}" if series.place else ""


def snapshot_html(
    title: str,
    series: Series,
    snapshot: Snapshot | None,
    lane: tuple[int, ...] | None = None,
    leading: tuple[int, ...] | None = None,
    corner: tuple[int, ...] | None = None,
    links: bool = False,
    figures: Sequence[Html] = (),
) -> Html:
    """`lane` is outlined, and is in view unless the `leading` indices or the `corner` lead elsewhere."""
    facts = [series.place and python_line(*series.place), series.type]
    facts += (
        [time_of(series, snapshot), summarise(series, snapshot)]
        if snapshot
        else ["this program did not reach it"]
    )
    heading = tag("p", tag("code.tx-values-name", title), ([" · ", each] for each in facts if each))
    if snapshot is None:
        return heading
    shape, marked = snapshot.data.shape, np.zeros(snapshot.data.shape, bool)
    if lane is not None:
        marked[lane] = True
    given = (*(leading or lane or ()), *[0] * len(shape))
    part = tuple(min(index, size - 1) for index, size in zip(given, shape[:-2], strict=False))
    top, left = (0, 0, *(corner or lane or ()))[-2:]

    def picture(data: np.ndarray, caption: str) -> Html:
        caption += f" [{', '.join(map(str, part))}, :, :]" * bool(part)
        drawn = value_picture(
            data[*part, ...], ~snapshot.active[*part, ...], (top, left), marked[*part, ...], links
        )
        return joined(bool(caption) and tag("p.tx-muted", caption), drawn)

    argument = getattr(snapshot.data, "argument", None)
    return joined(
        heading,
        bool(figures) and tag("div.tx-beside", figures),
        snapshot.moved is not None and picture(snapshot.moved, "What it writes"),
        bool(shape) and picture(snapshot.data, f"Elements from {argument}" if argument else ""),
    )
