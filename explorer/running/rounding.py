"""How far a right kernel's arrays may be off: by what it rounds to and adds up on the way to each."""

from __future__ import annotations

import functools
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from explorer.frontend.arguments import Array, Inputs
from explorer.frontend.program import Program
from explorer.ir.dataflow import Operation, Value, reached
from explorer.pipeline import Trace
from explorer.running.comparing import TOLERANCES, seems_rounded_to, usual_rtol
from explorer.running.pointers import Pointers, module_of
from explorer.targets.base import Target

_DTYPES = {
    **{"f64": "float64", "f32": "float32", "f16": "float16", "bf16": "bfloat16"},
    **{f"f8{form.upper()}": f"float8_{form}" for form in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")},
}
_DOTS = ("tt.dot", "tt.dot_scaled")
_SUMMING = ("arith.addf", "arith.subf", "math.fma", *_DOTS)
_CONVERTING = ("arith.truncf", "arith.sitofp", "arith.uitofp", "tt.fp_to_fp")
_INEXACT = (
    *(*_SUMMING, *_CONVERTING, "arith.mulf", "arith.divf", "math."),
    *("tt.precise_", "tt.approx_", "tt.extern_elementwise", "tt.elementwise_inline_asm"),
)
_EXACT = ("math.absf", "math.floor", "math.ceil")
_READING = ("tt.load", "tt.atomic_", "tt.descriptor_load", "tt.descriptor_gather")
_INTEGER_OPERATIONS: dict[str, Callable[..., int]] = {
    **{"arith.addi": operator.add, "arith.subi": operator.sub, "arith.muli": operator.mul},
    **{"arith.minsi": min, "arith.maxsi": max, "arith.divsi": lambda a, b: a // (b or 1)},
    **dict.fromkeys(("arith.extsi", "arith.extui", "arith.trunci", "arith.bitcast"), int),
}

# Each addition to an fp32 total may lose 2⁻²⁴ of it, and the total is on average half what it ends at.
_LOSS_PER_TERM = 2.0**-25
# Values that merely fit a narrow type may also be exact, so they are allowed little more than a last place.
_LAST_PLACES = {"bfloat16": 1e-2, "float16": 2e-3, "float32": 1e-6}
_LANES = 8  # The fewest partial sums that a vectorised or a GPU's reduction keeps.


@dataclass(frozen=True)
class Rounding:
    """A reason for a relative tolerance. A match that needs a `doubtful` one deserves a warning."""

    rtol: float
    cause: str = ""  # Such as "softmax.py:14 rounds to float16". Empty for an array's own type.
    doubtful: bool = False


def roundings(
    target: Target, program: Program, ttir: str, trace: Trace, inputs: Inputs
) -> dict[str, list[Rounding]]:
    """Each array's, its own type's first. `ttir` is that of the kernel as written, with its calls inlined."""
    uses_tf32 = target.uses_tf32(program, trace)
    if module := module_of(program, ttir):
        found = _Kernel(module, inputs, uses_tf32, target.sums_in_order(trace)).roundings()
    else:  # Gluon has no TTIR, so its arguments stand for the types that it rounds to.
        used = [array.dtype for array in inputs.arrays] + ["tf32"] * uses_tf32
        found = {array.name: [Rounding(usual_rtol(array.dtype, used))] for array in inputs.arrays}
    return {
        array.name: [Rounding(usual_rtol(array.dtype)), *found[array.name] * (array.dtype in TOLERANCES)]
        for array in inputs.arrays
    }


def roundings_in(name: str, expected: np.ndarray, inputs: Inputs) -> Iterator[Rounding]:
    """Those of an array from `expect`. One computed in an argument's type may have been widened since."""
    own = next(array.dtype for array in inputs.arrays if array.name == name)
    if own not in TOLERANCES:
        return
    if (dtype := expected.dtype.name) in TOLERANCES:
        yield Rounding(TOLERANCES[dtype], f"`expect` gives it as {dtype}")
    for dtype in sorted(_LAST_PLACES.keys() & {array.dtype for array in inputs.arrays} - {own}):
        if seems_rounded_to(expected, dtype):
            yield Rounding(_LAST_PLACES[dtype], f"`expect` gives it only {dtype} values")


def loosest(causes: list[Rounding]) -> Rounding:
    return max(causes, key=lambda rounding: rounding.rtol)


class _Kernel:
    def __init__(self, module: Operation, inputs: Inputs, uses_tf32: bool, sums_in_order: bool) -> None:
        self._inputs, self._uses_tf32, self._sums_in_order = inputs, uses_tf32, sums_in_order
        self._pointers = Pointers(module, inputs)
        self._operations, parameters = self._pointers.operations, self._pointers.parameters
        # A descriptor takes several parameters, and the scalars' places are then not known.
        is_plain = len(parameters) == len(inputs.arguments)
        self._passed = dict(zip(parameters, inputs.arguments, strict=True)) if is_plain else {}
        self._writers: dict[str, list[Operation]] = defaultdict(list)
        for operation in self._pointers.writers:
            for name in self._pointers.arrays_behind(operation.operands[0]):
                self._writers[name].append(operation)
        self._carried = dict(self._accumulations())

    def roundings(self) -> Mapping[str, list[Rounding]]:
        behind = functools.cache(self._roundings_behind)  # The arrays of a table all have the same.
        return {
            array.name: [*behind(tuple(self._stored_in(array.name))), *self._atomic_sums(array)]
            for array in self._inputs.arrays
        }

    def _stored_in(self, name: str) -> list[Value]:
        return [value for writer in self._writers[name] for value in writer.operands[1:]]

    def _inputs_of(self, value: Value) -> Iterator[Value]:
        """What a number is computed from, through memory too. A mask or an address passes no error on."""
        if value.element == "i1" or value.is_pointer:
            return
        yield from value.sources
        if value.operation and value.operation.name.startswith(_READING):
            for name in self._pointers.arrays_behind(value.operation.operands[0]):
                yield from self._stored_in(name)

    def _roundings_behind(self, stored: tuple[Value, ...]) -> list[Rounding]:
        return [
            rounding
            for value in reached(stored, self._inputs_of)
            if value.operation and value in value.operation.results and value.element in _DTYPES
            for rounding in self._roundings_by(value.operation, _DTYPES[value.element])
        ]

    def _atomic_sums(self, array: Array) -> Iterator[Rounding]:
        """On average. An atomic maximum of floats works on integers, and so is not among them."""
        for atomic in self._writers[array.name]:
            if atomic.name == "tt.atomic_rmw" and (added := atomic.operands[1]).element in _DTYPES:
                terms = math.prod(added.shape) * math.prod(self._inputs.grid) * self._trips(atomic)
                yield from _sum(atomic, terms // max(math.prod(array.shape), 1), array.dtype)

    def _roundings_by(self, operation: Operation, dtype: str) -> Iterator[Rounding]:
        name = operation.name
        widens = name == "tt.fp_to_fp" and "rounding = " not in operation.attributes
        if name.startswith(_INEXACT) and name not in _EXACT and not widens:
            parent = operation.parent.name if operation.parent else ""
            sums = name in _SUMMING and (operation in self._carried or parent in ("tt.reduce", "tt.scan"))
            cause = f"{_where(operation)} {'adds up in' if sums else 'rounds to'} {dtype}"
            yield Rounding(TOLERANCES[dtype], cause, "float8" in dtype or (sums and "16" in dtype))
        depth = operation.operands[0].shape[-1] if name in _DOTS else 1
        if name in _DOTS and self._uses_tf32 and operation.operands[0].element == "f32":
            yield Rounding(TOLERANCES["tf32"], f"{_where(operation)} multiplies in TF32")
        if name in _SUMMING:
            yield from _sum(operation, depth * self._carried.get(operation, 1), dtype)
        if name in ("tt.reduce", "tt.scan") and any(each.name in _INEXACT for each in operation.walk()):
            shape, axis = operation.operands[0].shape, operation.number("axis") or 0
            is_split = name == "tt.reduce" and axis == len(shape) - 1 and not self._sums_in_order
            yield from _sum(operation, shape[axis], dtype, _LANES if is_split else 1)

    def _accumulations(self) -> Iterator[tuple[Operation, int]]:
        """The additions to a value that a loop carries, each with its count. Outer loops come last."""
        for loop in reversed([each for each in self._operations if each.name in ("scf.for", "scf.while")]):
            for carried in (value for value in loop.arguments[0] if value.element in _DTYPES):
                for value in _cycle(carried):
                    if value.operation and value.operation.name in _SUMMING:
                        yield value.operation, self._trips(value.operation, within=loop)

    def _trips(self, operation: Operation, within: Operation | None = None) -> int:
        """How often the loops round an operation run it, at most. One of unknown length counts as once."""
        count, loop = 1, operation
        while loop.parent and loop is not within:
            loop = loop.parent
            if loop.name == "scf.for":
                start, stop, step = map(self._number, loop.operands[:3], (False, True, False))
                if stop is not None and step:
                    count *= max(math.ceil((stop - (start or 0)) / step), 1)
        return count

    def _number(self, value: Value, in_last_program: bool, depth: int = 16) -> int | None:
        """An integer's value in the first or the last program, if the launch's arguments settle it."""
        operation = value.operation
        if isinstance(passed := self._passed.get(value), int):
            return passed
        if not operation or value not in operation.results or not depth:
            return None
        if operation.name in ("tt.get_program_id", "tt.get_num_programs"):
            size = self._inputs.grid[operation.number("axis") or 0]
            return size if operation.name == "tt.get_num_programs" else (size - 1) * in_last_program
        if operation.name not in _INTEGER_OPERATIONS:
            return operation.number("value") if operation.name == "arith.constant" else None
        operands = [self._number(each, in_last_program, depth - 1) for each in operation.operands]
        return None if None in operands else _INTEGER_OPERATIONS[operation.name](*operands)


def _cycle(carried: Value) -> list[Value]:
    """The values by which a loop's variable leads to its next value, which is its second source."""
    users = defaultdict(list)
    for value in reached(carried.sources[1:], lambda value: () if value is carried else value.sources):
        for source in value.sources:
            users[source].append(value)
    return reached([carried], users.__getitem__)


def _sum(operation: Operation, terms: int, dtype: str, lanes: int = 1) -> Iterator[Rounding]:
    if dtype != "float64":  # Its own tolerance is enough for any length.
        rtol = terms / lanes * _LOSS_PER_TERM
        yield Rounding(rtol, f"{_where(operation)} adds up {terms:,} terms", rtol > TOLERANCES["float16"])


def _where(operation: Operation) -> str:
    return f"{operation.place.file}:{operation.place.line}" if operation.place else "the kernel"
