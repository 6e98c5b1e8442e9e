"""Records one program of a variant: its Python variables in one run, and the values of its IR in another."""

from __future__ import annotations

import math
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from explorer.frontend.arguments import Inputs
from explorer.investigations.values import log, variables
from explorer.investigations.values.arrays import elements_at
from explorer.investigations.values.code import Code, read_code
from explorer.investigations.values.instrumenting import HIGHEST_SIGNATURE, Plan, may_fault
from explorer.investigations.values.launching import MEMORY_CHECKS, Machine, Run, inputs_of
from explorer.investigations.values.reading import Reader, wanted_for
from explorer.investigations.values.series import Series
from explorer.investigations.values.variables import Variable
from explorer.ir.languages.base import place_in
from explorer.ir.source_map import kernel_file
from explorer.pipeline import Place, StepResult
from explorer.running import jobs
from explorer.running.comparing import compare, differ
from explorer.running.launching import LaunchResult, outputs_of
from explorer.running.rounding import loosest
from explorer.variants.variant import Variant

ProgramId = tuple[int, int, int]
STAGES = ("ttir", "linalg")
_KEPT_BYTES = 256 << 20  # Of a variant's earlier recordings.


@dataclass(frozen=True, eq=False)
class Owners:
    """For each element of an array's span: the last program to write it, or else the first to read it."""

    programs: np.ndarray  # Its number, with x counting fastest, or -1.
    accesses: np.ndarray  # For a write, the place of its access among `keys`.
    keys: Sequence[object]
    outside: int  # A program that reached outside it, or -1.


@dataclass(frozen=True)
class Fault:
    """Why the program did not end."""

    message: str
    place: Place | None


@dataclass(frozen=True, eq=False)
class Recording:
    kernel: str
    program: ProgramId
    step: str
    target: str  # What ran it.
    variables: Sequence[Series]
    values: Sequence[Series]
    accesses: Sequence[Series]
    owners: Mapping[tuple[str, bool], Owners]  # By an array's name, and whether they wrote it.
    strays: tuple[int, ...]  # Some programs that were seen to reach outside an array.
    notes: tuple[str, ...]
    warnings: tuple[str, ...]  # Each reason to doubt that a plain run computes the same.
    fault: Fault | None
    is_located: bool  # Its variables were found by their locations, so some times and names are missing.
    inputs: Inputs = field(repr=False)
    result: LaunchResult = field(repr=False)
    history: Sequence[tuple[str, str]] = field(repr=False)  # Each step up to `step`, with its input.
    text: str = field(repr=False)  # After it.
    lost: Mapping[str, str | None]  # Variables that could not be located, and the step that removed each.
    size: int = 0


@dataclass(eq=False)
class _Prepared:
    """What the programs of one step share."""

    shown: Plan
    marked: Plan | None
    variables: list[Variable]
    removed: Mapping[tuple[str, Place], str]
    notes: list[str]
    history: list[tuple[str, str]]
    is_located: bool
    lost: Mapping[str, str | None] = field(default_factory=dict)
    owners: Mapping[tuple[str, bool], Owners] | None = None
    strays: tuple[int, ...] = ()
    crashes: bool = False  # The whole launch does not end.


@dataclass
class _Kept:
    prepared: dict[str, _Prepared] = field(default_factory=dict)
    recordings: dict[tuple[str, ProgramId], tuple[float, Recording]] = field(default_factory=dict)


_kept: weakref.WeakKeyDictionary[Variant, _Kept] = weakref.WeakKeyDictionary()


def read_program(program: object, grid: tuple[int, int, int]) -> ProgramId:
    """Axes that are left out are 0."""
    given = tuple(program) if isinstance(program, tuple | list) else (program,)
    if not (0 < len(given) <= 3 and all(isinstance(each, int | np.integer) for each in given)):
        raise ValueError(f"A program is up to three integers, such as (2, 1), not {program!r}.")
    x, y, z = (*map(int, given), 0, 0)[:3]
    if not all(0 <= index < size for index, size in zip((x, y, z), grid, strict=True)):
        raise ValueError(f"There is no program {(x, y, z)} in a grid of {grid}. Programs count from 0.")
    return x, y, z


