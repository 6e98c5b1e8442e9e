"""One program's values, as Python reads them and as they are shown."""

from __future__ import annotations

import functools
import json
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.investigations.base import LineNote, Report, Status
from explorer.investigations.values import choosing, difference, pictures
from explorer.investigations.values.choosing import OUTSIDE, Choice
from explorer.investigations.values.difference import Difference
from explorer.investigations.values.recording import (
    Program,
    Recording,
    number_of,
    program_name,
    program_numbered,
)
from explorer.investigations.values.series import ACCESSES, Series, Snapshot
from explorer.investigations.values.showing import line_name, snapshot_html
from explorer.investigations.values.summaries import summarise, time_of, title_of
from explorer.pipeline import Place
from explorer.pipeline.places import with_cell_lines
from explorer.render.markup import (
    Html,
    investigation_link,
    joined,
    place_name,
    python_line,
    step_link,
    tag,
)
from explorer.render.text import aligned
from explorer.variants.variant import Variant


@dataclass(frozen=True)
class View:
    """What the report shows large. `slice` is the indices before a block's last two."""

    choice: Choice | None = None
    slice: tuple[int, ...] | None = None
    corner: tuple[int, ...] | None = None
    remark: str = ""  # How it was come to.
    problem: str = ""  # Why what was asked for is not shown.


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

    recording: Recording = field(repr=False)
    variant: Variant = field(repr=False)
    view: View = field(default=View(), repr=False)

    also_in_json = ("program", "step", "target", "notes", "warnings", "fault", "rows", "chosen")

    # For Python

    @property
    def program(self) -> Program:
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
        fault = self.recording.fault
        where = f" at {place_name(*fault.place)}" if fault and fault.place else ""
        return with_cell_lines(f"The program stopped{where}. {fault.message}") if fault else None

    @property
    def removed(self) -> dict[str, str]:
        """For each variable with an assignment of which no code is left, the step that removed it."""
        lost = {name: step for name, step in self.recording.lost.items() if step}
        return lost | {each.name: each.removed_by for each in self.recording.variables if each.removed_by}

    @property
    def accesses(self) -> list[Series]:
        """Its loads, stores and atomics."""
        return list(self.recording.accesses)

    @property
    def kernel(self) -> str:
        sources = self.variant.origin.sources
        return sources[0].name if sources else self.variant.program.name

    def series(self, name: str) -> list[Series]:
        """Each assignment to a name, with its line, its masks and which trips were kept."""
        if not isinstance(name, str):
            raise KeyError(f'A value is named by a string, such as "row" or "%12", not {name!r}.')
        if not (found := choosing.named(self.recording, self.kernel, name)):
            raise KeyError(choosing.why_missing(self.recording, name))
        return found

    def __getitem__(self, name: str) -> list[np.ndarray]:
        snapshots = (each[index] for each in self.series(name) for index in range(len(each)))
        return [each.data for each in sorted(snapshots, key=lambda each: each.when)]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(choosing.named(self.recording, self.kernel, name))

    def keys(self) -> list[str]:
        """The Python names, then the IR's."""
        variables = (self._qualified(each) for each in self.recording.variables)
        return list(dict.fromkeys([*variables, *(each.name for each in self.recording.values)]))

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def first_difference(self, other: Values) -> Difference | None:
        """The first variable or store on which two recordings of one program disagree beyond rounding."""
        if not isinstance(other, Values):
            raise ValueError(f"Compare with another variant's values(), not with {type(other).__name__}.")
        found = difference.first_between(self.recording, self.variant, other.recording, other.variant)
        for doubt in (*self.warnings, *other.warnings) if found is None else ():
            warnings.warn(doubt, stacklevel=2)
        return found

    def _qualified(self, series: Series) -> str:
        if series.kind in (*ACCESSES, "value") or series.function == self.kernel:
            return title_of(series)
        return f"{series.function}.{series.name}"

    # For people

    @property
    def status(self) -> Status:
        return (
            Status.FAILED
            if self.fault or self.view.problem
            else Status.UNCHECKED
            if self.warnings
            else Status.OK
        )

    @functools.cached_property
    def _listed(self) -> list[tuple[Series, Snapshot | None]]:
        """Each variable and access as on the chosen trip, in the order of their lines."""
        listed = [
            each for each in (*self.recording.accesses, *self.recording.variables) if each.kind != "parameter"
        ]
        listed.sort(key=lambda each: (each.function not in ("", self.kernel), each.place or ("", 0)))
        return [(each, each[self._index_in(each)] if len(each) else None) for each in listed]

    def _index_in(self, series: Series) -> int:
        """On the same trip as the choice, or else as it last was before that."""
        choice = self.view.choice
        if not choice or not len(choice.series):
            return 0
        when, number, *_ = choice.series.times[choice.index]
        if series.count == choice.series.count or choice.series.kind == "value":
            return series.nearest(number) if series.count == choice.series.count else 0
        return max(sum(each[0] <= when for each in series.times) - 1, 0)

    @property
    def rows(self) -> list[Row]:
        return [
            Row(
                each.line,
                self._qualified(each),
                each.kind,
                each.type,
                each.count,
                _summary(each, snapshot),
                each.removed_by,
            )
            for each, snapshot in self._listed
        ]

    @property
    def _snapshot(self) -> Snapshot | None:
        choice = self.view.choice
        return choice.series[choice.index] if choice and len(choice.series) else None

    @property
    def chosen(self) -> dict[str, Any] | None:
        if not (self.view.choice and (snapshot := self._snapshot)):
            return None
        masked = None if snapshot.masked is None else snapshot.masked.tolist()
        name = self._qualified(self.view.choice.series)
        return {"name": name, "trip": snapshot.number + 1, "data": snapshot.data.tolist(), "masked": masked}

    @property
    def chosen_place(self) -> Place | None:
        return self.view.choice.series.place if self.view.choice else None

    def line_ends(self) -> dict[Place, str]:
        """A short summary for each line of Python. A load is left out where the line has a variable."""
        found: dict[Place, list[str]] = {}
        assigning = {each.place for each, _ in self._listed if each.kind not in ACCESSES}
        for series, snapshot in self._listed:
            if series.place and not (series.kind == "load" and series.place in assigning):
                name = series.kind if series.kind in ACCESSES else series.name
                found.setdefault(series.place, []).append(f"{name}: {_summary(series, snapshot)}")
        return {place: "; ".join(each) for place, each in found.items()}

    def line_notes(self) -> Iterable[LineNote]:
        fault = self.recording.fault
        if fault and fault.place:
            yield LineNote(fault.place, "bad", f"{program_name(self.program).capitalize()} stopped here.")
        if self.view.remark and self.chosen_place:
            yield LineNote(self.chosen_place, "bad", self.view.remark)

    @property
    def _stray(self) -> str:
        if not self.recording.strays or self.view.remark:
            return ""
        program = program_numbered(self.recording.strays[0], self.recording.inputs.grid)
        return f"{program_name(program).capitalize()} goes outside an array."

    def _sentences(self) -> list[str]:
        return list(filter(None, [self.view.problem, self.view.remark, self.fault]))

    def __str__(self) -> str:
        lines = [
            f"{program_name(self.program).capitalize()} after {self.step}, on {self.target}",
            *self._sentences(),
        ]
        lines += [*(f"Warning: {each}" for each in (self._stray, *self.warnings) if each), *self.notes]
        if not self.view.choice:
            rows = [
                (
                    row.line or "",
                    row.name,
                    row.type,
                    row.times,
                    row.summary + f" (no code after {row.removed_by})" * bool(row.removed_by),
                )
                for row in self.rows
            ]
            return "\n".join([*lines, aligned([("Line", "Name", "Type", "Times", "First value"), *rows])])
        series, snapshot = self.view.choice.series, self._snapshot
        words = [
            self._qualified(series),
            line_name(series),
            series.type,
            time_of(series, snapshot) if snapshot else "",
        ]
        lines.append(f"{', '.join(filter(None, words))}: {_summary(series, snapshot)}")
        return "\n".join(
            [*lines, *([str(np.asarray(snapshot.data))] if snapshot and snapshot.data.shape else [])]
        )

    def __repr__(self) -> str:
        return f"<Values of {self}>"

    def html(self) -> Html:
        return self._html(live=False)

    def drawer_html(self) -> Html:
        return self._html(live=True)

    def _html(self, live: bool) -> Html:
        head = tag(
            "p.tx-muted",
            f"{program_name(self.program).capitalize()} after ",
            step_link(self.step, self.step),
            f", on {self.target}",
        )
        words = [
            [tag("p.tx-message.tx-minus", each) for each in self._sentences()],
            bool(self._stray)
            and tag(
                "p.tx-doubt",
                f"⚠ {self._stray} ",
                investigation_link("See where", "values", step=self.step, element=OUTSIDE),
            ),
            [tag("p.tx-message.tx-doubt", f"⚠ {each}") for each in self.warnings],
            [tag("p.tx-message.tx-muted", each) for each in self.notes],
        ]
        panes = tag(
            "div.tx-values-panes", tag("div.tx-values-list", self._table(live)), self._chosen_html(live)
        )
        return tag(
            "div.tx-stack.tx-values",
            tag("div.tx-values-bar", self._controls() if live else None, head),
            words,
            panes,
        )

    def _table(self, live: bool) -> Html:
        def row(series: Series, snapshot: Snapshot | None) -> Html:
            name = self._qualified(series)
            is_chosen = self.view.choice and self.view.choice.series is series
            link = self._link(self._inputs(series, snapshot)) if live else {}
            return tag(
                "tr" + ".tx-chosen" * bool(is_chosen),
                tag("td.tx-muted", python_line(*series.place) if series.place else None),
                tag("td", tag("button.tx-action", name, type="button") if live else tag("code", name)),
                not live and tag("td", series.type, f", {series.count:,} times" * (series.count > 1)),
                tag("td", _summary(series, snapshot)),
                **link,
            )

        return tag("table.tx-table", (row(*each) for each in self._listed))

    def _chosen_html(self, live: bool) -> Html | None:
        choice, snapshot = self.view.choice, self._snapshot
        if not choice:
            return tag("p.tx-muted", "Click a name here, in the Python or in the IR.") if live else None
        series = choice.series
        others = [
            investigation_link(line_name(each), "values", **self._inputs(each, None))
            for each in self.recording.variables
            if live and each is not series and (each.function, each.name) == (series.function, series.name)
        ]
        removed = series.removed_by and joined(
            step_link(series.removed_by, series.removed_by),
            " removed this assignment's code: it is unused, folded, or the same as another.",
            " It was computed only to be shown.",
        )
        return tag(
            "div.tx-stack.tx-values-chosen",
            snapshot_html(
                self._qualified(series),
                series,
                snapshot,
                choice.lane,
                self.view.slice,
                self.view.corner,
                live,
                self._on_arrays(live),
            ),
            removed and tag("p.tx-muted", removed),
            bool(others) and tag("p.tx-muted", "Also set at ", [[each, " "] for each in others]),
        )

    def _on_arrays(self, live: bool) -> list[Html]:
        choice, snapshot, grid = self.view.choice, self._snapshot, self.recording.inputs.grid
        if not (choice and snapshot):
            return []
        series, figures = choice.series, []

        def link(number: int) -> dict[str, str]:
            program = ",".join(map(str, program_numbered(number, grid)))
            return self._link(self._inputs(series, None) | {"program": program}) if live else {}

        for array, _, _ in snapshot.reaches:
            others = (series[index] for index in range(len(series)) if index != choice.index)
            figures.append(pictures.access_picture(array, snapshot, others))
            owners = self.recording.owners.get((array.name, series.kind != "load"))
            if owners and series.kind in ACCESSES and owners.programs.size:
                caption = (
                    "The first program to read each element"
                    if series.kind == "load"
                    else "The last program to write each element"
                )
                figures.append(
                    pictures.tiling_picture(
                        array,
                        owners.programs,
                        number_of(self.program, grid),
                        caption,
                        link,
                        lambda number: program_name(program_numbered(number, grid)),
                    )
                )
        return figures

    def _inputs(self, series: Series | None, snapshot: Snapshot | None) -> dict[str, str]:
        """What to type to see a snapshot."""
        inputs = {"program": ",".join(map(str, self.program)), "step": self.step}
        if series:
            inputs["name"] = f"{series.kind} {series.name}" if series.kind in ACCESSES else series.name
            inputs |= {"ir_line": str(series.ir_line)} if series.ir_line else {}
            inputs |= {"place": place_name(*series.place)} if series.place else {}
        return inputs | ({"trip": str(snapshot.number + 1)} if snapshot else {})

    @staticmethod
    def _link(inputs: dict[str, str]) -> dict[str, str]:
        return {"data_tool": "values", "data_inputs": json.dumps(inputs)}

    def _controls(self) -> list[Html]:
        """Each sets its own input, or one of that input's numbers, and keeps the others."""
        choice, snapshot = self.view.choice, self._snapshot
        inputs = self._inputs(choice.series if choice else None, snapshot)
        leading = snapshot.data.shape[:-2] if snapshot else ()
        indices = (*(self.view.slice or (choice and choice.lane) or ()), *[0] * len(leading))[: len(leading)]
        inputs |= {"slice": ",".join(map(str, indices))} if leading else {}
        inputs |= {"corner": ",".join(map(str, self.view.corner))} if self.view.corner else {}

        def control(
            name: str, index: int | None, kind: str, value: int, low: int, high: int, label: str
        ) -> Html:
            limits = {"value": value, "min": low, "max": high}
            return tag(
                "input" + ".tx-input" * (kind == "number"),
                type=kind,
                **limits,
                aria_label=label,
                data_input=name,
                data_index=index,
                **self._link(inputs),
            )

        grid = self.recording.inputs.grid
        axes = [axis for axis in range(3) if grid[axis] > 1] or [0]
        boxes = [
            control("program", axis, "number", self.program[axis], 0, grid[axis] - 1, f"Program, axis {axis}")
            for axis in axes
        ]
        controls = [
            tag(
                "span.tx-field",
                "Program",
                boxes,
                tag("span.tx-muted", f"of {'×'.join(str(grid[axis]) for axis in axes)}"),
            )
        ]
        if choice and snapshot and choice.series.count > 1:
            slider = control("trip", None, "range", snapshot.number + 1, 1, choice.series.count, "Trip")
            controls.append(tag("span.tx-field", slider, time_of(choice.series, snapshot)))
        if leading:
            boxes = [
                control(
                    "slice", axis, "number", min(indices[axis], size - 1), 0, size - 1, f"Slice, axis {axis}"
                )
                for axis, size in enumerate(leading)
            ]
            controls.append(tag("span.tx-field", "Slice", boxes))
        return controls


def _summary(series: Series, snapshot: Snapshot | None) -> str:
    return summarise(series, snapshot) if snapshot else "not reached"
