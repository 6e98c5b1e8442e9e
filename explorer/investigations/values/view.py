"""A recording with one of its snapshots chosen, and the ways to come to one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass

from explorer.investigations.values import choosing
from explorer.investigations.values.arrays import element_name
from explorer.investigations.values.choosing import Choice
from explorer.investigations.values.recording import ProgramId, Recording, program_name, program_numbered
from explorer.investigations.values.series import Series, Snapshot
from explorer.investigations.values.summaries import title_of
from explorer.pipeline import Place
from explorer.pipeline.places import with_cell_lines
from explorer.render.markup import place_name


@dataclass(frozen=True, eq=False)
class View:
    recording: Recording
    choice: Choice | None = None
    remark: str = ""  # How the choice was come to.
    problem: str = ""  # Why what was asked for is not shown.
    slice: tuple[int, ...] | None = None  # The indices before a block's last two.
    corner: tuple[int, ...] | None = None

    @functools.cached_property
    def snapshot(self) -> Snapshot | None:
        return self.choice.series[self.choice.index] if self.choice and len(self.choice.series) else None

    @functools.cached_property
    def listed(self) -> list[tuple[Series, Snapshot | None]]:
        """Each variable and access as on the chosen trip, in the order of their lines."""
        recording = self.recording
        listed = [each for each in (*recording.accesses, *recording.variables) if each.kind != "parameter"]
        listed.sort(key=lambda each: each.place or ("", 0))
        return [(each, each[self._index_in(each)] if len(each) else None) for each in listed]

    def _index_in(self, series: Series) -> int:
        """On the same trip as the choice, or else as it last was before that."""
        if not (self.choice and self.snapshot):
            return 0
        if series.count == self.choice.series.count:
            return series.nearest(self.snapshot.number)
        if self.choice.series.kind == "value":  # It is from another run, with another clock.
            return 0
        return max(sum(when <= self.snapshot.when for when, *_ in series.times) - 1, 0)

    def title(self, series: Series) -> str:
        is_callees = series.function not in ("", self.recording.kernel)
        return f"{series.function}.{series.name}" if is_callees else title_of(series)

    @property
    def fault(self) -> str | None:
        if not (fault := self.recording.fault):
            return None
        where = f" at {place_name(*fault.place)}" if fault.place else ""
        return with_cell_lines(f"The program stopped{where}. {fault.message}")

    @property
    def alarms(self) -> list[str]:
        return list(filter(None, [self.problem, self.remark, self.fault]))

    @property
    def stray(self) -> str:
        if not self.recording.strays or self.remark:
            return ""
        program = program_numbered(self.recording.strays[0], self.recording.inputs.grid)
        return f"{program_name(program).capitalize()} goes outside an array."

    def inputs(self, series: Series | None, snapshot: Snapshot | None = None) -> dict[str, str]:
        """What to type to see a snapshot."""
        inputs = {"program": ",".join(map(str, self.recording.program)), "step": self.recording.step}
        if series:
            inputs["name"] = choosing.name_for(self.recording, series)
            inputs |= {"ir_line": str(series.ir_line)} if series.ir_line else {}
            inputs |= {"place": place_name(*series.place)} if series.place else {}
        return inputs | ({"trip": str(snapshot.number + 1)} if snapshot else {})


def view_of(
    recording: Recording, name: str | None, place: Place | None, ir_line: int | None, trip: int
) -> View:
    """Of the kept trip that is nearest to `trip`, which counts from 1."""
    if series := choosing.choose(recording, name, place, ir_line):
        return View(recording, Choice(series, series.nearest(trip - 1) if len(series) else 0))
    problem = choosing.why_missing(recording, name) if name else "Nothing is recorded on that line."
    return View(recording, problem=problem)


def view_of_writer(recording: Recording, element: str, record: Callable[[ProgramId], Recording]) -> View:
    """The program, line, trip and lane that wrote an element, or the store that should have."""
    array, index = choosing.read_element(element, recording.inputs.arrays)
    name, writer = element_name(array.name, index), choosing.writer_of(recording, array, index)

    def last_store(recording: Recording) -> Choice | None:
        writes = (each for each in reversed(recording.accesses) if each.kind != "load")
        return next((Choice(each) for each in writes if array.name in each.name.split(" or ")), None)

    if not last_store(recording):
        return View(recording, remark=f"No store through {array.name} was recorded.")
    if writer is None:
        return View(recording, last_store(recording), f"Who writes {name} was not followed in this launch.")
    number = writer if writer >= 0 else choosing.nearest_writer(recording, array, index)
    recording = record(program_numbered(number, recording.inputs.grid))
    who = program_name(recording.program)
    if writer >= 0:
        choice = choosing.last_write(recording, array, index)
        choice = choice or Choice(choosing.recorded_writer(recording, array, index))
        return View(recording, choice, f"{name} is written by {who}, at line {choice.series.line}.")
    if masked := choosing.masked_write(recording, array, index):
        reason = f"At line {masked.series.line}, {who} masks it off."
    else:
        reason = "Is the grid too small, or an offset of this store wrong?"
    return View(recording, masked or last_store(recording), f"No program writes {name}. {reason}")


def view_of_stray(recording: Recording, record: Callable[[ProgramId], Recording]) -> View:
    suspects = [program_numbered(each, recording.inputs.grid) for each in recording.strays]
    for program in dict.fromkeys([*suspects, recording.program]):
        if choice := choosing.first_stray(theirs := record(program)):
            remark = (
                f"At line {choice.series.line}, {program_name(program)} goes outside {choice.series.name}."
            )
            return View(theirs, choice, remark)
    return View(recording, remark="No access was seen to go outside its array.")
