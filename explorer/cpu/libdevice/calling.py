"""How a libdevice function takes its arguments, and how it reaches the C library."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import triton.language as tl

from explorer.triton_adapter.builtins import JITFunction, builtin, extern_elementwise

# Unlike `triton.jit`, this does not make interpreted functions under TRITON_INTERPRET=1.
jit: Callable[[Any], Any] = JITFunction

# A parameter is of one of these kinds, or of one dtype. A function's parameters of a kind get the same type.
FLOAT, INTEGER = "float", "integer"


@builtin
def libm(name: Any, *operands: Any, result: Any = None, _semantic: Any = None) -> Any:
    """Call C's function of this name, or its `f` form on fp32. A name like "math.ctpop" is MLIR's."""
    name, result = getattr(name, "value", name), getattr(result, "value", result)
    types = tuple(operand.dtype for operand in operands)
    main = next((dtype for dtype in types if dtype.is_floating()), types[0])
    symbol = f"{name}f" if main.is_fp32() and "." not in name else name
    return extern_elementwise(
        "", "", list(operands), {types: (symbol, result or main)}, True, _semantic=_semantic
    )


def function(body: Any, kinds: Sequence[Any], *constants: Any, **keywords: Any) -> Any:
    """A libdevice function. `body` is a name in the C library, or a Triton function given `constants` too."""

    @builtin
    def call(*arguments: Any, _semantic: Any = None, _generator: Any = None, **named: Any) -> Any:
        arguments += tuple(named[name] for name in sorted(named))  # They are called arg0, arg1, ...
        if len(arguments) != len(kinds):
            raise TypeError(f"This libdevice function takes {len(kinds)} arguments, not {len(arguments)}.")
        operands, narrow = _unified([getattr(value, "value", value) for value in arguments], kinds, _semantic)
        if isinstance(body, str):
            result = libm(body, *operands, **keywords, _semantic=_semantic)
        else:
            result = _generator.call_JitFunction(body, [*operands, *map(tl.constexpr, constants)], {})
        return _semantic.cast(result, narrow) if narrow and result.dtype.is_floating() else result

    return call


def refusal(name: str) -> Any:
    """Stands for a function that the CPU lacks. Importing it is harmless; calling it is an error."""

    @builtin
    def call(*arguments: Any, _semantic: Any = None) -> None:
        raise NotImplementedError(f"libdevice.{name} is not available on the CPU.")

    return call


def _unified(values: list[Any], kinds: Sequence[Any], semantic: Any) -> tuple[list[Any], Any]:
    """Tensors of one shape and the right types, and the 16-bit float that the result goes back to, if any."""

    def widest(kind: str, fallback: Any) -> Any:
        given = [
            v.dtype for v, k in zip(values, kinds, strict=True) if k is kind and isinstance(v, tl.tensor)
        ]
        fitting = [dtype for dtype in given if dtype.is_floating() == (kind is FLOAT)]
        return max(fitting, key=lambda dtype: dtype.primitive_bitwidth, default=fallback)

    floating, integer = widest(FLOAT, tl.float32), widest(INTEGER, tl.int32)
    narrow = floating if floating.primitive_bitwidth < 32 else None
    floating = tl.float32 if narrow else floating
    integer = integer if integer.primitive_bitwidth >= 32 else tl.int32

    operands = []
    for value, kind in zip(values, kinds, strict=True):
        dtype = floating if kind is FLOAT else integer if kind is INTEGER else kind
        if dtype.is_floating() and not isinstance(value, tl.tensor):
            value = semantic.scalar_constant(value, dtype)
        value = semantic.to_tensor(value)
        if dtype.is_int() and not value.dtype.is_int():
            raise TypeError(f"This libdevice function takes an integer where it was given {value.dtype}.")
        operands.append(semantic.cast(value, dtype))
    shaped = operands[0]
    for operand in operands[1:]:
        shaped, _ = semantic.broadcast_impl_value(shaped, operand)
    return [semantic.broadcast_impl_value(operand, shaped)[0] for operand in operands], narrow
