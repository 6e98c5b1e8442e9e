"""A kernel's time beside that of its reference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from explorer.analysis.tables import aligned
from explorer.display import RichDisplay
from explorer.running.result import RunResult, duration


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
class Benchmark(RichDisplay):
    """`result` is the check of the code timed. `rows` begin with that code, and are empty after an error."""

    result: RunResult
    rows: tuple[Timing, ...] = ()

    @property
    def seconds(self) -> float:
        return self.result.seconds

    @property
    def reference_seconds(self) -> float | None:
        """None if the reference is only arrays."""
        return next((row.seconds for row in self.rows if row.label == self.result.reference), None)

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
