"""The reports of the two searches: for the first NaN, and for the first difference."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from explorer import targets
from explorer.investigations.base import LineNote, Report, Status
from explorer.investigations.values import choosing, difference
from explorer.investigations.values.arrays import first_of
from explorer.investigations.values.births import FirstNan
from explorer.investigations.values.difference import Difference
from explorer.investigations.values.launching import Machine, inputs_of
from explorer.investigations.values.recording import (
    ProgramId,
    Recording,
    changes_after,
    program_name,
    program_numbered,
    record,
    step_to_record,
    tolerances,
)
from explorer.pipeline.places import with_cell_lines
from explorer.render.markup import Html, investigation_link, paragraph, place_name, tag
from explorer.running.comparing import compare
from explorer.running.launching import outputs_of
from explorer.variants.variant import Variant


@dataclass(frozen=True, eq=False)
class _Finding(Report):
    found: FirstNan | Difference | None
    step: str
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def nothing(self) -> str:
        raise NotImplementedError

    @property
    def status(self) -> Status:
        return Status.FAILED if self.found else Status.UNCHECKED if self.warnings else Status.OK

    def __str__(self) -> str:
        warnings = (f"Warning: {with_cell_lines(each)}" for each in self.warnings)
        return "\n".join([str(self.found or self.nothing()), *warnings, *self.notes])

    def html(self) -> Html:
        found, link = self.found, None
        if found and found.place:
            inputs = {"program": ",".join(map(str, found.program)), "place": place_name(*found.place)}
            link = investigation_link(
                "See this program's values", "values", **inputs, step=self.step, trip=str(found.trip)
            )
        return tag(
            "div.tx-stack",
            [tag("p.tx-message.tx-doubt", f"⚠ {with_cell_lines(each)}") for each in self.warnings],
            found.html() if found else paragraph(self.nothing()),
            link and tag("p", link),
            [tag("p.tx-message.tx-muted", each) for each in self.notes],
        )

    def line_notes(self) -> Iterable[LineNote]:
        return (
            [LineNote(self.found.place, "bad", self.found.message)] if self.found and self.found.place else []
        )


@dataclass(frozen=True, eq=False)
class NanReport(_Finding):
    found: FirstNan | None

    def nothing(self) -> str:
        return (
            "No NaN was found in a lane that is used."
            if self.warnings
            else "No program has a NaN in a lane that it uses."
        )


@dataclass(frozen=True, eq=False)
class DifferenceReport(_Finding):
    found: Difference | None
    program: ProgramId = (0, 0, 0)
    variants: tuple[str, str] = ("", "")

    def nothing(self) -> str:
        return (
            f"In {program_name(self.program)}, {' and '.join(self.variants)} agree on every variable and "
            "store that both have, rounding apart."
        )


def find_difference(
    variant: Variant, other: Variant | str | None, program: object, timeout: float
) -> DifferenceReport:
    """With no `program`, it is the one that writes the first element on which their outputs differ."""
    other = _counterpart(variant, other)
    if other is variant:
        raise ValueError(f"Both sides are {variant.summary}. Change one, or name another target.")
    steps = [_last_changed(each) for each in (variant, other)]

    def record_both(program: object) -> list[Recording]:
        return [
            record(each, program, step, timeout) for each, step in zip((variant, other), steps, strict=True)
        ]

    ours, theirs = record_both(program or 0)
    differing = _differing_program(variant, other, ours, theirs, timeout)
    strays = (program_numbered(each, ours.inputs.grid) for each in {*ours.strays} ^ {*theirs.strays})
    if program is None and (suspect := differing or min(strays, default=None)):
        ours, theirs = record_both(suspect)
    found = difference.first_between(ours, variant, theirs, other)
    labels = variant.summaries(other)
    warnings = [
        f"{label}: {each}"
        for label, side in zip(labels, (ours, theirs), strict=True)
        for each in side.warnings
    ]
    if differing is not None and not found:
        warnings.append(f"Their outputs differ all the same, where {program_name(differing)} writes.")
    notes = tuple(dict.fromkeys([*ours.notes, *theirs.notes]))
    return DifferenceReport(found, ours.step, notes, tuple(warnings), ours.program, labels)


def _counterpart(variant: Variant, other: Variant | str | None) -> Variant:
    if isinstance(other, Variant):
        return other
    if other:
        return variant.with_target(targets.find(other))
    if variant.changes:
        return variant.reset()
    if variant.target.shares_host_memory or variant.specialisation.why_not_runnable:
        raise ValueError(
            "There is nothing to compare with. Change a pass, pin a variant, or name another target."
        )
    return variant.with_target(targets.find("cpu"))


def _last_changed(variant: Variant) -> str:
    """The last step of TTIR, or of linalg that the user has changed."""
    last = step_to_record(variant, None)
    linalg = {each.id for each in variant.pipeline.steps if each.stage == "linalg"}
    return [last, *(each for each in changes_after(variant, last) if each in linalg)][-1]


def _differing_program(
    variant: Variant, other: Variant, ours: Recording, theirs: Recording, timeout: float
) -> ProgramId | None:
    sides = ((variant, ours), (other, theirs))
    launches = [Machine(each, recording.step, timeout).plain for each, recording in sides]
    if any(each.error for each in launches):
        return None
    mine, others = (
        outputs_of(inputs_of(each), launch.written) for (each, _), launch in zip(sides, launches, strict=True)
    )
    our_rtols, their_rtols = tolerances(variant), tolerances(other)
    for name in (name for name in mine if name in others and mine[name].shape == others[name].shape):
        wrong = compare(
            name, mine[name], others[name], max(our_rtols[name], their_rtols[name]), None, None
        ).wrong
        if wrong.any():
            writers = (
                choosing.writer_of(side, array, first_of(wrong))
                for _, side in sides
                for array in side.inputs.arrays
                if array.name == name
            )
            number = next((each for each in writers if each is not None and each >= 0), 0)
            return program_numbered(number, ours.inputs.grid)
    return None