def number_of(program: ProgramId, grid: tuple[int, int, int]) -> int:
    return program[0] + grid[0] * (program[1] + grid[1] * program[2])


def program_numbered(number: int, grid: tuple[int, int, int]) -> ProgramId:
    return number % grid[0], number // grid[0] % grid[1], number // (grid[0] * grid[1])


def program_name(program: ProgramId) -> str:
    x, y, z = program
    return f"program {program if z else (x, y) if y else x}"


def step_to_record(variant: Variant, step: str | None) -> str:
    inputs_of(variant)
    possible = [each for each in variant.pipeline.steps if each.stage == "ttir"]
    if not possible:
        raise ValueError("Values are recorded in TTIR, and this kernel has none.")
    chosen = possible[-1] if step is None else variant.step(step)
    if chosen.stage not in STAGES:
        raise ValueError(
            f"Values are recorded in TTIR and linalg, and {chosen.id} gives {chosen.stage}. "
            f"The last step of TTIR is {possible[-1].id}."
        )
    earlier = variant.pipeline.steps[: variant.pipeline.steps.index(chosen) + 1]
    if any(each.name == MEMORY_CHECKS and each.enabled for each in earlier):
        raise ValueError(f"Values cannot be recorded after {MEMORY_CHECKS}. Set debug=False, or go earlier.")
    return chosen.id


def code_after(variant: Variant, step: str) -> tuple[Code, list[StepResult]]:
    """With the steps that led to it."""
    trace, result = variant.through(step)
    if not result.text or (trace.error and trace.error.step == step):
        raise ValueError(f"There are no values after {step}, because {trace.error}")
    steps = list(trace.steps[: trace.steps.index(result) + 1])
    return read_code(result.text, result.stage, variant.program.knobs), steps


def files_of(variant: Variant) -> list[str]:
    named = [
        kernel_file(variant.program.text),
        *(place_in(each.file, 0).file for each in variant.origin.sources),
    ]
    return list(dict.fromkeys(filter(None, named)))


def record(variant: Variant, program: object, step: str | None, timeout: float) -> Recording:
    """A program that has been recorded is not run again."""
    step = step_to_record(variant, step)
    key, kept = (step, read_program(program, inputs_of(variant).grid)), _kept.setdefault(variant, _Kept())
    allowed, known = kept.recordings.pop(key, (0, None))
    if known is None or (known.result.timed_out and allowed < timeout):
        with variant.in_its_triton():
            allowed, known = timeout, _record(Machine(variant, step, timeout), kept, *key)
    while sum(each.size for _, each in kept.recordings.values()) > _KEPT_BYTES:
        del kept.recordings[next(iter(kept.recordings))]
    kept.recordings[key] = allowed, known
    return known


