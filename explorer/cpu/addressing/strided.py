"""Turns a load or store whose pointers are evenly spaced, and whose mask is a box, into one block access.

Both `strided.load` and `strided.store` take: the pointer to the first element in the box; the value that
pads a load, or the tensor to store; then each dimension's stride, start and count. Where the description
holds only under a guard (`offsets % n`, say), the guard, the pointers and the mask follow, to fall back on.
A load marked `by_rows` falls back a row at a time: its last dimension needs no guard.

Where only the rows are evenly spaced, `strided.load_rows` and `strided.store_rows` take the pointers, the
same value, a row's stride, start and count, and the mask.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from explorer.cpu import build, mlir
from explorer.cpu.addressing.linear import UNDESCRIBED, Analysis, Box, Irregular, element_at, scalar_of
from explorer.cpu.addressing.rows import row_box, row_stride
from explorer.cpu.addressing.scalars import is_volatile
from explorer.cpu.addressing.unused import erase_unused
from explorer.cpu.lowering.types import is_pointer
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number, all_of

_SHORTEST_ROW = 8


def transposed(tensor: ir.Value, order: Sequence[int]) -> ir.Value:
    if list(order) == sorted(order):
        return tensor
    type_ = build.tensor_type([tensor.type.shape[dim] for dim in order], tensor.type.element_type)
    return build.emit("tt.trans", tensor, to=type_, order=ir.DenseI32ArrayAttr.get(list(order)))


def _memory_order(strides: Sequence[Number]) -> list[int]:
    """Swaps the contiguous dimension to the end, so that the copy runs along memory. Its own inverse."""
    order = list(range(len(strides)))
    contiguous = [dim for dim in order if strides[dim].known == 1]
    if contiguous:
        order[contiguous[-1]], order[-1] = order[-1], order[contiguous[-1]]
    return order


class _Access(NamedTuple):
    """`order` is that of the dimensions in `operands`, which follow the pointer and the value."""

    suffix: str
    pointer: ir.Value
    operands: list[ir.Value]
    order: list[int]
    is_guarded: bool = False


def _as_block(pointers: ir.Value, mask: ir.Value | None) -> _Access:
    analysis, shape = Analysis(), pointers.type.shape
    linear = analysis.pointers(pointers)
    box = Box.uniform(all_of([]), len(shape)) if mask is None else analysis.mask(mask)
    starts, counts = box.within(shape)
    if all(start.known == 0 for start in starts):
        first = build.emit("tt.addptr", linear.base, linear.offset.value)
    else:  # The offsets may wrap in the masked lanes that come before it.
        first = element_at(pointers, starts)
    order = _memory_order(linear.strides)
    # Any stride serves a dimension of size 1, and MLIR prefers one that is not 0.
    strides = [
        stride if size > 1 else stride.like(1) for stride, size in zip(linear.strides, shape, strict=True)
    ]
    operands = [part[dim].value for part in (strides, starts, counts) for dim in order]
    guard = all_of(analysis.guards)
    if not guard.known:
        general = [transposed(tensor, order) for tensor in (pointers, mask) if tensor is not None]
        operands += [guard.value, *general]
    return _Access("", first, operands, order, not guard.known)


def _as_rows(pointers: ir.Value, mask: ir.Value | None) -> _Access:
    analysis, shape = Analysis(), pointers.type.shape
    if len(shape) < 2 or shape[-1] < _SHORTEST_ROW:
        raise Irregular
    stride = row_stride(analysis, pointers)
    box = Box.uniform(all_of([]), 1) if mask is None else row_box(analysis, mask)
    (start,), (count,) = box.within(shape[-1:])
    if not all_of(analysis.guards).known:
        raise Irregular
    operands = [stride.value, start.value, count.value, *([] if mask is None else [mask])]
    return _Access("_rows", pointers, operands, list(range(len(shape))))


def _describe(pointers: ir.Value, mask: ir.Value | None) -> _Access:
    try:
        return _as_block(pointers, mask)
    except Irregular:
        return _as_rows(pointers, mask)


def _has_even_rows(pointers: ir.Value, mask: ir.Value | None) -> bool:
    with suppress(Irregular):
        _as_rows(pointers, mask)
        return True
    return False


def _load(op: ir.Operation, pointers: ir.Value, mask: ir.Value = None, other: ir.Value = None) -> None:
    suffix, pointer, operands, order, is_guarded = _describe(pointers, mask)
    marks = (
        {"by_rows": True} if is_guarded and order == sorted(order) and _has_even_rows(pointers, mask) else {}
    )
    element = op.result.type.element_type
    uniform = None if other is None else scalar_of(other)
    padding = build.constant(0, element) if uniform is None else uniform
    type_ = build.tensor_type([pointers.type.shape[dim] for dim in order], element)
    block = transposed(
        build.emit(f"strided.load{suffix}", pointer, padding, *operands, to=type_, **marks), order
    )
    if other is not None and uniform is None:
        block = build.emit("arith.select", mask, block, other, to=block.type)
    mlir.replace(op, block)


def _store(op: ir.Operation, pointers: ir.Value, values: ir.Value, mask: ir.Value = None) -> None:
    suffix, pointer, operands, order, _ = _describe(pointers, mask)
    build.create(f"strided.store{suffix}", [pointer, transposed(values, order), *operands])
    op.erase()


def find_strided_accesses(module: ir.Module) -> None:
    for op in mlir.walk(module, "tt.load", "tt.store"):
        moved = op.result if op.name == "tt.load" else op.operands[1]
        is_block = build.shape_of(op.operands[0].type) and not is_pointer(moved.type)
        if is_block and not is_volatile(op):
            with build.before(op), suppress(*UNDESCRIBED):
                (_load if op.name == "tt.load" else _store)(op, *op.operands)
    erase_unused(module)
