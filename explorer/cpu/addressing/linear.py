"""Describes tensors of offsets and pointers as `offset + Σ stride × index`, and masks as boxes.

Offsets and strides are scalars, computed in the kernel's own integer width, so they wrap as it does.
Integers that may wrap partway through a block get a guard before they are compared or divided. Addresses get
none: the two parts of such a block would lie 2³² elements apart.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from explorer.cpu import build, mlir
from explorer.cpu.addressing.wrapping import stays_in_range
from explorer.cpu.lowering.elementwise import splat_of
from explorer.cpu.lowering.types import stored
from explorer.cpu.mlir import ir
from explorer.cpu.number import INTEGER_PREDICATES, Number

T = TypeVar("T")
REARRANGING = ("tt.expand_dims", "tt.broadcast", "tt.trans", "tt.reshape")


class Irregular(Exception):
    """The tensor has no such description."""


# A long unrolled loop can make a chain of operations that is too deep to follow.
UNDESCRIBED = (Irregular, RecursionError)


@dataclass(frozen=True)
class Linear:
    """For pointers, `base` is the scalar pointer that the offsets count from."""

    offset: Number
    strides: tuple[Number, ...]
    base: ir.Value | None = None

    @property
    def is_uniform(self) -> bool:
        return all(stride.known == 0 for stride in self.strides)

    @property
    def known_strides(self) -> list[int]:
        known = [stride.known for stride in self.strides if stride.known is not None]
        if len(known) < len(self.strides):
            raise Irregular
        return known

    def reach(self, shape: Sequence[int]) -> tuple[int, int]:
        """How far the elements go below the first, and above it."""
        ends = [stride * (size - 1) for stride, size in zip(self.known_strides, shape, strict=True)]
        return -sum(min(end, 0) for end in ends), sum(max(end, 0) for end in ends)

    def map(self, change: Callable[[Number], Number]) -> Linear:
        return Linear(change(self.offset), tuple(map(change, self.strides)), self.base)

    def __add__(self, other: Linear) -> Linear:
        strides = tuple(a + b for a, b in zip(self.strides, other.strides, strict=True))
        return Linear(self.offset + other.offset, strides, self.base)

    def __sub__(self, other: Linear) -> Linear:
        strides = tuple(a - b for a, b in zip(self.strides, other.strides, strict=True))
        return Linear(self.offset - other.offset, strides)

    def as_index(self) -> Linear:
        return self.map(lambda number: number.to(build.index()))


@dataclass(frozen=True)
class Box:
    """True where `condition` holds and each index is in its half-open range. None is no bound."""

    condition: Number
    ranges: tuple[tuple[Number | None, Number | None], ...]

    @classmethod
    def uniform(cls, condition: Number, rank: int) -> Box:
        return cls(condition, ((None, None),) * rank)

    def __and__(self, other: Box) -> Box:
        def tighter(
            a: Number | None, b: Number | None, pick: Callable[[Number, Number], Number]
        ) -> Number | None:
            return pick(a, b) if a and b else a or b

        pairs = zip(self.ranges, other.ranges, strict=True)
        ranges = tuple((tighter(a[0], b[0], Number.max), tighter(a[1], b[1], Number.min)) for a, b in pairs)
        return Box(self.condition & other.condition, ranges)

    def within(self, shape: Sequence[int]) -> tuple[list[Number], list[Number]]:
        """For each dimension of a block, the first lane in the box, and how many there are."""
        starts, counts = [], []
        for (low, high), size in zip(self.ranges, shape, strict=True):
            start = low.max(0) if low else Number.index(0)
            counts.append((high.min(size) if high else start.like(size)).max(start) - start)
            starts.append(start.min(size - 1))  # Even an empty slice must start inside its tensor.
        counts[0] = counts[0].where(self.condition, 0)
        return starts, counts


def scalar_of(tensor: ir.Value) -> ir.Value | None:
    """The scalar that every element of a tensor is, if that is plain to see."""
    op = mlir.producer(tensor)
    if op is None:
        return None
    if op.name == "tt.splat":
        return op.operands[0]
    if op.name in REARRANGING:
        return scalar_of(op.operands[0])
    if op.name == "arith.constant" and (scalar := splat_of(op.attributes["value"])) is not None:
        return build.emit("arith.constant", to=tensor.type.element_type, value=scalar)
    return None


def difference(left: Number, right: Number) -> Number:
    """As an index that has not wrapped, even for a limit of 2⁶³ − 1. It is exact within any block's reach."""
    if left.type.width < 64:
        return left.to(build.index()) - right.to(build.index())
    wide = build.integer(128)
    return (left.to(wide) - right.to(wide)).max(-(1 << 31)).min(1 << 31).to(build.index())


