"""libdevice in NumPy, by name. Every float argument of a call has one type, fp32 or fp64.

A real function is computed in fp64 and then rounded. What NumPy lacks comes from the C library, Python's
integers or a textbook formula.
"""

from __future__ import annotations

import ctypes
import functools
import math
import platform
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.triton_adapter.interpreter import numbers
from explorer.triton_adapter.interpreter.numbers import from_c

Function = Callable[..., np.ndarray]

_IN_NUMPY = """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh exp exp2 expm1 floor
    fmod hypot log log10 log1p log2 pow rint sin sinh sqrt tan tanh trunc"""
_IN_C = "erf erfc j0 j1 lgamma logb round tgamma y0 y1"
_FAST = "cos exp exp10 log log10 log2 pow sin tan tanh"
_ROUNDING_MODES = {  # <fenv.h>'s numbers for them.
    "x86_64": {"rn": 0, "rd": 0x400, "ru": 0x800, "rz": 0xC00},
    "aarch64": {"rn": 0, "rd": 0x800000, "ru": 0x400000, "rz": 0xC00000},
}
_TO_WHOLE = {"rn": np.rint, "rd": np.floor, "ru": np.ceil, "rz": np.trunc}
_FLOATS = {"float": np.float32, "double": np.float64}
_INTEGERS = {"int": np.int32, "uint": np.uint32, "ll": np.int64, "ull": np.uint64}
_ANGLES = (np.arange(128) + 0.5) * np.pi / 128

_erf, _erfc = from_c("erf"), from_c("erfc")


def _float_type(*arguments: np.ndarray) -> Any:
    return np.float64 if any(argument.dtype == np.float64 for argument in arguments) else np.float32


def _real(function: Function) -> Function:
    return lambda *arguments: function(*(x.astype(np.float64) for x in arguments)).astype(
        _float_type(*arguments)
    )


def _native(function: Function) -> Function:
    """For a function whose result depends on the type's own precision."""
    return lambda *arguments: function(*(x.astype(_float_type(*arguments)) for x in arguments))


def _length(*sides: np.ndarray) -> np.ndarray:
    return functools.reduce(np.hypot, sides)


def _sinpi(x: np.ndarray) -> np.ndarray:
    whole = np.rint(x)
    return np.sin(np.pi * (x - whole)) * (1 - 2 * (whole % 2))


def _erfcx(x: np.ndarray) -> np.ndarray:
    fraction = x
    for k in range(40, 0, -1):  # Laplace's continued fraction, which is short this far out.
        fraction = x + k / 2 / fraction
    return np.where(x > 5, 1 / (math.sqrt(math.pi) * fraction), np.exp(x * x) * _erfc(x))


def _normcdfinv(p: np.ndarray) -> np.ndarray:
    inside = (p > 0) & (p < 1)
    quantiles = np.vectorize(statistics.NormalDist().inv_cdf, [float])(np.where(inside, p, 0.5))
    return np.select([inside, p == 0, p == 1], [quantiles, -np.inf, np.inf], np.nan)


def _erfcinv(x: np.ndarray) -> np.ndarray:
    return -_normcdfinv(x / 2) / math.sqrt(2)


def _erfinv(x: np.ndarray) -> np.ndarray:
    y = np.copysign(_erfcinv(1 - np.abs(x)), x)
    # A step of Newton's method brings back the digits of a small x that the subtraction lost.
    return np.where(np.abs(x) < 0.5, y - (_erf(y) - x) * np.exp(y * y) * math.sqrt(math.pi) / 2, y)


def _bessel_i(order: int, x: np.ndarray) -> np.ndarray:
    """Poisson's integral, by the midpoint rule."""
    return x**order * (np.cosh(x[..., None] * np.cos(_ANGLES)) * np.sin(_ANGLES) ** (2 * order)).mean(-1)


def _of_order(name: str) -> Function:
    return lambda order, x: from_c(name, ctypes.c_int, ctypes.c_double)(order.astype(np.int32), x)


_REAL: dict[str, Function] = {
    **{name: getattr(np, name) for name in _IN_NUMPY.split()},
    **{name: from_c(name) for name in _IN_C.split()},
    **{name: from_c(name, ctypes.c_double, ctypes.c_double) for name in ("fdim", "remainder")},
    **{name: _of_order(name) for name in ("jn", "yn")},
    **dict.fromkeys(("ldexp", "scalbn"), lambda x, exponent: np.ldexp(x, exponent.astype(np.int32))),
    **dict.fromkeys(("norm3d", "norm4d"), _length),
    **dict.fromkeys(("rhypot", "rnorm3d", "rnorm4d"), lambda *sides: 1 / _length(*sides)),
    **dict.fromkeys(("rsqrt", "rsqrt_rn"), lambda x: 1 / np.sqrt(x)),
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "exp10": lambda x: 10.0**x,
    "nearbyint": np.rint,
    "fast_dividef": np.divide,
    "saturatef": lambda x: np.fmin(np.fmax(x, 0), 1),
    "sinpi": _sinpi,
    "cospi": lambda x: _sinpi(0.5 - np.abs(x) % 2),
    "erfcx": _erfcx,
    "erfinv": _erfinv,
    "erfcinv": _erfcinv,
    "normcdf": lambda x: _erfc(-x / math.sqrt(2)) / 2,
    "normcdfinv": _normcdfinv,
    "cyl_bessel_i0": functools.partial(_bessel_i, 0),
    "cyl_bessel_i1": functools.partial(_bessel_i, 1),
}


