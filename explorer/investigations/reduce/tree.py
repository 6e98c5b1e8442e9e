"""MLIR's generic syntax as a tree of operations that can be cut, and printed again. It needs no MLIR."""

from __future__ import annotations

import re
from collections import ChainMap, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from explorer.ir.languages.base import STRING
from explorer.ir.languages.mlir import location_spans

FUNCTION = "tt.func"
# %sum:2 = "scf.for"(%0, %n, %1, %zeros, %x) ({
# "cf.cond_br"(%3)[^bb1, ^bb2] <{operandSegmentSizes = array<i32: 1, 0, 0>}> : (i1) -> () loc(#loc4)
_OPERATION = re.compile(r'(?:(%[^="]*) = )?"([\w.]+)"\(([^)]*)\)(?:\[([^\]]*)\])?(.*)')
# ^bb1(%k: i32 loc(#loc2)):  // pred: ^bb0
_BLOCK = re.compile(r"(\^\w+)(?:\((.*)\))?:\s*(?://.*)?")
_PUNCTUATION = re.compile(rf"{STRING}|->|[<>(){{}}\[\],:]")


@dataclass(eq=False)
class Value:
    type: str
    location: str = ""  # Of a block's argument.
    attributes: str = "{}"  # Of a function's argument.


@dataclass(eq=False)
class Block:
    owner: Operation | None = field(repr=False)
    arguments: list[Value] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)


@dataclass(eq=False)
class Operation:
    name: str
    block: Block = field(repr=False)
    operands: list[Value] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    successors: list[Block] = field(default_factory=list, repr=False)
    regions: list[list[Block]] = field(default_factory=list, repr=False)
    attributes: dict[str, str] = field(default_factory=dict)  # Properties too: {"axis": "1 : i32"}.
    location: str = ""

    def walk(self) -> Iterator[Operation]:
        """The operations inside this one, in the order of the text."""
        for region in self.regions:
            for block in region:
                for inner in block.operations:
                    yield inner
                    yield from inner.walk()


def split(text: str, separator: str = ",") -> list[str]:
    """The parts of a text, between the separators that are in no bracket or string."""
    parts, depth, start = [], 0, 0
    for mark in _PUNCTUATION.finditer(text):
        depth += (mark[0] in "<({[") - (mark[0] in ">)}]")
        if mark[0] == separator and not depth:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*parts, text[start:].strip()] if text.strip() else []


def _read_attributes(text: str) -> dict[str, str]:
    """From `<{axis = 1 : i32}> {tt.flatten}`, of which either part may be missing."""
    entries, depth, start = [], 0, 0
    for mark in _PUNCTUATION.finditer(text):
        depth += (mark[0] == "{") - (mark[0] == "}")
        if (mark[0], depth) == ("{", 1):
            start = mark.end()
        elif (mark[0], depth) == ("}", 0):
            entries += split(text[start : mark.start()])
    return {name: value or "unit" for name, _, value in (entry.partition(" = ") for entry in entries)}


