"""Launches a trace's code, and judges what it wrote."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from explorer.frontend.arguments import Inputs
from explorer.investigations.run.result import RunResult
from explorer.pipeline import Trace
from explorer.running import launching
from explorer.running.comparing import (
    TOLERANCES,
    ArrayComparison,
    bias,
    check_tolerance,
    compare,
    differ,
    swamped,
    too_large_for,
)
from explorer.running.departures import departures
from explorer.running.examining import Doubt, Examination, Launched, examine
from explorer.running.launching import LaunchResult, outputs_of
from explorer.running.nudging import could_be_rounding
from explorer.running.references import Answer
from explorer.running.rounding import Rounding, loosest, roundings_in
from explorer.running.specialisation import TIMEOUT, Specialisation, check_seconds

GLANCE = 0.02  # Seconds of repeats behind the time of a plain run.
_QUICK = 0.2  # A launch of fewer seconds may be repeated to explain a mismatch.

_MAY_BE_ROUNDING = (
    "This may be rounding alone: a change in the inputs' last place moves those elements about as far. "
    "Either the kernel or the reference loses digits there. If that is acceptable, pass atol."
)
_NOT_EXAMINED = (
    'On a GPU, reads outside the arrays and races were not checked. with_target("cpu").run() checks them.'
)
_IN_TURN = (
    "The results depend on the order of the atomics. These are with the programs one at a time, as the "
    "interpreter runs them."
)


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
    target, program, inputs = specialisation.target, specialisation.program, specialisation.inputs
    assert inputs
    launched = launching.launch(target, program, trace, inputs, timeout, budget)
    roundings = functools.cache(lambda: specialisation.roundings(trace))
    on_cpu = Launched(program, trace, inputs, launched, roundings)
    if target.shares_host_memory:
        examination = examine(on_cpu)
    else:
        examination = Examination(Doubt(launched.error, launched.place) if launched.error else None)
    if error := examination.error:
        return RunResult(
            "error", error.text, printed=launched.printed, strayed=examination.strayed, place=error.place
        )

    judge = _Judge(inputs, launched, roundings(), rtol, atol)
    answer = specialisation.reference.answer(max(timeout, TIMEOUT))
    result, doubts = judge.against(answer)
    remark = ""
    if result.verdict == "mismatch" and answer.interpreted and examination.follows_atomics:
        in_turn = on_cpu.again((0, 1))
        other = replace(judge, launched=replace(launched, written=in_turn.written))
        if not in_turn.error and (second := other.against(answer))[0].ok:
            judge, (result, doubts), remark = other, second, _IN_TURN
    may_nudge = result.verdict == "mismatch" and (rtol, atol) == (None, None) and result.seconds < _QUICK
    if may_nudge and could_be_rounding(specialisation, result.comparisons, timeout):
        remark = _MAY_BE_ROUNDING
        if answer.interpreted:  # It shares the kernel's weakness, so this shows no fault in the compiler.
            wrong = [each for each in result.comparisons if each.count]
            result, doubts = replace(judge, room={each.name: each.max_error for each in wrong}).against(
                answer
            )
            doubts, remark = [*doubts, *map(_sensitive, wrong)], ""
    departed = departures(specialisation, judge.outputs, roundings(), timeout, rtol, atol)
    doubts = [*examination.warnings, *doubts, *judge.doubts(result.ok), *map(Doubt, departed)]
    unchecked = examination.unchecked if target.shares_host_memory else _NOT_EXAMINED
    warnings = tuple(doubt.text for doubt in doubts)
    return replace(
        result,
        message="\n".join(
            filter(None, [result.message, *(f"Warning: {text}" for text in warnings), remark, unchecked])
        ),
        caveats="\n".join(filter(None, [result.caveats, remark, unchecked])),
        warnings=warnings,
        warning_places=tuple(doubt.place for doubt in doubts),
        partly_checked=bool(examination.unchecked),
    )


@dataclass(frozen=True)
class _Judge:
    """What one launch wrote, and how closely to hold it to other arrays."""

    inputs: Inputs
    launched: LaunchResult
    roundings: Mapping[str, list[Rounding]]
    rtol: float | None
    atol: float | None
    room: Mapping[str, float] = field(default_factory=dict)  # An `atol` for some arrays.

    @functools.cached_property
    def outputs(self) -> dict[str, np.ndarray]:
        return outputs_of(self.inputs, self.launched.written)

    @functools.cached_property
    def before(self) -> dict[str, np.ndarray]:
        return {
            array.name: array.view(self.inputs.regions[array.region].data) for array in self.inputs.arrays
        }

    @functools.cached_property
    def changed(self) -> list[str]:
        written = (array.name for array in self.inputs.arrays if array.region in self.launched.written)
        return [name for name in written if differ(self.outputs[name], self.before[name]).any()]

    def _compare(self, name: str, expected: np.ndarray, causes: list[Rounding]) -> ArrayComparison:
        atol = self.room.get(name, self.atol)
        return compare(name, self.outputs[name], expected, loosest(causes).rtol, self.rtol, atol)

    def _written_by_either(self, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Another run of the kernel gives every array, and most are only read."""
        return {
            name: array
            for name, array in arrays.items()
            if name in self.changed or differ(array, self.before[name]).any()
        }

    def against(self, answer: Answer) -> tuple[RunResult, list[Doubt]]:
        expected = (answer.interpreted and self._written_by_either(answer.arrays)) or answer.arrays
        causes = {name: list(self.roundings[name]) for name in expected}
        for name in expected if not answer.interpreted else ():
            causes[name] += roundings_in(name, expected[name], self.inputs)
        comparisons = tuple(self._compare(name, expected[name], causes[name]) for name in expected)
        verdict, sentences = _verdict(comparisons, answer, self.changed)
        doubts = list(map(Doubt, answer.doubts))
        for comparison in comparisons if verdict == "match" and self.rtol is None else ():
            remark, is_doubt = self._explain_tolerance(comparison, causes[comparison.name])
            doubts += [Doubt(remark)] * is_doubt
            sentences += [remark] * (bool(remark) and not is_doubt)
            if not is_doubt and self.atol is None and comparison.name not in self.room:
                doubts += _hidden_errors(comparison, expected[comparison.name])
        not_compared = tuple(name for name in self.changed if name not in expected)
        if comparisons and not_compared:
            sentences.append(f"Changed but not compared: {', '.join(not_compared)}.")
        if verdict == "match" and self.changed and len(not_compared) == len(self.changed):
            doubts.append(Doubt("The launch changed none of the arrays compared, so this shows little."))
        result = RunResult(
            verdict,
            " ".join(sentences),
            self.outputs,
            answer.source,
            self.launched.samples,
            self.launched.printed,
            comparisons,
            not_compared,
            caveats=" ".join(sentences[verdict == "match" :]),
            interpreted=answer.interpreted,
        )
        return result, doubts

    def _explain_tolerance(self, comparison: ArrayComparison, causes: list[Rounding]) -> tuple[str, bool]:
        """Why a match needed more than its array's own type allows, and whether that is a reason to doubt."""
        name, needed = comparison.name, loosest(causes)
        if not needed.cause or not self._compare(name, comparison.expected, causes[:1]).count:
            return "", False
        sound = [cause for cause in causes if not cause.doubtful]
        if needed.doubtful and self._compare(name, comparison.expected, sound).count:
            return f"{name} matches only with rtol {needed.rtol:.2g}, because {needed.cause}.", True
        return f"{name} needs rtol {loosest(sound).rtol:.2g}, because {loosest(sound).cause}.", False

    def doubts(self, matched: bool) -> Iterator[Doubt]:
        """What is suspect in the outputs, whatever they are compared with."""
        if not self.changed:
            lesson = ", so this shows little. Did the output already hold the answer?" if matched else "."
            yield Doubt(f"The launch changed no array{lesson}")
        for name in (name for name in self.changed if self.outputs[name].dtype.name in TOLERANCES):
            output = self.outputs[name]
            with np.errstate(invalid="ignore"):
                nans = output != output
            if nans.any() and (nans := nans & differ(output, self.before[name])).any():
                yield Doubt(f"{name} is NaN {_places(name, nans)}.")


