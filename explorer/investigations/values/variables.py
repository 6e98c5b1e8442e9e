"""Which value of the IR each Python variable is.

Locations cannot say: `peak = new_peak` makes no operation, and a pass folds `tl.zeros` into a constant. So
the frontend marks each assignment, and the marks go through the variant's passes. An edit has no marks, and
there a variable is the value that has the location of the marked one.
"""

from __future__ import annotations

import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace

from explorer.investigations.values.code import CONTROL, Code, quoted_attribute, read_code
from explorer.investigations.values.log import dtype_of
from explorer.ir.dataflow import Operation, Value
from explorer.ir.languages.base import PlaceChain, place_in, unescape
from explorer.pipeline import Pipeline, Place, Step, StepResult
from explorer.pipeline.changes import Override, PythonPass, SavedPass
from explorer.running import compiling
from explorer.triton_adapter.assignments import ASSIGNED, MARK, PASSED, marking_assignments
from explorer.variants import frontends
from explorer.variants.origins import FromLaunch
from explorer.variants.variant import Variant

# #loc7 = loc("softmax.py":12:4), and #loc9 = loc("row"(#loc7))
_PLACE_ALIAS = re.compile(r'^(#loc\d*) = loc\("(.*)":(\d+):\d+\)$', re.MULTILINE)
_NAME_ALIAS = re.compile(r'^#loc\d* = loc\("([^"]*)"\((#loc\d*)\)\)$', re.MULTILINE)


@dataclass(frozen=True)
class Variable:
    kind: str
    function: str
    name: str
    places: PlaceChain
    key: object
    value: Value
    is_signed: bool
    mark: Operation | None  # Where it is assigned. Without one, that is where its value is defined.


def marked_source(variant: Variant) -> tuple[str, bool]:
    """The frontend's text with marks, and whether the frontend itself put them there."""
    if isinstance(variant.origin, FromLaunch):
        with variant.in_its_triton(), redirect_stdout(io.StringIO()):  # `static_print` has spoken already.
            again = variant.origin.specialise(variant.target, variant.settings).program.text
            with frontends.patched(marking_assignments):
                marked = variant.origin.specialise(variant.target, variant.settings).program.text
        # A function that the kernel calls may have been defined anew since.
        if again == variant.program.text and MARK in marked:
            return marked, True
    return _marked_by_labels(variant), False


def is_opaque(step: Step, result: StepResult) -> bool:
    """Whether the step is a user's change that would not do the same to a marked text."""
    by_hand = isinstance(step.action, PythonPass | SavedPass | Override)
    return step.edited or (result.changed and (by_hand or (step.inserted and step.stage != "ttir")))


def marked_code(variant: Variant, source: str, steps: Sequence[Step]) -> Code:
    """`source` after the TTIR steps among `steps`, apart from the opaque ones."""
    kept = tuple(
        replace(step, edit=None)
        for step in steps
        if step.stage == "ttir" and not isinstance(step.action, PythonPass | SavedPass | Override)
    )
    trace = compiling.compile_text(Pipeline(kept), variant.specialisation.baseline.pipeline, source)
    if trace.error:
        raise ValueError(f"The kernel cannot be recorded, because with its variables marked, {trace.error}")
    return read_code(trace.stages.get("ttir", source), "ttir", variant.program.knobs)


def marks_in(code: Code) -> list[Operation]:
    prints = (each for each in code.module.walk() if each.name == "tt.print")
    return [each for each in prints if quoted_attribute(each, "prefix").startswith(MARK)]


def variables_in(code: Code) -> Iterator[Variable]:
    for mark in marks_in(code):
        _, kind, function, name = quoted_attribute(mark, "prefix").split(" ", 3)
        places, is_signed = code.places(mark), "isSigned = array<i32: 0>" not in mark.attributes
        key = kind, function, name, code.positions(mark)[:1]
        yield Variable(kind, function, name, places, key, mark.operands[0], is_signed, mark)


def located(marked: Code, code: Code) -> Iterator[Variable]:
    """The variables of `marked` that can be told for certain in `code`, which has no marks."""
    ours, theirs = _by_location(marked), _by_location(code)
    seen = set()
    for variable in variables_in(marked):
        key = _location_key(marked, variable.value)
        if variable.kind == PASSED and variable.value in marked.entry.arguments[0]:
            found = code.entry.arguments[0][marked.entry.arguments[0].index(variable.value) :][:1]
            found = [each for each in found if each.type == variable.value.type]
        elif not key[0] or variable.value not in (alike := ours[key]):
            continue
        elif not code.is_tritons and not _is_carried(variable.value):
            found = (
                _lowered(code, variable.value, key[0])
                if alike == [variable.value] or _ends_its_statement(variable, alike, marked)
                else []
            )
        elif len(theirs[key]) == len(alike):
            found = [theirs[key][alike.index(variable.value)]]
        else:  # An edit has added operations to the statement, or a pass has found some unused.
            found = theirs[key][-1:] if len(theirs[key]) > len(alike) and alike[-1] is variable.value else []
        for value in (value for value in found if (variable.key, value) not in seen):
            seen.add((variable.key, value))
            yield replace(variable, value=value, mark=None)


