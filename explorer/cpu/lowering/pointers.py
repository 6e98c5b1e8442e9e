"""A lowered pointer, or tensor of pointers, and the ways to reach the memory behind it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from explorer.cpu import build, views
from explorer.cpu.build import Extent
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number


def llvm_pointer_type() -> ir.Type:
    return ir.Type.parse("!llvm.ptr")


def llvm_pointer(address: ir.Value) -> ir.Value:
    return build.emit("llvm.inttoptr", Number(address).to(build.integer(64)).value, to=llvm_pointer_type())


@dataclass(frozen=True)
class Pointer:
    """With a `base`, `position` counts elements from it. Without, it is an address."""

    base: ir.Value | None
    position: ir.Value
    element: ir.Type

    def at(self, indices: Sequence[ir.Value]) -> Pointer:
        return replace(self, position=build.at(self.position, indices))

    def address(self) -> ir.Value:
        if self.base is None:
            return self.position
        start, size = Number(views.address_of(self.base)), build.bytes_of(self.element)
        return build.mapped(
            build.index(), lambda offset: (start + Number(offset) * size).value, self.position
        )

    def view(self, sizes: Sequence[Extent] = (), strides: Sequence[Extent] = ()) -> ir.Value:
        """A memref whose first element is the one that this scalar pointer points at."""
        if self.base is None:
            return views.reinterpreted(self._as_memref(), views.Window([0], sizes, strides))
        known = build.known_integer(self.position)
        offset = self.position if known is None or known < 0 else known  # A static one cannot be negative.
        return views.reinterpreted(self.base, views.Window([offset], sizes, strides))

    def _as_memref(self) -> ir.Value:
        """No operation makes a memref of an address, so build the descriptor that it will be lowered to."""
        pointer = llvm_pointer(self.position)
        descriptor = build.emit("llvm.mlir.zero", to=ir.Type.parse("!llvm.struct<(ptr, ptr, i64)>"))
        for field in (0, 1):
            descriptor = build.emit("llvm.insertvalue", descriptor, pointer, position=build.i64s([field]))
        type_ = ir.MemRefType.get([], self.element)
        return build.emit("builtin.unrealized_conversion_cast", descriptor, to=type_)
