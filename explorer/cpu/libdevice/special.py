"""libdevice's floating-point functions that the C library lacks. Most work in fp64, and round once."""

import math

import triton.language as tl

from explorer.cpu.libdevice.calling import jit, libm

PI = tl.constexpr(math.pi)
HALF_ROOT_PI = tl.constexpr(math.sqrt(math.pi) / 2)
ROOT_TWO = tl.constexpr(math.sqrt(2))


@jit
def _wide(NUMBER: tl.constexpr) -> tl.tensor:
    return tl.full((), NUMBER, tl.float64)


@jit
def saturate(x: tl.tensor) -> tl.tensor:
    return tl.where(x > 0, tl.minimum(x, 1.0), 0.0)


@jit
def divide(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    return x / y


@jit
def reciprocal_of(x: tl.tensor, FUNCTION: tl.constexpr) -> tl.tensor:
    return (1.0 / libm(FUNCTION, x.to(tl.float64))).to(x.dtype)


@jit
def integer_power(x: tl.tensor, n: tl.tensor) -> tl.tensor:
    return libm("pow", x.to(tl.float64), n.to(tl.float64)).to(x.dtype)


@jit
def _length(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    return libm("hypot", x.to(tl.float64), y.to(tl.float64))


@jit
def rhypot(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    return (1.0 / _length(x, y)).to(x.dtype)


@jit
def norm3d(x: tl.tensor, y: tl.tensor, z: tl.tensor, RECIPROCAL: tl.constexpr) -> tl.tensor:
    length = _length(_length(x, y), z)
    return (1.0 / length if RECIPROCAL else length).to(x.dtype)


@jit
def norm4d(x: tl.tensor, y: tl.tensor, z: tl.tensor, w: tl.tensor, RECIPROCAL: tl.constexpr) -> tl.tensor:
    length = _length(_length(x, y), _length(z, w))
    return (1.0 / length if RECIPROCAL else length).to(x.dtype)


@jit
def sinpi(x: tl.tensor, QUARTER_TURNS: tl.constexpr) -> tl.tensor:
    """Whole quarter turns are taken off exactly, before π comes in."""
    turn = libm("fmod", x.to(tl.float64), tl.full(x.shape, 2.0, tl.float64))
    quarters = libm("rint", 2 * turn)
    angle = (turn - quarters / 2) * _wide(PI)
    quadrant = tl.where(turn == turn, quarters, 0.0).to(tl.int32) + QUARTER_TURNS
    value = tl.where(quadrant & 1 == 0, libm("sin", angle), libm("cos", angle))
    return tl.where(quadrant & 2 == 0, value, -value).to(x.dtype)


@jit
def normcdf(x: tl.tensor) -> tl.tensor:
    return (0.5 * libm("erfc", x.to(tl.float64) / _wide(-ROOT_TWO))).to(x.dtype)


@jit
def erfcx(x: tl.tensor) -> tl.tensor:
    wide = x.to(tl.float64)
    near = tl.minimum(tl.maximum(wide, -27.0), 25.0)
    square = near * near
    direct = libm("exp", square) * (1 + tl.fma(near, near, -square)) * libm("erfc", near)
    series = tl.full(x.shape, 1.0, tl.float64)  # Asymptotic: erfc underflows soon after 25.
    for k in tl.static_range(8, 0, -1):
        series = 1 - series * (k - 0.5) / (wide * wide)
    return tl.where(wide <= 25, direct, series / wide / _wide(2 * HALF_ROOT_PI)).to(x.dtype)


@jit
def _inverse_erf(y: tl.tensor, tail: tl.tensor) -> tl.tensor:
    """Newton's method: on erf near 0, and further out on the logarithm of erfc. `tail` is 1 - |y|."""
    inner = y * _wide(HALF_ROOT_PI)
    log_tail = libm("log", tail)
    outer = libm("sqrt", -log_tail)
    for _ in range(6):
        inner -= (libm("erf", inner) - y) * libm("exp", inner * inner) * _wide(HALF_ROOT_PI)
        scaled = erfcx(outer)
        outer += (libm("log", scaled) - outer * outer - log_tail) * scaled * _wide(HALF_ROOT_PI)
    outer = tl.where(tail == 0, float("inf"), outer)
    return tl.where(tail > 0.5, inner, tl.where(y < 0, -outer, outer))


@jit
def erfinv(x: tl.tensor) -> tl.tensor:
    wide = x.to(tl.float64)
    return _inverse_erf(wide, 1 - tl.abs(wide)).to(x.dtype)


@jit
def erfcinv(x: tl.tensor) -> tl.tensor:
    wide = x.to(tl.float64)
    return _inverse_erf(1 - wide, tl.where(wide < 1, wide, 2 - wide)).to(x.dtype)


@jit
def normcdfinv(x: tl.tensor) -> tl.tensor:
    return (erfcinv(2 * x.to(tl.float64)) * _wide(-ROOT_TWO)).to(x.dtype)


@jit
def bessel_i(x: tl.tensor, ORDER: tl.constexpr) -> tl.tensor:
    """The power series up to 25, and the asymptotic one from there on."""
    size = tl.abs(x.to(tl.float64))
    power = tl.full(x.shape, 1.0, tl.float64)
    for k in range(45, 0, -1):
        power = 1 + power * (size * size / 4) / (k * (k + ORDER))
    asymptotic = tl.full(x.shape, 1.0, tl.float64)
    for k in range(20, 0, -1):
        asymptotic = 1 + asymptotic * ((2 * k - 1) * (2 * k - 1) - 4 * ORDER * ORDER) / (size * (8 * k))
    half_growth = libm("exp", size / 2)  # The whole would overflow before the result does.
    far = half_growth * (asymptotic / libm("sqrt", size * _wide(2 * PI))) * half_growth
    far = tl.where(size > 1000, float("inf"), far)
    value = tl.where(size < 25, power * size / 2 if ORDER == 1 else power, far)
    return (tl.where(x < 0, -value, value) if ORDER == 1 else value).to(x.dtype)