def _is_carried(value: Value) -> bool:
    return bool(value.operation and value.operation.name in CONTROL)


def _ends_its_statement(variable: Variable, alike: list[Value], marked: Code) -> bool:
    """True if it is the last of its kind at its location, and unrolling has not made several."""
    named = {each.operands[0] for each in marks_in(marked)}
    return alike[-1] is variable.value and len(named.intersection(alike)) == 1


def _location_key(code: Code, value: Value) -> tuple[tuple[object, ...], str, bool]:
    owner = value.operation
    assert owner
    return code.positions(owner), value.type, value in owner.results


def _by_location(code: Code) -> dict[object, list[Value]]:
    found: dict[object, list[Value]] = defaultdict(list)
    for operation in code.steps():
        if operation.name in CONTROL or code.is_tritons:
            for value in (*operation.results, *(each for block in operation.arguments for each in block)):
                found[_location_key(code, value)].append(value)
    return found


def _lowered(code: Code, value: Value, positions: tuple[object, ...]) -> list[Value]:
    """In linalg, the last operation from a statement gives its value, unless it was fused into another."""
    there = [each for each in code.module.walk() if code.positions(each) == positions and each.results]
    computing = [each for each in there if each.name not in ("arith.constant", "tensor.empty")]
    if not computing or value.is_pointer:
        return []
    results, owner, steps = computing[-1].results, computing[-1].parent, set(code.steps())
    if computing[-1] not in steps:
        handed = owner.regions[0][-1].operands if owner and owner.name.startswith("linalg.") else []
        results = [
            ours
            for ours, each in zip(owner.results if owner else (), handed, strict=False)
            if each in results
        ]
    return [each for each in results if each.type == value.type] if len(results) == 1 else []


def _marked_by_labels(variant: Variant) -> str:
    """With no Python to run the frontend on, an assignment's value is taken to be its last operation's."""
    code = read_code(variant.program.text, "ttir", variant.program.knobs)
    lines = list(code.lines)

    def mark(before: Operation, owner: Operation, value: Value, kind: str, name: str) -> None:
        place = next(iter(code.places(owner)), None)
        function = _function_at(variant, place) if place else None
        if function and dtype_of(value) is not None and name.isidentifier():
            attributes = f'hex = false, isSigned = array<i32: 1>, prefix = "{MARK} {kind} {function} {name}"'
            row = code.index_of(before.row)
            head, _, own = lines[row].rpartition("\n")
            new = f'"tt.print"({value.name}) {{{attributes}}} : ({value.type}) -> () {code.location(owner)}'
            lines[row] = "\n".join([head, new, own])

    for parameter, value in zip(variant.program.parameters, code.entry.arguments[0], strict=False):
        if len(variant.program.parameters) == len(code.entry.arguments[0]):
            mark(code.entry.regions[0][0], code.entry, value, PASSED, parameter.name)
    owners = [*code.functions, *(each for each in code.steps() if each.name in CONTROL)]
    for region in (region for owner in owners for region in owner.regions):
        for index, operation in enumerate(region):
            name = code.label(operation)
            is_loop = operation.name in ("scf.for", "scf.while")
            if name and len(operation.results) == 1 and not is_loop and _is_last(code, region, index):
                mark(region[index + 1], operation, operation.results[0], ASSIGNED, name)
    return "\n".join(lines)


def _is_last(code: Code, region: list[Operation], index: int) -> bool:
    """The parts of a statement of several lines come before the whole, which is on its first."""
    operation = region[index]
    for later in region[index + 1 :]:
        if code.label(later) != code.label(operation) or later.name in ("scf.for", "scf.while"):
            break
        if code.places(later)[:1] <= code.places(operation)[:1]:
            return False
    return True


def _function_at(variant: Variant, place: Place) -> str | None:
    for source in variant.origin.sources:
        within = 0 <= place.line - source.first_line < len(source.text.splitlines())
        if within and place_in(source.file, 0).file == place.file:
            return source.name
    return None


def removals(source: str, steps: Sequence[StepResult]) -> dict[tuple[str, Place], str]:
    """For each assignment that has no operation left after the last of `steps`, the step that ended it."""
    removed: dict[tuple[str, Place], str] = {}
    present = _labelled(source)
    for step in (step for step in steps if step.changed and not step.edited):
        left = _labelled(step.text)
        removed |= dict.fromkeys(present - left, step.id)
        present = left
    return {key: step for key, step in removed.items() if key not in present}


def _labelled(text: str) -> set[tuple[str, Place]]:
    places = {alias: place_in(unescape(file), line) for alias, file, line in _PLACE_ALIAS.findall(text)}
    return {(unescape(name), places[alias]) for name, alias in _NAME_ALIAS.findall(text) if alias in places}