def _prepare(variant: Variant, step: str) -> _Prepared:
    code, results = code_after(variant, step)
    steps, inputs = variant.pipeline.steps[: len(results)], inputs_of(variant)
    source, is_exact = variables.marked_source(variant)
    marked = variables.marked_code(variant, source, steps)
    opaque = [
        each.id for each, result in zip(steps, results, strict=True) if variables.is_opaque(each, result)
    ]
    removed = variables.removals(variant.program.text, results)
    texts = [variant.program.text, *(each.text for each in results)]
    history = [(each.id, text) for each, text in zip(results, texts, strict=False)]
    notes = []
    if not is_exact:
        notes.append(
            "Without the Python function as it was, names are read from the IR's locations. Those leave out "
            "a loop's counter, and an assignment that computes nothing or sets several names."
        )
    if opaque:
        notes.append(
            f"After {', '.join(opaque)}, variables are found by their locations. One whose code was removed "
            "is missing, and one that was moved out of a loop shows once."
            + " Loads and stores are not drawn."
            * (code.stage != "ttir")
        )
        found = list(variables.located(marked, code))
        plan = Plan.of(code, wanted_for(code, values=True, accesses=code.stage == "ttir"), inputs)
        missing = {each.name for each in variables.variables_in(marked)} - {each.name for each in found}
        causes = {name: step for (name, _), step in removed.items()}
        lost = {name: causes.get(name) for name in missing}
        return _Prepared(plan, None, found, {}, notes, history, True, lost)
    found = list(variables.variables_in(marked))
    shown = Plan.of(code, wanted_for(code, values=True), inputs)
    with_marks = Plan.of(marked, wanted_for(marked, found, accesses=True), inputs)
    return _Prepared(shown, with_marks, found, removed, notes, history, not is_exact)


def _record(machine: Machine, kept: _Kept, step: str, program: ProgramId) -> Recording:
    variant, files = machine.variant, files_of(machine.variant)
    number = number_of(program, machine.inputs.grid)
    with jobs.task(3) as report:
        report("Instrumenting", 0)
        prepared = kept.prepared[step] = kept.prepared.get(step) or _prepare(variant, step)
        report("Recording the variables", 1)
        plan = prepared.marked or prepared.shown
        runs = [machine.run(plan, number, survey=prepared.owners is None, alone=prepared.crashes)]
        prepared.crashes = not runs[0].is_complete  # Each crash costs a worker.
        report("Recording the IR's values", 2)
        if prepared.marked:
            runs.append(machine.run(prepared.shown, number, alone=prepared.crashes))
    named, shown = Reader(runs[0], files), Reader(runs[-1], files)
    if prepared.owners is None:
        owners = _owners(named)
        prepared.strays = tuple(int(each.outside) for each in owners.values() if each.outside >= 0)
        prepared.owners = owners if named.run.is_complete else {}
    slots = (visit.slot for run in runs for visits in run.log.visits.values() for visit in visits)
    return Recording(
        kernel=next((each.name for each in variant.origin.sources), variant.program.name),
        program=program,
        step=step,
        target=machine.specialisation.target.name,
        variables=named.variables(prepared.variables, prepared.removed),
        values=shown.values(),
        accesses=named.accesses() if plan.wanted.owners else [],
        owners=prepared.owners,
        strays=prepared.strays,
        notes=(*notes_on_machine(machine), *prepared.notes, *_left_out(runs)),
        warnings=tuple(dict.fromkeys(doubt for run in runs for doubt in doubts_about(run, machine, step))),
        fault=fault_in(named, machine),
        is_located=prepared.is_located,
        inputs=machine.inputs,
        result=named.run.result,
        history=prepared.history,
        text=shown.code.text,
        lost=prepared.lost,
        size=sum(each.size for each in (*slots, *named.run.result.written.values())),
    )


def notes_on_machine(machine: Machine) -> list[str]:
    if not machine.stands_in:
        return []
    return [
        f"{machine.variant.target.name} cannot run here, so these values come from its TTIR run on the CPU."
    ]


def _left_out(runs: Sequence[Run]) -> list[str]:
    cut = [
        (segment.half, count - 2 * segment.half)
        for run in runs
        for segment, count in run.log.counts.items()
        if segment.repeats and count > 2 * segment.half
    ]
    if not cut:
        return []
    half, most = min(each for each, _ in cut), max(each for _, each in cut)
    return [
        f"Up to {most:,} trips from the middle of a loop were left out, and at least its first and last "
        f"{half:,} kept. A recording holds {log.MOST_TIMES:,} trips of a loop, "
        f"and {log.MOST_BYTES >> 20} MiB."
    ]


