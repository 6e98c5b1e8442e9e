"""`device_print` and `device_assert`."""

from __future__ import annotations

from collections.abc import Sequence

from explorer.cpu import abi, build, mlir, views
from explorer.cpu.lowering import externals, floats, types
from explorer.cpu.lowering.driver import TritonOp, rule
from explorer.cpu.lowering.pointers import llvm_pointer
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number

_ROOM_FOR_NUMBERS = 768  # "%f" of the largest f64 takes 316 characters.


def _report(op: TritonOp, receiver: str, pattern: str, values: Sequence[ir.Value]) -> None:
    module, size = op.function.module, len(pattern.encode()) + _ROOM_FOR_NUMBERS
    line = llvm_pointer(views.address_of(build.allocated([size], build.integer(8))))
    externals.snprintf(module, line, size, pattern, values)
    externals.call(module, receiver, [line])


def _literal(text: str) -> str:
    return text.replace("%", "%%")


def _place(op: TritonOp, shape: Sequence[int], at: Sequence[ir.Value]) -> tuple[str, list[ir.Value]]:
    """The program and the element, spelt as Triton's GPU backends spell them."""
    widths = ", ".join(f"%{len(str(size - 1))}d" for size in shape)
    indices = [Number(index).to(build.integer(32)).value for index in at]
    return f"pid (%d, %d, %d) idx ({widths})", [*op.function.grid[3:], *indices]


def _formatted(value: ir.Value, source: ir.Type, signed: bool, in_hex: bool) -> tuple[str, ir.Value]:
    i64 = build.integer(64)
    if types.is_pointer(source):
        return "0x%llx", Number(value).to(i64).value
    if in_hex:
        return f"0x%0{2 * build.bytes_of(value.type)}llx", Number(value).bits().to(i64, signed=False).value
    if build.is_float(source):
        return "%f", floats.convert(value, source, ir.F64Type.get())
    return "%lld" if signed else "%llu", Number(value).to(i64, signed).value


@rule("tt.print")
def print_(op: TritonOp, *operands: ir.Value) -> None:
    prefix = _literal(op.get("prefix"))
    if not operands:
        _report(op, abi.PRINT, f"pid (%d, %d, %d){prefix}", op.function.grid[3:])
    for number, (operand, signed) in enumerate(zip(operands, op.ints("isSigned"), strict=True)):
        label = f"(operand {number}) " if len(operands) > 1 else ""
        source, shape = build.element_of(op.source.operands[number].type), build.shape_of(operand.type)
        with build.loops(shape) as at:
            place, numbers = _place(op, shape, at)
            spelling, value = _formatted(build.at(operand, at), source, bool(signed), op.get("hex"))
            _report(op, abi.PRINT, place + prefix + label + spelling, [*numbers, value])


@rule("tt.assert")
def assert_(op: TritonOp, condition: ir.Value) -> None:
    shape = build.shape_of(condition.type)
    message = _literal(f"{mlir.where(op.source.location)}: assertion failed: {op.get('message')}")

    def fail(at: Sequence[ir.Value]) -> None:
        place, numbers = _place(op, shape, at)
        _report(op, abi.FAIL, f"{message}, in {place}", numbers)

    def find_failure() -> None:
        with build.loops(shape) as at:
            build.branch((~Number(build.at(condition, at))).value, lambda: fail(at))

    def holds(at: list[ir.Value]) -> Number:
        if len(at) == len(shape):
            return Number(build.at(condition, at))
        (so_far,) = build.carrying_loop(
            shape[len(at)],
            [build.constant(1, build.integer(1))],
            lambda index, carried: [(Number(carried[0]) & holds([*at, index])).value],
        )
        return Number(so_far)

    # A loop that can fail does not vectorise, so it runs only once one that cannot has found a reason.
    build.branch((~holds([])).value if shape else None, find_failure)
