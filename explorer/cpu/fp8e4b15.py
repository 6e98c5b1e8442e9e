"""Casts to and from fp8e4b15, which TTIR holds as plain bytes: the top bits of an fp16 that is under 2."""

from __future__ import annotations

from typing import Any

import triton.language as tl

_LARGEST = 0x3F00  # 1.75, as an fp16.


def convert(value: Any, to: Any, rounding: Any = None, _semantic: Any = None) -> Any:
    """Rounds as Triton does on NVIDIA GPUs: towards zero to fp16, then half away from zero, saturating."""
    s = _semantic

    def word(number: int) -> Any:
        return s.scalar_constant(number, tl.uint16)

    if value.dtype.is_fp8e4b15():
        bits = s.cast(s.bitcast(value, tl.uint8), tl.uint16)
        half = s.or_(s.shl(s.and_(bits, word(0x80)), word(8)), s.shl(s.and_(bits, word(0x7F)), word(7)))
        return s.cast(s.bitcast(half, tl.float16), to.scalar)

    if not value.dtype.is_fp16():
        value = s.cast(s.cast(value, tl.float32), tl.float16, "rtz")
    bits = s.bitcast(value, tl.uint16)
    size = s.minimum(s.and_(bits, word(0x7FFF)), word(_LARGEST), tl.PropagateNan.NONE)
    size = s.lshr(s.add(size, word(0x40), False), word(7))
    byte = s.or_(s.and_(s.lshr(bits, word(8)), word(0x80)), size)
    return s.bitcast(s.cast(byte, tl.uint8), tl.float8e4b15)
