"""A text of TTIR or linalg as operations, each tied to its line in that text and to its Python."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

from explorer.ir import dataflow
from explorer.ir.dataflow import Operation, Value
from explorer.ir.languages.base import STRING, PlaceChain, place_in, unescape
from explorer.ir.languages.mlir import location_spans, without_locations
from explorer.ir.listing import listing_of
from explorer.pipeline import Action, Knobs, Place
from explorer.running import compiling
from explorer.triton_adapter.generic import to_generic

FUNCTIONS = ("tt.func", "func.func")
CALLS = ("tt.call", "func.call")
# The regions of these run as written. Any other, such as a reduction's, is a function of single elements.
CONTROL = ("scf.for", "scf.while", "scf.if", "scf.execute_region", "scf.index_switch")

# #loc7 = loc("row"(#loc3))
_ALIAS = re.compile(r"(#loc\d*) = loc\((.*)\)")
# The #loc3 of "row"(#loc3). A string is matched so that nothing inside it is.
_ALIAS_USE = re.compile(rf"{STRING}|(#loc\d*)\b")
# "softmax.py":12:4
_POSITION = re.compile(r'"((?:[^"\\]|\\.)*)":(\d+):(\d+)')
# ("row"("softmax.py":12:4))
_LABEL = re.compile(r'"([^"]*)"\("((?:[^"\\]|\\.)*)":(\d+)')
# The results in `%sum:2, %count = `, which end where the operation's name starts.
_RESULTS = re.compile(r"((?:%[\w$.-]+(?::\d+)?\s*,\s*)*%[\w$.-]+(?::\d+)?)\s*=\s*$")
# "cf.cond_br"(%0, %x)[^bb1, ^bb2] <{operandSegmentSizes = array<i32: 1, 1, 0>}>
_HANDED = re.compile(r"operandSegmentSizes = array<i32: 1, (\d+)")
_NAME = re.compile(r"%[\w$.-]+")


def linalg_to_generic(text: str) -> str:
    from explorer.cpu import mlir

    with mlir.opened(text) as module:
        return str(module.operation.get_asm(enable_debug_info=True, print_generic_op_form=True))


def linalg_to_positions(text: str) -> str:
    """`mlir.opened` would give each argument of a block its owner's position."""
    from explorer.cpu import mlir

    with mlir.opened(""):
        module = mlir.ir.Module.parse(text)
        return str(module.operation.get_asm(enable_debug_info=True, print_generic_op_form=True))


class _Generic:
    """A text in generic syntax, by row of its listing."""

    def __init__(self, text: str) -> None:
        self.listing, self.module = listing_of(text), dataflow.read_module(text)
        self._aliases = {found[1]: found[2] for line in self.listing.lines if (found := _ALIAS.match(line))}
        for function in (each for each in self.module.walk() if each.name == "func.func"):
            function.attributes += self.listing.rows[function.row]  # Its properties come before its body.
        self.locations = functools.cache(self._locations)

    def _locations(self, row: int) -> list[str]:
        """Each location in a row, with its aliases written out."""
        line = self.listing.lines[self.listing.indices[row]]
        return [self._expanded(line[start:stop]) for start, stop in location_spans(line)]

    def _expanded(self, location: str) -> str:
        return _ALIAS_USE.sub(
            lambda found: self._expanded(self._aliases.get(found[1], "")) if found[1] else found[0], location
        )


