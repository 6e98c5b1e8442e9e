"""The birth of a NaN, in words and pictures."""

from __future__ import annotations

import bisect
from dataclasses import dataclass, field, replace

import numpy as np

from explorer.frontend.arguments import Array, Inputs
from explorer.investigations.values import memory
from explorer.investigations.values.arrays import element_name, elements_at, first_of
from explorer.investigations.values.code import quoted_attribute
from explorer.investigations.values.reading import Reader
from explorer.investigations.values.recording import ProgramId, program_name
from explorer.investigations.values.series import Series, Snapshot
from explorer.investigations.values.showing import snapshot_html
from explorer.investigations.values.summaries import exact, is_float, nans_in, time_of
from explorer.investigations.values.tracing import Birth
from explorer.ir.dataflow import Operation, Value
from explorer.pipeline import Place
from explorer.render.display import Drawable
from explorer.render.markup import Html, paragraph, tag

_SYMBOLS = {"arith.addf": "+", "arith.subf": "-", "arith.mulf": "*", "arith.divf": "/", "arith.remf": "%"}
_SUMMING = ("tt.dot", "tt.dot_scaled", "tt.reduce", "tt.scan")

Shown = tuple[str, Series, Snapshot, tuple[int, ...] | None]  # A title, a snapshot, and a lane to mark.


@dataclass(frozen=True, eq=False)
class FirstNan(Drawable):
    """`operands` are by their names in the IR. With an `argument`, the NaN came in with that."""

    line: int | None
    program: ProgramId
    message: str
    operation: str = ""
    name: str = ""  # The Python variable that its line assigns, or else the IR's value.
    index: tuple[int, ...] = ()  # The first lane.
    trip: int = 1
    argument: str | None = None
    is_second_hand: bool = field(default=False, repr=False)  # It was read from what the launch wrote.
    place: Place | None = field(default=None, repr=False)
    shown: tuple[Shown, ...] = field(default=(), repr=False)

    @property
    def operands(self) -> dict[str, np.ndarray]:
        return {series.name: snapshot.data for _, series, snapshot, _ in self.shown[1:]}

    def __str__(self) -> str:
        return self.message

    def html(self) -> Html:
        parts = (tag("div.tx-stack", snapshot_html(*each)) for each in self.shown)
        return tag("div.tx-stack.tx-values", paragraph(self.message), parts)


def describe(birth: Birth, reader: Reader, program: ProgramId, inputs: Inputs) -> FirstNan:
    code, operation, index = reader.code, birth.value.operation, first_of(birth.lanes)
    assert operation
    operands = [each for each in operation.operands if birth.value in operation.results]
    shown = [
        _at_birth(each, birth, reader)
        for each in dict.fromkeys([birth.value, *operands])
        if each in reader.defined
    ]
    _, series, snapshot, _ = shown[0]
    # A constant has lost its line, so that of its first use stands for it.
    users = (each for each in code.steps() if birth.value in each.operands)
    places = (reader.lines(code.places(each)) for each in (operation, *users))
    place, line = next((each for each in places if each[0]), (None, None))
    name = code.label(operation, place) or series.name
    shown[0] = (f"{series.name} = {operation.name}", *shown[0][1:])
    found = FirstNan(
        line, program, "", operation.name, name, index, snapshot.number + 1, place=place, shown=tuple(shown)
    )

    trip = time_of(series, snapshot)
    where = f"at line {line}, " * bool(line) + f"in {program_name(program)}" + f", on {trip}" * bool(trip)
    if operation is code.entry:
        name = series.name.removeprefix("%")
        return replace(found, name=name, argument=name, message=f"The NaN came in with the argument {name}.")
    if memory.access_kind(operation) or operation.name.startswith("tt.descriptor_"):
        found = _loaded(found, operation, reader, inputs)
        return replace(found, message=f"{found.message} It is read {where}.")
    others = int(birth.lanes.sum()) - 1
    lanes = f" in lane {element_name('', index)}" * bool(index) + f" and {others:,} more" * bool(others)
    return replace(found, message=f"The first NaN is born {where}: {_how(operation, shown[1:])}{lanes}.")


def _at_birth(value: Value, birth: Birth, reader: Reader) -> Shown:
    series = reader.value(value)
    index = bisect.bisect_right(series.times, birth.clock, key=lambda each: each[0][0]) - 1
    lane = first_of(birth.lanes) if value.shape == birth.value.shape else None
    return series.name, series, series[max(index, 0)], lane


def _how(operation: Operation, operands: list[Shown]) -> str:
    numbers = [exact(snapshot.data[lane]) for _, _, snapshot, lane in operands if lane is not None]
    if operation.name in _SYMBOLS and numbers:
        return f"{numbers[0]} {_SYMBOLS[operation.name]} {numbers[-1]} gives NaN"
    if operation.name == "arith.constant":
        return "a constant in the kernel is NaN"
    if operation.name in _SUMMING:
        return f"{operation.name} gives NaN (as inf - inf and inf * 0 do)"
    name = quoted_attribute(operation, "symbol") or operation.name
    return f"{name}{' of ' * bool(numbers)}{', '.join(numbers)} gives NaN"


def _loaded(found: FirstNan, load: Operation, reader: Reader, inputs: Inputs) -> FirstNan:
    """With a sentence on where the memory's NaN is from."""

    def given(array: Array) -> np.ndarray:
        return array.view(inputs.regions[array.region].data)

    pointers = found.shown[1][2] if memory.access_kind(load) else None
    for array, lanes, offsets in pointers.reaches if pointers else ():
        if not lanes[found.index]:
            continue
        if (flat := int(elements_at(array, offsets[found.index]))) < 0:
            return replace(
                found, message=f"The NaN is from outside {array.name}. Is a mask missing or wrong?"
            )
        index = tuple(map(int, np.unravel_index(flat, array.shape)))
        element = element_name(array.name, index)
        if nans_in(given(array)[index]) or not is_float(given(array)):
            words = f"The NaN came in with the argument {array.name}: {element} holds it."
            return replace(found, argument=array.name, message=words)
        words = f"The NaN was written to {element} earlier in the launch."
        return replace(found, is_second_hand=True, message=words)
    parameters = reader.run.plan.parameters
    for array in [
        parameters[each] for each in memory.roots_of(load.operands[0], parameters)
    ] or inputs.indirect:
        if nans_in(given(array)).any():
            words = f"The NaN may have come in with the argument {array.name}, which holds some."
            return replace(found, argument=array.name, message=words)
    return replace(found, is_second_hand=True, message="The NaN is from memory, or a descriptor's padding.")
