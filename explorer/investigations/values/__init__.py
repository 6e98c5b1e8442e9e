"""What did it compute? One program's values, the first NaN, and the first difference between two variants."""

from __future__ import annotations

import functools
from dataclasses import replace

from explorer.investigations.base import TIME_LIMIT, Input, Question, investigation
from explorer.investigations.values import nans
from explorer.investigations.values.births import FirstNan
from explorer.investigations.values.choosing import OUTSIDE
from explorer.investigations.values.difference import Difference
from explorer.investigations.values.findings import DifferenceReport, NanReport, find_difference
from explorer.investigations.values.recording import files_of, record
from explorer.investigations.values.report import Values
from explorer.investigations.values.view import View, view_of, view_of_stray, view_of_writer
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
    record_program = functools.partial(record, variant, step=step, timeout=timeout)
    recording = record_program(program)
    if element == OUTSIDE:
        view = view_of_stray(recording, record_program)
    elif element:
        view = view_of_writer(recording, element, record_program)
    elif name or place or ir_line:
        if place and not place.file:
            place = Place(files_of(variant)[0], place.line)
        view = view_of(recording, name, place, ir_line, trip or 1)
    else:
        view = View(recording)
    return Values(replace(view, slice=slice, corner=corner), variant)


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