class Code:
    """`text` is as it is shown. `lines` are the same module in generic syntax, which `module` describes."""

    def __init__(self, text: str, stage: str, knobs: Knobs | None) -> None:
        self.text, self.stage, self._knobs = text, stage, knobs
        self._generic = self._read(text, linalg_to_generic)
        self.module, self.lines = self._generic.module, self._generic.listing.lines
        self.functions = [each for each in self.module.walk() if each.name in FUNCTIONS and each.regions[0]]
        kernels = [each for each in self.functions if 'visibility = "private"' not in each.attributes]
        if len(kernels) != 1:
            raise ValueError(f"The IR must define one kernel, and defines {len(kernels)}.")
        self.entry = kernels[0]
        self.is_tritons = self.entry.name == "tt.func"  # As it still is in the first steps of linalg.

    def readable(self, functions: list[str]) -> list[str]:
        """Functions in their dialect's own syntax, as lines that whoever reads this text can read."""
        if self.stage == "ttir" or not self.is_tritons:
            return functions
        return self._read("\n".join(functions), to_generic).listing.rows[1:-1]

    def _read(self, text: str, for_linalg: Action) -> _Generic:
        outcome = compiling.execute(to_generic if self.stage == "ttir" else for_linalg, text, self._knobs)
        if outcome.error is not None:
            raise ValueError(f"The IR cannot be read: {outcome.error}")
        return _Generic(outcome.text)

    def index_of(self, row: int) -> int:
        """The place among `lines` of an operation's row."""
        return self._generic.listing.indices[row]

    def steps(self, owner: Operation | None = None) -> Iterator[Operation]:
        """The operations that run on whole values, in the order of the text."""
        for parent in [owner] if owner else self.functions:
            for operation in (operation for region in parent.regions for operation in region):
                yield operation
                if operation.name in CONTROL:
                    yield from self.steps(operation)

    def handed_to(self, branch: Operation, first: Operation) -> list[Value]:
        """What a conditional branch passes to the block that begins with `first`."""
        rows, sizes = self._generic.listing.rows, _HANDED.search(branch.attributes)
        passed, label = int(sizes[1]) if sizes else 0, rows[first.row - 1].split("(")[0].split(":")[0].strip()
        is_first = f"[{label}," in rows[branch.row]
        return branch.operands[1 : 1 + passed] if is_first else branch.operands[1 + passed :]

    def location(self, operation: Operation) -> str:
        return "".join(self._generic.locations(operation.last_row)[-1:])

    def positions(self, operation: Operation) -> tuple[tuple[str, str, str], ...]:
        """The file, line and column of the Python behind it, then those of each call that led there."""
        return tuple(_POSITION.findall(self.location(operation)))

    def places(self, operation: Operation) -> PlaceChain:
        return tuple(place_in(unescape(file), line) for file, line, _ in self.positions(operation))

    def label(self, operation: Operation, place: Place | None = None) -> str | None:
        """The Python name on the left of its innermost statement, or of the one at `place`."""
        labels = _LABEL.findall(self.location(operation))
        there = (name for name, file, line in labels if place in (None, place_in(unescape(file), line)))
        return next(map(unescape, there), None)

    def name(self, value: Value) -> str:
        """As the text shows it."""
        return self._shown[0].get(value, (value.name, 0))[0]

    def line(self, what: Value | Operation) -> int:
        """In the text, counting from 1."""
        names, lines = self._shown
        return names.get(what, ("", 0))[1] if isinstance(what, Value) else lines.get(what, 0)

    @functools.cached_property
    def _shown(self) -> tuple[dict[Value, tuple[str, int]], dict[Operation, int]]:
        """Generic syntax renames values. With no locations, the parser says where it read each instead."""
        bare = ["" if _ALIAS.match(line) else without_locations(line) for line in self.text.split("\n")]
        parsed = self._read("\n".join(bare), linalg_to_positions)
        names: dict[Value, tuple[str, int]] = {}
        lines: dict[Operation, int] = {}

        def positions(row: int) -> list[tuple[int, int] | None]:
            found = map(_POSITION.search, parsed.locations(row))
            return [(int(each[2]), int(each[3]) - 1) if each else None for each in found]

        def name_arguments(arguments: list[Value], row: int) -> None:
            for argument, at in zip(arguments, positions(row), strict=False):
                if at and (found := _NAME.match(bare[at[0] - 1], at[1])):
                    names[argument] = found[0], at[0]

        for ours, theirs in zip(self.module.walk(), parsed.module.walk(), strict=True):
            if ours.name == "block":
                name_arguments(ours.results, theirs.row)
                continue
            for arguments, region in zip(ours.arguments, theirs.regions, strict=True):
                if arguments:
                    name_arguments(arguments, region[0].row - 1)
            if at := next(reversed(positions(theirs.last_row)), None):
                lines[ours] = at[0]
                written = _RESULTS.search(bare[at[0] - 1][: at[1]])
                shown = _result_names(written[1]) if written else ()
                names.update(zip(ours.results, ((name, at[0]) for name in shown), strict=False))
        return names, lines


def _result_names(written: str) -> Iterator[str]:
    for name, _, count in (each.strip().partition(":") for each in written.split(",")):
        yield from (f"{name}#{number}" for number in range(int(count))) if count else [name]


@functools.lru_cache(maxsize=8)
def read_code(text: str, stage: str, knobs: Knobs | None) -> Code:
    return Code(text, stage, knobs)


def quoted_attribute(operation: Operation, name: str) -> str:
    found = re.search(rf"\b{name} = @?({STRING}|[\w$.-]+)", operation.attributes)
    return unescape(found[1].strip('"')) if found else ""
