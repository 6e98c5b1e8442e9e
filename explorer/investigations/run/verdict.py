"""Launches a trace's code, and judges what it wrote."""

from __future__ import annotations

import numpy as np

from explorer.frontend.arguments import Inputs
from explorer.investigations.run.result import RunResult
from explorer.pipeline import Trace
from explorer.running import launching
from explorer.running.comparing import ArrayComparison, check_tolerance, compare, usual_rtol
from explorer.running.launching import LaunchResult, outputs_of
from explorer.running.references import Answer
from explorer.running.specialisation import TIMEOUT, Specialisation, check_seconds

GLANCE = 0.02  # Seconds of repeats behind the time of a plain run.


def check(
    specialisation: Specialisation,
    trace: Trace,
    rtol: float | None = None,
    atol: float | None = None,
    timeout: float = TIMEOUT,
    budget: float = GLANCE,
) -> RunResult:
    """Launch the trace's code on copies of the arguments, and compare what it wrote."""
    check_tolerance("rtol", rtol)
    check_tolerance("atol", atol)
    check_seconds("timeout", timeout)
    if reason := (str(trace.error) if trace.error else specialisation.why_not_runnable):
        return RunResult("error", reason)
    assert specialisation.inputs
    launched = launching.launch(
        specialisation.target, specialisation.program, trace, specialisation.inputs, timeout, budget
    )
    if launched.error:
        return RunResult(
            "error", launched.error, printed=launched.printed, strayed=launched.strayed, place=launched.place
        )
    answer = specialisation.reference.answer(max(timeout, TIMEOUT))
    return judge(
        specialisation.inputs,
        launched,
        answer,
        specialisation.target.uses_tf32(specialisation.program, trace),
        rtol,
        atol,
    )


def judge(
    inputs: Inputs, launched: LaunchResult, answer: Answer, tf32: bool, rtol: float | None, atol: float | None
) -> RunResult:
    outputs = outputs_of(inputs, launched.written)
    before = {array.name: array.view(inputs.regions[array.region].data) for array in inputs.arrays}
    written = [array.name for array in inputs.arrays if array.region in launched.written]
    changed = [name for name in written if _differ(outputs[name], before[name])]
    expected = answer.arrays
    if answer.interpreted:  # It gives every array, and most are only read.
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
        caveats=" ".join(sentences[1:]),
        interpreted=answer.interpreted,
    )


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    bits = f"u{first.itemsize}"
    return not np.array_equal(first.view(bits), second.view(bits))


def _verdict(comparisons: tuple[ArrayComparison, ...], answer: Answer) -> tuple[str, list[str]]:
    if not comparisons:
        return "unchecked", [f"It ran, but nothing was compared. {answer.reason}."]
    wrong = [str(comparison) for comparison in comparisons if comparison.count]
    if not wrong:
        names, worst = ", ".join(c.name for c in comparisons), max(c.max_error for c in comparisons)
        verb = "matches" if len(comparisons) == 1 else "match"
        return "match", [f"{names} {verb} {answer.source}, with max error {worst:.3g}."]
    if answer.interpreted:
        wrong.append(
            "The reference is Triton's interpreter, and either may be at fault. `expect` would settle it."
        )
    return "mismatch", wrong
