"""Atomic operations, an element at a time. They hold across the launcher's threads, whatever their scope."""

from __future__ import annotations

from collections.abc import Callable

from explorer.cpu import build, views
from explorer.cpu.lowering import externals
from explorer.cpu.lowering.driver import TritonOp, rule
from explorer.cpu.lowering.pointers import Pointer, llvm_pointer
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number

_ACQUIRE, _RELEASE = 4, 5  # In the LLVM dialect. A weaker ordering would be no faster on x86.
# From Triton's RMWOp to arith's AtomicRMWKind: and, or, xor, add, fadd, max, min, umax, umin, exchange.
_KINDS = {1: 2, 2: 14, 3: 15, 4: 1, 5: 0, 6: 6, 7: 10, 8: 7, 9: 11, 10: 3}
_CLOCK_MONOTONIC = 1


def _each(op: TritonOp, mask: ir.Value, access: Callable[..., ir.Value], *operands: ir.Value) -> ir.Value:
    """`access` on each element that the mask keeps. The others give 0."""
    pointers = op.pointer()
    element = op.element if op.types else None
    block = build.allocated(op.shape, element) if op.types and build.is_tensor(op.type) else None
    with build.loops(build.shape_of(pointers.position.type)) as at:
        result = build.branch(
            build.at(mask, at),
            lambda: access(pointers.at(at), *(build.at(x, at) for x in operands)),
            None if element is None else lambda: build.constant(0, element),
            to=element,
        )
        if block is not None:
            build.put(result, block, at)
    return result if block is None else build.as_tensor(block)


def _load(pointer: Pointer) -> ir.Value:
    address, size = llvm_pointer(pointer.address()), build.bytes_of(pointer.element)
    return build.emit("llvm.load", address, to=pointer.element, ordering=_ACQUIRE, alignment=size)


@rule("tt.atomic_rmw")
def update(op: TritonOp, _: ir.Value, values: ir.Value, mask: ir.Value = None) -> ir.Value:
    kind = _KINDS[op.get("atomic_rmw_op")]

    def access(pointer: Pointer, value: ir.Value) -> ir.Value:
        return build.emit("memref.atomic_rmw", value, pointer.view(), kind=kind)

    return _each(op, mask, access, values)


@rule("tt.atomic_cas")
def compare_and_swap(op: TritonOp, _: ir.Value, expected: ir.Value, values: ir.Value) -> ir.Value:
    def access(pointer: Pointer, *pair: ir.Value) -> ir.Value:
        old, new = (Number(value).bits().value for value in pair)
        found = externals.compare_and_swap(op.function.module, llvm_pointer(pointer.address()), old, new)
        return Number(found).bitcast(op.element).value

    return _each(op, None, access, expected, values)


@rule("tt.atomic_load")
def load(op: TritonOp, _: ir.Value, mask: ir.Value = None) -> ir.Value:
    return _each(op, mask, _load)


@rule("tt.atomic_store")
def store(op: TritonOp, _: ir.Value, values: ir.Value, mask: ir.Value = None) -> None:
    def access(pointer: Pointer, value: ir.Value) -> None:
        address, size = llvm_pointer(pointer.address()), build.bytes_of(value.type)
        build.create("llvm.store", [value, address], ordering=_RELEASE, alignment=size)

    _each(op, mask, access, values)


def _nanoseconds(op: TritonOp) -> Number:
    time, i32 = build.allocated([2], build.integer(64)), build.integer(32)
    arguments = [build.constant(_CLOCK_MONOTONIC, i32), llvm_pointer(views.address_of(time))]
    externals.call(op.function.module, "clock_gettime", arguments, i32)
    seconds, rest = (Number(build.at(time, [build.as_value(field)])) for field in (0, 1))
    return seconds * 10**9 + rest


@rule("tt.atomic_poll")
def poll(op: TritonOp, _: ir.Value, expected: ir.Value, timeout: ir.Value = None) -> ir.Value:
    start = None if timeout is None else _nanoseconds(op)

    def access(pointer: Pointer, value: ir.Value) -> ir.Value:
        wait = build.create("scf.while", (), [op.element], 2)
        with build.inside(wait):
            seen = Number(_load(pointer)).equals(Number(value))
            again = ~seen
            if start is not None:
                again &= (_nanoseconds(op) - start).compare("ult", Number(timeout))
            build.create("scf.condition", [again.value, seen.value])
        with build.inside(wait, [op.element], region=1):
            build.create("scf.yield")
        return wait.result

    return _each(op, None, access, expected)
