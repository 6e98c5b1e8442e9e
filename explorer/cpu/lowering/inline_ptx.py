"""Inline PTX that is one elementary function. A GPU approximates it, and here it is the accurate one."""

from __future__ import annotations

import operator
from collections.abc import Callable

from explorer.cpu import build
from explorer.cpu.lowering.driver import TritonOp, rule
from explorer.cpu.lowering.types import is_pointer
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number
from explorer.triton_adapter.inline_ptx import (
    FAST_DIVISION_LIMIT,
    Instruction,
    OtherAssembly,
    read_instruction,
)

_IN_MLIR = {"ex2": "exp2", "lg2": "log2", **{name: name for name in ("tanh", "sin", "cos", "sqrt", "rsqrt")}}
_FUNCTIONS: dict[str, Callable[..., Number]] = {
    **{name: operator.methodcaller("apply", f"math.{function}") for name, function in _IN_MLIR.items()},
    "rcp": lambda x: 1.0 / x,
    "div": operator.truediv,
}


def _signed_zero(number: Number) -> Number:
    return number.like(0.0).apply("math.copysign", number)


def _flushed(number: Number) -> Number:
    return _signed_zero(number).where(abs(number) < 2.0**-126, number)


def _computed(instruction: Instruction, arguments: list[Number], type_: ir.Type) -> Number:
    wide = type_ if type_.width == 64 else ir.F32Type.get()
    operands = [
        arguments[operand].to(wide) if isinstance(operand, int) else Number(operand, wide)
        for operand in instruction.operands
    ]
    if instruction.flushes:
        operands = list(map(_flushed, operands))
    result = _FUNCTIONS[instruction.function](*operands)
    if instruction.function == "div" and instruction.approximate:
        dividend, divisor = operands
        result = (dividend * _signed_zero(divisor)).where(abs(divisor) > FAST_DIVISION_LIMIT, result)
    return (_flushed(result) if instruction.flushes else result).to(type_)


@rule("tt.elementwise_inline_asm")
def inline_ptx(op: TritonOp, *operands: ir.Value) -> ir.Value:
    results, arguments = (
        [0 if is_pointer(value.type) else build.bits_of(build.element_of(value.type)) for value in values]
        for values in (op.source.results, op.source.operands)
    )
    try:
        instruction = read_instruction(
            op.get("asm_string"), op.get("constraints"), op.get("packed_element"), results, arguments
        )
    except OtherAssembly as reason:
        raise op.refuse(f"{reason}. It has no meaning on a CPU. Use tl operations.") from None
    type_ = ir.Type.parse(instruction.type)

    def compute(*elements: ir.Value) -> ir.Value:
        if op.element.width == type_.width:
            numbers = [Number(element).bitcast(type_) for element in elements]
            return _computed(instruction, numbers, type_).bitcast(op.element).value

        def half(shift: int) -> Number:
            numbers = [
                (Number(pair).bits() >> shift).to(build.integer(16)).bitcast(type_) for pair in elements
            ]
            return _computed(instruction, numbers, type_).bits().to(build.integer(32), signed=False) << shift

        return (half(0) | half(16)).bitcast(op.element).value

    return build.mapped(op.element, compute, *operands)
