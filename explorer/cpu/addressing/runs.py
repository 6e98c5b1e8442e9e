"""Describes a block's elements along a *run*: a stretch of a row in which no `//`, `%` or bound turns over.

Within one, a quotient is constant and a remainder is evenly spaced. A run ends wherever that is not sure,
after a single element if need be, so the description always holds and needs nothing to fall back on.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from explorer.cpu import build, mlir
from explorer.cpu.addressing.linear import REARRANGING, Irregular, difference, rearranged
from explorer.cpu.addressing.scalars import is_elementwise, on_scalars
from explorer.cpu.addressing.wrapping import stays_in_range
from explorer.cpu.lowering.elementwise import splat_of
from explorer.cpu.mlir import ir
from explorer.cpu.number import INTEGER_PREDICATES, Number, all_of

DIVISIONS = ("arith.divsi", "arith.remsi")
_SHORTEST_RUN = 16  # Below it, starting a run costs more than gathering it.
_DEEPEST = 100  # Operations in a chain. What lies behind them is read from its tensor.

Place = tuple[int | None, ...]  # For each dimension of a tensor, the loop that runs over it. None is 0.


@dataclass(eq=False)
class Element:
    """`stride` is its step from one lane of a run to the next, or None if it has no steady one.

    It is computed by `op` from `operands`, or else it is read from `source`.
    """

    source: ir.Value
    place: Place
    stride: int | None
    op: ir.Operation | None = None
    operands: Sequence[Element] = ()
    height: int = 0  # Operations in the longest chain that leads to it.

    @property
    def splits(self) -> bool:
        """Whether it is a quotient or remainder that ends runs."""
        is_division = self.op is not None and self.op.name in DIVISIONS
        return is_division and self.stride is not None and self.operands[0].stride != 0

    def reached(self) -> list[Element]:
        """It, and all that it is computed from."""
        found, pending = {self: None}, [self]
        while pending:
            new = [operand for operand in pending.pop().operands if operand not in found]
            found.update(dict.fromkeys(new))
            pending += new
        return list(found)


def _known(element: Element) -> int | None:
    op = mlir.producer(element.source, "arith.constant")
    scalar = splat_of(op.attributes["value"]) if op else None
    return int(scalar.value) if isinstance(scalar, ir.IntegerAttr) else None


def longest_run(root: Element) -> int | None:
    """As far as constant divisors tell."""
    divisions = [(x.operands[0].stride, _known(x.operands[1])) for x in root.reached() if x.splits]
    return min((divisor // stride for stride, divisor in divisions if stride and divisor), default=None)


def _stride(op: ir.Operation, operands: Sequence[Element]) -> int | None:
    strides = [operand.stride for operand in operands if operand.stride is not None]
    if len(strides) < len(operands):
        return None
    if not any(strides):
        return 0
    if op.name in ("arith.addi", "tt.addptr"):
        return sum(strides)
    if op.name == "arith.subi":
        return strides[0] - strides[1]
    if op.name == "arith.muli":
        factors = [known for known in map(_known, operands) if known is not None]
        return sum(strides) * factors[0] if factors else None
    if op.name in ("arith.extsi", "arith.trunci"):
        return strides[0] if build.element_of(op.result.type).width >= 32 else None
    if op.name in DIVISIONS and strides[0] > 0 and strides[1] == 0:
        divisor = _known(operands[1])
        if divisor is None or divisor >= _SHORTEST_RUN * strides[0]:
            return strides[0] if op.name == "arith.remsi" else 0
    if op.name == "arith.cmpi" and _predicate(op) in ("slt", "sle", "sgt", "sge"):
        return 0
    return None


def _predicate(op: ir.Operation) -> str:
    return INTEGER_PREDICATES[op.attributes["predicate"].value]


class Runs:
    """Describes tensors for loops over `shape`. `computes` says which operations may be done again there."""

    def __init__(self, shape: Sequence[int], computes: Callable[[ir.Operation, bool], bool]) -> None:
        self.shape, self._computes = shape, computes
        self._elements: dict[tuple[ir.Value, Place], Element] = {}

    def describe(self, tensor: ir.Value) -> Element:
        return self._element(tensor, tuple(range(len(self.shape))), 0)

    def _element(self, value: ir.Value, place: Place, depth: int) -> Element:
        sizes = build.shape_of(value.type)
        place = tuple(loop if size > 1 else None for loop, size in zip(place, sizes, strict=False))
        if (value, place) not in self._elements:
            self._elements[value, place] = self._describe(value, place, depth + 1)
        return self._elements[value, place]

    def _describe(self, value: ir.Value, place: Place, depth: int) -> Element:
        op, moves = mlir.producer(value), len(self.shape) - 1 in place
        read = Element(value, place, None if moves else 0)
        if op is None or not place or depth > _DEEPEST:
            return read
        if op.name == "tt.splat":
            return self._element(op.operands[0], (), depth)
        if op.name == "arith.constant" and splat_of(op.attributes["value"]) is not None:
            return Element(value, place, 0, op)
        if op.name == "tt.make_range":
            return Element(value, place, int(moves), op)
        if op.name in REARRANGING:
            rank = op.operands[0].type.rank
            try:
                moved = dict(zip(rearranged(op, range(rank), None), place, strict=True))
            except Irregular:
                return read
            return self._element(op.operands[0], tuple(moved.get(dim) for dim in range(rank)), depth)
        if not is_elementwise(op) and not (op.name == "tt.load" and self._computes(op, True)):
            return read
        operands = [self._element(operand, place, depth) for operand in op.operands]
        if op.name == "tt.load" and any(operand.stride is None for operand in operands[:2]):
            return read  # It would be a gather here too, and is better seen as one.
        stride = _stride(op, operands)
        if stride is not None and abs(stride) * self.shape[-1] >= 1 << 30:
            stride = None
        # `depth` misses the length of a chain that was described earlier, from nearer its start.
        height = 1 + max(operand.height for operand in operands)
        if height > _DEEPEST or not self._computes(op, stride is not None):
            return read
        return Element(value, place, stride, op, operands, height)


class Run:
    """Emits the first elements of the run that starts at `indices`, and works out its `length`."""

    def __init__(self, root: Element, indices: Sequence[ir.Value], row_length: int) -> None:
        self._indices, self._row_length = indices, row_length
        self._first: dict[Element, ir.Value] = {}
        self._lanes: dict[tuple[Element, ir.Value], ir.Value] = {}
        self._sure: list[Number] = []
        self.length = row_length - Number(indices[-1])
        for element in root.reached():
            if element.stride is not None:
                self._start(element)
        self.length = self.length.where(all_of(self._sure), 1)

    def _read(self, element: Element, indices: Sequence[ir.Value]) -> ir.Value:
        at = [build.as_value(0) if loop is None else indices[loop] for loop in element.place]
        if element.op is None:
            return build.at(element.source, at)
        type_ = element.source.type.element_type
        if element.op.name == "tt.make_range":
            return (Number(at[0]).to(type_) + element.op.attributes["start"].value).value
        return build.emit("arith.constant", to=type_, value=splat_of(element.op.attributes["value"]))

    def _start(self, element: Element) -> ir.Value:
        if element not in self._first:
            if element.op and element.operands:
                self._first[element] = on_scalars(element.op, [self._start(x) for x in element.operands])
                if any(operand.stride for operand in element.operands):
                    self._shorten(element.op, element.operands)
            else:
                self._first[element] = self._read(element, self._indices)
        return self._first[element]

    def _unwrapped(self, element: Element) -> Number:
        first, reach = Number(self._first[element]), (element.stride or 0) * (self._row_length - 1)
        self._sure += stays_in_range(first, max(-reach, 0), max(reach, 0))
        return first

    def _shorten(self, op: ir.Operation, operands: Sequence[Element]) -> None:
        """Ends the run before `op` stops being what its stride says."""
        if op.name in ("arith.extsi", "tt.addptr"):
            if operands[-1].stride:
                self._unwrapped(operands[-1])
        elif op.name in DIVISIONS:
            dividend, divisor = map(self._unwrapped, operands)
            self._sure += [dividend >= 0, divisor > 0]
            room = (divisor - dividend.apply("arith.remsi", divisor)).to(build.index())
            self.length = self.length.min(_steps(room, operands[0].stride or 1))
        elif op.name == "arith.cmpi":
            small, large = operands[:: 1 if _predicate(op) in ("slt", "sle") else -1]
            # It holds while the gap is positive.
            gap = difference(self._unwrapped(large), self._unwrapped(small)) + _predicate(op).endswith("e")
            if step := (large.stride or 0) - (small.stride or 0):
                room = gap if step < 0 else 1 - gap
                self.length = self.length.min(_steps(room, abs(step))).where(room > 0, self.length)

    def at(self, element: Element, lane: Number) -> ir.Value:
        """An element that many lanes into the run."""
        if (element, lane.value) not in self._lanes:
            self._lanes[element, lane.value] = self._lane(element, lane)
        return self._lanes[element, lane.value]

    def _lane(self, element: Element, lane: Number) -> ir.Value:
        if element.stride == 0:
            return self._first[element]
        if element.stride is not None:
            first, distance = self._first[element], lane * element.stride
            if isinstance(first.type, ir.IntegerType):
                return (Number(first) + distance.to(first.type)).value
            return build.emit("tt.addptr", first, distance.to(build.integer(64)).value)
        if element.op:
            return on_scalars(element.op, [self.at(operand, lane) for operand in element.operands])
        return self._read(element, [*self._indices[:-1], (Number(self._indices[-1]) + lane).value])


def _steps(room: Number, stride: int) -> Number:
    """How many lanes, a stride apart, fit in a positive distance."""
    return room if stride == 1 else (room - 1).apply("arith.divui", stride) + 1
