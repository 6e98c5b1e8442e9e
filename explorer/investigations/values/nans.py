"""Where the first NaN that matters is born.

A survey of all programs finds those in which a NaN is stored, or meets an operation that may swallow it. Such
a program is recorded, and the lanes that it uses are followed backwards from its stores and branches. The
earliest used lane that holds a NaN cannot have had one among its operands.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from explorer.frontend.arguments import Inputs
from explorer.investigations.values import lanes, memory
from explorer.investigations.values.arrays import element_name, first_of, laid_over
from explorer.investigations.values.births import FirstNan, describe
from explorer.investigations.values.choosing import recorded_writer
from explorer.investigations.values.code import Code
from explorer.investigations.values.instrumenting import Plan, Wanted
from explorer.investigations.values.launching import Machine, Run
from explorer.investigations.values.reading import Reader, wanted_for
from explorer.investigations.values.recording import (
    code_after,
    doubts_about,
    files_of,
    notes_on_machine,
    program_numbered,
    record,
    step_to_record,
)
from explorer.investigations.values.summaries import nans_in
from explorer.investigations.values.tracing import (
    Birth,
    Tracer,
    holds_floats,
    latest_unbroken,
    only_asks_if_nan,
)
from explorer.ir.dataflow import Operation
from explorer.running import jobs
from explorer.running.launching import LaunchResult, outputs_of
from explorer.variants.variant import Variant

# These give a NaN for a NaN, or only move it, so a NaN need not be looked for on its way into one.
_PASSING = (
    *("arith.addf", "arith.subf", "arith.mulf", "arith.divf", "arith.remf", "arith.negf", "arith.extf"),
    *("arith.truncf", "arith.maximumf", "arith.minimumf", "arith.select", "math.", "tt.precise_", "tt.dot"),
    *("tt.splat", "tt.unsplat", "tt.broadcast", "tt.expand_dims", "tt.reshape", "tt.trans", "tt.join"),
    *("tt.split", "tt.cat", "tt.gather", "tt.load", "tt.print", "tt.call", "tt.return", "scf.", "cf."),
)


@dataclass(frozen=True)
class Search:
    found: FirstNan | None
    step: str
    notes: tuple[str, ...]
    warnings: tuple[str, ...]  # Each reason to doubt that there is none, or none earlier.


def search(variant: Variant, step: str | None, timeout: float) -> Search:
    step = step_to_record(variant, step)
    if variant.step(step).stage != "ttir":
        raise ValueError(f"NaNs are followed in TTIR, and {step} gives {variant.step(step).stage}.")
    with variant.in_its_triton():
        machine, (code, _) = Machine(variant, step, timeout), code_after(variant, step)
        return _Searcher(machine, code, step).search()


def _swallows(operation: Operation) -> bool:
    if operation.name in ("tt.reduce", "tt.scan"):
        return any(_swallows(each) for each in operation.regions[0][:-1])
    return not operation.name.startswith(_PASSING) and not only_asks_if_nan(operation)


def _wanted(code: Code) -> Wanted:
    before = {operation: list(values) for operation, values in wanted_for(code, values=True).before.items()}
    stored, swallowed = {}, {}
    for operation in code.steps():
        written = memory.written_by(operation)
        before.setdefault(operation, []).extend(filter(None, [*lanes.steering(operation), written]))
        if written:
            stored[operation] = [written] * holds_floats(written)
        elif _swallows(operation):
            swallowed[operation] = [each for each in operation.operands if holds_floats(each)]
    return Wanted(before, all_segments=True, nans=(stored, swallowed))


class _Searcher:
    def __init__(self, machine: Machine, code: Code, step: str) -> None:
        self._machine, self._code, self._step = machine, code, step
        self._plan, self._files = Plan.of(code, _wanted(code), machine.inputs), files_of(machine.variant)
        self._warnings: list[str] = []
        self._notes = notes_on_machine(machine)
        self._deadline = 0.0

    def search(self) -> Search:
        machine, found = self._machine, None
        if self._plan.programs:
            survey = machine.run(self._plan, 0, survey=True)
            self._warnings += doubts_about(survey, machine, self._step)
            self._deadline = time.monotonic() + machine.timeout
            if not (found := self._first(survey) or self._left_from_before()):
                self._doubt_none()
        return Search(found, self._step, tuple(self._notes), tuple(dict.fromkeys(self._warnings)))

    def _first(self, survey: Run) -> FirstNan | None:
        """A NaN that reaches memory comes before one that is swallowed, and one's maker before its reader."""
        suspects = [
            (int(each), kind == 0) for kind, row in enumerate(survey.flags) for each in np.flatnonzero(row)
        ]
        # A descriptor or a block pointer drops the lanes that overhang, and has no mask to say which.
        clips = any(memory.written_by(each) and not memory.access_kind(each) for each in self._code.steps())
        left = _nans_written(self._machine.inputs, survey.result, or_kept=True)
        if clips and not survey.result.error and not any(left):
            suspects = [(program, is_stored) for program, is_stored in suspects if not is_stored]
        if not survey.is_complete:
            self._warnings.append("The launch did not end, so some programs were not searched.")
            suspects = suspects or [(0, True), (0, False)]
        second_hand = None
        with jobs.task(len(suspects)) as report:
            for done, (program, is_stored) in enumerate(suspects):
                report("Following a NaN", done)
                if done and time.monotonic() > self._deadline:
                    rest = f"{len(suspects) - done:,} programs left that hold a NaN, perhaps unused"
                    self._warnings.append(f"The search ran out of time, with {rest}.")
                    break
                alone = not survey.is_complete
                run = survey if program == 0 else self._machine.run(self._plan, program, alone=alone)
                if birth := self._follow(run, program, is_stored):
                    found = self._describe(birth, run, program)
                    # A bitcast, as in a float's `atomic_max`, may carry it to an array all the same.
                    if not is_stored and not any(_nans_written(self._machine.inputs, survey.result)):
                        fate = "It is used, but reaches no array as a NaN."
                        found = replace(found, message=f"{found.message} {fate}")
                    if clips:
                        doubt = "If that lane overhangs the tensor of a descriptor's store, it does no harm."
                        found = replace(found, message=f"{found.message} {doubt}")
                    if not found.is_second_hand:
                        return found
                    second_hand = second_hand or found
        return second_hand

    def _follow(self, run: Run, program: int, only_stored: bool) -> Birth | None:
        """Trips that were left out are recorded again, with the log stopped before those seen."""
        tracer = Tracer(self._code, only_stored)
        while True:
            visits, gap = latest_unbroken(run.log)
            for visit in reversed(visits):
                tracer.undo(visit)
            if not gap:
                return tracer.earliest
            if time.monotonic() > self._deadline:
                self._warnings.append(
                    "The search ran out of time in a long loop, whose earlier trips it has not seen."
                )
                return tracer.earliest
            run = self._machine.run(self._plan, program, stop=gap, alone=run.alone)

    def _describe(self, birth: Birth, run: Run, number: int) -> FirstNan:
        if latest_unbroken(run.log)[1]:  # The birth's operands may have been left out.
            stopped = self._machine.run(self._plan, number, stop=birth.clock, alone=run.alone)
            run = replace(stopped, log=replace(stopped.log, counts=run.log.counts))
        inputs = self._machine.inputs
        return describe(birth, Reader(run, self._files), program_numbered(number, inputs.grid), inputs)

    def _left_from_before(self) -> FirstNan | None:
        """An output that was not cleared keeps its NaNs where an atomic adds to it, or nothing writes."""
        machine, parameters = self._machine, self._plan.parameters
        writes = (each.operands[0] for each in self._code.steps() if memory.written_by(each))
        arrays = {parameters[root].name for each in writes for root in memory.roots_of(each, parameters)}
        outputs = {} if machine.plain.error else outputs_of(machine.inputs, machine.plain.written)
        for array in (each for each in machine.inputs.arrays if each.name in arrays & outputs.keys()):
            given = array.view(machine.inputs.regions[array.region].data)
            kept = nans_in(given) & nans_in(outputs[array.name])
            if not kept.any():
                continue
            recording = record(machine.variant, 0, self._step, machine.timeout)
            owners = recording.owners.get((array.name, True))
            element = element_name(array.name, first_of(kept))
            if not owners:
                self._warnings.append(f"{element} is NaN before and after. Who writes it was not followed.")
                continue
            writers = laid_over(array, owners.programs)
            index = first_of(written := kept & (writers >= 0))
            if not written.any():
                self._notes.append(f"No program writes {element}, so it keeps the NaN that it came with.")
            elif (atomic := recorded_writer(recording, array, index)).kind == "atomic":
                program = program_numbered(int(writers[index]), machine.inputs.grid)
                message = (
                    f"The NaN came in with the argument {array.name}: {element_name(array.name, index)} "
                    f"holds it, and the atomic at line {atomic.line} builds on it. Was it not cleared?"
                )
                return FirstNan(atomic.line, program, message, argument=array.name, place=atomic.place)
        return None

    def _doubt_none(self) -> None:
        """An atomic's sum is in no value, and a later step's code is not searched."""
        self._warnings += (
            f"A plain run leaves a NaN in {element}, which no value after {self._step} holds. An atomic may "
            "make it in memory, or a later step's code."
            for element in _nans_written(self._machine.inputs, self._machine.plain)
        )


def _nans_written(inputs: Inputs, result: LaunchResult, or_kept: bool = False) -> Iterator[str]:
    """The first such element of each array that changed. With `or_kept`, it may have held a NaN before."""
    outputs = outputs_of(inputs, result.written)
    for array in (each for each in inputs.arrays if each.region in result.written):
        before = nans_in(array.view(inputs.regions[array.region].data))
        if (nans := nans_in(outputs[array.name]) & (or_kept | ~before)).any():
            yield element_name(array.name, first_of(nans))
