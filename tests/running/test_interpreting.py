"""Triton's interpreter as the reference: what it is given, and where it is put right. Against NumPy."""

import math

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.language.extra.cuda.libdevice import erfc

from explorer import explore
from explorer.triton_adapter.interpreter import numbers
from tests.cpu.lowering.test_floats import FP8, around_every_tie, assert_same, every
from tests.kernels import normal

pytestmark = [pytest.mark.versions, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

BF16 = ml_dtypes.bfloat16
exp, fast_log = tl.exp, libdevice.fast_logf


def answer(kernel, *arguments, grid=(1,), target="cpu"):
    return explore(kernel, target)[grid](*arguments).variant.specialisation.reference.answer(30)


def interpreted(kernel, *arguments, **settings):
    found = answer(kernel, *arguments, **settings)
    assert found.arrays, found.reason
    return found.arrays["out"]


def test_libdevice_and_built_ins_work_by_any_name():
    @triton.jit
    def kernel(x, out, FUNCTION: tl.constexpr):
        value = tl.load(x)
        tl.store(out, erfc(value))
        tl.store(out + 1, tl.extra.libdevice.pow(value, 2))
        tl.store(out + 2, libdevice.atan2(arg1=0.1, arg0=value))
        tl.store(out + 3, libdevice.erfinv(value.to(tl.float16)))
        tl.store(out + 4, exp(value) + fast_log(value))
        tl.store(out + 5, FUNCTION(value))
        tl.store(out + 6, tl.sum(libdevice.isnan(libdevice.sqrt(value - tl.arange(0, 4))).to(tl.int32)))

    expected = [math.erfc(0.5), 0.25, math.atan2(5, 1), np.float16(0.476936), math.exp(0.5) + math.log(0.5)]
    found = interpreted(kernel, np.array([0.5]), np.zeros(7), tl.sigmoid)
    assert found.tolist() == pytest.approx([*expected, 1 / (1 + math.exp(-0.5)), 3], rel=1e-12)


def test_a_librarys_own_built_in_gets_constexprs_as_inductors_expect():
    @tl.core.builtin
    def doubled(n, _semantic=None):
        return tl.constexpr(2 * n.value)

    @triton.jit
    def kernel(out):
        tl.store(out + tl.arange(0, doubled(2)), 1)

    assert interpreted(kernel, np.zeros(5)).tolist() == [1, 1, 1, 1, 0]


def test_bf16_is_computed_as_bf16():
    @triton.jit
    def kernel(x, out, scale: tl.bfloat16):
        i = tl.arange(0, 16)
        tile = i[:, None] * 16 + i[None, :]
        a = tl.load(x + tile, tile < 250, 0.3)
        tl.store(out + tile, tl.where(a < -0.1, -a, a * a + scale))
        tl.store(out + 256 + tile, tl.dot(a, a))
        tl.store(out + 512 + i, tl.sum(a, 0))
        tl.store(out + 528 + i, (i * 37).to(tl.bfloat16))

    x = normal(16, 16, dtype=BF16)
    found = interpreted(kernel, x, np.zeros((34, 16), np.float32), 0.1)
    x.flat[250:] = 0.3
    wide = x.astype(np.float64)
    assert_same(found[:16], np.where(x < BF16(-0.1), -x, x * x + BF16(0.099609375)))
    np.testing.assert_allclose(found[16:32], wide @ wide, atol=1e-5)
    assert_same(found[32], wide.sum(0).astype(BF16))
    assert_same(found[33], (np.arange(16) * 37).astype(BF16))


def test_bf16_atomics_that_share_an_address_all_count():
    @triton.jit
    def kernel(out):
        i = tl.arange(0, 8)
        tl.store(out + 2 + i, tl.atomic_add(out + i % 2, 1.5, i < 7), i < 7)

    assert interpreted(kernel, np.ones(9, BF16)).tolist() == [7, 5.5, 1, 1, 2.5, 2.5, 4, 4, 5.5]


def test_a_scaled_dot_of_fp4_and_fp8():
    @triton.jit
    def kernel(a, scales, b, out):
        i, k, half = tl.arange(0, 16), tl.arange(0, 64), tl.arange(0, 32)
        left, right = tl.load(a + i[:, None] * 32 + half[None, :]), tl.load(b + k[:, None] * 16 + i[None, :])
        scale = tl.load(scales + i[:, None] * 2 + tl.arange(0, 2)[None, :])
        tl.store(out + i[:, None] * 16 + i[None, :], tl.dot_scaled(left, scale, "e2m1", right, None, "e4m3"))

    random = np.random.default_rng(0)
    a, scales = (
        random.integers(256, size=(16, 32), dtype=np.uint8),
        random.integers(125, 130, (16, 2), np.uint8),
    )
    b = normal(64, 16, dtype=ml_dtypes.float8_e4m3fn)
    values = np.outer([1, -1], [0, 0.5, 1, 1.5, 2, 3, 4, 6]).ravel()[
        np.dstack([a & 15, a >> 4]).reshape(16, 64)
    ]
    expected = values * np.repeat(2.0 ** (scales - 127.0), 32, 1) @ b.astype(np.float64)
    np.testing.assert_allclose(interpreted(kernel, a, scales, b, np.zeros((16, 16), np.float32)), expected)


@pytest.mark.parametrize("dtype", [BF16, np.float16, *FP8.values()])
def test_casts_round_once_to_even_or_toward_zero_and_fp8_saturates(dtype):
    grid = np.unique(every(dtype).astype(np.float64))
    grid, x = grid[np.isfinite(grid)], around_every_tie()
    x = x[np.isfinite(x)]
    nearest = (np.clip(x, grid[0], grid[-1]) if np.dtype(dtype).itemsize == 1 else x).astype(dtype)
    assert_same(numbers.cast(x, dtype), nearest)
    assert_same(
        abs(numbers.cast(x, dtype, toward_zero=True)), abs(grid[np.searchsorted(grid, abs(x), "right") - 1])
    )
    just_past_a_tie = (grid[-3:-1] + grid[-2:]) / 2 * (1 + 2.0**-40)
    assert_same(numbers.cast(just_past_a_tie, dtype), grid[-2:])


def test_edge_cases_are_a_compiled_kernels():
    @triton.jit
    def kernel(x, out):
        nan, large, third = tl.load(x), tl.load(x + 1), tl.load(x + 2)
        tl.store(out, tl.maximum(nan, 2.0) + tl.clamp(nan, 1.0, 5.0))
        tl.store(out + 1, large.to(tl.int32))
        tl.store(out + 2, nan.to(tl.int32))
        tl.store(out + 3, tl.fma(third, 3.0, -1.0))
        tl.store(out + 4, (large > 0) + (third > 0))
        tl.store(out + 5, tl.umulhi(tl.program_id(0) - 1, 8))

    found = interpreted(kernel, np.float32([np.nan, 1e20, 1 / 3]), np.zeros(6))
    assert found.tolist() == [3, 2**31 - 1, 0, 2**-25, 0, 7]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_python_means_what_it_means_to_the_compiler():
    @triton.jit
    def kernel(out, n, NOTHING: tl.constexpr, LIMIT: tl.constexpr = int("2")):
        i = tl.arange(0, 4)
        tl.store(out + i, i > 0 and not i > 2)
        tl.store(out + 4 + i, NOTHING is not None and NOTHING > 0 or i == 3)  # noqa: RUF021
        tl.store(out + 8 + i, min(i, LIMIT))
        for k in range(-3, n):
            tl.store(out + 15 + k, k.to(tl.int64) // 2)

    found = interpreted(kernel, np.zeros((4, 4), np.int32), 1, None)
    assert found.tolist() == [[0, 1, 1, 0], [0, 0, 0, 1], [0, 1, 2, 2], [-1, -1, 0, 0]]


@triton.jit
def compose(scale, shift, next_scale, next_shift):
    """Associative, and not commutative."""
    return scale * next_scale, shift * next_scale + next_shift


@triton.jit
def later_unless_zero(earlier, later):
    result = later
    if later == 0:
        result = earlier
    return result


def test_a_combiner_sees_the_elements_in_order_even_if_it_branches():
    @triton.jit
    def kernel(x, y, out):
        rows = tl.arange(0, 8)[:, None]
        tile = rows * 2 + tl.arange(0, 2)[None, :]
        a, b = tl.load(x + tile), tl.load(y + tile)
        tl.store(out + tile, tl.associative_scan((a, b), 0, compose)[1])
        tl.store(out + 16 + tile, tl.reduce((a, b), 0, compose, keep_dims=True)[1])
        tl.store(out + 32 + tile, tl.associative_scan(b, 0, later_unless_zero))
        tl.store(out + 48 + tile, tl.map_elementwise(later_unless_zero, a, b))

    x, y = np.random.default_rng(1).integers(-1, 2, (2, 8, 2)) * np.array([2, 1])[:, None, None] + [
        [[1]],
        [[0]],
    ]
    chain, held = [y[0]], [y[0]]
    for scale, shift in zip(x[1:], y[1:], strict=True):
        chain.append(chain[-1] * scale + shift)
        held.append(np.where(shift, shift, held[-1]))
    found = interpreted(kernel, x, y, np.zeros((4, 8, 2), np.int64))
    np.testing.assert_array_equal(found, [chain, [chain[-1]] * 8, held, np.where(y, y, x)])


def test_a_later_call_of_a_built_in_uses_its_own_arguments():
    @triton.jit
    def kernel(x, out):
        program = tl.program_id(0)
        a, b = tl.load(x + program, other=program, mask=program < 2), tl.load(x + 2)
        tl.store(out + program * 4, a * a)
        tl.store(out + program * 4 + 1, a * b)
        tl.store(out + program * 4 + 2, (a * 0.5).to(tl.int32) * 2)
        tl.store(out + program * 4 + 3, (a * 0.5).to(tl.int32) * 2.25)

    found = interpreted(kernel, np.float32([3, 5, 7]), np.zeros((2, 4), np.float32), grid=(2,))
    assert found.tolist() == [[9, 21, 2, 2.25], [25, 35, 4, 4.5]]


def test_what_it_cannot_run_is_named_with_its_line():
    @triton.jit
    def kernel(x):
        tl.store(x, libdevice.rcp64h(tl.load(x)))

    reason = answer(kernel, np.ones(1), target="cuda:90").reason
    assert f"at line {kernel.fn.__code__.co_firstlineno + 2}, it has no libdevice.rcp64h" in reason
