"""The operations of a module as Triton prints it, each with its line, its nesting and its operands.

It reads the custom syntax by its shape alone, so it serves any dialect and any Triton, and needs no MLIR.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from explorer.ir.languages.base import PlaceChain
from explorer.ir.languages.mlir import location_spans
from explorer.ir.listing import listing_of
from explorer.ir.source_map import origins_of

# %sum:2, %count = scf.for %k = %c0 to %n step %c1 iter_args(%total = %zeros) -> (f32) {
_OPERATION = re.compile(r'\s*(?:(%[^=]*) = )?"?([A-Za-z_][\w.]*)"?(.*)')
# %count or %sum:2
_RESULT = re.compile(r"(%[\w$.-]+)(?::(\d+))?")
# "%total = " and "%n: i32 {tt.divisibility = 16 : i32}" make a name. "%sum#1" uses one.
_MENTION = re.compile(r"(%[\w$.-]+(?:#\d+)?)( = |: [^%]*)?")
# tensor<64x32xf16, #blocked>, or !ttg.memdesc<64x32xf16, #shared, #smem>
_BLOCK_TYPE = re.compile(r"(?:tensor|memdesc|tensordesc)<((?:\d+x)+)(!tt\.ptr<\w+|\w+)")
# The #blocked of tensor<64x32xf16, #blocked>
_LAYOUT = re.compile(r"(?:tensor|memdesc)<\w+, (#[\w.]+)")
# "781 : i32", or "dense<781> : tensor<1024xi32, #blocked>"
_INTEGER = re.compile(r"\s*(?:\{.*?\} )?(?:dense<)?(-?\d+)>? : ")
# #loc7 = loc("add.py":12:4), or #loc9 = loc(callsite(#loc7 at #loc8))
_LOCATION_PART = re.compile(r'":\d+:(\d+)|(#loc\d*)\b')
_REPEATING = ("tt.splat", "tt.broadcast", "tt.expand_dims", "arith.extsi")
# f16, bf16, f8E4M3FN or i32
_BITS = re.compile(r"(?:u?i|f|bf)(\d+)")


class Position(NamedTuple):
    """Where in the Python an operation was written. Its copies, and its instructions, have the same."""

    ends: PlaceChain  # The innermost place and the outermost.
    column: int

    @classmethod
    def of(cls, chain: PlaceChain, column: int) -> Position:
        return cls((*chain[:1], *chain[-1:]), column)


class Block(NamedTuple):
    shape: tuple[int, ...]
    element: str


@dataclass(eq=False)
class Value:
    name: str
    operation: Operation = field(repr=False)  # What it is a result of, or the argument of a block in.
    declaration: str | None = None  # For a block's argument, its type and attributes if they are printed.
    sources: list[Value] = field(default_factory=list, repr=False)

    @property
    def repeated(self) -> Value:
        """The value that it only repeats or widens, or else itself."""
        value = self
        while value.operation.name in _REPEATING and value.sources:
            value = value.sources[0]
        return value

    @property
    def constant(self) -> int | None:
        """The integer that it is, or that all its elements are."""
        found = _INTEGER.match(self.operation.text) if self.operation.name == "arith.constant" else None
        return int(found[1]) if found else None


@dataclass(eq=False)
class Operation:
    name: str
    line: int  # From 1, in the whole text.
    text: str  # What follows its name, and then what follows its last region.
    position: Position
    parent: Operation | None = field(repr=False)
    operands: list[Value] = field(default_factory=list, repr=False)
    results: list[Value] = field(default_factory=list, repr=False)
    arguments: list[Value] = field(default_factory=list, repr=False)
    body: list[Operation] = field(default_factory=list, repr=False)  # Of all its regions.

    @property
    def blocks(self) -> list[Block]:
        """The tensor and buffer types that it prints, in order."""
        return [
            Block(tuple(map(int, sizes.split("x")[:-1])), element.removeprefix("!tt.ptr<"))
            for sizes, element in _BLOCK_TYPE.findall(self.text)
        ]

    @property
    def is_loop(self) -> bool:
        return self.name in ("scf.for", "scf.while")

    @property
    def repeats(self) -> int:
        """A rough weight: how often it runs, if each loop round it makes 16 trips."""
        return 16 ** sum(each.is_loop for each in self.ancestors())

    def number(self, attribute: str) -> int | None:
        found = re.search(rf"(?<![\w.]){re.escape(attribute)} = (-?\d+)", self.text)
        return int(found[1]) if found else None

    def ancestors(self) -> Iterator[Operation]:
        """From the innermost."""
        operation = self
        while operation.parent:
            operation = operation.parent
            yield operation

    def walk(self) -> Iterator[Operation]:
        for operation in self.body:
            yield operation
            yield from operation.walk()


@functools.lru_cache(maxsize=8)
def read_operations(text: str) -> tuple[Operation, ...]:
    """Every operation, in the order of the text."""
    listing = listing_of(text, locations=True)
    chains, columns = origins_of(listing), _columns(listing.lines)
    root = open_ = Operation("", 0, "", Position((), 0), None)
    values: dict[str, Value] = {}  # Sibling regions reuse names, and the latest definition is the one meant.
    for index, line in enumerate(listing.lines):
        row = listing.syntax.without_location(line).strip()
        if row.startswith("}") and open_.parent and not row.endswith("{"):
            open_.text += f" {row}"
            _connect(open_)
            open_ = open_.parent
        elif row.startswith("^"):
            _read_names(open_, row, values)
        elif found := _OPERATION.match(row):
            position = Position.of(chains[index], columns[index])
            operation = Operation(found[2], index + 1, found[3], position, open_)
            open_.body.append(operation)
            _read_names(operation, found[3], values)
            for name, count in _RESULT.findall(found[1] or ""):
                names = [f"{name}#{number}" for number in range(int(count))] if count else [name]
                operation.results += (Value(each, operation, None, [*operation.operands]) for each in names)
            values.update((result.name, result) for result in operation.results)
            open_ = operation if row.endswith("{") else open_
    return tuple(root.walk())


def layouts_of(operation: Operation, text: str) -> list[str]:
    """The layout of each block type that it prints, as the module's text defines it."""
    names = _LAYOUT.findall(operation.text)
    aliases = (re.search(rf"^{re.escape(name)} = (.*)", text, re.MULTILINE) for name in names)
    return [alias[1] if alias else name for name, alias in zip(names, aliases, strict=True)]


