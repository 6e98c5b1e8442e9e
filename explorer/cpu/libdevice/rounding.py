"""libdevice's arithmetic and conversions in a named rounding mode: "rn", "rz", "rd" or "ru".

Each finds the nearest result and the sign of its error, then steps to the neighbour if the mode asks for it.
Errors are worked out in fp64 on operands scaled to lie near 1, where they can neither overflow nor vanish.
"""

import triton.language as tl

from explorer.cpu.libdevice.bits import isfinite, isinf
from explorer.cpu.libdevice.calling import jit, libm


@jit
def _directed(nearest: tl.tensor, error: tl.tensor, MODE: tl.constexpr) -> tl.tensor:
    """`error` has the sign of the exact result less `nearest`."""
    up = (error > 0) & ((nearest < 0) if MODE == "rz" else MODE == "ru")
    down = (error < 0) & ((nearest > 0) if MODE == "rz" else MODE == "rd")
    towards = tl.where(up, float("inf"), -float("inf")).to(nearest.dtype)
    return nearest if MODE == "rn" else tl.where(up | down, libm("nextafter", nearest, towards), nearest)


@jit
def _split(x: tl.tensor) -> tl.tuple:
    """Digits and exponent, and whether it has any: zeros, infinities and NaNs give exact results."""
    ordinary = isfinite(x) & (x != 0)
    wide = tl.where(ordinary, x.to(tl.float64), 1.0)
    exponent = libm("ilogb", wide, result=tl.int32)
    return _scaled(wide, -exponent), exponent, ordinary


@jit
def _scaled(x: tl.tensor, exponent: tl.tensor) -> tl.tensor:
    return libm("ldexp", x.to(tl.float64), exponent)


@jit
def _sum(x: tl.tensor, y: tl.tensor) -> tl.tuple:
    """The rounded sum, and exactly what it lost."""
    larger = tl.abs(x) >= tl.abs(y)
    total = x + y
    return total, tl.where(larger, y, x) - (total - tl.where(larger, x, y))


@jit
def _negated(x: tl.tensor) -> tl.tensor:
    return x * -1.0  # Triton's minus is 0 - x, which loses the sign of a zero.


@jit
def _rounded(x: tl.tensor) -> tl.tensor:
    """`x` itself, through a call, so that the compiler cannot fuse what made it with what uses it."""
    return libm("nextafter", x, x)


@jit
def add(x: tl.tensor, y: tl.tensor, MODE: tl.constexpr) -> tl.tensor:
    x, y = _rounded(x), _rounded(y)
    if MODE == "rd":  # An exact zero is negative in this mode alone.
        total, error = _sum(_negated(x), _negated(y))
        return _negated(_directed(total, error, "ru"))
    else:
        total, error = _sum(x, y)
        return _directed(total, error, MODE)


@jit
def sub(x: tl.tensor, y: tl.tensor, MODE: tl.constexpr) -> tl.tensor:
    return add(x, _negated(y), MODE)


@jit
def mul(x: tl.tensor, y: tl.tensor, MODE: tl.constexpr) -> tl.tensor:
    nearest = _rounded(x * y)
    x_digits, x_exponent, x_ordinary = _split(x)
    y_digits, y_exponent, y_ordinary = _split(y)
    error = tl.fma(x_digits, y_digits, -_scaled(nearest, -x_exponent - y_exponent))
    return _directed(nearest, tl.where(x_ordinary & y_ordinary, error, 0.0), MODE)


@jit
def div(x: tl.tensor, y: tl.tensor, MODE: tl.constexpr) -> tl.tensor:
    nearest = x / y
    x_digits, x_exponent, x_ordinary = _split(x)
    y_digits, y_exponent, y_ordinary = _split(y)
    error = tl.fma(-_scaled(nearest, y_exponent - x_exponent), y_digits, x_digits) * y_digits
    return _directed(nearest, tl.where(x_ordinary & y_ordinary, error, 0.0), MODE)


@jit
def rcp(x: tl.tensor, MODE: tl.constexpr) -> tl.tensor:
    return div(tl.full(x.shape, 1.0, x.dtype), x, MODE)


@jit
def sqrt(x: tl.tensor, MODE: tl.constexpr) -> tl.tensor:
    nearest = libm("sqrt", x)
    _, exponent, ordinary = _split(x)
    root = _scaled(nearest, -(exponent >> 1))
    error = tl.fma(-root, root, _scaled(x, -2 * (exponent >> 1)))
    return _directed(nearest, tl.where(ordinary, error, 0.0), MODE)


@jit
def fma(x: tl.tensor, y: tl.tensor, z: tl.tensor, MODE: tl.constexpr) -> tl.tensor:
    nearest = tl.fma(x, y, z)
    x_digits, x_exponent, x_ordinary = _split(x)
    y_digits, y_exponent, y_ordinary = _split(y)
    z_digits, z_exponent, z_ordinary = _split(z)
    # Far below the product, only the addend's sign counts. Far above it, only the product's does.
    gap = z_exponent - x_exponent - y_exponent
    addend = tl.where(z_ordinary, _scaled(z_digits, tl.maximum(gap, -300)), 0.0)
    product = _rounded(x_digits * y_digits)
    # Boldo and Muller's exact error of a fused multiply-add.
    low, lowest = _sum(addend, tl.fma(x_digits, y_digits, -product))
    high, middle = _sum(product, low)
    error = high - _scaled(nearest, -x_exponent - y_exponent) + middle + lowest
    error = tl.where(z_ordinary & (gap > 300), product, error)
    error = tl.where(isinf(nearest), -nearest.to(tl.float64), error)
    if MODE == "rd":  # The same number, but an exact zero is negative.
        nearest = _negated(tl.fma(_negated(x), y, _negated(z)))
    return _directed(nearest, tl.where(x_ordinary & y_ordinary & isfinite(z), error, 0.0), MODE)


@jit
def to_float(x: tl.tensor, TO: tl.constexpr, MODE: tl.constexpr) -> tl.tensor:
    nearest = x.to(TO)
    if x.dtype.primitive_bitwidth == 64 and x.dtype.is_int():
        low = x & 0xFFFF
        error = (x ^ low).to(tl.float64) - nearest.to(tl.float64) + low.to(tl.float64)
    else:
        error = x.to(tl.float64) - nearest.to(tl.float64)
    return _directed(nearest, error, MODE)


@jit
def to_integer(x: tl.tensor, TO: tl.constexpr, ROUND: tl.constexpr) -> tl.tensor:
    """As PTX's `cvt`: it saturates, and a NaN gives 0, or only the top bit if either type has 64 bits.

    As in libdevice, an unsigned result comes in a signed type.
    """
    WIDTH: tl.constexpr = TO.primitive_bitwidth
    LOWEST: tl.constexpr = -(1 << WIDTH - 1) if TO.is_int_signed() else 0
    HIGHEST: tl.constexpr = LOWEST + (1 << WIDTH) - 1
    whole = libm(ROUND, x)
    above, below = whole >= HIGHEST + 1.0, whole < LOWEST + 0.0
    result = tl.where(above | below | (whole != whole), 0.0, whole).to(TO)
    result = tl.where(above, tl.full((), HIGHEST, TO), tl.where(below, tl.full((), LOWEST, TO), result))
    result = result.to(tl.int64 if WIDTH == 64 else tl.int32, bitcast=True)
    if WIDTH == 64 or x.dtype.is_fp64():
        result = tl.where(whole != whole, tl.full((), -(1 << WIDTH - 1), result.dtype), result)
    return result
