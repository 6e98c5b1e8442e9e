"""A kernel's time beside that of its reference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from explorer.investigations.base import SECONDS, TIME_LIMIT, Question, Report, Status, investigation
from explorer.investigations.run import run_variant
from explorer.investigations.run.result import RunResult
from explorer.render import charts
from explorer.render.markup import Html, joined, table, tag
from explorer.render.text import aligned, duration
from explorer.running import jobs
from explorer.running.specialisation import TIMEOUT, check_seconds
from explorer.variants.variant import Variant


@dataclass(frozen=True)
class Timing:
    """The median of `count` runs. Four in five of them took from `low` to `high` seconds."""

    label: str
    seconds: float
    low: float
    high: float
    count: int

    @classmethod
    def of(cls, label: str, samples: Sequence[float]) -> Timing:
        median, low, high = map(float, np.quantile(samples, [0.5, 0.1, 0.9]))
        return cls(label, median, low, high, len(samples))


@dataclass(frozen=True)
class Benchmark(Report):
    """`result` is the check of the code timed. `rows` begin with that code, and are empty after an error."""

    result: RunResult
    rows: tuple[Timing, ...] = ()
    reference_seconds: float | None = None  # None if the reference is only arrays.

    also_in_json = ("seconds", "speedup")

    @property
    def status(self) -> Status:
        return self.result.status

    @property
    def seconds(self) -> float:
        return self.result.seconds

    @property
    def speedup(self) -> float | None:
        """How many times faster than its reference the kernel is."""
        return self.reference_seconds / self.seconds if self.reference_seconds and self.seconds else None

    def __str__(self) -> str:
        rows = (
            [
                row.label,
                duration(row.seconds),
                f"{row.seconds / self.seconds:.2f}×" if self.seconds else "",
                f"{duration(row.low)} to {duration(row.high)} in {row.count} runs"
                if row.count > 1
                else "one run",
            ]
            for row in self.rows
        )
        return f"{self.result.verdict}: {self.result.message}\n{aligned(rows)}".rstrip()

    def html(self) -> Html:
        longest = max((row.seconds for row in self.rows), default=0)
        rows = [
            (
                row.label,
                charts.bar(0, row.seconds, 0, longest, faint=place > 0),
                tag("b", duration(row.seconds)),
                f"{row.seconds / self.seconds:,.2f}×" if self.seconds else "",
                f"{duration(row.low)} to {duration(row.high)}" if row.count > 1 else "",
                f"{row.count:,}",
            )
            for place, row in enumerate(self.rows)
        ]
        return joined(
            tag("p.tx-message", f"{self.result.sign} {self.result.message}"),
            bool(rows) and table(["", "", "Median", "Ratio", "10th to 90th percentile", "Runs"], rows),
        )


@investigation("Bench", Question.FASTER, "Time it", [SECONDS, TIME_LIMIT])
def bench(variant: Variant, seconds: float = 0.3, timeout: float = TIMEOUT) -> Benchmark:
    """Checks the kernel, and times it beside its reference."""
    budget = check_seconds("seconds", seconds)
    with jobs.task(3) as report:
        report("Timing the kernel", 0)
        result = run_variant(variant, None, None, timeout, budget)
        if result.verdict == "error":
            return Benchmark(result)
        timed = {variant.summary: list(result.samples)}
        if variant.changes:
            report("Timing the usual pipeline", 1)
            usual = variant.reset()
            timed[usual.summary] = list(run_variant(usual, None, None, timeout, budget).samples)
        report("Timing the reference", 2)
        timed[result.reference] = reference = variant.specialisation.reference.time(budget, timeout)
    rows = tuple(Timing.of(label, samples) for label, samples in timed.items() if samples)
    return Benchmark(result, rows, rows[-1].seconds if reference else None)
