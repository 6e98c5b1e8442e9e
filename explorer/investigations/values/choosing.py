"""Finds what a person asks for in a recording: a name, a line, or the writer of an element."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from explorer.frontend.arguments import Array
from explorer.investigations.values.arrays import (
    element_name,
    elements_at,
    first_of,
    laid_over,
    lanes_outside,
)
from explorer.investigations.values.recording import Recording, number_of
from explorer.investigations.values.series import ACCESSES, Series
from explorer.ir.languages.mlir import without_locations
from explorer.pipeline import Place, unknown_name

OUTSIDE = "outside"  # Asked for in the place of an element, it means an access that strays.
# out[3, 5], or pair[0][7] for an array in a tuple
_ELEMENT = re.compile(r"(.+?)(?:\[((?:-?\d+|[, ])*+)\])?")


@dataclass(frozen=True)
class Choice:
    """A series, the index of one of its snapshots, and a lane of that to point out."""

    series: Series
    index: int = 0
    lane: tuple[int, ...] | None = None


def named(recording: Recording, name: str) -> list[Series]:
    """The kernel's own variable comes before a function's, and an assignment before a parameter."""
    if name.startswith("%"):
        return [each for each in recording.values if each.name == name]
    found = [each for each in recording.variables if name in (each.name, f"{each.function}.{each.name}")]
    found = [each for each in found if each.function == recording.kernel] or found
    return [each for each in found if each.kind != "parameter"] or found


def why_missing(recording: Recording, name: str) -> str:
    step = recording.step
    if name.startswith("%"):
        # The definition in `%sum = `, `%sum:2 = ` or `(%sum: f32`
        defines = re.compile(rf"{re.escape(name.partition('#')[0])}(?::\d+)?(?: = |: |, %[^=\n]*= )")
        having = [each for each, text in recording.history if defines.search(text)]
        if any(each.name.startswith(f"{name}#") for each in recording.values):
            return f"{name} has several results. Name one, such as {name}#0."
        if any(defines.search(without_locations(line)) for line in recording.text.split("\n")):
            return (
                f"{name} is not recorded: it is a buffer, a descriptor, an empty tensor, or a single element "
                "inside another operation."
            )
        if having:
            return f"{name} is not in the IR after {step}: {having[-1]} removed or renamed it."
        return str(unknown_name("value", name, (each.name for each in recording.values)))
    if name in recording.lost:
        by = recording.lost[name]
        return f"{name} is not in the IR after {step}" + (
            f": {by} removed it." if by else ", or cannot be told there."
        )
    unknown = unknown_name("variable", name, (each.name for each in recording.variables))
    return f"{unknown} Descriptors, block pointers and constants other than parameters are not recorded."


def _typed(series: Series) -> str:
    return f"{series.kind} {series.name}" if series.kind in ACCESSES else series.name


def _at(recording: Recording, place: Place | None) -> list[Series]:
    return [each for each in (*recording.accesses, *recording.variables) if place and each.place == place]


def name_for(recording: Recording, series: Series) -> str:
    """What `choose` finds it by. The second load from x on a line is "load x@2"."""
    alike = [each for each in _at(recording, series.place) if _typed(each) == _typed(series)]
    return _typed(series) + (f"@{alike.index(series) + 1}" if series in alike[1:] else "")


def choose(recording: Recording, name: str | None, place: Place | None, ir_line: int | None) -> Series | None:
    """A name that is only read at `place` or `ir_line` is the one last assigned, or defined, above it."""
    at_place = _at(recording, place)
    if not name:
        at_line = [each for each in recording.values if each.ir_line == ir_line]
        return next(iter(at_line or at_place[::-1]), None)
    if name.startswith("%"):
        found = named(recording, name) or named(recording, f"{name}#0")
        defined = [each for each in found if each.ir_line <= (ir_line or 0)]
        return next(iter(defined[::-1] or found), None)
    here = [
        each for each in at_place if name in (name_for(recording, each), each.kind in ACCESSES and each.kind)
    ]
    accesses = [each for each in recording.accesses if name in (_typed(each), each.kind)]
    return next(
        iter(here or _assigned_above(recording, name, place) or named(recording, name) or accesses), None
    )


def _assigned_above(recording: Recording, name: str, place: Place | None) -> list[Series]:
    """In the function that `place` is in, the nearest first."""
    above = [
        each
        for each in recording.variables
        if place and each.place and Place(place.file, 0) < each.place <= place
    ]
    above.sort(key=lambda each: each.place or (), reverse=True)
    return [each for each in above if (each.function, each.name) == (above[0].function, name)]


def read_element(text: str, arrays: Sequence[Array]) -> tuple[Array, tuple[int, ...]]:
    by_name = {array.name: array for array in arrays}
    found = _ELEMENT.fullmatch(text.strip())
    name, written = (text, "") if text in by_name or not found else (found[1], found[2] or "")
    if name not in by_name:
        raise unknown_name("array", name, by_name)
    array = by_name[name]
    index = tuple(int(each) for each in written.replace(",", " ").replace("-", " -").split())
    if len(index) != len(array.shape) or any(
        not -size <= each < size for each, size in zip(index, array.shape, strict=False)
    ):
        raise ValueError(f"{element_name(name, index)} is not an element of an array of shape {array.shape}.")
    return array, tuple(each % size for each, size in zip(index, array.shape, strict=True))


def writer_of(recording: Recording, array: Array, index: tuple[int, ...]) -> int | None:
    """The number of the last program to write an element, or -1. None if the writes were not followed."""
    owners = recording.owners.get((array.name, True))
    return int(laid_over(array, owners.programs)[index]) if owners else None


def nearest_writer(recording: Recording, array: Array, index: tuple[int, ...]) -> int:
    """For an element that none wrote: the program that wrote the nearest one before it, or else after."""
    flat = laid_over(array, recording.owners[array.name, True].programs).reshape(-1)
    place = int(np.ravel_multi_index(index, array.shape)) if index else 0
    written = np.concatenate([flat[place::-1], flat[place:]])
    return max(int(written[(written >= 0).argmax()]), 0)


def recorded_writer(recording: Recording, array: Array, index: tuple[int, ...]) -> Series:
    """The access that the survey saw write an element, even on a trip that was left out."""
    owners = recording.owners[array.name, True]
    key = owners.keys[laid_over(array, owners.accesses)[index]]
    return next(each for each in recording.accesses if each.key == key)


def written_by_program(recording: Recording, array: Array) -> np.ndarray:
    owners = recording.owners.get((array.name, True))
    if not owners:
        return np.zeros(array.shape, bool)
    return np.asarray(
        laid_over(array, owners.programs) == number_of(recording.program, recording.inputs.grid)
    )


def _in_order(accesses: Iterable[Series]) -> list[Choice]:
    choices = (Choice(series, index) for series in accesses for index in range(len(series)))
    return sorted(choices, key=lambda choice: choice.series.times[choice.index][0])


def _writes_at(recording: Recording, array: Array, index: tuple[int, ...], masked: bool) -> Iterator[Choice]:
    """The latest first."""
    wanted = int(np.ravel_multi_index(index, array.shape)) if index else 0
    for choice in reversed(_in_order(each for each in recording.accesses if each.kind != "load")):
        snapshot = choice.series[choice.index]
        for reach in (each for each in snapshot.reaches if each.array is array):
            lanes = reach.lanes & (snapshot.active != masked) & (elements_at(array, reach.offsets) == wanted)
            yield from (replace(choice, lane=tuple(map(int, lane))) for lane in np.argwhere(lanes))


def last_write(recording: Recording, array: Array, index: tuple[int, ...]) -> Choice | None:
    return next(_writes_at(recording, array, index, masked=False), None)


def masked_write(recording: Recording, array: Array, index: tuple[int, ...]) -> Choice | None:
    """A lane that points at the element, and is masked. One that overhangs the row above is rightly so."""
    found = _writes_at(recording, array, index, masked=True)
    return next((each for each in found if not (each.lane and index) or each.lane[-1] <= index[-1]), None)


def first_stray(recording: Recording) -> Choice | None:
    for choice in _in_order(recording.accesses):
        if (lanes := lanes_outside(choice.series[choice.index])).any():
            return replace(choice, lane=first_of(lanes))
    return None
