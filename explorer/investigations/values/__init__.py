"""What did it compute? One program's values, the first NaN, and the first difference between two variants."""

from __future__ import annotations

from explorer.investigations.base import TIME_LIMIT, Input, Question, investigation
from explorer.investigations.values import choosing, nans
from explorer.investigations.values.arrays import element_name
from explorer.investigations.values.births import FirstNan
from explorer.investigations.values.choosing import OUTSIDE, Choice
from explorer.investigations.values.difference import Difference
from explorer.investigations.values.findings import DifferenceReport, NanReport, find_difference
from explorer.investigations.values.launching import inputs_of
from explorer.investigations.values.recording import Recording, program_name, program_numbered, record
from explorer.investigations.values.report import Values, View
from explorer.pipeline import Place
from explorer.running.specialisation import TIMEOUT
from explorer.variants.variant import Variant

__all__ = ["Difference", "FirstNan", "Values", "first_difference", "first_nan", "values"]


def _integers(text: str) -> tuple[int, ...]:
    words = text.strip("()[] ").replace(",", " ").split()
    if not words or not all(each.isdecimal() for each in words):
        raise ValueError(f"it is whole numbers from 0, such as 2,1, not {text!r}.")
    return tuple(map(int, words))


def _place(text: str) -> Place:
    file, _, line = text.rpartition(":")
    return Place(file, int(line))


_PROGRAM = Input("program", "the program's place in the grid, such as 2,1", _integers)
_STEP = Input("step", "record after this step of TTIR or linalg, not the last of TTIR")


@investigation(
    "Values",
    Question.RIGHT,
    "Record",
    [
        _PROGRAM,
        _STEP,
        Input("name", "show this variable or IR value, or an access such as 'store out'"),
        Input("place", "the line of Python that is meant, such as 14 or softmax.py:14", _place),
        Input("ir_line", "the line of the IR that is meant", int),
        Input("trip", "which time it is computed, counting from 1", int),
        Input("slice", "the indices before a block's last two", _integers),
        Input("corner", "the row and column where the exact numbers start", _integers),
        Input("element", f"go to the writer of an element such as out[3,5], or to an access '{OUTSIDE}'"),
        TIME_LIMIT,
    ],
)
def values(
    variant: Variant,
    program: object = (0, 0, 0),
    step: str | None = None,
    name: str | None = None,
    place: Place | None = None,
    ir_line: int | None = None,
    trip: int | None = None,
    slice: tuple[int, ...] | None = None,
    corner: tuple[int, ...] | None = None,
    element: str | None = None,
    timeout: float = TIMEOUT,
) -> Values:
    """Shows what one program computes: each variable, load and store, on every trip of its loops."""
    recording = record(variant, program, step, timeout)
    if element:
        find = _stray if element == OUTSIDE else _writer
        recording, choice, remark = find(variant, recording, element, timeout)
        return Values(recording, variant, View(choice, slice, corner, remark))
    whole = Values(recording, variant)
    if place and not place.file:
        place = Place(next((each.place.file for each in recording.variables if each.place), ""), place.line)
    series = choosing.choose(recording, whole.kernel, name, place, ir_line)
    if series is None:
        asked = choosing.why_missing(recording, name) if name else "Nothing is recorded on that line."
        return Values(recording, variant, View(problem=asked)) if name or place or ir_line else whole
    index = series.nearest((trip or 1) - 1) if len(series) else 0
    return Values(recording, variant, View(Choice(series, index), slice, corner))


def _writer(
    variant: Variant, recording: Recording, element: str, timeout: float
) -> tuple[Recording, Choice | None, str]:
    inputs = inputs_of(variant)
    array, index = choosing.read_element(element, inputs.arrays)
    name, writer = element_name(array.name, index), choosing.writer_of(recording, array, index)
    stores = [
        each for each in recording.accesses if each.kind != "load" and array.name in each.name.split(" or ")
    ]
    if writer is None:
        if not stores:
            return recording, None, f"No store through {array.name} was recorded."
        return recording, Choice(stores[-1]), f"Who writes {name} was not followed in this launch."
    number = writer if writer >= 0 else choosing.nearest_writer(recording, array, index)
    recording = record(variant, program_numbered(number, inputs.grid), recording.step, timeout)
    find = choosing.last_write if writer >= 0 else choosing.masked_write
    choice, who = find(recording, array, index), program_name(recording.program)
    if writer >= 0:
        series = choice.series if choice else choosing.recorded_writer(recording, array, index)
        return recording, choice or Choice(series), f"{name} is written by {who}, at line {series.line}."
    if choice:
        return (
            recording,
            choice,
            f"No program writes {name}. At line {choice.series.line}, {who} masks it off.",
        )
    store = next(each for each in reversed(recording.accesses) if each.key in {store.key for store in stores})
    return (
        recording,
        Choice(store),
        f"No program writes {name}. Is the grid too small, or an offset at line {store.line} wrong?",
    )


def _stray(
    variant: Variant, recording: Recording, _: str, timeout: float
) -> tuple[Recording, Choice | None, str]:
    grid = inputs_of(variant).grid
    for program in dict.fromkeys(
        [*(program_numbered(each, grid) for each in recording.strays), recording.program]
    ):
        recording = record(variant, program, recording.step, timeout)
        if choice := choosing.first_stray(recording):
            series = choice.series
            return (
                recording,
                choice,
                f"At line {series.line}, {program_name(program)} goes outside {series.name}.",
            )
    return recording, None, "No access was seen to go outside its array."


@investigation("First NaN", Question.RIGHT, "Find it", [_STEP, TIME_LIMIT])
def first_nan(variant: Variant, step: str | None = None, timeout: float = TIMEOUT) -> NanReport:
    """Finds the operation that first makes a NaN from operands that hold none, in any program."""
    search = nans.search(variant, step, timeout)
    return NanReport(search.found, search.step, search.notes, search.warnings)


@investigation(
    "First difference",
    Question.RIGHT,
    "Find it",
    [
        Input(
            "other", "a target to compare with, not the pin or this one unchanged", field="text", or_pin=True
        ),
        _PROGRAM,
        TIME_LIMIT,
    ],
)
def first_difference(
    variant: Variant, other: Variant | str | None = None, program: object = None, timeout: float = TIMEOUT
) -> DifferenceReport:
    """Finds the first line on which this variant and another compute different values."""
    return find_difference(variant, other, program, timeout)
