"""Loads, stores and chooses bf16 as 16-bit integers. The pass works on the LLVM dialect.

Unless the processor has instructions for bf16, LLVM does not vectorise a loop that only copies it.
"""

from __future__ import annotations

from explorer.cpu import build, mlir
from explorer.cpu.mlir import ir


def _bits(value: ir.Value) -> ir.Value:
    cast = mlir.producer(value, "llvm.bitcast")
    if cast and cast.operands[0].type == build.integer(16):
        return cast.operands[0]
    return build.emit("llvm.bitcast", value, to=build.integer(16))


def move_bf16_as_integers(module: ir.Module) -> None:
    bf16 = ir.BF16Type.get()
    for op in mlir.walk(module, "llvm.load", "llvm.select", "llvm.store"):
        for position, operand in enumerate(op.operands):
            if operand.type == bf16:
                with build.before(op):
                    op.operands[position] = _bits(operand)
        if len(op.results) and op.result.type == bf16:
            op.result.set_type(build.integer(16))
            with ir.InsertionPoint.after(op), op.location:
                cast = build.create("llvm.bitcast", [op.result], [bf16])
            op.result.replace_all_uses_except(cast.result, cast)
