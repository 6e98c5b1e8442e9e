"""Casts between floating-point types, bit for bit against ml_dtypes, with a GPU's saturation."""

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl

pytestmark = [pytest.mark.versions, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

FP8 = {
    "fp8e4nv": ml_dtypes.float8_e4m3fn,
    "fp8e5": ml_dtypes.float8_e5m2,
    "fp8e4b8": ml_dtypes.float8_e4m3fnuz,
    "fp8e5b16": ml_dtypes.float8_e5m2fnuz,
}


@triton.jit
def cast(x, out, n, ROUNDING: tl.constexpr):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + i, tl.load(x + i, i < n).to(out.dtype.element_ty, fp_downcast_rounding=ROUNDING), i < n)


def converted(x, dtype, rounding=None):
    out = np.zeros(x.shape, dtype)
    cast[(triton.cdiv(x.size, 256),)](x, out, x.size, rounding, supported_fp8_dtypes=tuple(FP8))
    return out


def every(dtype):
    size = np.dtype(dtype).itemsize
    return np.arange(256**size).astype(f"u{size}").view(dtype)


def assert_same(found, expected):
    found, expected = found.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(np.signbit(found)[~np.isnan(found)], np.signbit(expected)[~np.isnan(found)])


def around_every_tie():
    """Each bf16 and f16, and the f32s on both sides of it, which takes in every fp8's ties."""
    exact = np.concatenate(
        [every(ml_dtypes.bfloat16).astype(np.float32), every(np.float16).astype(np.float32)]
    )
    return np.concatenate(
        [exact, np.nextafter(exact, np.float32("inf")), np.nextafter(exact, -np.float32("inf"))]
    )


@pytest.mark.parametrize("dtype", FP8.values())
def test_every_fp8_widens_exactly(dtype):
    assert_same(converted(every(dtype), np.float32), every(dtype))


@pytest.mark.parametrize("dtype", FP8.values())
def test_narrowing_to_fp8_rounds_to_even_and_saturates(dtype):
    x, largest = around_every_tie(), float(ml_dtypes.finfo(dtype).max)
    assert_same(converted(x, dtype), np.clip(x, -largest, largest).astype(dtype))


def test_narrowing_to_bf16_rounds_to_even_and_keeps_subnormals():
    ties = (np.arange(1 << 16, dtype=np.uint32) << 16 | 0x8000).view(np.float32)
    x = np.concatenate([ties, around_every_tie()])
    assert_same(converted(x, ml_dtypes.bfloat16), x.astype(ml_dtypes.bfloat16))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_rounding_toward_zero(dtype):
    x, grid = around_every_tie(), np.unique(every(dtype).astype(np.float64))
    x, grid = x[np.isfinite(x)], grid[np.isfinite(grid)]
    assert_same(converted(x, dtype, "rtz"), np.copysign(grid[np.searchsorted(grid, abs(x), "right") - 1], x))


@pytest.mark.parametrize(("dtype", "step"), [(np.float16, 2.0**-10), (ml_dtypes.float8_e4m3fn, 2.0**-3)])
def test_a_double_is_rounded_once(dtype, step):
    just_past_a_tie = np.array([1 + step / 2 + 2.0**-40])
    assert float(converted(just_past_a_tie, dtype)[0]) == 1 + step


def test_a_float_too_large_for_an_integer_saturates():
    x = np.array([1e20, -1e20, np.nan, -1.9, 2147483520], np.float32)
    assert converted(x, np.int32).tolist() == [2**31 - 1, -(2**31), 0, -1, 2147483520]
    assert converted(x, np.uint32).tolist() == [2**32 - 1, 0, 0, 0, 2147483520]


def test_only_a_cast_makes_an_fp8_infinity_finite():
    @triton.jit
    def kernel(x, out, HAS_CONSTANTS: tl.constexpr):
        value = tl.load(x)
        tl.store(out, tl.abs(value))
        tl.store(out + 1, tl.full((), float("-inf"), tl.float8e5) if HAS_CONSTANTS else value)
        tl.store(out + 2, tl.minimum(value, tl.load(x + 1)))
        tl.store(out + 3, tl.clamp(value, tl.load(x + 1), tl.load(x + 2)))
        tl.store(out + 4, value.to(tl.float32).to(tl.float8e5))

    out = np.zeros(5, ml_dtypes.float8_e5m2)
    kernel[(1,)](np.array([-np.inf, -2, 3], out.dtype), out, triton.__version__ >= "3.9")
    assert out.tolist() == [np.inf, -np.inf, -np.inf, -2, -57344]


def test_a_bf16_argument_is_cut_short_as_by_tritons_launcher():
    @triton.jit
    def kernel(out, scalar: tl.bfloat16):
        tl.store(out, scalar)

    out = np.zeros(1, ml_dtypes.bfloat16)
    for value, bits in {0.1: 0x3DCC, -0.1: 0xBDCC, 1 - 2**-30: 0x3F80, 1e300: 0x7F80, np.nan: 0x7FC0}.items():
        kernel[(1,)](out, value)
        assert out.view(np.uint16)[0] == bits
