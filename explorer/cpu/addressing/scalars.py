"""The TTIR operations that treat each element alone, and their copies on scalars."""

from __future__ import annotations

from collections.abc import Sequence

from explorer.cpu import build
from explorer.cpu.mlir import ir

_ELEMENTWISE = (
    *("arith.", "math.", "tt.addptr", "tt.bitcast", "tt.fp_to_fp", "tt.clampf", "tt.mulhiui"),
    *("tt.precise_", "tt.approx_divf"),
)


def is_elementwise(op: ir.Operation) -> bool:
    """It has one result and no effect."""
    if op.name == "tt.extern_elementwise":
        return bool(op.attributes["pure"].value)
    return op.name.startswith(_ELEMENTWISE) and op.name != "arith.constant" and len(op.results) == 1


def is_volatile(op: ir.Operation) -> bool:
    return "isVolatile" in op.attributes and bool(op.attributes["isVolatile"].value)


def is_plain_load(op: ir.Operation) -> bool:
    return op.name == "tt.load" and not is_volatile(op)


def on_scalars(op: ir.Operation, operands: Sequence[ir.Value]) -> ir.Value:
    with op.location:
        return build.emit(op.name, *operands, to=build.element_of(op.result.type), **build.attributes_of(op))
