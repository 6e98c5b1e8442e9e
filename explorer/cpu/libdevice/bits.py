"""libdevice's functions on integers and on the bits of floats."""

import triton.language as tl

from explorer.cpu.libdevice.calling import jit, libm


@jit
def unsigned(x: tl.tensor) -> tl.tensor:
    return x.to(tl.uint64 if x.dtype.primitive_bitwidth == 64 else tl.uint32, bitcast=True)


@jit
def reinterpret(x: tl.tensor, TO: tl.constexpr) -> tl.tensor:
    return x.to(TO, bitcast=True)


@jit
def count(x: tl.tensor, OPERATION: tl.constexpr) -> tl.tensor:
    return libm(OPERATION, x).to(tl.int32)


@jit
def ffs(x: tl.tensor) -> tl.tensor:
    return tl.where(x == 0, 0, count(x, "math.cttz") + 1)


@jit
def brev(x: tl.tensor) -> tl.tensor:
    WIDTH: tl.constexpr = x.dtype.primitive_bitwidth
    bits = unsigned(x)
    for level in tl.static_range(6 if WIDTH == 64 else 5):
        bits = _swap_runs(bits, 1 << level, ((1 << WIDTH) - 1) // ((1 << (1 << level)) + 1))
    return bits.to(x.dtype, bitcast=True)


@jit
def _swap_runs(bits: tl.tensor, LENGTH: tl.constexpr, LOWER_RUNS: tl.constexpr) -> tl.tensor:
    return (bits >> LENGTH) & LOWER_RUNS | (bits & LOWER_RUNS) << LENGTH


@jit
def byte_perm(low: tl.tensor, high: tl.tensor, selector: tl.tensor) -> tl.tensor:
    source = _joined(high, low)
    result = tl.full(source.shape, 0, tl.uint64)
    for i in tl.static_range(4):
        shift = ((selector >> 4 * i & 7) << 3).to(tl.uint64)
        result |= (source >> shift & 0xFF) << 8 * i
    return result.to(tl.int32)


@jit
def _joined(high: tl.tensor, low: tl.tensor) -> tl.tensor:
    return unsigned(high).to(tl.uint64) << 32 | unsigned(low).to(tl.uint64)


@jit
def mulhi(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    high = tl.umulhi(unsigned(x), unsigned(y))
    if x.dtype.is_int_signed():
        high = tl.sub(high, unsigned(tl.where(x < 0, y, 0)), sanitize_overflow=False)
        high = tl.sub(high, unsigned(tl.where(y < 0, x, 0)), sanitize_overflow=False)
    return high.to(x.dtype, bitcast=True)


@jit
def mul24(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    SPARE: tl.constexpr = x.dtype.primitive_bitwidth - 24
    return tl.mul(x << SPARE >> SPARE, y << SPARE >> SPARE, sanitize_overflow=False)


@jit
def sad(x: tl.tensor, y: tl.tensor, z: tl.tensor) -> tl.tensor:
    distance = tl.sub(tl.maximum(x, y), tl.minimum(x, y), sanitize_overflow=False)
    return tl.add(distance, z.to(x.dtype), sanitize_overflow=False)


@jit
def hadd(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    return (x & y) + ((x ^ y) >> 1)


@jit
def rhadd(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    return (x | y) - ((x ^ y) >> 1)


@jit
def hiloint2double(high: tl.tensor, low: tl.tensor) -> tl.tensor:
    return _joined(high, low).to(tl.float64, bitcast=True)


@jit
def word_of_double(x: tl.tensor, SHIFT: tl.constexpr) -> tl.tensor:
    return (unsigned(x) >> SHIFT).to(tl.int32)


@jit
def signbit(x: tl.tensor) -> tl.tensor:
    return (unsigned(x) >> x.dtype.primitive_bitwidth - 1).to(tl.int32)


@jit
def isnan(x: tl.tensor) -> tl.tensor:
    return x != x


@jit
def isinf(x: tl.tensor) -> tl.tensor:
    return tl.abs(x) == float("inf")


@jit
def isfinite(x: tl.tensor) -> tl.tensor:
    return tl.abs(x) < float("inf")
