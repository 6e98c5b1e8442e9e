"""Reduces a long row lane by lane first, so that any combiner vectorises, argmax's and Welford's too.

A maximum that is spelt out in comparisons needs no lanes: it becomes one operation.
As on a GPU, the elements then meet in another order. This pass works on TTIR in generic form.
"""

from __future__ import annotations

from explorer.cpu import build, mlir
from explorer.cpu.mlir import ir

# 128 hide a long combiner's latency. The final 8 are combined one at a time.
_LANES = (128, 32, 8)
_GREATER, _LESS, _UNEQUAL = 2, 4, 13  # Predicates of arith.cmpf.


def _extremum(combiner: ir.Block) -> str | None:
    """`where((a > b) | (a != a), a, b)` is how Inductor writes a maximum that keeps a NaN."""
    end = mlir.terminator(combiner)
    choice = mlir.producer(end.operands[0], "arith.select") if end.name == "tt.reduce.return" else None
    either = mlir.producer(choice.operands[0], "arith.ori") if choice else None
    if not choice or not either or len(combiner.operations) != 5:
        return None
    if list(choice.operands)[1:] != list(combiner.arguments):
        return None
    comparisons = (mlir.producer(operand, "arith.cmpf") for operand in either.operands)
    tests = {(op.attributes["predicate"].value, *op.operands) for op in comparisons if op}
    a, b = combiner.arguments
    names = {_GREATER: "arith.maximumf", _LESS: "arith.minimumf"}
    return next((name for order, name in names.items() if tests == {(order, a, b), (_UNEQUAL, a, a)}), None)


def _name_extremum(combiner: ir.Block) -> None:
    if name := _extremum(combiner):
        *steps, end = mlir.operations(combiner)
        with build.before(end):
            end.operands[0] = build.emit(name, *combiner.arguments)
        for step in reversed(steps):
            step.erase()


def _fold(op: ir.Operation, width: int) -> None:
    *outer, length = op.operands[0].type.shape
    if op.attributes["axis"].value != len(outer) or length < 4 * width or length % width:
        return
    with build.before(op):
        folded = [
            build.emit(
                "tt.reshape",
                row,
                to=build.tensor_type([*outer, length // width, width], row.type.element_type),
            )
            for row in op.operands
        ]
        lanes = op.clone().operation
    for position, (source, result) in enumerate(zip(folded, lanes.results, strict=True)):
        lanes.operands[position] = source
        result.set_type(build.tensor_type([*outer, width], source.type.element_type))
        op.operands[position] = result


def reduce_lanewise(module: ir.Module) -> None:
    for op in mlir.walk(module, "tt.reduce"):
        _name_extremum(mlir.body(op))
        # LLVM vectorises one operation itself, and `debug=True`'s test for overflow never.
        if not mlir.sole_operation(mlir.body(op)) and not mlir.walk(op, "tt.assert"):
            for width in _LANES:
                _fold(op, width)
