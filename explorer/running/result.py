"""The verdict on one run, and how it is reached."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from explorer.cells import with_cell_lines
from explorer.display import RichDisplay
from explorer.frontend.arguments import Inputs
from explorer.running.comparing import Comparison, compare, usual_rtol
from explorer.running.launching import Launched, outputs_of
from explorer.running.references import INTERPRETER, Answer


@dataclass(frozen=True, eq=False, repr=False)
class RunResult(RichDisplay):
    """`verdict` is "match", "mismatch", "unchecked" or "error". `reference` is what was compared with."""

    verdict: str
    message: str
    outputs: Mapping[str, np.ndarray] = field(default_factory=dict)
    reference: str = "nothing"
    samples: tuple[float, ...] = ()  # The seconds of each timed launch.
    printed: str = ""
    comparisons: tuple[Comparison, ...] = ()
    not_compared: tuple[str, ...] = ()  # Arrays that changed, and have no reference.
    strayed: bool = False  # The error is an access outside the arguments.

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", with_cell_lines(self.message))

    @property
    def ok(self) -> bool:
        return self.verdict == "match"

    @property
    def seconds(self) -> float:
        """The median time of a launch, or 0 after an error."""
        return statistics.median(self.samples) if self.samples else 0.0

    @property
    def max_error(self) -> float | None:
        return max((comparison.max_error for comparison in self.comparisons), default=None)

    def __str__(self) -> str:
        return f"{self.verdict}: {self.message}" + (f" ({duration(self.seconds)})" if self.samples else "")

    def __repr__(self) -> str:
        return f"<RunResult {self}>"


def duration(seconds: float) -> str:
    unit, scale = ("s", 1.0) if seconds >= 0.9995 else ("ms", 1e3) if seconds >= 0.9995e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def judged(
    inputs: Inputs, launched: Launched, answer: Answer, tf32: bool, rtol: float | None, atol: float | None
) -> RunResult:
    outputs = outputs_of(inputs, launched.written)
    before = {array.name: array.view(inputs.regions[array.region].data) for array in inputs.arrays}
    written = [array.name for array in inputs.arrays if array.region in launched.written]
    changed = [name for name in written if _differ(outputs[name], before[name])]
    expected = answer.arrays
    if answer.source == INTERPRETER:  # It gives every array, and most are only read.
        moved = {
            name: array for name, array in expected.items() if name in changed or _differ(array, before[name])
        }
        expected = moved or expected

    used = [array.dtype for array in inputs.arrays] + ["tf32"] * tf32
    comparisons = tuple(
        compare(name, outputs[name], array, usual_rtol(outputs[name].dtype.name, used), rtol, atol)
        for name, array in expected.items()
    )
    not_compared = tuple(name for name in changed if name not in expected)
    verdict, sentences = _verdict(comparisons, answer)
    if verdict == "match" and not any(name in changed for name in expected):
        sentences.append("The launch changed none of the arrays compared, so this shows little.")
    if comparisons and not_compared:
        sentences.append(f"Changed but not compared: {', '.join(not_compared)}.")
    message = " ".join(sentences)
    return RunResult(
        verdict,
        message,
        outputs,
        answer.source,
        launched.samples,
        launched.printed,
        comparisons,
        not_compared,
    )


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    bits = f"u{first.itemsize}"
    return not np.array_equal(first.view(bits), second.view(bits))


def _verdict(comparisons: tuple[Comparison, ...], answer: Answer) -> tuple[str, list[str]]:
    if not comparisons:
        return "unchecked", [f"It ran, but nothing was compared. {answer.reason}."]
    wrong = [str(comparison) for comparison in comparisons if comparison.count]
    if not wrong:
        names, worst = ", ".join(c.name for c in comparisons), max(c.max_error for c in comparisons)
        verb = "matches" if len(comparisons) == 1 else "match"
        return "match", [f"{names} {verb} {answer.source}, with max error {worst:.3g}."]
    if answer.source == INTERPRETER:
        wrong.append(
            "The reference is Triton's interpreter, and either may be at fault. `expect` would settle it."
        )
    return "mismatch", wrong
