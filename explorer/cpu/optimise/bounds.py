"""The tests `lane < limit` in a loop nest's body, and a pass that ends the loops where they fail."""

from __future__ import annotations

from dataclasses import dataclass

from explorer.cpu import build, mlir, views
from explorer.cpu.mlir import ir
from explorer.cpu.number import INTEGER_PREDICATES, Number
from explorer.cpu.optimise import effects
from explorer.cpu.optimise.nests import Nest
from explorer.cpu.views import Window


@dataclass(frozen=True)
class Bound:
    """`test` is whether the index of `loop` is below `limit`, which is known before the nest starts."""

    test: ir.Value
    loop: int
    limit: ir.Value

    @property
    def count(self) -> build.Extent:
        """The limit as a copy's size would give it."""
        cast = mlir.producer(self.limit, "arith.index_cast")
        return build.as_extent(cast.operands[0] if cast else self.limit)


def bounds_of(nest: Nest) -> list[Bound]:
    found, block = [], mlir.body(nest.op)
    for op in mlir.operations(block):
        if op.name == "arith.cmpi" and INTEGER_PREDICATES[op.attributes["predicate"].value] == "slt":
            lane, limit = op.operands
            cast, maker = mlir.producer(lane, "arith.index_cast"), mlir.producer(limit)
            index = mlir.producer(cast.operands[0], "linalg.index") if cast else None
            if index and build.bits_of(lane.type) >= 32 and (maker.block if maker else limit.owner) != block:
                found.append(Bound(op.result, index.attributes["dim"].value, limit))
    return found


def _needed_to_change(nest: Nest, position: int) -> set[ir.Value]:
    """The conditions that must all hold for an output's element to get anything but its own value back."""
    block, output = mlir.body(nest.op), nest.input_count + position
    choice = mlir.producer(mlir.terminator(block).operands[position], "arith.select")
    places = list(zip(nest.operands, nest.dims, strict=True))
    own = [argument for argument, at in zip(block.arguments, places, strict=False) if at == places[output]]
    pending, conditions = [choice.operands[0]] if choice and choice.operands[2] in own else [], set()
    while pending:
        conditions.add(condition := pending.pop())
        if both := mlir.producer(condition, "arith.andi"):
            pending += (operand for operand in both.operands if operand not in conditions)
    return conditions


def _shorten(nest: Nest, bounds: list[Bound]) -> None:
    lengths = {loop: Number.index(size) for loop, size in nest.sizes.items()}
    for bound in bounds:
        lengths[bound.loop] = lengths[bound.loop].min(Number(bound.limit).to(build.index()).max(0))

    def shortened(operand: ir.Value, dims: build.Dims) -> ir.Value:
        if not any(bound.loop in dims for bound in bounds):
            return operand
        pairs = zip(dims, operand.type.shape, strict=True)
        sizes = [size if loop is None else lengths[loop].extent for loop, size in pairs]
        return views.subview(operand, Window.dense([0] * len(dims), sizes))

    def compute(*elements: ir.Value) -> list[ir.Value]:
        return nest.compute(elements, build.loop_index, {bound.test: True for bound in bounds})

    operands = [shortened(*pair) for pair in zip(nest.operands, nest.dims, strict=True)]
    build.generic(operands[: nest.input_count], operands[nest.input_count :], nest.dims, compute)


def skip_unchanged_lanes(module: ir.Module) -> None:
    """`total = where(mask, total + x, total)` visits only the lanes that the mask keeps.

    LLVM would write it as a masked store, which some processors with AVX2 are very slow at.
    """
    for nest in [Nest.of(op) for op in mlir.walk(module, "linalg.generic") if not len(op.results)]:
        if not nest or not (bounds := bounds_of(nest)):
            continue
        needed = set.intersection(*(_needed_to_change(nest, output) for output in range(len(nest.outputs))))
        is_pure = all(effects.has_no_effect(op) or op.name.startswith("linalg.") for op in mlir.walk(nest.op))
        if is_pure and (bounds := [bound for bound in bounds if bound.test in needed]):
            with build.before(nest.op):
                _shorten(nest, bounds)
            nest.op.erase()
