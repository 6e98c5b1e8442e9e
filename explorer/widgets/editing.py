"""Takes an edit only if it can be read, and redoes an edit on a text that has changed since."""

from __future__ import annotations

import difflib
import itertools

from explorer.ir.diff import Diff
from explorer.ir.listing import Listing, listing_of
from explorer.ir.names import names_in
from explorer.pipeline import Trace, only_step
from explorer.pipeline.changes import PythonPass
from explorer.variants.variant import Variant

_BROKEN_LLVM = "LLVM ERROR: Broken module found"
_NAMED_VALUES = ("mlir", "llvm")  # Elsewhere a register that was free may no longer be.


class UnreadableEdit(ValueError):
    def __init__(self, message: str, line: int | None) -> None:
        super().__init__(message)
        self.line = line


def edit(variant: Variant, step_id: str, text: str) -> Variant:
    """Raises UnreadableEdit if the compiler cannot parse or verify the text."""
    edited, listing = variant.edited(step_id, text), listing_of(text)
    trace = _read(edited, step_id)
    if trace.error and trace.error.step != step_id and listing.language == "mlir":
        # MLIR's verifier names an operation's location, which is a Python line. With none, it names ours.
        trace = _read(variant.edited(step_id, _without_locations(listing)), step_id)
    if trace.error and trace.error.step == step_id:
        raise UnreadableEdit(trace.error.message, trace.error.ir_line)
    if trace.error and _BROKEN_LLVM in (complaint := only_step(trace.steps, trace.error.step).diagnostics):
        raise _broken_llvm(listing, complaint.partition(_BROKEN_LLVM)[0])
    return edited


def _read(variant: Variant, step_id: str) -> Trace:
    """Compiles as far as the next step that parses its input, which a Python pass need not do."""
    steps = variant.pipeline.steps
    later = [step for step in steps[steps.index(variant.step(step_id)) + 1 :] if step.enabled]
    functions = list(itertools.takewhile(lambda step: isinstance(step.action, PythonPass), later))
    variant = variant.switched([step.id for step in functions], False)
    if readers := later[len(functions) :]:
        return variant.compile_through(lambda step: step.id == readers[0].id)
    return variant.compile()


def _broken_llvm(listing: Listing, complaint: str) -> UnreadableEdit:
    """LLVM's verifier gives no line, but quotes the instructions, the faulty one last."""
    quoted = [listing.syntax.without_location(line).strip() for line in complaint.splitlines()]
    lines = {row.strip(): index + 1 for index, row in zip(listing.indices, listing.rows, strict=True)}
    line = next((lines[row] for row in reversed(quoted) if row and row in lines), None)
    return UnreadableEdit(f"The edited text is not valid: {complaint.strip():.600}", line)


def _without_locations(listing: Listing) -> str:
    rows = dict(zip(listing.indices, listing.rows, strict=True))
    return "\n".join(rows.get(index, "") for index in range(len(listing.lines)))


def redo_edit(original: str, edited: str, new: str) -> str:
    """Does to `new` what made `edited` of `original`. Raises ValueError if those lines have changed too."""
    base, ours, theirs = map(listing_of, (original, edited, new))
    misfit = ValueError("The lines that were edited have changed too.")
    if base.language not in _NAMED_VALUES and base.rows != theirs.rows:
        raise misfit
    same = {old: row for old, row, is_same in Diff(original, new).pairs if is_same and row is not None}
    lines: list[list[str]] = [[line] for line in theirs.lines]
    for kind, start, stop, first, last in difflib.SequenceMatcher(None, base.rows, ours.rows).get_opcodes():
        if kind == "equal":
            continue
        touched = range(start, stop) or [max(start - 1, 0)]  # An insertion goes by the row before it.
        rows = [same[old] for old in touched if old in same]
        if len(rows) < len(touched) or rows[-1] - rows[0] >= len(rows):
            raise misfit
        names = _new_names(base, theirs, same, touched[-1])
        written = [_renamed(ours, row, names) for row in range(first, last)]
        if None in written:
            raise misfit
        one_for_one = stop - start == last - first
        locations = [_location(theirs, row) for row in rows] if one_for_one else [""] * len(written)
        located = [f"{text}{location}" for text, location in zip(written, locations, strict=True)]
        at = theirs.indices[rows[0]]
        if start < stop:
            for row in rows:
                lines[theirs.indices[row]] = []
        lines[at] = [*lines[at], *located] if start else [*located, *lines[at]]
    return "".join(f"{line}\n" for group in lines for line in group)


def _new_names(
    base: Listing, theirs: Listing, same: dict[int | None, int], near: int
) -> dict[str, str | None]:
    """What each name is called now, if that is known. Regions reuse names, so the last before `near` wins."""
    old_rows, new_rows = names_in(base), names_in(theirs)
    names: dict[str, str | None] = {}
    for row in [*reversed(range(near + 1, len(base))), *range(near + 1)]:
        for place, old in enumerate(old_rows[row].mentions):
            name = base.rows[row][old.start : old.stop]
            if row in same:
                new = new_rows[same[row]].mentions[place]
                names[name] = theirs.rows[same[row]][new.start : new.stop]
            elif old.defines:
                names[name] = None
    return names


def _renamed(listing: Listing, row: int, names: dict[str, str | None]) -> str | None:
    text = listing.rows[row]
    for start, stop, *_ in reversed(names_in(listing)[row].mentions):
        if (name := names.get(text[start:stop], text[start:stop])) is None:
            return None
        text = text[:start] + name + text[stop:]
    return text


def _location(listing: Listing, row: int) -> str:
    """What follows a row in its line."""
    line, text = listing.lines[listing.indices[row]], listing.rows[row]
    return line[len(text) :] if line.startswith(text) else ""
