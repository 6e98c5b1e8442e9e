"""Conversions between floating-point formats, rounding as a GPU does."""

from __future__ import annotations

import math
from dataclasses import dataclass

from explorer.cpu import build
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number

_F32_FRACTION, _F32_BIAS = 23, 127


@dataclass(frozen=True)
class SmallFloat:
    """A sign, an exponent and a fraction in `width` bits. Codes above `largest` are not finite."""

    fraction: int
    bias: int
    largest: int
    infinity: int | None = None
    negative_zero_is_nan: bool = False
    width: int = 8

    @property
    def sign(self) -> int:
        return 1 << (self.width - 1)

    @property
    def smallest(self) -> float:
        return float(2.0 ** (1 - self.bias - self.fraction))

    def decode(self, code: Number) -> Number:
        """The f32 that a code stands for."""
        f32, code = ir.F32Type.get(), code.to(build.integer(32), signed=False)
        size = code & (self.sign - 1)
        normal = (size << (_F32_FRACTION - self.fraction)) + ((_F32_BIAS - self.bias) << _F32_FRACTION)
        value = (size.to(f32) * self.smallest).where(size < (1 << self.fraction), normal.bitcast(f32))
        is_number = code.compare("ne", self.sign) if self.negative_zero_is_nan else size <= self.largest
        value = value.where(is_number, math.nan)
        if self.infinity is not None:
            value = value.where(size.compare("ne", self.infinity), math.inf)
        return (value.bits() | ((code & self.sign) << (32 - self.width))).bitcast(f32)

    def encode(self, value: Number, toward_zero: bool) -> Number:
        """The code for an f32. What is too large becomes the largest finite number."""
        dropped, size = _F32_FRACTION - self.fraction, abs(value)
        bits, steps = size.bits(), size * (1 / self.smallest)
        if not toward_zero:
            bits = bits + ((bits >> dropped) & 1) + ((1 << (dropped - 1)) - 1)
            steps = steps.apply("math.roundeven")
        normal = ((bits >> dropped) - ((_F32_BIAS - self.bias) << self.fraction)).min(self.largest)
        code = steps.to(bits.type).where(size < 2.0 ** (1 - self.bias), normal)
        signed = code | ((value.bits() >> (32 - self.width)) & self.sign)
        nan = self.sign - 1
        if self.negative_zero_is_nan:
            signed, nan = signed.where(code > 0, 0), self.sign
        return signed.where(~value.is_nan(), nan).to(build.integer(self.width))

    def hold(self, value: Number) -> Number:
        """The code for an f32 that is a constant or a result. Only a cast makes an infinity finite."""
        code = self.encode(value, toward_zero=False)
        if self.infinity is None:
            return code
        return ((code & self.sign) | self.infinity).where(abs(value).equals(math.inf), code)


SMALL_FLOATS = {
    "f8E4M3FN": SmallFloat(3, 7, 0x7E),
    "f8E5M2": SmallFloat(2, 15, 0x7B, infinity=0x7C),
    "f8E4M3FNUZ": SmallFloat(3, 8, 0x7F, negative_zero_is_nan=True),
    "f8E5M2FNUZ": SmallFloat(2, 16, 0x7F, negative_zero_is_nan=True),
    "f4E2M1FN": SmallFloat(1, 1, 0x7, width=4),
}


def _narrowed_toward_zero(value: Number, type_: ir.Type) -> Number:
    nearest = value.to(type_)
    went_past = abs(nearest.to(value.type)) > abs(value)
    return (nearest.bits() - 1).bitcast(type_).where(went_past, nearest)


def as_f32(value: Number) -> Number:
    """An f64 is rounded to odd, so that narrowing it further does not round twice."""
    f32 = ir.F32Type.get()
    if build.bits_of(value.type) <= 32:
        return value.to(f32)
    narrow = _narrowed_toward_zero(value, f32)
    return narrow.where(narrow.to(value.type).equals(value), (narrow.bits() | 1).bitcast(f32))


def convert(value: ir.Value, source: ir.Type, target: ir.Type, toward_zero: bool = False) -> ir.Value:
    """`source` and `target` are the types before lowering: `value` holds an 8-bit float as an integer."""
    number = Number(value)
    if str(source) in SMALL_FLOATS:
        number = SMALL_FLOATS[str(source)].decode(number)
    if str(target) in SMALL_FLOATS:
        return SMALL_FLOATS[str(target)].encode(as_f32(number), toward_zero).value
    if target.width == 16 and number.type != target:
        number = as_f32(number)
    if toward_zero and target.width < number.type.width:
        return _narrowed_toward_zero(number, target).value
    return number.to(target).value