def rearranged(op: ir.Operation, per_dim: Sequence[T], for_new: T) -> tuple[T, ...]:
    """Moves facts about the operand's dimensions to the result's. One of size 1 has no facts to move."""
    before, after = op.operands[0].type.shape, op.result.type.shape
    if op.name == "tt.broadcast":
        return tuple(per_dim)
    if op.name == "tt.trans":
        return tuple(per_dim[dim] for dim in op.attributes["order"])
    if [size for size in before if size > 1] != [size for size in after if size > 1]:
        raise Irregular
    facts = (fact for fact, size in zip(per_dim, before, strict=True) if size > 1)
    return tuple(next(facts) if size > 1 else for_new for size in after)


def element_at(tensor: ir.Value, index: Sequence[Number]) -> ir.Value:
    """One element of a tensor that has a description, computed just as the kernel computes it."""

    @functools.cache
    def element(tensor: ir.Value, places: tuple[Number | None, ...]) -> ir.Value:
        op, type_ = mlir.producer(tensor), tensor.type.element_type
        if (scalar := scalar_of(tensor)) is not None:
            return scalar
        assert op
        if op.name == "tt.make_range":
            return ((places[0] or Number.index(0)).to(type_) + op.attributes["start"].value).value
        if op.name not in REARRANGING:
            return build.emit(op.name, *(element(operand, places) for operand in op.operands), to=type_)
        shape = op.operands[0].type.shape
        moved = dict(zip(rearranged(op, range(len(shape)), None), places, strict=True))
        return element(op.operands[0], tuple(moved[d] if size > 1 else None for d, size in enumerate(shape)))

    return element(tensor, tuple(index))


