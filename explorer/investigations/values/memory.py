"""Loads, stores and atomics in TTIR, and the argument that a pointer derives from."""

from __future__ import annotations

from typing import Literal

from explorer.frontend.arguments import Array, Descriptor, Inputs
from explorer.investigations.values.code import Code
from explorer.investigations.values.log import pointee
from explorer.ir.dataflow import Operation, Value, reached

AccessKind = Literal["load", "store", "atomic"]
_KINDS: dict[str, AccessKind] = {
    **{"tt.load": "load", "tt.atomic_load": "load", "tt.store": "store", "tt.atomic_store": "store"},
    **{"tt.atomic_rmw": "atomic", "tt.atomic_cas": "atomic"},
}
# These move a block with no tensor of pointers, so only their values are recorded.
_BY_DESCRIPTOR = ("tt.descriptor_store", "tt.descriptor_reduce", "tt.descriptor_scatter")


def access_kind(operation: Operation) -> AccessKind | None:
    """None for an access through a descriptor or a block pointer."""
    return _KINDS.get(operation.name) if operation.operands and pointee(operation.operands[0]) else None


def mask_of(operation: Operation) -> Value | None:
    if not access_kind(operation) or operation.name == "tt.atomic_cas":
        return None
    return next(iter(operation.operands[1 if access_kind(operation) == "load" else 2 :]), None)


def written_by(operation: Operation) -> Value | None:
    """The value that it stores, or combines with memory."""
    if operation.name in _BY_DESCRIPTOR:
        return next(value for value in reversed(operation.operands) if value.shape)
    if _KINDS.get(operation.name, "load") == "load":
        return None
    return operation.operands[2 if operation.name == "tt.atomic_cas" else 1]


def parameters_of(code: Code, inputs: Inputs) -> dict[Value, Array]:
    """The kernel's pointers and descriptors, each with its array."""
    pointers = (value for value in code.entry.arguments[0] if value.is_pointer)
    passed = (each.base if isinstance(each, Descriptor) else each for each in inputs.arguments)
    return dict(zip(pointers, (each for each in passed if isinstance(each, Array)), strict=False))


def roots_of(pointer: Value, parameters: dict[Value, Array]) -> list[Value]:
    """The parameters that it may derive from. Empty for one that was loaded from memory."""

    def onwards(value: Value) -> list[Value]:
        is_read = value.operation and value.operation.name in _KINDS
        if is_read:
            return []
        is_number = not value.is_pointer or (value.operation and value.operation.name == "tt.int_to_ptr")
        return [each for each in value.sources if each.is_pointer or is_number]

    return [value for value in reached([pointer], onwards) if value in parameters]
