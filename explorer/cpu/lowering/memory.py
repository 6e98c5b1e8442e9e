"""Loads and stores: an element at a time for any pointers, and a block at a time for strided ones.

Memory is touched only by loops and copies, never inside a linalg operation on tensors. Passes take those
to be free of effects, and would move a load past a store.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from explorer.cpu import build, views
from explorer.cpu.lowering.driver import TritonOp, rule
from explorer.cpu.lowering.pointers import Pointer, llvm_pointer
from explorer.cpu.mlir import ir


def _read(pointer: Pointer, mask: ir.Value, other: ir.Value, volatile: bool) -> ir.Value:
    def read() -> ir.Value:
        if volatile:
            return build.emit(
                "llvm.load", llvm_pointer(pointer.address()), to=pointer.element, volatile_=True
            )
        return build.at(pointer.view(), [])

    def default() -> ir.Value:
        return build.constant(0, pointer.element) if other is None else other

    return build.branch(mask, read, default, to=pointer.element)


def _gather(
    block: ir.Value, pointers: Pointer, mask: ir.Value, other: ir.Value, volatile: bool = False
) -> None:
    with build.loops(block.type.shape) as at:
        build.put(_read(pointers.at(at), build.at(mask, at), build.at(other, at), volatile), block, at)


def _scatter(values: ir.Value, pointers: Pointer, mask: ir.Value) -> None:
    with build.loops(build.shape_of(values.type)) as at:
        pointer, value = pointers.at(at), build.at(values, at)
        build.branch(build.at(mask, at), lambda: build.put(value, pointer.view(), []))


@rule("tt.load")
def load(op: TritonOp, _: ir.Value, mask: ir.Value = None, other: ir.Value = None) -> ir.Value:
    if not build.is_tensor(op.type):
        return _read(op.pointer(), mask, other, op.get("isVolatile"))
    block = build.allocated(op.shape, op.element)
    _gather(block, op.pointer(), mask, other, op.get("isVolatile"))
    return build.as_tensor(block)


@rule("tt.store")
def store(op: TritonOp, _: ir.Value, values: ir.Value, mask: ir.Value = None) -> None:
    _scatter(values, op.pointer(), mask)


@rule("memref.alloc", "memref.store", "bufferization.to_tensor", "tensor.extract")
def same_buffer_operation(op: TritonOp, *operands: ir.Value) -> list[ir.Value]:
    """`sweep-contiguous-runs` writes these."""
    return list(build.create(op.source.name, operands, op.types, **op.own_attributes).results)


@dataclass(frozen=True)
class _Strided:
    """The operands that `find-strided-accesses` gives a load or a store, after its pointer and its value."""

    memory: ir.Value
    window: views.Window
    is_whole: bool
    guard: ir.Value | None
    pointers: Pointer  # With `mask`, what to fall back on where `guard` fails.
    mask: ir.Value | None

    @classmethod
    def of(cls, op: TritonOp, shape: Sequence[int], operands: Sequence[ir.Value]) -> _Strided:
        rank = len(shape)
        extents = [build.as_extent(operand) for operand in operands[: 3 * rank]]
        strides, starts, counts = (extents[part * rank : (part + 1) * rank] for part in range(3))
        guard, general, mask = (*operands[3 * rank :], None, None, None)[:3]
        pointers = op.pointer(0 if general is None else 3 * rank + 3)
        is_whole = all(isinstance(n, int) and n == size for n, size in zip(counts, shape, strict=True))
        window = views.Window.dense(starts, counts)
        return cls(op.pointer().view(counts, strides), window, is_whole, guard, pointers, mask)


@rule("strided.load")
def load_block(op: TritonOp, _: ir.Value, other: ir.Value, *operands: ir.Value) -> ir.Value:
    access = _Strided.of(op, op.shape, operands)
    block = build.allocated(op.shape, op.element)

    def copy() -> None:
        if not access.is_whole:
            build.moved("linalg.fill", other, block)
        build.create(
            "memref.copy", [access.memory, block if access.is_whole else views.subview(block, access.window)]
        )

    def fall_back() -> None:
        if "by_rows" in op.source.attributes:
            rank = len(op.shape)
            stride, start, count = operands[rank - 1 : 3 * rank : rank]
            _copy_rows_in(block, access.pointers, other, stride, start, count, access.mask)
        else:
            _gather(block, access.pointers, access.mask, other)

    build.branch(access.guard, copy, fall_back)
    return build.as_tensor(block)


def _write(values: ir.Value, memory: ir.Value) -> None:
    build.create("bufferization.materialize_in_destination", [values, memory], writable=True)


@rule("strided.store")
def store_block(op: TritonOp, _: ir.Value, values: ir.Value, *operands: ir.Value) -> None:
    access = _Strided.of(op, values.type.shape, operands)

    def copy() -> None:
        part = values if access.is_whole else views.sliced(values, access.window)
        _write(part, access.memory)

    build.branch(access.guard, copy, lambda: _scatter(values, access.pointers, access.mask))


def _each_row(
    copy: Callable[[ir.Value, views.Window], object],
    pointers: Pointer,
    stride: ir.Value,
    start: ir.Value,
    count: ir.Value,
    mask: ir.Value = None,
) -> None:
    """Calls `copy` with the memory of each row that the mask keeps, and the row's place in the block."""
    size, step = build.as_extent(count), build.as_extent(stride)
    with build.loops(pointers.position.type.shape[:-1]) as row:
        window = views.Window.dense([*row, build.as_extent(start)], [1] * len(row) + [size])
        first = [*row, start]
        build.branch(build.at(mask, first), lambda: copy(pointers.at(first).view([size], [step]), window))


def _copy_rows_in(
    block: ir.Value,
    pointers: Pointer,
    other: ir.Value,
    stride: ir.Value,
    start: ir.Value,
    count: ir.Value,
    mask: ir.Value = None,
) -> None:
    def copy(memory: ir.Value, row: views.Window) -> None:
        build.create("memref.copy", [memory, views.subview(block, row, drop=block.type.rank - 1)])

    if mask is not None:
        build.moved("linalg.fill", other, block)
    _each_row(copy, pointers, stride, start, count, mask)


@rule("strided.load_rows")
def load_rows(op: TritonOp, _: ir.Value, other: ir.Value, *operands: ir.Value) -> ir.Value:
    block = build.allocated(op.shape, op.element)
    _copy_rows_in(block, op.pointer(), other, *operands)
    return build.as_tensor(block)


@rule("strided.store_rows")
def store_rows(op: TritonOp, _: ir.Value, values: ir.Value, *operands: ir.Value) -> None:
    def copy(memory: ir.Value, row: views.Window) -> None:
        _write(views.sliced(values, row, memory.type.shape), memory)

    _each_row(copy, op.pointer(), *operands)
