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
)
from explorer.investigations.resources import figures_in, format_amount
from explorer.investigations.run import run_variant
from explorer.investigations.run.result import SIGNS
from explorer.investigations.run.verdict import check
from explorer.render import charts
from explorer.render.markup import Html, table, tag
from explorer.render.text import aligned, duration
from explorer.running import jobs
from explorer.running.specialisation import TIMEOUT, check_seconds
from explorer.variants.variant import Variant


@dataclass(frozen=True)
class Point:
    """`verdict` is a run's. Where the target cannot run, it is "unchecked" and there are only resources."""

    settings: Mapping[str, Any]
    verdict: str
    seconds: float | None = None
    message: str = ""
    resources: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Sweep(Report):
    """`metric` is "seconds", or "instructions" if no point could run."""

    names: tuple[str, ...]
    metric: str
    points: tuple[Point, ...]

    also_in_json = ("best",)

    @property
    def status(self) -> Status:
        if self.best:
            return Status.OK
        return (
            Status.UNCHECKED if any(point.verdict == "unchecked" for point in self.points) else Status.FAILED
        )

    @property
    def best(self) -> Point | None:
        """The fastest point that matches its reference."""
        right = (point for point in self.points if point.verdict == "match")
        return min(right, key=lambda point: point.seconds or 0.0, default=None)

    def __str__(self) -> str:
        wanted = ("instructions", "registers", "spills", "shared_memory")
        figures = [name for name in wanted if any(name in point.resources for point in self.points)]
        rows = (
            [
                *(point.settings.get(name, "") for name in self.names),
                duration(point.seconds) if point.seconds else "",
                *(point.resources.get(name, "") for name in figures),
                point.verdict,
                "best" if point is self.best else point.message[:100] * (point.verdict != "match"),
            ]
            for point in self.points
        )
        return aligned([[*self.names, "time", *figures, "verdict", ""], *rows])

    def html(self) -> Html:
        def value(point: Point) -> float | None:
            return point.seconds if self.metric == "seconds" else point.resources.get(self.metric)

        figures = figures_in((point.resources for point in self.points), besides=self.metric)
        rows = [
            (
                *(point.settings.get(name) for name in self.names),
                tag("b" if point is self.best else "span", format_amount(self.metric, amount))
                if (amount := value(point))
                else "",
                *(point.resources.get(name) for name in figures),
                tag(
                    "span.tx-minus" if point.verdict in ("mismatch", "error") else "span",
                    f"{SIGNS[point.verdict]} {point.verdict}",
                    title=point.message,
                ),
                "fastest"
                if point is self.best
                else tag("span.tx-wraps", point.message[:80] * (point.verdict == "error")),
            )
            for point in self.points
        ]
        counts = {name: len({str(point.settings.get(name)) for point in self.points}) for name in self.names}
        across, *others = sorted(counts, key=lambda name: -counts[name]) or [""]
        dots = [
            charts.Dot(
                str(point.settings.get(across)),
                amount,
                ", ".join(f"{name}={point.settings.get(name)}" for name in others),
                wrong=point.verdict == "mismatch",
            )
            for point in self.points
            if (amount := value(point))
        ]
        names = [
            name.replace("_", " ").capitalize()
            for name in ("time" if self.metric == "seconds" else self.metric, *figures)
        ]
        plot = (
            charts.line_plot(dots, across, names[0], lambda amount: format_amount(self.metric, amount))
            if dots
            else None
        )
        return tag("div.tx-beside", plot, table([*self.names, *names, "Check", ""], rows))


def combinations(values: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    axes = {}
    for name, axis in values.items():
        axes[name] = [] if isinstance(axis, str) or not isinstance(axis, Iterable) else list(axis)
        if not axes[name]:
            raise ValueError(f"Give {name} a list of the values to try, not {axis!r}.")
    return [dict(zip(axes, chosen, strict=True)) for chosen in itertools.product(*axes.values())]


def _read_lists(typed: Sequence[str]) -> dict[str, list[Any]]:
    lists = (each.partition("=") for each in typed)
    return {name: [typed_value(one) for one in text.split(",") if one.strip()] for name, _, text in lists}


_VALUES = Input(
    "values",
    "such as BLOCK=64,128; by default, the autotuner's configs",
    _read_lists,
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
        raise ValueError("Name what to sweep, as in sweep(BLOCK=[64, 128, 256]).")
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
        variant = start.with_settings(chosen)
        trace = variant.compile()
    except ValueError as error:
        return Point(chosen, "error", message=str(error))
    specialisation = variant.specialisation
    resources = specialisation.resources(trace)
    if not trace.error and specialisation.why_not_runnable:
        return Point(chosen, "unchecked", None, specialisation.why_not_runnable, resources)
    result = run_variant(variant, None, None, timeout, seconds)
    if result.ok and result.interpreted and specialisation.notes:
        # On a fixed grid, smaller blocks do part of the work, and so does the interpreter.
        as_written = replace(specialisation, reference=start.specialisation.reference)
        if not check(as_written, trace, timeout=timeout, budget=0.0).ok:
            message = f"It does not write what the launch as written does. {specialisation.notes[0]}"
            result = replace(result, verdict="mismatch", message=message)
    return Point(chosen, result.verdict, result.seconds or None, result.message, resources)
