"""Which values each value of TTIR is computed from, read from MLIR's generic syntax. It needs no MLIR."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from explorer.ir.listing import listing_of
from explorer.ir.source_map import kernel_file, origins_of
from explorer.pipeline import Place

T = TypeVar("T")

# %sum:2 = "scf.for"(%0, %n, %1, %zeros, %x) ({
_OPERATION = re.compile(r'\s*(?:(%[^=]*) = )?"([\w.]+)"\(([^)]*)\)(.*)')
# ^bb0(%k: i32, %total: tensor<128xf32>):
_BLOCK_ARGUMENT = re.compile(r"(%[\w$.-]+): (.*?)(?=, %|\):)")
# %x or %sum#1
_NAME = re.compile(r"%[\w$.-]+(?:#\d+)?")
# f32, tensor<64x!tt.ptr<f16, 1>>
_TYPE = re.compile(r"[^\s,()<]+(?:<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*>)?")
# tensor<64x32xf16>
_TENSOR = re.compile(r"tensor<((?:\d+x)*)(.*)>")


@dataclass(eq=False)
class Value:
    type: str = ""
    operation: Operation | None = None  # What it is a result of, or the argument of a block in.
    sources: list[Value] = field(default_factory=list, repr=False)
    name: str = ""  # In the generic text, such as "%sum#1".

    @property
    def shape(self) -> tuple[int, ...]:
        tensor = _TENSOR.fullmatch(self.type)
        return tuple(map(int, tensor[1].split("x")[:-1])) if tensor else ()

    @property
    def element(self) -> str:
        tensor = _TENSOR.fullmatch(self.type)
        return tensor[2] if tensor else self.type

    @property
    def is_pointer(self) -> bool:
        """True for a tensor of pointers, and for a tensor descriptor."""
        return self.element.startswith(("!tt.ptr", "!tt.tensordesc"))


@dataclass(eq=False)
class Operation:
    name: str
    operands: list[Value]
    parent: Operation | None = field(repr=False)
    place: Place | None
    attributes: str = ""  # As they are printed.
    results: list[Value] = field(default_factory=list)
    arguments: list[list[Value]] = field(default_factory=list)  # Of each region's first block.
    regions: list[list[Operation]] = field(default_factory=list, repr=False)
    row: int = 0  # In the text's listing. One with regions ends at `last_row`.
    last_row: int = 0

    def number(self, attribute: str) -> int | None:
        found = re.search(rf"\b{attribute} = (-?\d+) : i", self.attributes)
        return int(found[1]) if found else None

    def walk(self) -> Iterator[Operation]:
        for operation in (operation for region in self.regions for operation in region):
            yield operation
            yield from operation.walk()


def reached(starts: Iterable[T], onwards: Callable[[T], Iterable[T]]) -> list[T]:
    """The starts, and all that `onwards` leads to from them, however indirectly."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for value in found:
        new = [other for other in dict.fromkeys(onwards(value)) if other not in seen]
        seen.update(new)
        found += new
    return found


def read_module(text: str) -> Operation:
    """An operation's place is its innermost one in the kernel's own file."""
    listing, file = listing_of(text), kernel_file(text)
    root = Operation("", [], None, None, regions=[[]])
    values: dict[str, Value] = {}  # Sibling regions reuse names, and the latest definition is the one meant.
    open_, pending = root, list[str]()

    def finish(operation: Operation, names: str, tail: str) -> None:
        operation.attributes, _, signature = tail.rpartition(" : (")
        types = _TYPE.findall(signature.rpartition(" -> ")[2])
        operation.results, operation.last_row = [Value(type_, operation) for type_ in types], number
        for name, result in zip(_result_names(names), operation.results, strict=False):
            values[name], result.name = result, name

    for number, (row, places) in enumerate(zip(listing.rows, origins_of(listing), strict=True)):
        if found := _OPERATION.match(row):
            operands = [values.get(name) or Value() for name in _NAME.findall(found[3])]
            place = next((place for place in places if place.file == file), None)
            operation = Operation(found[2], operands, open_, place, row=number)
            open_.regions[-1].append(operation)
            if row.endswith("({"):
                open_, operation.regions, operation.arguments = operation, [[]], [[]]
                pending.append(found[1] or "")
            else:
                finish(operation, found[1] or "", found[4])
        elif row.lstrip().startswith("^"):
            arguments = {name: Value(type_, open_, name=name) for name, type_ in _BLOCK_ARGUMENT.findall(row)}
            values.update(arguments)
            if open_.regions[-1]:  # A later block, which only a branch leads to.
                block = Operation("block", [], open_, None, results=[*arguments.values()], row=number)
                open_.regions[-1].append(block)
            else:
                open_.arguments[-1] = list(arguments.values())
        elif row.strip() == "}, {":
            open_.regions.append([])
            open_.arguments.append([])
        elif row.lstrip().startswith("})") and open_.parent:
            finish(open_, pending.pop(), row)
            open_ = open_.parent
    _connect(root)
    return root


def _result_names(text: str) -> Iterator[str]:
    for name, _, count in (each.partition(":") for each in text.split(", ")):
        yield from (f"{name}#{number}" for number in range(int(count))) if count else [name]


def _connect(module: Operation) -> None:
    functions = defaultdict(list)
    for function in (operation for operation in module.walk() if operation.name == "tt.func"):
        functions[function.attributes.partition('sym_name = "')[2].partition('"')[0]].append(function)
    for operation in module.walk():
        operands, results, arguments = operation.operands, operation.results, operation.arguments
        handed = [region[-1].operands for region in operation.regions if region]
        if operation.name == "scf.for":
            _feed(arguments[0][1:], operands[3:], handed[0])
            _feed(results, handed[0], operands[3:])
        elif operation.name == "scf.while":
            _feed(arguments[0], operands, handed[1])
            _feed(arguments[1], handed[0][1:])
            _feed(results, handed[0][1:])
        elif operation.name == "scf.if":
            _feed(results, *handed)
        elif operation.name == "tt.call":
            for callee in functions[re.split('[",}]', operation.attributes.partition("@")[2].strip('"'))[0]]:
                _feed(callee.arguments[0], operands)
                _feed(results, *(each.operands for each in callee.walk() if each.name == "tt.return"))
        elif operation.name == "block" and operation.parent:
            branches = (each for each in operation.parent.walk() if each.name.startswith("cf."))
            passed = [operand for branch in branches for operand in branch.operands]
            for result in results:
                result.sources += (operand for operand in passed if operand.type == result.type)
        else:
            for value in (value for block in arguments for value in block):
                value.sources += operands
            for result in results:
                result.sources += [*operands, *(value for values in handed for value in values)]


def _feed(targets: list[Value], *rows: list[Value]) -> None:
    for row in rows:
        for target, source in zip(targets, row, strict=False):
            target.sources.append(source)
