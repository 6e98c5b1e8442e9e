"""Slices of tensors and views of memory: the operations that take offsets, sizes and strides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from explorer.cpu import build
from explorer.cpu.build import DYNAMIC, Extent
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number


class Window(NamedTuple):
    offsets: Sequence[Extent]
    sizes: Sequence[Extent]
    strides: Sequence[Extent]

    @classmethod
    def dense(cls, offsets: Sequence[Extent], sizes: Sequence[Extent]) -> Window:
        return cls(offsets, sizes, [1] * len(sizes))

    @classmethod
    def of(cls, op: ir.Operation) -> Window:
        """The window of a subview or a reinterpret_cast."""
        dynamic = iter(list(op.operands)[1:])
        parts = (op.attributes[f"static_{part}"] for part in cls._fields)
        return cls(*([next(dynamic) if n == DYNAMIC else n for n in part] for part in parts))


def _static(extents: Sequence[Extent]) -> list[int]:
    return [extent if isinstance(extent, int) else DYNAMIC for extent in extents]


def _windowed(name: str, sources: Sequence[ir.Value], window: Window, to: ir.Type) -> ir.Value:
    dynamic = [[extent for extent in part if not isinstance(extent, int)] for part in window]
    static = {f"static_{name}": build.i64s(_static(part)) for name, part in window._asdict().items()}
    groups = [*([source] for source in sources), *dynamic]
    operands = [operand for group in groups for operand in group]
    return build.emit(name, *operands, to=to, operandSegmentSizes=build.segments(*groups), **static)


def strided_type(
    sizes: Sequence[Extent], strides: Sequence[Extent], element: ir.Type, offset: int = DYNAMIC
) -> ir.Type:
    return ir.MemRefType.get(_static(sizes), element, ir.StridedLayoutAttr.get(offset, _static(strides)))


def strides_of(buffer: ir.Value) -> list[int]:
    return list(buffer.type.get_strides_and_offset()[0])


def reinterpreted(base: ir.Value, window: Window) -> ir.Value:
    """Memory from `base` on, as a strided array. The window has a single offset."""
    type_ = strided_type(window.sizes, window.strides, base.type.element_type, *_static(window.offsets))
    return _windowed("memref.reinterpret_cast", [base], window, type_)


def subview(buffer: ir.Value, window: Window, drop: int = 0) -> ir.Value:
    """A dense window of a buffer, without its first `drop` dimensions, which have size 1."""
    strides, offset = buffer.type.get_strides_and_offset()
    for start, stride in zip(_static(window.offsets), strides, strict=True):
        if start != 0:
            offset = DYNAMIC if DYNAMIC in (offset, start, stride) else offset + start * stride
    type_ = strided_type(window.sizes[drop:], strides[drop:], buffer.type.element_type, offset)
    return _windowed("memref.subview", [buffer], window, type_)


def either(condition: ir.Value, first: ir.Value, second: ir.Value) -> ir.Value:
    """One of two memrefs of the same shape, whatever their layouts."""
    if (known := build.known_integer(condition)) is not None:
        return first if known else second
    strides = [a if a == b else DYNAMIC for a, b in zip(strides_of(first), strides_of(second), strict=True)]
    type_ = strided_type(first.type.shape, strides, first.type.element_type)
    options = (build.emit("memref.cast", value, to=type_) for value in (first, second))
    return build.emit("arith.select", condition, *options, to=type_)


def sliced(tensor: ir.Value, window: Window, shape: Sequence[int] | None = None) -> ir.Value:
    """A window of a tensor. `shape` may leave out dimensions of size 1."""
    type_ = build.tensor_type(_static(window.sizes) if shape is None else shape, tensor.type.element_type)
    return _windowed("tensor.extract_slice", [tensor], window, type_)


def inserted(part: ir.Value, whole: ir.Value, window: Window) -> ir.Value:
    return _windowed("tensor.insert_slice", [part, whole], window, whole.type)


def address_of(buffer: ir.Value) -> ir.Value:
    """Where a buffer's storage begins, ignoring its offset."""
    return build.emit("memref.extract_aligned_pointer_as_index", buffer, to=build.index())


def placement(memory: ir.Value) -> tuple[Number, list[Number], list[Number]]:
    """The address of a view's first element, its sizes, and its strides in elements."""
    rank, element = memory.type.rank, memory.type.element_type
    types = [ir.MemRefType.get([], element), *[build.index()] * (1 + 2 * rank)]
    base, *rest = build.create("memref.extract_strided_metadata", [memory], types).results
    offset, *extents = map(Number, rest)
    return Number(address_of(base)) + offset * build.bytes_of(element), extents[:rank], extents[rank:]
