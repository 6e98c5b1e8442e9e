"""Matrix products. Operands are widened first, so a product is computed in at least 32 bits."""

from __future__ import annotations

import math

from explorer.cpu import build
from explorer.cpu.lowering import floats, shapes
from explorer.cpu.lowering.driver import TritonOp, rule
from explorer.cpu.lowering.elementwise import converted
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number

_SCALED_FORMATS = {0: "f8E4M3FN", 1: "f8E5M2", 4: "f4E2M1FN", 5: "bf16", 6: "f16"}


def _product(*operands: ir.Value) -> ir.Value:
    shape = operands[-1].type.shape
    if len(shape) <= 3:
        return build.matmul(*operands)
    batched = (shapes.reshaped(x, [math.prod(shape[:-2]), *x.type.shape[-2:]]) for x in operands)
    return shapes.reshaped(build.matmul(*batched), shape)


@rule("tt.dot")
def dot(op: TritonOp, *operands: ir.Value) -> ir.Value:
    sources = [operand.type.element_type for operand in op.source.operands]
    wide = ir.F32Type.get() if build.is_float(op.element) and op.element.width < 32 else op.element
    widened = (converted(operand, wide, source) for operand, source in zip(operands, sources, strict=True))
    return converted(_product(*widened), op.element)


def _scale_factor(scale: ir.Value, type_: ir.Type) -> Number:
    f32 = ir.F32Type.get()
    if build.is_float(type_):
        return Number(floats.convert(scale, type_, f32))
    exponent = Number(scale).to(build.integer(32), signed=False)  # E8M0: two to the power of (this − 127).
    factor = (exponent << 23).bitcast(f32).where(exponent > 0, 2.0**-127)
    return factor.where(exponent < 255, math.nan)


def _unscaled(op: TritonOp, side: int, data: ir.Value, scale: tuple[ir.Value, ir.Type] | None) -> ir.Value:
    """One operand of a scaled product, unpacked and scaled, in f32."""
    code = op.get(("a_elem_type", "b_elem_type")[side])
    if code not in _SCALED_FORMATS:
        raise op.refuse("has 6-bit elements, which Triton does not define for a CPU.")
    source, f32, shape = ir.Type.parse(_SCALED_FORMATS[code]), ir.F32Type.get(), list(data.type.shape)
    depth, across = (-1, -2) if side == 0 else (-2, -1)
    packed = depth if op.get(("lhs_k_pack", "rhs_k_pack")[side], True) else across
    if source.width == 4:
        shape[packed] *= 2

    def element(at: list[ir.Value]) -> ir.Value:
        place = list(at)
        if source.width == 4:
            place[packed] = (Number(at[packed]) >> 1).value
        stored = Number(build.at(data, place))
        if source.width == 4:
            stored = (stored >> ((Number(at[packed]) & 1) * 4).to(stored.type)) & 15
        value = Number(floats.convert(stored.value, source, f32))
        if scale is None:
            return value.value
        scales, scale_type = scale
        group = Number(at[depth]).apply("arith.divui", shape[depth] // scales.type.shape[-1])
        return (
            value * _scale_factor(build.at(scales, [*at[:-2], at[across], group.value]), scale_type)
        ).value

    return build.tabulated(build.tensor_type(shape, f32), element)


@rule("tt.dot_scaled")
def scaled_dot(op: TritonOp, left: ir.Value, right: ir.Value, total: ir.Value, *scales: ir.Value) -> ir.Value:
    given = zip(scales, (scale.type.element_type for scale in list(op.source.operands)[3:]), strict=True)
    left_scale, right_scale = (next(given) if count else None for count in op.ints("operandSegmentSizes")[3:])
    return _product(_unscaled(op, 0, left, left_scale), _unscaled(op, 1, right, right_scale), total)
