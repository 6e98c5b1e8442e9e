"""What Triton's types become. A pointer is an index, and an 8-bit float is its bits."""

from __future__ import annotations

from explorer.cpu import build
from explorer.cpu.mlir import ir


def is_pointer(type_: ir.Type) -> bool:
    """True for a tensor of pointers too."""
    element = build.element_of(type_)
    return isinstance(element, ir.OpaqueType) and element.data.startswith("ptr<")


def lowered(type_: ir.Type) -> ir.Type:
    element = build.element_of(type_)
    if is_pointer(element):
        element = build.index()
    elif build.is_float(element) and element.width == 8:
        element = build.integer(8)
    if isinstance(type_, ir.MemRefType):
        return ir.MemRefType.get(type_.shape, element)
    return build.tensor_type(type_.shape, element) if build.is_tensor(type_) else element


def stored(pointer_type: ir.Type) -> ir.Type:
    """The type in memory behind a pointer. A bool takes a byte."""
    pointee = build.element_of(pointer_type).data.removeprefix("ptr<").removesuffix(">")
    if pointee.startswith("!tt.ptr"):
        return build.index()
    element = lowered(ir.Type.parse(pointee.partition(",")[0]))
    return build.integer(8) if element == build.integer(1) else element
