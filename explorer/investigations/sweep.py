"""A kernel at each combination of some constexprs and options, each point checked."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from explorer.investigations.base import (
    SECONDS,
    TIME_LIMIT,
    Input,
    Question,
    Report,
    Status,
    investigation,
    typed_value,
    with_values,
)
from explorer.investigations.resources import figures_in, format_amount, resources
from explorer.investigations.run import run_variant
from explorer.investigations.run.result import SIGNS
from explorer.investigations.run.verdict import check
from explorer.render import charts
from explorer.render.markup import Html, adopt_link, paragraph, table, tag
from explorer.render.text import aligned, duration
from explorer.running import jobs
from explorer.running.specialisation import TIMEOUT, check_seconds
from explorer.variants.variant import Variant

_PLOTTED_LINES = 4  # More cannot be told apart, and the table's bars serve alone.


@dataclass(frozen=True)
class Point:
    """`verdict` is a run's. Where the target cannot run, it is "unchecked" and there are only resources.

    A point that does not fit the card is an "error", with or without a GPU.
    """

    settings: Mapping[str, Any]
    verdict: str
    seconds: float | None = None
    message: str = ""
    resources: Mapping[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()  # The run's.
    notes: tuple[str, ...] = ()  # The variant's, such as an edit that these settings set aside.

    @property
    def is_sound(self) -> bool:
        return self.verdict == "match" and not self.warnings

    @property
    def remarks(self) -> tuple[str, ...]:
        """All that must be known besides its verdict and figures."""
        problem = self.message.partition("\n")[0] * (self.verdict != "match")
        said = dict.fromkeys(filter(None, (problem, *self.warnings, *self.notes)))
        return tuple(each for each in said if not any(each != other and each in other for other in said))


@dataclass(frozen=True)
class Sweep(Report):
    """`metric` is "seconds", or "instructions" if no point could run. `points` are in the order tried."""

    names: tuple[str, ...]
    metric: str
    points: tuple[Point, ...]

    also_in_json = ("best",)

    @property
    def status(self) -> Status:
        if self.best:
            return Status.OK
        doubtful = any(point.verdict in ("match", "unchecked") for point in self.points)
        return Status.UNCHECKED if doubtful else Status.FAILED

    @property
    def best(self) -> Point | None:
        """The fastest point that matches its reference with no warning."""
        return next((point for _, point in self._ranked() if point.is_sound), None)

    def adopt(self, variant: Variant, key: str) -> Variant:
        return with_values(variant, self.points[int(key)].settings)

    def _amount(self, point: Point) -> float | None:
        return point.seconds if self.metric == "seconds" else point.resources.get(self.metric)

    def _ranked(self) -> list[tuple[int, Point]]:
        """Each point with its index: the more trusted first, and of those the faster."""

        def rank(entry: tuple[int, Point]) -> tuple[int, bool, float]:
            point = entry[1]
            trust = ("match", "unchecked", "mismatch", "error").index(point.verdict)
            return trust, bool(point.warnings), self._amount(point) or 0.0

        return sorted(enumerate(self.points), key=rank)

    def _shared_remarks(self) -> list[str]:
        """Those of every point that compiled, which are said once."""
        first, *others = [point.remarks for point in self.points if point.resources] or [()]
        return [remark for remark in first if others and all(remark in each for each in others)]

    def __str__(self) -> str:
        figures = figures_in((point.resources for point in self.points), besides="")
        best, shared = self.best, self._shared_remarks()
        rows = (
            [
                *(point.settings.get(name, "") for name in self.names),
                duration(point.seconds) if point.seconds else "",
                *(point.resources.get(name, "") for name in figures),
                _check_of(point),
                " ".join(["best"] * (point is best) + [each for each in point.remarks if each not in shared]),
            ]
            for _, point in self._ranked()
        )
        return "\n".join([aligned([[*self.names, "time", *figures, "verdict", ""], *rows]), *shared])

    def html(self) -> Html:
        figures = figures_in((point.resources for point in self.points), besides=self.metric)
        best, shared = self.best, self._shared_remarks()
        longest = max((self._amount(point) or 0 for point in self.points), default=0)
        rows = [
            (
                *(point.settings.get(name) for name in self.names),
                (amount := self._amount(point))
                and charts.bar(0, amount, 0, longest, faint=point is not best),
                amount and tag("b" if point is best else "span", format_amount(self.metric, amount)),
                *(point.resources.get(name) for name in figures),
                _draw_check(point),
                point.verdict != "error" and adopt_link("Use", str(index)),
                [
                    point is best and tag("b.tx-best", "★ best"),
                    (tag("div.tx-wraps", each[:300]) for each in point.remarks if each not in shared),
                ],
            )
            for index, point in self._ranked()
        ]
        measure, *others = (
            name.replace("_", " ").capitalize()
            for name in ("time" if self.metric == "seconds" else self.metric, *figures)
        )
        listed = table([*self.names, measure, "", *others, "Check", "", ""], rows)
        return tag("div.tx-stack", map(paragraph, shared), tag("div.tx-beside", listed, self._plot(measure)))

    def _plot(self, measure: str) -> Html | None:
        counts = {name: len({str(point.settings.get(name)) for point in self.points}) for name in self.names}
        across, *others = sorted(counts, key=lambda name: -counts[name]) or [""]
        dots = [
            charts.Dot(
                str(point.settings.get(across)),
                amount,
                ", ".join(f"{name}={point.settings.get(name)}" for name in others if counts[name] > 1),
                wrong=point.verdict == "mismatch" or bool(point.warnings),
            )
            for point in self.points
            if point.verdict != "error" and (amount := self._amount(point))
        ]
        if not 0 < len({dot.series for dot in dots}) <= _PLOTTED_LINES:
            return None
        return charts.line_plot(dots, across, measure, lambda amount: format_amount(self.metric, amount))


def _check_of(point: Point) -> str:
    return "match, with a warning" if point.verdict == "match" and point.warnings else point.verdict


def _draw_check(point: Point) -> Html:
    if point.verdict == "match" and point.warnings:
        return tag("span.tx-doubt", f"⚠ {_check_of(point)}", title=point.message)
    style = "span.tx-minus" if point.verdict in ("mismatch", "error") else "span"
    return tag(style, f"{SIGNS[point.verdict]} {point.verdict}", title=point.message)


def lists_of(values: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    axes = {}
    for name, axis in values.items():
        axes[name] = [] if isinstance(axis, str) or not isinstance(axis, Iterable) else list(axis)
        if not axes[name]:
            raise ValueError(f"Give {name} a list of the values to try, not {axis!r}.")
    return axes


def combinations(values: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    axes = lists_of(values)
    return [dict(zip(axes, chosen, strict=True)) for chosen in itertools.product(*axes.values())]


def read_lists(typed: Sequence[str]) -> dict[str, list[Any]]:
    """From words such as BLOCK=64,128. A name that is given twice has the values of both."""
    lists: dict[str, list[Any]] = {}
    for name, _, text in (each.partition("=") for each in typed):
        lists.setdefault(name, []).extend(typed_value(one) for one in text.split(",") if one.strip())
    return lists


_VALUES = Input(
    "values",
    "such as BLOCK=64,128; by default, the autotuner's configs",
    read_lists,
    many=True,
    field="settings",
)


@investigation("Sweep", Question.FASTER, "Try them all", [_VALUES, SECONDS, TIME_LIMIT])
def sweep(
    variant: Variant,
    values: Mapping[str, Iterable[Any]] | None = None,
    seconds: float = 0.1,
    timeout: float = TIMEOUT,
) -> Sweep:
    """Checks and times every combination of some constexprs and options. Separate values with commas."""
    variant.origin.check_names(variant.target, list(values or ()))
    settings = combinations(values) if values else variant.origin.configs
    check_seconds("seconds", seconds)
    check_seconds("timeout", timeout)
    if not settings:
        raise ValueError(
            "Name what to sweep, as in sweep(BLOCK=[64, 128, 256]): there is no autotuner's list."
        )
    points = []
    with jobs.task(len(settings)) as report:
        for done, chosen in enumerate(settings):
            report(", ".join(f"{name}={value}" for name, value in chosen.items()), done)
            points.append(_measure(variant, chosen, seconds, timeout))
    names = tuple(dict.fromkeys(name for chosen in settings for name in chosen))
    timed = any(point.seconds is not None for point in points)
    return Sweep(names, "seconds" if timed else "instructions", tuple(points))


def _measure(start: Variant, chosen: Mapping[str, Any], seconds: float, timeout: float) -> Point:
    try:
        variant = with_values(start, chosen)
        trace = variant.compile()
    except ValueError as error:
        return Point(chosen, "error", message=str(error))
    specialisation = variant.specialisation
    used = resources(variant)
    figures = used.meaningful
    if used.cannot_launch:
        return Point(chosen, "error", None, " ".join(used.cannot_launch), figures, (), variant.notes)
    if not trace.error and specialisation.why_not_runnable:
        return Point(chosen, "unchecked", None, specialisation.why_not_runnable, figures, (), variant.notes)
    result = run_variant(variant, None, None, timeout, seconds)
    if result.ok and result.interpreted and specialisation.notes:
        # On a fixed grid, smaller blocks do part of the work, and so does the interpreter.
        as_written = replace(specialisation, reference=start.specialisation.reference)
        if not check(as_written, trace, timeout=timeout, budget=0.0).ok:
            message = f"It does not write what the launch as written does. {specialisation.notes[0]}"
            result = replace(result, verdict="mismatch", message=message)
    return Point(
        chosen,
        result.verdict,
        result.seconds or None,
        result.message,
        figures,
        result.warnings,
        variant.notes,
    )