class Module:
    """`top` is the module's own operation. The aliases round it are kept as they are."""

    def __init__(self, generic: str) -> None:
        lines = [line.strip() for line in generic.split("\n")]
        first = next(place for place, line in enumerate(lines) if _OPERATION.match(line))
        self._lines, self._before = deque(lines[first:]), lines[:first]
        self._defined: dict[Value | Block, str] = {}
        self._named: dict[Operation, tuple[list[str], list[str]]] = {}
        self.top = self._read_operation(Block(None))
        self._link(self.top, ChainMap())

    def _read_operation(self, block: Block) -> Operation:
        found = _OPERATION.fullmatch(line := self._lines.popleft())
        if not found:
            raise ValueError(f"This line is not in MLIR's generic syntax: {line:.200}")
        results, name, operands, successors, rest = found.groups("")
        operation = Operation(name, block)
        self._named[operation] = split(operands), split(successors)
        if rest.endswith("({"):
            operation.attributes = _read_attributes(rest.removesuffix("({"))
            while not rest.startswith("})"):
                operation.regions.append(self._read_region(operation))
                rest = self._lines.popleft()
            rest = rest.removeprefix("})")
        rest, operation.location = _split_location(rest)
        attributes, signature = split(rest, ":")
        operation.attributes |= _read_attributes(attributes)
        types = split(signature, "->")[1]
        names = [
            f"{name}#{index}"
            for name, _, count in (group.partition(":") for group in split(results))
            for index in range(int(count or 1))
        ]
        for name, type_ in zip(names, split(types[1:-1]) if types[0] == "(" else [types], strict=True):
            operation.results.append(self._define(name, Value(type_)))
        if operation.name == FUNCTION and operation.regions[0]:
            listed = operation.attributes.get("arg_attrs", "")
            for argument, entry in zip(operation.regions[0][0].arguments, split(listed[1:-1]), strict=False):
                argument.attributes = entry
        return operation

    def _read_region(self, owner: Operation) -> list[Block]:
        blocks: list[Block] = []
        while not self._lines[0].startswith("}"):
            if label := _BLOCK.fullmatch(self._lines[0]):
                self._lines.popleft()
                blocks.append(block := Block(owner))
                self._defined[block] = label[1]
                for name, _, declared in (each.partition(": ") for each in split(label[2] or "")):
                    block.arguments.append(self._define(f"{name}#0", Value(*_split_location(declared))))
                continue
            blocks = blocks or [Block(owner)]
            blocks[-1].operations.append(self._read_operation(blocks[-1]))
        return blocks

    def _define(self, name: str, value: Value) -> Value:
        self._defined[value] = name
        return value

    def _link(self, operation: Operation, scope: ChainMap[str, Value]) -> None:
        """Names are looked up last, since a block may use what a later one defines."""
        for region in operation.regions:
            values = [value for block in region for value in _defined_in(block)]
            inner = scope.new_child({self._defined[value]: value for value in values})
            labels = {self._defined.get(block): block for block in region}
            for child in (child for block in region for child in block.operations):
                operands, successors = self._named[child]
                child.operands = [inner[name if "#" in name else f"{name}#0"] for name in operands]
                child.successors = [labels[name] for name in successors]
                self._link(child, inner)

    def __str__(self) -> str:
        names: dict[Value | Block, int] = {}

        def name(part: Value | Block) -> str:
            return ("%v" if isinstance(part, Value) else "^bb") + str(names.setdefault(part, len(names)))

        def lines(operation: Operation) -> Iterator[str]:
            results = ", ".join(map(name, operation.results)) + " = " * bool(operation.results)
            successors = f"[{', '.join(map(name, operation.successors))}]" * bool(operation.successors)
            head = f'{results}"{operation.name}"({", ".join(map(name, operation.operands))}){successors}'
            for place, region in enumerate(operation.regions):
                yield "}, {" if place else f"{head} ({{"
                for block in region:
                    declared = (f"{name(each)}: {each.type}{each.location}" for each in block.arguments)
                    yield f"{name(block)}({', '.join(declared)}):"
                    for child in block.operations:
                        yield from lines(child)
            signature = f"{_types(operation.operands)} -> {_types(operation.results)}"
            start = "})" if operation.regions else head
            yield f"{start} {_attributes(operation)} : {signature}{operation.location}"

        return "\n".join([*self._before, *lines(self.top), *self._lines])


def _defined_in(block: Block) -> list[Value]:
    return [*block.arguments, *(value for operation in block.operations for value in operation.results)]


def _split_location(text: str) -> tuple[str, str]:
    start = next((start for start, stop in location_spans(text) if stop == len(text)), len(text))
    return text[:start], text[start:]


def _types(values: list[Value]) -> str:
    return f"({', '.join(value.type for value in values)})"


def _attributes(operation: Operation) -> str:
    """A function's type follows its arguments, which may have changed."""
    entries = dict(operation.attributes)
    if operation.name == FUNCTION and operation.regions[0]:
        arguments, returned = operation.regions[0][0].arguments, split(entries["function_type"], "->")[1]
        entries["function_type"] = f"{_types(arguments)} -> {returned}"
        entries["arg_attrs"] = f"[{', '.join(each.attributes for each in arguments)}]"
    return "{" + ", ".join(f"{name} = {value}" for name, value in entries.items()) + "}"
