"""One PTX instruction for an elementary function, in NumPy. It gives the accurate value."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from explorer.triton_adapter.inline_ptx import FAST_DIVISION_LIMIT, Instruction
from explorer.triton_adapter.interpreter import numbers

_TYPES = {"f16": "fp16", "bf16": "bf16", "f32": "fp32", "f64": "fp64"}
_FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "tanh": np.tanh,
    "ex2": np.exp2,
    "lg2": np.log2,
    "sin": np.sin,
    "cos": np.cos,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "rcp": np.reciprocal,
    "div": np.divide,
}


def execute(instruction: Instruction, arguments: Sequence[np.ndarray]) -> np.ndarray:
    """The result's numbers. Where an element of the arguments holds a pair, the last dimension doubles."""
    dtype = numbers.named(_TYPES[instruction.type])
    registers = [np.ascontiguousarray(argument).view(dtype) for argument in arguments]

    def flushed(values: np.ndarray) -> np.ndarray:
        is_subnormal = np.abs(values) < 2.0**-126  # Only fp32 and bf16 are ever flushed.
        return np.where(is_subnormal, np.copysign(0, values), values) if instruction.flushes else values

    def operand(source: int | float) -> np.ndarray:
        values = registers[source] if isinstance(source, int) else np.full(registers[0].shape, source, dtype)
        return flushed(values.astype(np.float64))

    operands = list(map(operand, instruction.operands))
    if instruction.function == "div" and instruction.approximate:
        divisor = operands[1]
        operands[1] = np.where(np.abs(divisor) > FAST_DIVISION_LIMIT, divisor * np.inf, divisor)
    return numbers.cast(flushed(_FUNCTIONS[instruction.function](*operands)), dtype)