class Analysis:
    """Emits the scalars of each description at the insertion point. They hold if all `guards` do."""

    def __init__(self) -> None:
        self.guards: list[Number] = []
        self._integers: dict[ir.Value, Linear] = {}
        self._guarded: set[ir.Value] = set()

    def pointers(self, tensor: ir.Value) -> Linear:
        zero, op = Number.index(0), mlir.producer(tensor)
        if (base := scalar_of(tensor)) is not None:
            return Linear(zero, (zero,) * tensor.type.rank, base)
        if op is None:
            raise Irregular
        if op.name == "tt.addptr":
            return self.pointers(op.operands[0]) + self.integers(op.operands[1]).as_index()
        if op.name in REARRANGING:
            source = self.pointers(op.operands[0])
            return replace(source, strides=rearranged(op, source.strides, zero))
        if op.name == "tt.bitcast":
            source = self.pointers(op.operands[0])
            if build.bytes_of(stored(tensor.type)) == build.bytes_of(stored(op.operands[0].type)):
                return replace(
                    source, base=build.emit("tt.bitcast", source.base, to=tensor.type.element_type)
                )
        raise Irregular

    def integers(self, tensor: ir.Value) -> Linear:
        if tensor not in self._integers:
            self._integers[tensor] = self._describe(tensor)
        return self._integers[tensor]

    def _describe(self, tensor: ir.Value) -> Linear:
        element, op = tensor.type.element_type, mlir.producer(tensor)
        if op is None or build.bits_of(element) < 32:  # Narrow offsets do wrap within a block.
            raise Irregular
        zero = Number(0, element)
        if (scalar := scalar_of(tensor)) is not None:
            return Linear(Number(scalar), (zero,) * tensor.type.rank)
        if op.name == "tt.make_range":
            return Linear(zero + op.attributes["start"].value, (zero + int(tensor.type.shape[0] > 1),))
        if op.name in REARRANGING:
            source = self.integers(op.operands[0])
            return replace(source, strides=rearranged(op, source.strides, zero))
        if op.name in ("arith.extsi", "arith.trunci"):
            return self.integers(op.operands[0]).map(lambda number: number.to(element))
        if op.name not in (
            "arith.addi",
            "arith.subi",
            "arith.muli",
            "arith.shli",
            "arith.remsi",
            "arith.divsi",
        ):
            raise Irregular
        left, right = op.operands
        if op.name == "arith.addi":
            return self.integers(left) + self.integers(right)
        if op.name == "arith.subi":
            return self.integers(left) - self.integers(right)
        if op.name == "arith.muli" and self.integers(left).is_uniform:
            left, right = right, left
        scalar = self.uniform(right)
        if op.name in ("arith.muli", "arith.shli"):
            factor = scalar if op.name == "arith.muli" else zero.like(1) << scalar
            return self.integers(left).map(lambda number: number * factor)
        return self._divided(op, self._exact(left), scalar)

    def uniform(self, tensor: ir.Value) -> Number:
        """The integer that every element is."""
        if not self.integers(tensor).is_uniform:
            raise Irregular
        return self._exact(tensor).offset

    def _divided(self, op: ir.Operation, dividend: Linear, divisor: Number) -> Linear:
        """Within one multiple of the divisor, the quotient is constant and the remainder is linear."""
        down, span = dividend.reach(op.result.type.shape)
        if down or span >= 1 << 31 or (divisor.known is not None and divisor.known <= span):
            raise Irregular
        remainder = dividend.offset.apply("arith.remsi", divisor)
        if span:
            # Neither negative nor about to wrap.
            stays_positive = dividend.offset.compare("ult", (1 << (divisor.type.width - 1)) - span)
            self.guards += [stays_positive, divisor > 0, divisor - remainder > span]
        if op.name == "arith.remsi":
            return replace(dividend, offset=remainder)
        return Linear(
            dividend.offset.apply("arith.divsi", divisor), (divisor.like(0),) * len(dividend.strides)
        )

    def mask(self, tensor: ir.Value) -> Box:
        op = mlir.producer(tensor)
        if (scalar := scalar_of(tensor)) is not None:
            return Box.uniform(Number(scalar), tensor.type.rank)
        if op is None:
            raise Irregular
        if op.name in REARRANGING:
            source = self.mask(op.operands[0])
            return replace(source, ranges=rearranged(op, source.ranges, (None, None)))
        if op.name == "arith.andi":
            return self.mask(op.operands[0]) & self.mask(op.operands[1])
        if op.name == "arith.cmpi":
            return self._comparison(INTEGER_PREDICATES[op.attributes["predicate"].value], *op.operands)
        raise Irregular

    def _exact(self, tensor: ir.Value) -> Linear:
        """`integers`, with guards that no narrower tensor that it was widened from wraps."""
        op, linear = mlir.producer(tensor), self.integers(tensor)
        if op and tensor not in self._guarded and op.name != "tt.splat" and linear.offset.type.width > 32:
            self._guarded.add(tensor)
            for operand in op.operands:
                (self._unwrapped if op.name == "arith.extsi" else self._exact)(operand)
        return linear

    def _unwrapped(self, tensor: ir.Value) -> Linear:
        """`_exact`, with guards that the tensor itself does not wrap either."""
        linear = self._exact(tensor)
        down, up = linear.reach(tensor.type.shape)
        if down + up >= 1 << linear.offset.type.width:
            raise Irregular
        self.guards += stays_in_range(linear.offset, down, up)
        return linear

    def _comparison(self, predicate: str, left: ir.Value, right: ir.Value) -> Box:
        small, large = self._unwrapped(left), self._unwrapped(right)
        whole = Box.uniform(Number(True, build.integer(1)), len(small.strides))
        if small.is_uniform and large.is_uniform:
            return replace(whole, condition=small.offset.compare(predicate, large.offset))
        if predicate not in ("slt", "sle", "sgt", "sge"):
            raise Irregular
        if predicate in ("sgt", "sge"):
            small, large = large, small
        # The mask holds where the gap, `offset + stride × index`, is positive.
        strides = [a - b for a, b in zip(large.known_strides, small.known_strides, strict=True)]
        offset = difference(large.offset, small.offset) + int(predicate.endswith("e"))
        varying = [dim for dim, stride in enumerate(strides) if stride]
        if len(varying) != 1 or strides[varying[0]] not in (1, -1):
            raise Irregular
        bounds = (1 - offset, None) if strides[varying[0]] == 1 else (None, offset)
        ranges = tuple(bounds if dim == varying[0] else (None, None) for dim in range(len(strides)))
        return replace(whole, ranges=ranges)
