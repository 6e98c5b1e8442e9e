"""A kernel at each combination of some constexprs and options, each point checked."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from explorer.analysis.tables import aligned
from explorer.display import RichDisplay
from explorer.running import jobs
from explorer.running.result import duration


@dataclass(frozen=True)
class Point:
    """`verdict` is a run's. Where the target cannot run, it is "unchecked" and there are only resources."""

    settings: Mapping[str, Any]
    verdict: str
    seconds: float | None = None
    message: str = ""
    resources: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Sweep(RichDisplay):
    """`metric` is "seconds", or "instructions" if no point could run."""

    names: tuple[str, ...]
    metric: str
    points: tuple[Point, ...]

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


def combinations(values: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    axes = {}
    for name, axis in values.items():
        axes[name] = [] if isinstance(axis, str) or not isinstance(axis, Iterable) else list(axis)
        if not axes[name]:
            raise ValueError(f"Give {name} a list of the values to try, not {axis!r}.")
    return [dict(zip(axes, chosen, strict=True)) for chosen in itertools.product(*axes.values())]


def sweep(settings: Sequence[Mapping[str, Any]], measure: Callable[[Mapping[str, Any]], Point]) -> Sweep:
    points = []
    with jobs.task(len(settings)) as report:
        for done, chosen in enumerate(settings):
            report(", ".join(f"{name}={value}" for name, value in chosen.items()), done)
            points.append(measure(chosen))
    names = tuple(dict.fromkeys(name for chosen in settings for name in chosen))
    timed = any(point.seconds is not None for point in points)
    return Sweep(names, "seconds" if timed else "instructions", tuple(points))
