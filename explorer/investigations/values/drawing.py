"""A view as HTML: its controls, the list of variables, and the chosen one's pictures."""

from __future__ import annotations

import json
from collections.abc import Iterator

from explorer.investigations.values import pictures
from explorer.investigations.values.choosing import OUTSIDE
from explorer.investigations.values.recording import number_of, program_name, program_numbered
from explorer.investigations.values.series import ACCESSES, Series, Snapshot
from explorer.investigations.values.showing import line_name, snapshot_html
from explorer.investigations.values.summaries import summarise, time_of
from explorer.investigations.values.view import View
from explorer.pipeline.places import with_cell_lines
from explorer.render.markup import Html, investigation_link, python_line, step_link, tag

_TILINGS = {False: "The first program to read each element", True: "The last program to write each element"}
_REMOVED = (
    " removed this assignment's code: it is unused, folded, or the same as another."
    " It was computed only to be shown."
)


def draw(view: View, live: bool) -> Html:
    """`live` is in the widget, where it has controls and links."""
    recording = view.recording
    program, step = program_name(recording.program).capitalize(), step_link(recording.step, recording.step)
    head = tag("p.tx-muted", f"{program} after ", step, f", on {recording.target}")
    to_stray = investigation_link("See where", "values", step=recording.step, element=OUTSIDE)
    return tag(
        "div.tx-stack.tx-values",
        tag("div.tx-values-bar", live and _controls(view), head),
        [tag("p.tx-message.tx-minus", each) for each in view.alarms],
        bool(view.stray) and tag("p.tx-doubt", f"⚠ {view.stray} ", to_stray),
        [tag("p.tx-message.tx-doubt", f"⚠ {with_cell_lines(each)}") for each in recording.warnings],
        [tag("p.tx-message.tx-muted", each) for each in recording.notes],
        tag("div.tx-values-panes", tag("div.tx-values-list", _table(view, live)), _chosen(view, live)),
    )


def _link(inputs: dict[str, str], live: bool = True) -> dict[str, str]:
    return {"data_tool": "values", "data_inputs": json.dumps(inputs)} if live else {}


def _table(view: View, live: bool) -> Html:
    def row(series: Series, snapshot: Snapshot | None) -> Html:
        name, is_chosen = view.title(series), bool(view.choice and view.choice.series is series)
        return tag(
            "tr" + ".tx-chosen" * is_chosen,
            tag("td.tx-muted", python_line(*series.place) if series.place else None),
            tag("td", tag("button.tx-action", name, type="button") if live else tag("code", name)),
            not live and tag("td", series.type, f", {series.count:,} times" * (series.count > 1)),
            tag("td", summarise(series, snapshot)),
            **_link(view.inputs(series, snapshot), live),
        )

    return tag("table.tx-table", (row(*each) for each in view.listed))


def _chosen(view: View, live: bool) -> Html | None:
    if not view.choice:
        return (
            tag("p.tx-muted.tx-invitation", "Click a name here, in the Python or in the IR.")
            if live
            else None
        )
    series, figures = view.choice.series, list(_on_arrays(view, live))
    others = [
        [investigation_link(line_name(each), "values", **view.inputs(each)), " "]
        for each in view.recording.variables
        if live and each is not series and (each.function, each.name) == (series.function, series.name)
    ]
    part = view.choice.lane, view.slice, view.corner
    return tag(
        "div.tx-stack.tx-values-chosen",
        snapshot_html(view.title(series), series, view.snapshot, *part, live, figures),
        series.removed_by and tag("p.tx-muted", step_link(series.removed_by, series.removed_by), _REMOVED),
        bool(others) and tag("p.tx-muted.tx-invitation", "Also set at ", others),
    )


def _on_arrays(view: View, live: bool) -> Iterator[Html]:
    if not (view.choice and view.snapshot):
        return
    series, grid = view.choice.series, view.recording.inputs.grid
    writes, number = series.kind != "load", number_of(view.recording.program, grid)

    def tile(number: int) -> tuple[str, dict[str, str]]:
        program = program_numbered(number, grid)
        inputs = view.inputs(series) | {"program": ",".join(map(str, program))}
        return program_name(program), _link(inputs, live)

    for array, _, _ in view.snapshot.reaches:
        others = (series[index] for index in range(len(series)) if index != view.choice.index)
        yield pictures.access_picture(array, view.snapshot, others)
        owners = view.recording.owners.get((array.name, writes))
        if owners and series.kind in ACCESSES and owners.programs.size:
            yield pictures.tiling_picture(array, owners.programs, number, _TILINGS[writes], tile)


def _controls(view: View) -> Iterator[Html]:
    """Each sets its own input, or one of that input's numbers, and keeps the others."""
    choice, snapshot, grid = view.choice, view.snapshot, view.recording.inputs.grid
    leading = snapshot.data.shape[:-2] if snapshot else ()
    given = (*(view.slice or (choice and choice.lane) or ()), *[0] * len(leading))
    indices = [min(index, size - 1) for index, size in zip(given, leading, strict=False)]
    inputs = view.inputs(choice.series if choice else None, snapshot)
    lists = {"slice": indices, "corner": view.corner}
    link = _link(inputs | {name: ",".join(map(str, each)) for name, each in lists.items() if each})

    def box(name: str, axis: int, value: int, size: int) -> Html:
        named = {"data_input": name, "data_index": axis, "aria_label": f"{name.capitalize()}, axis {axis}"}
        return tag("input.tx-input", type="number", value=value, min=0, max=size - 1, **named, **link)

    axes = [axis for axis in range(3) if grid[axis] > 1] or [0]
    boxes = [box("program", axis, view.recording.program[axis], grid[axis]) for axis in axes]
    sizes = "×".join(str(grid[axis]) for axis in axes)
    yield tag("span.tx-field", "Program", boxes, tag("span.tx-muted", f"of {sizes}"))
    if choice and snapshot and choice.series.count > 1:
        limits = {"value": snapshot.number + 1, "min": 1, "max": choice.series.count}
        slider = tag("input", type="range", **limits, aria_label="Trip", data_input="trip", **link)
        yield tag("span.tx-field", slider, time_of(choice.series, snapshot))
    if leading:
        boxes = [box("slice", axis, indices[axis], size) for axis, size in enumerate(leading)]
        yield tag("span.tx-field", "Slice", boxes)
