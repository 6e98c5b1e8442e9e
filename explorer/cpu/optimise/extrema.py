"""Finds the largest or smallest float by comparing integers that sort the same way.

To honour NaNs, LLVM would finish each vectorised float maximum one lane at a time.
"""

from __future__ import annotations

from explorer.cpu import build, mlir
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number

# The integer operation, and whether a NaN must sort above every number.
_EXTREMA = {
    "arith.maxnumf": ("arith.maxsi", False),
    "arith.maximumf": ("arith.maxsi", True),
    "arith.minnumf": ("arith.minsi", True),
    "arith.minimumf": ("arith.minsi", False),
}
_FRACTION_BITS = {"bf16": 7, "f16": 10, "f32": 23, "f64": 52}


def _flipped(bits: Number) -> Number:
    """Reverses the order of the negative numbers. Its own inverse."""
    return bits ^ (bits.apply("arith.shrsi", bits.type.width - 1) >> 1)


def _reduce_keys(reduction: ir.Operation, name: str, nan_is_highest: bool) -> ir.Value:
    element = reduction.result.type.element_type
    key_type = build.integer(element.width)
    # NaNs lie beyond both infinities. Turning the integers by their number brings them all to one end.
    nans = (1 << _FRACTION_BITS[str(element)]) - 1
    turn = -nans if nan_is_highest else nans

    def key(value: ir.Value) -> ir.Value:
        return (_flipped(Number(value).bits()) + turn).value

    source, initial = (build.mapped(key_type, key, operand) for operand in reduction.operands)
    (best,) = build.structured(
        "linalg.reduce",
        [source],
        [initial],
        lambda value, so_far: [build.emit(name, so_far, value)],
        dimensions=reduction.attributes["dimensions"],
    )
    return build.mapped(element, lambda value: _flipped(Number(value) - turn).bitcast(element).value, best)


def compare_floats_as_integers(module: ir.Module) -> None:
    for reduction in mlir.walk(module, "linalg.reduce"):
        combiner = mlir.sole_operation(mlir.body(reduction))
        if (
            combiner in _EXTREMA
            and len(reduction.results) == 1
            and reduction.operands[0].type.has_static_shape
        ):
            with build.before(reduction):
                mlir.replace(reduction, _reduce_keys(reduction, *_EXTREMA[combiner]))