def _read_names(operation: Operation, row: str, values: dict[str, Value]) -> None:
    for name, declaration in _MENTION.findall(row):
        if declaration:
            values[name] = Value(name, operation, declaration[2:].strip())
            operation.arguments.append(values[name])
        elif name in values:
            operation.operands.append(values[name])


def _connect(operation: Operation) -> None:
    """Leads what a region yields to the operation's results, and round a loop."""
    yields = [each.operands for each in operation.body if each.name == "scf.yield"]
    if operation.name == "scf.for":
        lower, _, step, *initial = operation.operands
        counter, *carried = operation.arguments
        counter.sources = [lower, step]
        for argument, result, *sources in zip(carried, operation.results, initial, *yields, strict=False):
            argument.sources = result.sources = sources
    elif operation.name == "scf.if":
        for result, *sources in zip(operation.results, *yields, strict=False):
            result.sources = sources
    elif operation.name == "scf.while":
        first, later = (
            operation.arguments[: len(operation.operands)],
            operation.arguments[len(operation.operands) :],
        )
        passed = [each.operands[1:] for each in operation.body if each.name == "scf.condition"]
        for argument, *sources in zip(first, operation.operands, *yields, strict=False):
            argument.sources = sources
        for argument, result, *sources in zip(later, operation.results, *passed, strict=False):
            argument.sources = result.sources = sources


def _columns(lines: Sequence[str]) -> list[int]:
    """The column of each line's innermost place, or 0."""
    aliases: dict[str, int] = {}

    def column(location: str) -> int:
        found = (int(own) if own else aliases.get(alias) for own, alias in _LOCATION_PART.findall(location))
        return next(filter(None, found), 0)

    for line in lines:  # An alias is defined before any other alias uses it.
        if line.startswith("#loc"):
            name, _, location = line.partition(" = ")
            aliases[name] = column(location)
    spans = map(location_spans, lines)
    return [column(line[slice(*each[-1])]) if each else 0 for line, each in zip(lines, spans, strict=True)]


def bits_of(element: str) -> int:
    """In memory. A type with no width in its name is a pointer."""
    found = _BITS.match(element)
    return max(8, int(found[1])) if found else 64
