"""Writes f32 `exp`, `log`, `tanh`, `erf`, `sin` and `cos` as plain arithmetic, which LLVM can vectorise.

Each reduces its argument to a short interval, and evaluates a polynomial fitted there. None has a branch.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from explorer.cpu import build, mlir
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number

_LN2 = math.log(2)
_LN2_HIGH = float(np.float32(_LN2))
_ROUNDER = 1.5 * 2**23  # Added to a small f32, it rounds it to an integer, which the low bits then hold.


class _Polynomial:
    """Agrees with `function` at the Chebyshev points of an interval, which is close to the best fit."""

    def __init__(self, function: Callable[[float], float], low: float, high: float, degree: int) -> None:
        self._fit = functools.partial(
            np.polynomial.Chebyshev.interpolate, np.vectorize(function), degree, (low, high)
        )

    @functools.cached_property
    def _coefficients(self) -> list[float]:
        return [float(c) for c in self._fit().convert(kind=np.polynomial.Polynomial).coef[::-1]]

    def __call__(self, x: Number) -> Number:
        total = x.like(self._coefficients[0])
        for coefficient in self._coefficients[1:]:
            total = total.fma(x, coefficient)
        return total


def _odd_rest(function: Callable[[float], float]) -> Callable[[float], float]:
    """P, where function(x) = x + x³·P(x²)."""
    return lambda square: (function(square**0.5) - square**0.5) / square**1.5


_EXP = _Polynomial(lambda r: (math.expm1(r) - r) / r**2, -0.3467, 0.3468, 4)
_EXP2 = _Polynomial(lambda r: math.expm1(r * _LN2) / r, -0.5, 0.5, 5)
_LOG = _Polynomial(lambda f: (math.log1p(f) - f) / f**2, 0.5**0.5 - 1, 2**0.5 - 1, 8)
_TANH = _Polynomial(_odd_rest(math.tanh), 0, 0.625**2, 4)
_ERF_NEAR = _Polynomial(lambda square: math.erf(square**0.5) / square**0.5 - 1, 0, 1, 6)
_ERF_FAR = _Polynomial(lambda beyond: math.erfc(beyond + 1) ** (1 / 4), 0, 3, 11)
_SIN = _Polynomial(_odd_rest(math.sin), 0, 0.786**2, 2)
_COS = _Polynomial(lambda square: (math.cos(square**0.5) - 1) / square, 0, 0.786**2, 3)


def _at_most(x: Number, limit: float) -> Number:
    return x.like(limit).where(x > limit, x)  # Unlike minnumf, this keeps a NaN.


def _with_sign_of(size: Number, x: Number) -> Number:
    return size.apply("math.copysign", x)


def _times_power_of_two(x: Number, rounded: Number, is_zero: Number) -> Number:
    """`rounded` is the exponent plus `_ROUNDER`. Two factors reach both the subnormals and infinity."""
    twice_biased = rounded.bits() - (int(np.float32(_ROUNDER).view(np.int32)) - 2 * 127)
    half = twice_biased >> 1
    first, second = ((part << 23).bitcast(x.type) for part in (half, twice_biased - half))
    return x.like(0).where(is_zero, x * first * second)


def _exp(x: Number) -> Number:
    # What underflows, masked lanes above all, is computed as exp(0): subnormal arithmetic is slow.
    is_zero = x < -104
    x = x.like(0).where(is_zero, _at_most(x, 89))
    rounded = x.fma(1 / _LN2, _ROUNDER)
    power = rounded - _ROUNDER
    rest = power.fma(_LN2_HIGH - _LN2, power.fma(-_LN2_HIGH, x))
    return _times_power_of_two(_EXP(rest).fma(rest, 1).fma(rest, 1), rounded, is_zero)


def _exp2(x: Number) -> Number:
    is_zero = x < -151
    x = x.like(0).where(is_zero, _at_most(x, 129))
    rounded = x + _ROUNDER
    rest = x - (rounded - _ROUNDER)
    return _times_power_of_two(_EXP2(rest).fma(rest, 1), rounded, is_zero)


def _logarithm(x: Number, combine: Callable[[Number, Number], Number]) -> Number:
    """`combine` gets e and ln m, where x = m·2ᵉ and m is within a factor √2 of 1."""
    is_subnormal = x < 2.0**-126
    bits = (x * 2.0**23).where(is_subnormal, x).bits()
    exponent = (bits - int(np.float32(0.5**0.5).view(np.int32))).apply("arith.shrsi", 23)
    f = (bits - (exponent << 23)).bitcast(x.type) - 1
    result = combine((exponent - 23).where(is_subnormal, exponent).to(x.type), (f * f).fma(_LOG(f), f))
    return x.like(-math.inf).where(x.equals(0), result.where(x < math.inf, x).where(x >= 0, math.nan))


def _log(x: Number) -> Number:
    return _logarithm(x, lambda power, rest: power.fma(_LN2_HIGH, power.fma(_LN2 - _LN2_HIGH, rest)))


def _log2(x: Number) -> Number:
    return _logarithm(x, lambda power, rest: rest.fma(1 / _LN2, power))


def _tanh(x: Number) -> Number:
    size, square = abs(x), x * x
    near = (size * square).fma(_TANH(square), size)
    return _with_sign_of(near.where(size < 0.625, 1 - 2 / (_exp(size * 2) + 1)), x)


def _erf(x: Number) -> Number:
    size = abs(x)
    root = _ERF_FAR(_at_most(size, 4) - 1)  # The fourth root of erfc, which a polynomial follows well.
    square = root * root
    return _with_sign_of(size.fma(_ERF_NEAR(x * x), size).where(size < 1, (-square).fma(square, 1)), x)


@functools.cache
def _pieces_of_a_turn() -> list[float]:
    """1/2π in pieces of 29 bits, so that an f32 times a piece is exact in f64. π is from Machin's formula."""
    one = 1 << 256

    def arctangent_of_inverse(n: int) -> int:
        return sum((-1) ** k * (one // ((2 * k + 1) * n ** (2 * k + 1))) for k in range(64))

    inverse = one**2 // (32 * arctangent_of_inverse(5) - 8 * arctangent_of_inverse(239))
    return [((inverse >> (256 - end)) % (1 << 29)) * 2.0**-end for end in range(29, 204, 29)]


def _sine(x: Number, extra_quarters: int) -> Number:
    """sin(|x| + `extra_quarters`·π/2). Whole turns are dropped exactly, however large x is."""
    wide = abs(x).to(ir.F64Type.get())
    parts = (wide * piece for piece in _pieces_of_a_turn())
    turns = [part - part.apply("math.roundeven") for part in parts]
    quarters = (sum(turns[1:], turns[0]) * 4).apply("math.roundeven")
    rest = (sum(turns, quarters * -0.25) * math.tau).to(x.type)
    quadrant = (quarters.to(x.type) + _ROUNDER).bits() + extra_quarters
    square = rest * rest
    sine, cosine = (rest * square).fma(_SIN(square), rest), square.fma(_COS(square), 1)
    return (sine.where((quadrant & 1).equals(0), cosine).bits() ^ ((quadrant & 2) << 30)).bitcast(x.type)


def _sin(x: Number) -> Number:
    return (_sine(x, 0).bits() ^ (x.bits() & (1 << 31))).bitcast(x.type)


_FUNCTIONS: dict[str, Callable[[Number], Number]] = {
    "math.exp": _exp,
    "math.exp2": _exp2,
    "math.log": _log,
    "math.log2": _log2,
    "math.tanh": _tanh,
    "math.erf": _erf,
    "math.sin": _sin,
    "math.cos": lambda x: _sine(x, 1),
}


def approximate_math(module: ir.Module) -> None:
    for op in mlir.walk(module, *_FUNCTIONS):
        if op.result.type == ir.F32Type.get():
            with build.before(op):
                mlir.replace(op, _FUNCTIONS[op.name](Number(op.operands[0])).value)