def _whole(function: Callable[..., int], result: Any = None) -> Function:
    """`function` takes the width and Python's integers. Its result wraps into `result`, or their type."""

    def call(*arguments: np.ndarray) -> np.ndarray:
        widest = max((x.dtype for x in arguments[:2]), key=lambda dtype: dtype.itemsize)
        dtype = widest if widest.itemsize >= 4 else np.dtype(np.int32)
        columns = [x.astype(dtype).ravel().tolist() for x in arguments]
        values = [function(8 * dtype.itemsize, *row) % 2**64 for row in zip(*columns, strict=True)]
        return np.array(values, np.uint64).astype(result or dtype).reshape(arguments[0].shape)

    return call


def _byte_perm(_: int, low: int, high: int, selector: int) -> int:
    source = (low % 2**32).to_bytes(4, "little") + (high % 2**32).to_bytes(4, "little")
    return int.from_bytes(bytes(source[selector >> shift & 7] for shift in (0, 4, 8, 12)), "little")


def _mul24(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    sign = 1 << 23 if x.dtype.kind == "i" else 0
    return _whole(lambda _, *factors: math.prod((f + sign) % 2**24 - sign for f in factors))(x, y)


def _reinterpreted(source: Any, result: Any) -> Function:
    return lambda x: x.astype(source).view(result)


def _to_integer(to_whole: Function, source: Any, result: Any, x: np.ndarray) -> np.ndarray:
    """As PTX's `cvt`. libdevice returns an unsigned result in a signed type."""
    x, signed = x.astype(source or _float_type(x)), np.dtype(f"i{np.dtype(result).itemsize}")
    nan = np.iinfo(signed).min if 8 in (x.itemsize, signed.itemsize) else 0
    return np.where(np.isnan(x), nan, numbers.cast(to_whole(x), result).view(signed))


def _to_float(source: Any, result: Any, x: np.ndarray) -> np.ndarray:
    return x.astype(source).astype(result)


def _rounding(mode: str, function: Function, *arguments: np.ndarray) -> np.ndarray:
    """Calls `function` with the processor set to round in this mode."""
    set_mode, modes = ctypes.CDLL("libm.so.6").fesetround, _ROUNDING_MODES[platform.machine()]
    set_mode(modes[mode])
    try:
        return function(*arguments)
    finally:
        set_mode(modes["rn"])


def _in_mode(mode: str) -> dict[str, Function]:
    arithmetic: dict[str, Function] = {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "div": np.divide,
        "rcp": lambda x: 1 / x,
        "sqrt": np.sqrt,
        "fma": numbers.fma,
    }
    rounded = {name: _native(function) for name, function in arithmetic.items()}
    rounded["double2float"] = functools.partial(_to_float, np.float64, np.float32)
    found: dict[str, Function] = {}
    for real_name, real in _FLOATS.items():
        for whole_name, whole in _INTEGERS.items():
            rounded[f"{whole_name}2{real_name}"] = functools.partial(_to_float, whole, real)
            found[f"{real_name}2{whole_name}"] = functools.partial(_to_integer, _TO_WHOLE[mode], real, whole)
    for name, function in rounded.items():
        found[name] = function if mode == "rn" else functools.partial(_rounding, mode, function)
    return {f"{name}_{mode}": function for name, function in found.items()}


FUNCTIONS: dict[str, Function] = {
    **{name: _real(function) for name, function in _REAL.items()},
    **{f"fast_{name}f": _real(_REAL[name]) for name in _FAST.split()},
    **{name: function for mode in _TO_WHOLE for name, function in _in_mode(mode).items()},
    "abs": np.abs,
    "fma": _native(numbers.fma),
    "nextafter": _native(np.nextafter),
    "isnan": np.isnan,
    "isinf": np.isinf,
    "finitef": np.isfinite,
    "isfinited": np.isfinite,
    "signbit": lambda x: np.signbit(x).astype(np.int32),
    "ilogb": lambda x: np.where(np.isnan(x), -(2**31), numbers.cast(_REAL["logb"](x), np.int32)),
    "llrint": functools.partial(_to_integer, np.rint, None, np.int64),
    "llround": functools.partial(_to_integer, _REAL["round"], None, np.int64),
    "clz": _whole(lambda width, x: width - (x % 2**width).bit_length(), np.int32),
    "popc": _whole(lambda width, x: (x % 2**width).bit_count(), np.int32),
    "ffs": _whole(lambda _, x: (x & -x).bit_length(), np.int32),
    "brev": _whole(lambda width, x: int(format(x % 2**width, f"0{width}b")[::-1], 2)),
    "byte_perm": _whole(_byte_perm, np.int32),
    "mulhi": _whole(lambda width, x, y: x * y >> width),
    "mul24": _mul24,
    "hadd": _whole(lambda _, x, y: (x + y) // 2),
    "rhadd": _whole(lambda _, x, y: (x + y + 1) // 2),
    "sad": _whole(lambda _, x, y, z: abs(x - y) + z),
    "hiloint2double": lambda high, low: (high.astype(np.int64) << 32 | low.astype(np.uint32)).view(
        np.float64
    ),
    "double2loint": lambda x: x.astype(np.float64).view(np.int64).astype(np.int32),
    "double2hiint": lambda x: (x.astype(np.float64).view(np.int64) >> 32).astype(np.int32),
    "int_as_float": _reinterpreted(np.int32, np.float32),
    "uint_as_float": _reinterpreted(np.uint32, np.float32),
    "float_as_int": _reinterpreted(np.float32, np.int32),
    "float_as_uint": _reinterpreted(np.float32, np.int32),
    "longlong_as_double": _reinterpreted(np.int64, np.float64),
    "double_as_longlong": _reinterpreted(np.float64, np.int64),
}
