"""The first variable or store on which two variants of one launch disagree beyond rounding."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from explorer.investigations.values.arrays import element_name, first_of
from explorer.investigations.values.choosing import recorded_writer, written_by_program
from explorer.investigations.values.recording import ProgramId, Recording, program_name, tolerances
from explorer.investigations.values.series import ACCESSES, Series, Snapshot
from explorer.investigations.values.showing import snapshot_html
from explorer.investigations.values.summaries import exact, is_float, time_of, title_of, widened
from explorer.pipeline import Place
from explorer.render.display import Drawable
from explorer.render.markup import Html, paragraph, tag
from explorer.running.comparing import TOLERANCES, compare
from explorer.running.launching import outputs_of
from explorer.variants.variant import Variant

# A result of terms that cancel keeps their errors, which are about this share of their tolerance.
_CANCELLED = 0.01


@dataclass(frozen=True, eq=False)
class Difference(Drawable):
    """`name` is a variable's, or that of the array which a store writes. `index` is the first lane."""

    name: str
    line: int | None
    program: ProgramId
    message: str
    trip: int = 1
    index: tuple[int, ...] = ()
    place: Place | None = field(default=None, repr=False)
    ours: np.ndarray | None = field(default=None, repr=False)
    theirs: np.ndarray | None = field(default=None, repr=False)
    sides: tuple[tuple[str, Series, Snapshot], ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return self.message

    def html(self) -> Html:
        sides = (
            tag(
                "div.tx-stack",
                tag("p.tx-muted", label),
                snapshot_html(title_of(series), series, snapshot, self.index),
            )
            for label, series, snapshot in self.sides
        )
        return tag("div.tx-stack.tx-values", paragraph(self.message), tag("div.tx-beside", sides))


@dataclass(frozen=True)
class _Pair:
    ours: Series
    theirs: Series
    when: tuple[int, int]
    indices: tuple[int, int] | None  # None where one ran more often than the other.


def first_between(
    ours: Recording, our_variant: Variant, theirs: Recording, their_variant: Variant
) -> Difference | None:
    if ours.program != theirs.program:
        raise ValueError(f"These are the values of different programs, {ours.program} and {theirs.program}.")
    pairs = list(_matched(ours, theirs))
    if not pairs:
        raise ValueError("The two have no variable or store in common, so there is nothing to compare.")
    labels = our_variant.summaries(their_variant)
    return _Comparison(ours, theirs, labels, _loosest(our_variant, their_variant)).first(pairs)


def differing_element(
    ours: Recording, our_variant: Variant, theirs: Recording, their_variant: Variant
) -> str | None:
    """The first on which the two recorded launches differ, whichever program wrote it."""
    differing = _differing_outputs(ours, theirs, _loosest(our_variant, their_variant))
    return next((element_name(name, first_of(wrong)) for name, _, _, wrong in differing), None)


def _loosest(*variants: Variant) -> float:
    return max((rtol for each in variants for rtol in tolerances(each).values()), default=0.0)


def _matched(ours: Recording, theirs: Recording) -> Iterator[tuple[Series, Series]]:
    """By position in the source. What is left, as of a kernel from another cell, goes by name and order."""
    mine, others = (
        {each.key: each for each in (*side.variables, *side.accesses) if each.kind != "load"}
        for side in (ours, theirs)
    )
    yield from ((series, others[key]) for key, series in mine.items() if key in others)

    def left(side: dict[object, Series], other: dict[object, Series]) -> dict[object, list[Series]]:
        found: dict[object, list[Series]] = {}
        for series in (series for key, series in side.items() if key not in other):
            found.setdefault((series.kind, series.name), []).append(series)
        return found

    their_left = left(others, mine)
    for name, alike in left(mine, others).items():
        if len(their_left.get(name, ())) == len(alike):
            yield from zip(alike, their_left[name], strict=True)


class _Comparison:
    def __init__(self, ours: Recording, theirs: Recording, labels: tuple[str, str], rtol: float) -> None:
        self._ours, self._theirs, self._labels, self._rtol = ours, theirs, labels, rtol
        # Located variables may have been moved, so the run with marks has the order of the source.
        self._by_theirs = ours.is_located and not theirs.is_located
        self._largest = 0.0

    def first(self, matched: list[tuple[Series, Series]]) -> Difference | None:
        slight = None
        for pair in heapq.merge(*(self._times(*each) for each in matched), key=lambda pair: pair.when):
            found, is_clear = self._compare(pair)
            if found and is_clear:
                return slight if slight and pair.ours.kind in ACCESSES else found
            slight = slight or found
        return self._fault_in_one() or self._in_outputs(matched, slight)

    def _times(self, ours: Series, theirs: Series) -> Iterator[_Pair]:
        lead, other = (theirs, ours) if self._by_theirs else (ours, theirs)
        is_located = self._ours.is_located or self._theirs.is_located
        numbers = {time[1]: index for index, time in enumerate(other.times)}
        if is_located and ours.kind not in ACCESSES and ours.count != theirs.count:
            if other.count != 1 or not len(other):  # Unless it was hoisted, its times cannot be paired.
                return
            numbers = {time[1]: 0 for time in lead.times}
        for index, (when, number, *_) in enumerate(lead.times):
            if number in numbers:
                indices = (numbers[number], index) if self._by_theirs else (index, numbers[number])
                yield _Pair(ours, theirs, when, indices)
            elif number >= other.count:
                yield _Pair(ours, theirs, when, None)
                return
        if lead.count < other.count and (not is_located or ours.kind in ACCESSES):
            yield _Pair(ours, theirs, (2**62, other.times[-1][0][0] if len(other) else 0), None)

    def _compare(self, pair: _Pair) -> tuple[Difference | None, bool]:
        """The difference, and whether it is too large to be the rounding of earlier, larger values."""
        series, (our_label, their_label) = pair.ours, self._labels
        what = title_of(series) if series.kind not in ACCESSES else f"the {title_of(series)}"
        located = series if series.line else pair.theirs  # An edit may have dropped its locations.
        where = f"{what} at line {located.line}" if located.line else what
        found = Difference(series.name, located.line, self._ours.program, "", place=located.place)
        start = f"In {program_name(found.program)}, {where}"
        if pair.indices is None:
            counts = f"{series.count:,} times in {our_label}, and {pair.theirs.count:,} in {their_label}"
            return replace(found, message=f"{start} is reached {counts}."), True
        ours, theirs = series[pair.indices[0]], pair.theirs[pair.indices[1]]
        found = replace(found, trip=max(ours.number, theirs.number) + 1, ours=ours.data, theirs=theirs.data)
        if ours.data.shape != theirs.data.shape:
            types = f"{series.type} in {our_label}, and {pair.theirs.type} in {their_label}"
            return replace(found, message=f"{start} is {types}."), True
        active = ours.active & theirs.active
        aspects = [("differs", ours.data, theirs.data, active)]
        if series.kind in ACCESSES:
            aspects = [
                ("has another mask", ours.active, theirs.active, np.ones(active.shape, bool)),
                ("has other addresses", ours.data, theirs.data, active),
            ]
        if ours.moved is not None and theirs.moved is not None:
            aspects.append(("writes other values", ours.moved, theirs.moved, active))
        for words, mine, others, lanes in aspects:
            if getattr(mine, "argument", "") is None:  # Bare addresses differ from run to run.
                continue
            wrong, is_clear = self._wrong_lanes(mine, others, lanes)
            if wrong.any():
                index, trip = first_of(wrong), time_of(series, ours)
                lane = f"lane {element_name('', index)} is" if index else "it is"
                words += f" on {trip}" * bool(trip)
                words += f", in {wrong.sum():,} of {wrong.size:,} lanes" * bool(index)
                message = f"{start} {words}: {lane} {self._both(mine, others, index)}."
                sides = ((our_label, series, ours), (their_label, pair.theirs, theirs))
                found = replace(found, message=message, index=index, ours=mine, theirs=others, sides=sides)
                return found, is_clear or series.kind in ACCESSES
        return None, False

    def _both(self, ours: np.ndarray, theirs: np.ndarray, index: tuple[int, ...]) -> str:
        our_label, their_label = self._labels
        return f"{_number(ours, index)} in {our_label}, and {_number(theirs, index)} in {their_label}"

    def _wrong_lanes(
        self, ours: np.ndarray, theirs: np.ndarray, lanes: np.ndarray
    ) -> tuple[np.ndarray, bool]:
        wrong = np.zeros(lanes.shape, bool)
        if getattr(ours, "argument", None) != getattr(theirs, "argument", None):
            return lanes, True
        mine, others = np.asarray(ours)[lanes], np.asarray(theirs)[lanes]
        if not (is_float(mine) and is_float(others)):
            wrong[lanes] = mine != others
            return wrong, True
        rtol = max(self._rtol, *(TOLERANCES[each.dtype.name] for each in (mine, others)))
        wrong[lanes] = off = compare("", mine, others, rtol, None, None).wrong
        with np.errstate(invalid="ignore"):
            errors, sizes = np.abs(widened(mine) - widened(others))[off], np.abs(widened(others))
        is_clear = not (errors <= _CANCELLED * rtol * self._largest).all()
        if (sizes := sizes[np.isfinite(sizes)]).size:
            self._largest = max(self._largest, float(np.median(sizes)))
        return wrong, is_clear

    def _fault_in_one(self) -> Difference | None:
        ours, theirs = self._ours, self._theirs
        if not (fault := ours.fault or theirs.fault) or (ours.fault and theirs.fault):
            return None
        label = self._labels[0 if ours.fault else 1]
        message = f"In {label} alone, {program_name(ours.program)} stops. {fault.message}"
        return Difference("", fault.place and fault.place.line, ours.program, message, place=fault.place)

    def _in_outputs(
        self, matched: list[tuple[Series, Series]], slight: Difference | None
    ) -> Difference | None:
        """What a store with no counterpart wrote is looked up in the outputs."""
        paired = {series for pair in matched for series in pair}
        for name, mine, others, wrong in _differing_outputs(self._ours, self._theirs, self._rtol):
            sides = [side for side in (self._ours, self._theirs) if (name, True) in side.owners]
            if slight and not sides:  # A descriptor wrote it, so no store could confirm the difference.
                return slight
            for side in sides:
                array = next(each for each in side.inputs.arrays if each.name == name)
                own = wrong & written_by_program(side, array)
                index = first_of(own)
                if own.any() and (store := recorded_writer(side, array, index)) not in paired:
                    message = (
                        f"{element_name(name, index)}, which {program_name(side.program)} writes at line "
                        f"{store.line}, is {self._both(mine, others, index)}. No variable that both have "
                        "differs before it."
                    )
                    found = Difference(
                        name, store.line, side.program, message, index=index, place=store.place
                    )
                    return slight or replace(found, ours=mine, theirs=others)
        return None


def _differing_outputs(
    ours: Recording, theirs: Recording, rtol: float
) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """Each such array's name, both sides of it, and where they differ. Empty if a launch failed."""
    if ours.result.error or theirs.result.error:
        return
    mine, others = (outputs_of(each.inputs, each.result.written) for each in (ours, theirs))
    for name in (name for name in mine if name in others and mine[name].shape == others[name].shape):
        wrong = compare(name, mine[name], others[name], rtol * is_float(mine[name]), None, None).wrong
        if wrong.any():
            yield name, mine[name], others[name], wrong


def _number(data: np.ndarray, index: tuple[int, ...]) -> str:
    argument = getattr(data, "argument", None)
    return f"{argument} + " * bool(argument) + exact(np.asarray(data)[index])