def _places(name: str, mask: np.ndarray) -> str:
    first = ", ".join(map(str, np.unravel_index(mask.argmax(), mask.shape)))
    return f"in {mask.sum()} of {mask.size} elements, first at {name}[{first}]"


def _sensitive(comparison: ArrayComparison) -> Doubt:
    return Doubt(
        f"{comparison.name} is beyond the usual tolerance {_places(comparison.name, comparison.wrong)}, by "
        f"up to {comparison.max_error:.2g}. A change in the inputs' last place moves it about as far."
    )


def _hidden_errors(comparison: ArrayComparison, given: np.ndarray) -> Iterator[Doubt]:
    """Errors that are within the usual tolerance, and that rounding does not explain."""
    name, dtype = comparison.name, comparison.actual.dtype
    if dtype.name not in TOLERANCES:
        return
    if (beyond := too_large_for(given, dtype)).any():
        yield Doubt(f"{name} overflows {_places(name, beyond)}: {dtype} cannot hold what is expected.")
    if not comparison.max_error:
        return
    # A fifth of a narrow type's tolerance is a last place or two.
    if comparison.rtol >= TOLERANCES["float16"] and abs(lean := bias(comparison)) > comparison.rtol / 5:
        yield Doubt(
            f"{name} is about {abs(lean):.1%} too {'large' if lean > 0 else 'small'} throughout. That is "
            f"within rtol {comparison.rtol:.2g}, but rounding errs both ways. Is a count or a scale wrong?"
        )
    if (small := swamped(comparison)).any():
        yield Doubt(
            f"{name} is far smaller than elsewhere {_places(name, small)}, and matches there only with atol "
            f"{comparison.atol:.2g}, which suits the large elements. Pass an atol that suits the small."
        )


def _verdict(
    comparisons: tuple[ArrayComparison, ...], answer: Answer, changed: list[str]
) -> tuple[str, list[str]]:
    if not comparisons:
        return "unchecked", [f"It ran, but nothing was compared. {answer.reason}."]
    if wrong := [str(comparison) for comparison in comparisons if comparison.count]:
        doubt = f"The reference is {answer.source}, and either may be at fault. `expect` would settle it."
        return "mismatch", wrong + [doubt] * answer.interpreted
    names, worst = ", ".join(c.name for c in comparisons), max(c.max_error for c in comparisons)
    verb = "matches" if len(comparisons) == 1 else "match"
    sentences = [f"{names} {verb} {answer.source}, with max error {worst:.3g}."]
    if answer.interpreted:
        name = (changed or [comparisons[-1].name])[-1]
        sentences.append(
            "That runs the same kernel, so it shows that the compiler is right, not that the kernel is. "
            f'To check the kernel, pass expect={{"{name}": ...}}, or use %%explore --expect NAME.'
        )
    return "match", sentences
