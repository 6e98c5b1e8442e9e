"""Describes an access along its last dimension alone, for rows that lie anywhere, as an embedding's do."""

from __future__ import annotations

from explorer.cpu import mlir
from explorer.cpu.addressing.linear import Analysis, Box, Irregular
from explorer.cpu.lowering.types import is_pointer
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number, all_of


def _is_same_along_rows(tensor: ir.Value) -> bool:
    while tensor.type.shape[-1] != 1:
        op = mlir.producer(tensor, "tt.broadcast", "tt.splat")
        if op is None or op.name == "tt.splat":
            return op is not None
        tensor = op.operands[0]
    return True


def row_stride(analysis: Analysis, tensor: ir.Value) -> Number:
    """The step from one pointer, or offset, to the next in its row."""
    if _is_same_along_rows(tensor):
        return Number.index(0)
    if op := mlir.producer(tensor, "tt.broadcast"):
        return row_stride(analysis, op.operands[0])
    op = mlir.producer(tensor, "tt.addptr", "arith.addi")
    if op and (is_pointer(tensor.type) or tensor.type.element_type.width >= 32):
        return row_stride(analysis, op.operands[0]) + row_stride(analysis, op.operands[1])
    if is_pointer(tensor.type):
        raise Irregular
    return analysis.integers(tensor).as_index().strides[-1]


def row_box(analysis: Analysis, mask: ir.Value) -> Box:
    """The part of a row that the mask keeps, in the rows where it keeps anything."""
    if _is_same_along_rows(mask):
        return Box.uniform(all_of([]), 1)
    if op := mlir.producer(mask, "arith.andi"):
        return row_box(analysis, op.operands[0]) & row_box(analysis, op.operands[1])
    return Box(all_of([]), analysis.mask(mask).ranges[-1:])
