"""`triton.language.extra.libdevice` for the CPU. Triton's frontend looks its functions up here by name."""

from __future__ import annotations

from typing import Any

import triton.language as tl

from explorer.cpu.libdevice import bits, rounding, special
from explorer.cpu.libdevice.calling import FLOAT, INTEGER, function, refusal

F1, F2, F3, F4 = ((FLOAT,) * count for count in (1, 2, 3, 4))
I1, I2 = (INTEGER,), (INTEGER, INTEGER)

_UNARY_IN_LIBM = """acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 floor
    j0 j1 lgamma log log10 log1p log2 logb nearbyint rint round sin sinh sqrt tan tanh tgamma trunc
    y0 y1"""
_BINARY_IN_LIBM = "atan2 copysign fdim fmod hypot nextafter remainder"
_FAST = "cos exp exp10 log log10 log2 sin tan tanh"  # Here they are the accurate ones.

_ROUND_TO_WHOLE = {"rn": "rint", "rz": "trunc", "rd": "floor", "ru": "ceil"}
_ARITHMETIC = {"add": F2, "sub": F2, "mul": F2, "div": F2, "rcp": F1, "sqrt": F1, "fma": F3}
_FLOATS = {"float": tl.float32, "double": tl.float64}
_INTEGERS = {"int": tl.int32, "uint": tl.uint32, "ll": tl.int64, "ull": tl.uint64}

_float_power, _integer_power = function("pow", F2), function(special.integer_power, (FLOAT, INTEGER))


@tl.core.builtin
def _pow(arg0: Any, arg1: Any, _semantic: Any = None, _generator: Any = None) -> Any:
    power = _integer_power if _semantic.to_tensor(arg1).dtype.is_int() else _float_power
    return power(arg0, arg1, _semantic=_semantic, _generator=_generator)


FUNCTIONS = {
    **{name: function(name, F1) for name in _UNARY_IN_LIBM.split()},
    **{name: function(name, F2) for name in _BINARY_IN_LIBM.split()},
    **{f"fast_{name}f": function(name, F1) for name in _FAST.split()},
    "abs": tl.abs,
    "fma": function("math.fma", F3),
    "rsqrt": function("math.rsqrt", F1),
    "pow": _pow,
    "fast_powf": _float_power,
    "fast_dividef": function(special.divide, F2),
    "ilogb": function("ilogb", F1, result=tl.int32),
    "ldexp": function("ldexp", (FLOAT, tl.int32)),
    "scalbn": function("scalbn", (FLOAT, tl.int32)),
    "jn": function("jn", (tl.int32, FLOAT)),
    "yn": function("yn", (tl.int32, FLOAT)),
    "saturatef": function(special.saturate, F1),
    "rsqrt_rn": function(special.reciprocal_of, F1, "sqrt"),
    "rcbrt": function(special.reciprocal_of, F1, "cbrt"),
    "rhypot": function(special.rhypot, F2),
    "norm3d": function(special.norm3d, F3, False),
    "rnorm3d": function(special.norm3d, F3, True),
    "norm4d": function(special.norm4d, F4, False),
    "rnorm4d": function(special.norm4d, F4, True),
    "sinpi": function(special.sinpi, F1, 0),
    "cospi": function(special.sinpi, F1, 1),
    "erfcx": function(special.erfcx, F1),
    "erfinv": function(special.erfinv, F1),
    "erfcinv": function(special.erfcinv, F1),
    "normcdf": function(special.normcdf, F1),
    "normcdfinv": function(special.normcdfinv, F1),
    "cyl_bessel_i0": function(special.bessel_i, F1, 0),
    "cyl_bessel_i1": function(special.bessel_i, F1, 1),
    "isnan": function(bits.isnan, F1),
    "isinf": function(bits.isinf, F1),
    "finitef": function(bits.isfinite, F1),
    "isfinited": function(bits.isfinite, F1),
    "signbit": function(bits.signbit, F1),
    "clz": function(bits.count, I1, "math.ctlz"),
    "popc": function(bits.count, I1, "math.ctpop"),
    "ffs": function(bits.ffs, I1),
    "brev": function(bits.brev, I1),
    "byte_perm": function(bits.byte_perm, (tl.int32,) * 3),
    "mulhi": function(bits.mulhi, I2),
    "mul24": function(bits.mul24, I2),
    "hadd": function(bits.hadd, I2),
    "rhadd": function(bits.rhadd, I2),
    "sad": function(bits.sad, (*I2, tl.uint32)),
    "hiloint2double": function(bits.hiloint2double, (tl.int32,) * 2),
    "double2loint": function(bits.word_of_double, (tl.float64,), 0),
    "double2hiint": function(bits.word_of_double, (tl.float64,), 32),
    "int_as_float": function(bits.reinterpret, (tl.int32,), tl.float32),
    "uint_as_float": function(bits.reinterpret, (tl.uint32,), tl.float32),
    "float_as_int": function(bits.reinterpret, (tl.float32,), tl.int32),
    "float_as_uint": function(bits.reinterpret, (tl.float32,), tl.int32),
    "longlong_as_double": function(bits.reinterpret, (tl.int64,), tl.float64),
    "double_as_longlong": function(bits.reinterpret, (tl.float64,), tl.int64),
    "llrint": function(rounding.to_integer, F1, tl.int64, "rint"),
    "llround": function(rounding.to_integer, F1, tl.int64, "round"),
}


def _in_mode(mode: str) -> dict[str, Any]:
    found = {name: function(getattr(rounding, name), kinds, mode) for name, kinds in _ARITHMETIC.items()}
    found["double2float"] = function(rounding.to_float, (tl.float64,), tl.float32, mode)
    for real_name, real in _FLOATS.items():
        for whole_name, whole in _INTEGERS.items():
            found[f"{real_name}2{whole_name}"] = function(
                rounding.to_integer, (real,), whole, _ROUND_TO_WHOLE[mode]
            )
            found[f"{whole_name}2{real_name}"] = function(rounding.to_float, (whole,), real, mode)
    return {f"{name}_{mode}": call for name, call in found.items()}


FUNCTIONS.update(pair for mode in _ROUND_TO_WHOLE for pair in _in_mode(mode).items())


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return FUNCTIONS.get(name) or refusal(name)
