"""Reduces a long row lane by lane first, so that any combiner vectorises, argmax's and Welford's too.

As on a GPU, the elements then meet in another order. This pass works on TTIR in generic form.
"""

from __future__ import annotations

from explorer.cpu import build, mlir
from explorer.cpu.mlir import ir

_LANES = 32


def reduce_lanewise(module: ir.Module) -> None:
    for op in mlir.walk(module, "tt.reduce"):
        *outer, length = op.operands[0].type.shape
        is_plain = mlir.sole_operation(mlir.body(op))  # LLVM vectorises those itself.
        if is_plain or op.attributes["axis"].value != len(outer) or length < 4 * _LANES or length % _LANES:
            continue
        with build.before(op):
            folded = [
                build.emit(
                    "tt.reshape",
                    row,
                    to=build.tensor_type([*outer, length // _LANES, _LANES], row.type.element_type),
                )
                for row in op.operands
            ]
            lanes = op.clone().operation
        for position, (source, result) in enumerate(zip(folded, lanes.results, strict=True)):
            lanes.operands[position] = source
            result.set_type(build.tensor_type([*outer, _LANES], source.type.element_type))
            op.operands[position] = result
