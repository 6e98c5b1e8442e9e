"""Scalar arithmetic in MLIR, written with Python's operators. Integer constants fold as they go."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from functools import reduce

from explorer.cpu import build
from explorer.cpu.mlir import ir

INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_PREDICATES = {"eq": 1, "sgt": 2, "sge": 3, "slt": 4, "sle": 5, "ne": 13}
_FOLDS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "slt": operator.lt,
    "sle": operator.le,
    "sgt": operator.gt,
    "sge": operator.ge,
}


class Number:
    """A scalar value. Integers are signed, except that `>>` shifts zeros in."""

    def __init__(self, source: ir.Value | float, type_: ir.Type = None) -> None:
        self._source = source
        self.known: int | None = None
        if type_ is None:
            self.type = source.type  # type: ignore[union-attr]
            self.known = build.known_integer(source)
        else:
            self.type = type_
            if not build.is_float(type_):
                self.known = self._source = build.wrapped(int(source), type_)

    @classmethod
    def index(cls, extent: build.Extent) -> Number:
        return cls(extent, build.index()) if isinstance(extent, int) else cls(extent)

    @property
    def value(self) -> ir.Value:
        is_literal = isinstance(self._source, int | float)
        return build.constant(self._source, self.type) if is_literal else self._source

    @property
    def extent(self) -> build.Extent:
        return self.value if self.known is None else self.known

    def like(self, other: Operand) -> Number:
        return other if isinstance(other, Number) else Number(other, self.type)

    def apply(self, name: str, *others: Operand, to: ir.Type = None) -> Number:
        return Number(build.emit(name, self.value, *(self.like(other).value for other in others), to=to))

    def _binary(
        self, other: Operand, name: str, fold: Callable[[int, int], int], neutral: int | None = None
    ) -> Number:
        other = self.like(other)
        if build.is_float(self.type):
            return self.apply(f"arith.{name}f", other)
        if self.known is not None and other.known is not None:
            return self.like(fold(self.known, other.known))
        if neutral is not None and other.known == neutral:
            return self
        if neutral is not None and self.known == neutral and name != "sub":
            return other
        if name in ("mul", "and") and 0 in (self.known, other.known):
            return self.like(0)
        return self.apply(f"arith.{name}i", other)

    def __add__(self, other: Operand) -> Number:
        return self._binary(other, "add", operator.add, 0)

    def __sub__(self, other: Operand) -> Number:
        return self._binary(other, "sub", operator.sub, 0)

    def __rsub__(self, other: float) -> Number:
        return self.like(other) - self

    def __mul__(self, other: Operand) -> Number:
        return self._binary(other, "mul", operator.mul, 1)

    def __truediv__(self, other: Operand) -> Number:
        return self.apply("arith.divf", other)

    def __rtruediv__(self, other: float) -> Number:
        return self.like(other) / self

    def __neg__(self) -> Number:
        return self.apply("arith.negf") if build.is_float(self.type) else 0 - self

    def __abs__(self) -> Number:
        return self.apply("math.absf")

    def __and__(self, other: Operand) -> Number:
        return self._binary(other, "and", operator.and_, -1)

    def __or__(self, other: Operand) -> Number:
        return self._binary(other, "or", operator.or_, 0)

    def __xor__(self, other: Operand) -> Number:
        return self._binary(other, "xor", operator.xor, 0)

    def __invert__(self) -> Number:
        return self ^ -1

    def __lshift__(self, other: Operand) -> Number:
        return self.apply("arith.shli", other)

    def __rshift__(self, other: Operand) -> Number:
        return self.apply("arith.shrui", other)

    def min(self, other: Operand) -> Number:
        return self._binary(other, "mins", min)

    def max(self, other: Operand) -> Number:
        return self._binary(other, "maxs", max)

    def fma(self, factor: Operand, addend: Operand) -> Number:
        return self.apply("math.fma", factor, addend)

    def compare(self, predicate: str, other: Operand) -> Number:
        other, boolean = self.like(other), build.integer(1)
        if self.known is not None and other.known is not None and predicate in _FOLDS:
            return Number(_FOLDS[predicate](self.known, other.known), boolean)
        if build.is_float(self.type):
            name, code = "arith.cmpf", _FLOAT_PREDICATES[predicate]
        else:
            name, code = "arith.cmpi", INTEGER_PREDICATES.index(predicate)
        return Number(build.emit(name, self.value, other.value, to=boolean, predicate=code))

    def __lt__(self, other: Operand) -> Number:
        return self.compare("slt", other)

    def __le__(self, other: Operand) -> Number:
        return self.compare("sle", other)

    def __gt__(self, other: Operand) -> Number:
        return self.compare("sgt", other)

    def __ge__(self, other: Operand) -> Number:
        return self.compare("sge", other)

    def equals(self, other: Operand) -> Number:
        return self.compare("eq", other)

    def is_nan(self) -> Number:
        return self.compare("ne", self)

    def where(self, condition: Number, otherwise: Operand) -> Number:
        """This number if `condition` holds."""
        otherwise = self.like(otherwise)
        if condition.known is not None:
            return self if condition.known else otherwise
        return Number(build.emit("arith.select", condition.value, self.value, otherwise.value, to=self.type))

    def bitcast(self, type_: ir.Type) -> Number:
        return self if type_ == self.type else self.apply("arith.bitcast", to=type_)

    def bits(self) -> Number:
        return self.bitcast(build.integer(build.bits_of(self.type)))

    def to(self, type_: ir.Type, signed: bool = True) -> Number:
        if type_ == self.type:
            return self
        if self.known is not None and signed:
            return Number(self.known, type_)
        wider, sign = build.bits_of(type_) > build.bits_of(self.type), "si" if signed else "ui"
        if build.is_float(self.type):
            name = ("extf" if wider else "truncf") if build.is_float(type_) else f"fpto{sign}"
        elif build.is_float(type_):
            name = f"{sign}tofp"
        elif build.index() in (type_, self.type):
            name = "index_cast" if signed else "index_castui"
        else:
            name = f"ext{sign}" if wider else "trunci"
        return self.apply(f"arith.{name}", to=type_)


Operand = Number | float


def all_of(conditions: Iterable[Number]) -> Number:
    return reduce(operator.and_, conditions, Number(True, build.integer(1)))
