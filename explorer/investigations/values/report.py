"""One program's values, as Python reads them and as they are shown."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.investigations.base import LineNote, Report, Status
from explorer.investigations.values import choosing, difference, drawing
from explorer.investigations.values.difference import Difference
from explorer.investigations.values.recording import ProgramId, Recording, program_name
from explorer.investigations.values.series import ACCESSES, Series, Snapshot
from explorer.investigations.values.showing import line_name
from explorer.investigations.values.summaries import summarise, time_of
from explorer.investigations.values.view import View
from explorer.pipeline import Place
from explorer.pipeline.places import with_cell_lines
from explorer.render.markup import Html
from explorer.render.text import aligned
from explorer.variants.variant import Variant


@dataclass(frozen=True)
class Row:
    """A series in words."""

    line: int | None
    name: str
    kind: str
    type: str
    times: int
    summary: str
    removed_by: str | None


@dataclass(frozen=True, eq=False, repr=False)
class Values(Report):
    """`values["row"]` is a list of arrays, one for each time that it was assigned. So is `values["%12"]`."""

    view: View = field(repr=False)
    variant: Variant = field(repr=False)

    also_in_json = ("program", "step", "target", "notes", "warnings", "fault", "rows", "chosen")

    # For Python

    @property
    def recording(self) -> Recording:
        return self.view.recording

    @property
    def program(self) -> ProgramId:
        return self.recording.program

    @property
    def step(self) -> str:
        return self.recording.step

    @property
    def target(self) -> str:
        """What ran it."""
        return self.recording.target

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out, and where the values come from."""
        return self.recording.notes

    @property
    def warnings(self) -> tuple[str, ...]:
        """Empty if the recorded run left the same outputs as a plain one, rounding apart."""
        return tuple(map(with_cell_lines, self.recording.warnings))

    @property
    def fault(self) -> str | None:
        """Why the program did not end. Its values go as far as that."""
        return self.view.fault

    @property
    def removed(self) -> dict[str, str]:
        """For each variable with an assignment of which no code is left, the step that removed it."""
        lost = {name: step for name, step in self.recording.lost.items() if step}
        return lost | {each.name: each.removed_by for each in self.recording.variables if each.removed_by}

    @property
    def accesses(self) -> list[Series]:
        """Its loads, stores and atomics."""
        return list(self.recording.accesses)

    def series(self, name: str) -> list[Series]:
        """Each assignment to a name, with its line, its masks and which trips were kept."""
        if not isinstance(name, str):
            raise KeyError(f'A value is named by a string, such as "row" or "%12", not {name!r}.')
        if not (found := choosing.named(self.recording, name)):
            raise KeyError(choosing.why_missing(self.recording, name))
        return found

    def __getitem__(self, name: str) -> list[np.ndarray]:
        snapshots = (each[index] for each in self.series(name) for index in range(len(each)))
        return [each.data for each in sorted(snapshots, key=lambda each: each.when)]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(choosing.named(self.recording, name))

    def keys(self) -> list[str]:
        """The Python names, then the IR's."""
        variables = (self.view.title(each) for each in self.recording.variables)
        return list(dict.fromkeys([*variables, *(each.name for each in self.recording.values)]))

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def first_difference(self, other: Values) -> Difference | None:
        """The first variable or store on which two recordings of one program disagree beyond rounding."""
        if not isinstance(other, Values):
            raise ValueError(f"Compare with another variant's values(), not with {type(other).__name__}.")
        sides = self.recording, self.variant, other.recording, other.variant
        if found := difference.first_between(*sides):
            return found
        doubts = [*self.warnings, *other.warnings]
        if element := difference.differing_element(*sides):
            doubts.append(
                f"Nothing recorded of {program_name(self.program)} differs, but the arrays do, first at "
                f"{element}. Try the program that writes it."
            )
        for doubt in doubts:
            warnings.warn(doubt, stacklevel=2)
        return None

    # For people

    @property
    def status(self) -> Status:
        if self.fault or self.view.problem:
            return Status.FAILED
        return Status.UNCHECKED if self.warnings or self.recording.strays else Status.OK

    @property
    def rows(self) -> list[Row]:
        def row(series: Series, snapshot: Snapshot | None) -> Row:
            name, summary = self.view.title(series), summarise(series, snapshot)
            return Row(series.line, name, series.kind, series.type, series.count, summary, series.removed_by)

        return [row(*each) for each in self.view.listed]

    @property
    def chosen(self) -> dict[str, Any] | None:
        if not (self.view.choice and (snapshot := self.view.snapshot)):
            return None
        masked = None if snapshot.masked is None else snapshot.masked.tolist()
        name = self.view.title(self.view.choice.series)
        return {"name": name, "trip": snapshot.number + 1, "data": snapshot.data.tolist(), "masked": masked}

    @property
    def chosen_place(self) -> Place | None:
        return self.view.choice.series.place if self.view.choice else None

    def line_ends(self) -> dict[Place, str]:
        """A short summary for each line of Python. A load is left out where the line has a variable."""
        found: dict[Place, list[str]] = {}
        assigning = {each.place for each, _ in self.view.listed if each.kind not in ACCESSES}
        for series, snapshot in self.view.listed:
            if series.place and not (series.kind == "load" and series.place in assigning):
                name = series.kind if series.kind in ACCESSES else series.name
                found.setdefault(series.place, []).append(f"{name}: {summarise(series, snapshot)}")
        return {place: "; ".join(each) for place, each in found.items()}

    def line_notes(self) -> Iterable[LineNote]:
        fault = self.recording.fault
        if fault and fault.place:
            yield LineNote(fault.place, "bad", f"{program_name(self.program).capitalize()} stopped here.")
        if self.view.remark and self.chosen_place:
            yield LineNote(self.chosen_place, "bad", self.view.remark)

    def __str__(self) -> str:
        view = self.view
        head = f"{program_name(self.program).capitalize()} after {self.step}, on {self.target}"
        doubts = (f"Warning: {each}" for each in (view.stray, *self.warnings) if each)
        body = self._chosen_text(view.choice.series, view.snapshot) if view.choice else self._table()
        return "\n".join([head, *view.alarms, *doubts, *self.notes, body])

    def _table(self) -> str:
        rows: list[tuple[object, ...]] = [("Line", "Name", "Type", "Times", "First value")]
        for row in self.rows:
            removed = f" (no code after {row.removed_by})" if row.removed_by else ""
            rows.append((row.line or "", row.name, row.type, row.times, row.summary + removed))
        return aligned(rows)

    def _chosen_text(self, series: Series, snapshot: Snapshot | None) -> str:
        trip = time_of(series, snapshot) if snapshot else ""
        facts = ", ".join(filter(None, [self.view.title(series), line_name(series), series.type, trip]))
        numbers = f"\n{np.asarray(snapshot.data)}" if snapshot and snapshot.data.shape else ""
        return f"{facts}: {summarise(series, snapshot)}{numbers}"

    def __repr__(self) -> str:
        return f"<Values of {self}>"

    def html(self) -> Html:
        return drawing.draw(self.view, live=False)

    def drawer_html(self) -> Html:
        return drawing.draw(self.view, live=True)
