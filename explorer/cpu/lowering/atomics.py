"""Atomic operations, an element at a time. They hold across the launcher's threads, whatever their scope."""

from __future__ import annotations

from collections.abc import Callable

from explorer.cpu import build, views
from explorer.cpu.lowering import externals
from explorer.cpu.lowering.driver import TritonOp, rule
from explorer.cpu.lowering.pointers import llvm_pointer
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number

# From the codes of Triton's enumerations to those of the LLVM dialect.
_MONOTONIC, _ACQUIRE, _RELEASE, _ACQUIRE_RELEASE = 2, 4, 5, 6
_ORDERINGS = {1: _MONOTONIC, 2: _ACQUIRE, 3: _RELEASE, 4: _ACQUIRE_RELEASE}
_UPDATES = {1: 3, 2: 5, 3: 6, 4: 1, 5: 11, 6: 7, 7: 8, 8: 9, 9: 10, 10: 0}
_CLOCK_MONOTONIC = 1


def _each(op: TritonOp, mask: ir.Value, access: Callable[..., ir.Value], *operands: ir.Value) -> ir.Value:
    """`access` on each element that the mask keeps. The others give 0."""
    pointers = op.pointer()
    element = op.element if op.types else None
    block = build.allocated(op.shape, element) if op.types and build.is_tensor(op.type) else None
    with build.loops(build.shape_of(pointers.position.type)) as at:
        result = build.branch(
            build.at(mask, at),
            lambda: access(llvm_pointer(pointers.at(at).address()), *(build.at(x, at) for x in operands)),
            None if element is None else lambda: build.constant(0, element),
            to=element,
        )
        if block is not None:
            build.put(result, block, at)
    return result if block is None else build.as_tensor(block)


def _ordering(op: TritonOp) -> int:
    return _ORDERINGS[op.get("sem")]


def _load(op: TritonOp, pointer: ir.Value) -> ir.Value:
    type_ = op.pointer().element
    return build.emit("llvm.load", pointer, to=type_, ordering=_ordering(op), alignment=build.bytes_of(type_))


@rule("tt.atomic_rmw")
def update(op: TritonOp, _: ir.Value, values: ir.Value, mask: ir.Value = None) -> ir.Value:
    def access(pointer: ir.Value, value: ir.Value) -> ir.Value:
        kind = _UPDATES[op.get("atomic_rmw_op")]
        return build.emit("llvm.atomicrmw", pointer, value, to=value.type, bin_op=kind, ordering=_ordering(op))

    return _each(op, mask, access, values)


@rule("tt.atomic_cas")
def compare_and_swap(op: TritonOp, _: ir.Value, expected: ir.Value, values: ir.Value) -> ir.Value:
    success = _ordering(op)
    failure = _ACQUIRE if success in (_ACQUIRE, _ACQUIRE_RELEASE) else _MONOTONIC

    def access(pointer: ir.Value, *pair: ir.Value) -> ir.Value:
        old, new = (Number(value).bits().value for value in pair)
        outcome = build.emit(
            "llvm.cmpxchg",
            *(pointer, old, new),
            to=ir.Type.parse(f"!llvm.struct<({old.type}, i1)>"),
            success_ordering=success,
            failure_ordering=failure,
        )
        found = build.emit("llvm.extractvalue", outcome, to=old.type, position=build.i64s([0]))
        return Number(found).bitcast(op.element).value

    return _each(op, None, access, expected, values)


@rule("tt.atomic_load")
def load(op: TritonOp, _: ir.Value, mask: ir.Value = None) -> ir.Value:
    return _each(op, mask, lambda pointer: _load(op, pointer))


@rule("tt.atomic_store")
def store(op: TritonOp, _: ir.Value, values: ir.Value, mask: ir.Value = None) -> None:
    def access(pointer: ir.Value, value: ir.Value) -> None:
        build.create("llvm.store", [value, pointer], ordering=_ordering(op), alignment=build.bytes_of(value.type))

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

    def access(pointer: ir.Value, value: ir.Value) -> ir.Value:
        wait = build.create("scf.while", (), [op.element], 2)
        with build.inside(wait):
            seen = Number(_load(op, pointer)).equals(Number(value))
            again = ~seen
            if start is not None:
                again &= (_nanoseconds(op) - start).compare("ult", Number(timeout))
            build.create("scf.condition", [again.value, seen.value])
        with build.inside(wait, [op.element], region=1):
            build.create("scf.yield")
        return wait.result

    return _each(op, None, access, expected)
