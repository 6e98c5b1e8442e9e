"""Finds a CPU launch's stray accesses, races and bad casts, and whether its results depend on them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from explorer.frontend.arguments import Inputs
from explorer.frontend.program import Program
from explorer.ir import dataflow
from explorer.pipeline import Place, Trace
from explorer.running import compiling, launching
from explorer.running.comparing import compare
from explorer.running.guards import OutsideFill
from explorer.running.instrumented import CheckedRun, run_checked
from explorer.running.launching import LaunchResult, outputs_of
from explorer.running.rounding import Rounding, loosest
from explorer.targets.cpu import CpuTarget
from explorer.triton_adapter.generic import to_generic

if TYPE_CHECKING:
    from explorer.cpu.runtime.memory_checks import Violation

# The canaries are negative. No fill is NaN, since many right kernels multiply what they overhang by 0.
_OTHER_NUMBERS = ((30, 120), (0, 0))
_MOST_LISTED = 6
_ASK = "Is a mask missing or wrong?"
_LOST_UPDATE = "Both update what they loaded from there. That is a race, which loses one: use an atomic."


class Doubt(NamedTuple):
    """A sentence that is a reason to doubt a run, and its Python line."""

    text: str
    place: Place | None = None


@dataclass(frozen=True)
class Examination:
    """With an `error`, the results are not to be trusted. `unchecked` says what was not looked at."""

    error: Doubt | None = None
    warnings: tuple[Doubt, ...] = ()
    unchecked: str = ""
    strayed: bool = False  # The error is an access outside the arguments.
    follows_atomics: bool = False  # All the code was checked, and it uses an atomic's result.


@dataclass(frozen=True)
class Launched:
    """One launch of a trace's code on the CPU. `roundings` gives each array's, if they are needed."""

    program: Program
    trace: Trace
    inputs: Inputs
    result: LaunchResult
    roundings: Callable[[], Mapping[str, list[Rounding]]]

    @property
    def seconds(self) -> float:
        """A launch that failed may have been a long one."""
        return min(self.result.samples, default=0.1)

    @property
    def patience(self) -> float:
        """The seconds for a launch that is checked, or on one thread."""
        return 2 + min(100 * self.seconds, 30 + 2 * self.seconds)

    def again(self, order: tuple[int, int] | None, outside: OutsideFill | None = None) -> LaunchResult:
        job = (self.program, self.trace, self.inputs, self.patience)
        return launching.launch(CpuTarget(order=order), *job, outside=outside)

    def differences(self, first: LaunchResult, second: LaunchResult) -> list[str]:
        """The arrays that two runs leave different by more than rounding."""
        changed = {*first.written, *second.written}
        ours, theirs = (outputs_of(self.inputs, each.written) for each in (first, second))
        names = [array.name for array in self.inputs.arrays if array.region in changed]
        rtols = {name: loosest(causes).rtol for name, causes in self.roundings().items()}
        return [
            name for name in names if compare(name, theirs[name], ours[name], rtols[name], None, None).count
        ]


class _Dependence(NamedTuple):
    """What second runs showed. With `shown`, `text` says how the results depend on the thing varied."""

    shown: bool
    text: str


def examine(launched: Launched) -> Examination:
    """For a launch that failed, this adds the Python line of any stray access to its error."""
    from explorer.cpu.runtime.memory_checks import Fault

    result = launched.result
    failure = Doubt(result.error, result.place) if result.error else None
    if result.timed_out or result.reported or not math.prod(launched.inputs.grid):
        return Examination(failure)
    checked = run_checked(
        launched.program, launched.trace, launched.inputs, launched.seconds, launched.patience
    )

    def found(*faults: Fault) -> list[Violation]:
        return [finding for finding in checked.findings if finding.fault in faults]

    strays, races = found(Fault.STRAY_WRITE) + found(Fault.STRAY_READ), found(Fault.RACE)
    if failure:
        error = Doubt(_listed([failure.text, *strays]), strays[0].place if strays else None)
        return Examination(error, strayed=result.strayed)
    if checked.stopped_at_a_stray and not checked.unseen:
        return Examination(_error(strays, _ASK), strayed=True)

    is_blind = bool(checked.unseen or checked.partly or checked.failure or checked.stopped_at_a_stray)
    warnings = []
    if races or (checked.unseen and not checked.has_atomics):
        dependence = _on_order(launched, races)
        if dependence.shown:
            return Examination(_error(races, dependence.text, "The code has a race."))
        warnings += _warnings(races, dependence.text)
    if strays or is_blind:
        dependence = _on_outside_memory(launched, strays, checked)
        if dependence.shown:
            error = _error(strays, f"{dependence.text} {_ASK}", "The code reads outside its arguments.")
            return Examination(error, strayed=True)
        for stray in strays:
            inside = f"That is an element of {stray.neighbour}, and the results may depend on it."
            warnings += _warnings([stray], inside if stray.neighbour else dependence.text)
    warnings += _warnings(found(Fault.LANE_RACE), "")
    if repeats := found(Fault.REPEAT):
        updates = _updates(launched)
        warnings += _warnings((each for each in repeats if each.place in updates), _LOST_UPDATE)
    warnings += _warnings(found(Fault.CAST), "The CPU saturates, and a GPU may give another value.")
    if checked.failure:
        warnings.append(Doubt(f"Bounds and races were not checked, because {checked.failure}"))
    return Examination(
        None, tuple(warnings), _unchecked(checked), follows_atomics=checked.acquires and not is_blind
    )


def _updates(launched: Launched) -> set[Place | None]:
    """The lines of the stores whose values are computed from a load through the very same pointers."""
    if not (ttir := launched.trace.stages.get("ttir")):
        return set()
    module = dataflow.read_module(compiling.execute(to_generic, ttir, launched.program.knobs).text)
    return {
        store.place
        for store in module.walk()
        if store.name == "tt.store"
        for value in dataflow.reached([store.operands[1]], lambda value: value.sources)
        if (load := value.operation) and load.name == "tt.load" and load.operands[0] is store.operands[0]
    }


def _listed(lines: Sequence[object]) -> str:
    more = [f"And {len(lines) - _MOST_LISTED} more."] * (len(lines) > _MOST_LISTED)
    return "\n".join(map(str, [*lines[:_MOST_LISTED], *more]))


def _error(findings: Sequence[Violation], reason: str, unlocated: str = "") -> Doubt:
    return Doubt(f"{_listed(findings) or unlocated}\n{reason}", findings[0].place if findings else None)


def _warnings(findings: Iterable[Violation], remark: str) -> list[Doubt]:
    return [Doubt(f"{finding} {remark}".strip(), finding.place) for finding in findings]


def _unchecked(checked: CheckedRun) -> str:
    sentences = [f"The launch was only partly checked: {checked.partly}."] * bool(checked.partly)
    if checked.unseen:
        sentences.append(
            f"Bounds and races were checked in the code as it was before {', '.join(checked.unseen)}. The "
            "final code was only run again, to see whether its results change."
        )
    return " ".join(sentences)


def _on_outside_memory(launched: Launched, strays: Sequence[Violation], checked: CheckedRun) -> _Dependence:
    # Only one thing may vary, so programs that affect each other take turns.
    order = (0, 1) if checked.has_atomics or len(checked.findings) > len(strays) else None
    usual, wide = launched.again(order) if order else launched.result, frozenset(s.array for s in strays)
    others = (launched.again(order, OutsideFill(low, high, wide)) for low, high in _OTHER_NUMBERS)
    return _compare_runs(launched, usual, others, "with other numbers outside the arrays")


def _on_order(launched: Launched, races: Sequence[Violation]) -> _Dependence:
    """The first and the last to store may agree, so one order also starts just after a program that raced."""
    last, usual = math.prod(launched.inputs.grid) - 1, launched.again((0, 1))

    def others() -> Iterable[LaunchResult]:
        yield launched.result
        yield launched.again((last, -1))
        yield from (launched.again(((race.program + 1) % (last + 1), 1)) for race in races[:1] if last > 1)

    return _compare_runs(launched, usual, others(), "with the programs in another order")


def _compare_runs(
    launched: Launched, usual: LaunchResult, others: Iterable[LaunchResult], how: str
) -> _Dependence:
    if usual.error:
        return _Dependence(False, "A second run, one program at a time, did not finish.")
    for other in others:
        if other.timed_out:
            return _Dependence(False, f"A second run, {how}, did not finish.")
        if other.error:
            return _Dependence(True, f"A second run, {how}, failed. {other.error}")
        if names := launched.differences(usual, other):
            return _Dependence(
                True, f"The result depends on it: {how}, {', '.join(names)} came out different."
            )
    return _Dependence(False, f"The results were the same, rounding apart, {how}.")