def _owners(reader: Reader) -> dict[tuple[str, bool], Owners]:
    found = {}
    for table, signatures in reader.run.tables.items():
        if table.is_of_writers:
            programs, accesses = np.divmod(signatures - 1, len(table.accesses))
        else:
            programs, accesses = np.where(signatures, HIGHEST_SIGNATURE - signatures, -1), np.zeros(1, int)
        keys = [reader.access_key(each) for each in table.accesses]
        array, outside = table.array, programs[-1]
        if outside < 0 and table.count > math.prod(array.shape):  # A strided view has gaps.
            touched = np.flatnonzero(programs >= 0)
            in_gaps = elements_at(array, array.span[0] - array.offset + touched * array.itemsize) < 0
            outside = programs[touched[in_gaps][0]] if in_gaps.any() else -1
        if any(len(reader.roots(each.operands[0])) > 1 for each in table.accesses):
            outside = -1  # It may be inside the other array.
        found[array.name, table.is_of_writers] = Owners(programs[:-1], accesses[:-1], keys, outside)
    return found


def fault_in(reader: Reader, machine: Machine) -> Fault | None:
    run = reader.run
    if run.plan.has_ended(run.log):
        return None
    last, place = run.log.last(), machine.plain.place
    if last and last.done >= 0 and not run.result.timed_out:
        operation = last.segment.operations[last.done]
        place = reader.lines(reader.code.places(operation))[0] if may_fault(operation) else place
    # The plain run's words are better, unless they are about another program.
    use_plain = machine.plain.timed_out and run.result.timed_out
    return Fault((machine.plain.error if use_plain else run.result.error) or "It did not end.", place)


def doubts_about(run: Run, machine: Machine, step: str) -> list[str]:
    """How the recorded run's outcome departs from a plain one's."""
    plain, ours = machine.plain, run.result
    alone = " So this program was run by itself." if run.alone and math.prod(machine.inputs.grid) > 1 else ""
    if plain.error:
        return [f"A plain run fails, so there are no outputs to compare with.{alone} {plain.error}"]
    if run.alone or ours.error:
        return [f"The recorded run failed, though a plain one does not.{alone} {ours.error or ''}".strip()]
    if not (names := differing_arrays(machine, plain, ours)):
        return []
    later = changes_after(machine.variant, step) if not machine.stands_in else []
    reason = "Is there a race, or does the result turn on how one operation rounds?"
    if later:
        reason = f"It leaves out what was changed after {step}: {', '.join(later)}."
    return [f"The recorded run left other values in {', '.join(names)} than a plain one does. {reason}"]


def differing_arrays(machine: Machine, first: LaunchResult, second: LaunchResult) -> list[str]:
    """By more than rounding."""
    changed = {*first.written, *second.written}
    ours, theirs = (outputs_of(machine.inputs, each.written) for each in (first, second))
    written = (array.name for array in machine.inputs.arrays if array.region in changed)
    if not (names := [name for name in written if differ(ours[name], theirs[name]).any()]):
        return []
    rtols = tolerances(machine.variant)
    return [name for name in names if compare(name, theirs[name], ours[name], rtols[name], None, None).count]


def tolerances(variant: Variant) -> dict[str, float]:
    """Each array's relative one, as `run` would choose it."""
    specialisation = variant.specialisation
    trace = variant.compile()
    # On the CPU, a recording has no tf32, and may add a sum's terms in order.
    if specialisation.why_not_runnable or variant.target.shares_host_memory:
        trace = replace(trace, steps=tuple(step for step in trace.steps if step.stage == "ttir"))
    return {name: loosest(causes).rtol for name, causes in specialisation.roundings(trace).items()}


def changes_after(variant: Variant, step: str) -> list[str]:
    usual = {each.usual_id: each.enabled for each in variant.specialisation.baseline.pipeline.steps}
    steps = variant.pipeline.steps
    later = steps[[each.id for each in steps].index(step) + 1 :]
    return [each.id for each in later if each.edited or usual.get(each.usual_id) != each.enabled]
