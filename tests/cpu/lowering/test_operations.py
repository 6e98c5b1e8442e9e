"""The operations that Triton's own CPU tests skip or never reach."""

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from explorer.errors import KernelError
from tests.kernels import normal

pytestmark = pytest.mark.versions


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32])
def test_compare_and_swap_writes_only_where_it_finds_the_expected_value(dtype, preset):
    @triton.jit
    def swap(x, expected, found):
        i = tl.arange(0, 4)
        wanted = tl.load(expected + i)
        tl.store(found + i, tl.atomic_cas(x + i, wanted, wanted + 10))

    x, found = np.array([1, 2, 3, 4], dtype), np.zeros(4, dtype)
    swap[(1,)](x, np.array([1, 0, 3, 0], dtype), found, preset=preset)
    assert (x.tolist(), found.tolist()) == ([11, 2, 13, 4], [1, 2, 3, 4])


def test_atomics_and_a_lock_hold_across_threads():
    @triton.jit
    def count(lock, guarded, atomic):
        tl.atomic_add(atomic + tl.arange(0, 4), 1.0)
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        tl.store(guarded + tl.arange(0, 4), tl.load(guarded + tl.arange(0, 4)) + 1)
        tl.atomic_xchg(lock, 0)

    guarded, atomic = np.zeros(4, np.int32), np.zeros(4, np.float32)
    count[(50_000,)](np.zeros(1, np.int32), guarded, atomic)
    assert guarded.tolist() == atomic.tolist() == [50_000] * 4


@pytest.mark.skipif(not hasattr(tl, "atomic_poll"), reason="new in Triton 3.9")
def test_atomic_load_store_and_poll(preset):
    @triton.jit
    def signal(flags, seen):
        i = tl.arange(0, 4)
        tl.atomic_store(flags + i, tl.atomic_load(flags + i) + 1, mask=i < 2)
        tl.store(seen + i, tl.atomic_poll(flags + i, 1, timeout_ns=1000))

    flags, seen = np.zeros(4, np.int32), np.zeros(4, bool)
    signal[(1,)](flags, seen, preset=preset)
    assert (flags.tolist(), seen.tolist()) == ([1, 1, 0, 0], [True, True, False, False])


@pytest.mark.parametrize("axis", [0, 1])
def test_gather(axis, preset):
    @triton.jit
    def gather(x, choices, out, AXIS: tl.constexpr):
        tile = tl.arange(0, 8)[:, None] * 8 + tl.arange(0, 8)[None, :]
        tl.store(out + tile, tl.gather(tl.load(x + tile), tl.load(choices + tile), AXIS))

    x, out = normal(8, 8), np.zeros((8, 8), np.float32)
    choices = np.random.default_rng(0).integers(0, 8, (8, 8), np.int32)
    gather[(1,)](x, choices, out, axis, preset=preset)
    np.testing.assert_array_equal(out, np.take_along_axis(x, choices, axis))


@triton.jit
def ordered(a, b):
    if a < b:
        return a, b
    return b, a


@triton.jit
def swap_neighbours(a0, a1, b0, b1):
    return a1, a0, b1, b0


def test_map_elementwise_with_branches_and_with_packs(preset):
    @triton.jit
    def sort_pairs(a, b):
        i = tl.arange(0, 8)
        low, high = tl.map_elementwise(ordered, tl.load(a + i), tl.load(b + i))
        low, high = tl.map_elementwise(swap_neighbours, low, high, pack=2)
        tl.store(a + i, low)
        tl.store(b + i, high)

    a, b = normal(8), normal(8, seed=1)
    expected = np.sort([a, b], axis=0)[:, np.arange(8) ^ 1]
    sort_pairs[(1,)](a, b, preset=preset)
    np.testing.assert_array_equal([a, b], expected)


@pytest.mark.parametrize("left_format", ["e2m1", "e4m3", "e5m2"])
def test_scaled_dot(left_format, preset):
    @triton.jit
    def scaled(a, a_scale, b, b_scale, out, FORMAT: tl.constexpr, WIDTH: tl.constexpr):
        rows, groups = tl.arange(0, 16)[:, None], tl.arange(0, 2)[None, :]
        left = tl.load(a + rows * WIDTH + tl.arange(0, WIDTH)[None, :])
        right = tl.load(b + tl.arange(0, 64)[:, None] * 16 + tl.arange(0, 16)[None, :])
        scales = tl.load(a_scale + rows * 2 + groups), tl.load(b_scale + rows * 2 + groups)
        product = tl.dot_scaled(left, scales[0], FORMAT, right, scales[1], "e4m3")
        tl.store(out + rows * 16 + tl.arange(0, 16)[None, :], product)

    types = {"e2m1": ml_dtypes.float4_e2m1fn, "e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}
    a, b = (normal(16, 64) * 2).astype(types[left_format]), normal(64, 16, seed=1, dtype=types["e4m3"])
    a_scale, b_scale = np.random.default_rng(0).integers(124, 130, (2, 16, 2), np.uint8)
    codes, out = a.view(np.uint8), np.zeros((16, 16), np.float32)
    if left_format == "e2m1":
        codes = codes[:, ::2] | codes[:, 1::2] << 4
    scaled[(1,)](codes, a_scale, b.view(np.uint8), b_scale, out, left_format, codes.shape[1], preset=preset)
    a_factor, b_factor = (np.repeat(2.0 ** (scale - 127.0), 32, axis=1) for scale in (a_scale, b_scale))
    np.testing.assert_allclose(out, (a.astype(float) * a_factor) @ (b.astype(float) * b_factor.T), atol=1e-3)


@pytest.mark.parametrize(
    ("dtype", "total"), [(np.int8, np.int32), (np.float16, np.float32), (np.float64, np.float64)]
)
def test_batched_dot(dtype, total, preset):
    @triton.jit
    def batched(a, b, out):
        at = tl.arange(0, 512).reshape(2, 16, 16)
        tl.store(out + at, tl.dot(tl.load(a + at), tl.load(b + at), out_dtype=out.dtype.element_ty))

    a, b = np.random.default_rng(0).integers(-100, 100, (2, 2, 16, 16)).astype(dtype)
    out = np.zeros((2, 16, 16), total)
    batched[(1,)](a, b, out, preset=preset)
    np.testing.assert_array_equal(out, a.astype(total) @ b.astype(total))


def test_extremes_ignore_nans_unless_there_is_nothing_else(preset):
    @triton.jit
    def extremes(x, out):
        rows = tl.arange(0, 4)
        values = tl.load(x + rows[:, None] * 32 + tl.arange(0, 32)[None, :])
        tl.store(out + rows, tl.max(values, 1))
        tl.store(out + 4 + rows, tl.min(values, 1))

    x, out = normal(4, 32), np.zeros((2, 4), np.float32)
    x[0, 0], x[0, 9], x[1], x[2, :2], x[3] = np.nan, -np.nan, np.nan, (np.inf, -np.inf), -abs(x[3])
    extremes[(1,)](x, out, preset=preset)
    np.testing.assert_array_equal(out, [np.fmax.reduce(x, 1), np.fmin.reduce(x, 1)])


def test_a_long_half_precision_sum_does_not_stall(preset):
    @triton.jit
    def total(x, out):
        tl.store(out, tl.sum(tl.load(x + tl.arange(0, 4096))))

    out = np.zeros(1, np.float16)
    total[(1,)](np.ones(4096, np.float16), out, preset=preset)
    assert out[0] == 4096


def test_division_by_zero_in_a_masked_lane_does_not_trap(preset):
    @triton.jit
    def divide(x, y, n):
        i = tl.arange(0, 8)
        a, b = tl.load(x + i, i < n, 0), tl.load(y + i, i < n, 0)
        tl.store(x + i, a // b + a % b, i < n)

    x = np.array([7, -7, -(2**31)], np.int32)
    divide[(1,)](x, np.array([2, 2, -1], np.int32), 3, preset=preset)
    assert x.tolist() == [4, -4, -(2**31)]


def test_a_shift_by_the_width_or_more_leaves_no_bits(preset):
    @triton.jit
    def shift(x, amounts):
        i = tl.arange(0, 4)
        values, by = tl.load(x + i), tl.load(amounts + i)
        tl.store(x + i, values << by)
        tl.store(amounts + i, values >> by)

    x, amounts = np.array([1, 1, -8, -8], np.int32), np.array([4, 32, 1, 40], np.int32)
    shift[(1,)](x, amounts, preset=preset)
    assert (x.tolist(), amounts.tolist()) == ([16, 0, -16, 0], [0, 0, -4, -1])


@triton.jit(noinline=True)
def offset_by_program(pointer, pair):
    if pair[0] < 0:
        return 0
    tl.store(pointer + tl.program_id(0), pair[0] + pair[1])
    return 1


def test_a_call_that_is_not_inlined_knows_its_program(preset):
    @triton.jit
    def caller(out, calls):
        tl.atomic_add(calls, offset_by_program(out, (tl.program_id(0) - 1, tl.num_programs(0))))

    out, calls = np.zeros(3, np.int32), np.zeros(1, np.int32)
    caller[(3,)](out, calls, preset=preset)
    assert (out.tolist(), calls[0]) == ([0, 3, 4], 2)


def test_a_kernel_may_share_its_name_with_a_c_function(preset):
    @triton.jit
    def exp(x):
        tl.store(x, tl.exp(tl.load(x)))

    x = np.ones(1)
    exp[(1,)](x, preset=preset)
    assert x[0] == pytest.approx(np.e, rel=1e-15)


def test_print_spells_each_type_and_keeps_the_prefix_as_text(capsys):
    @triton.jit
    def show(x):
        tl.device_print('100%s "}> {', tl.load(x + tl.arange(0, 2)))
        tl.device_print("two", tl.program_id(0) - 1, (tl.program_id(0) - 1).to(tl.uint8))
        tl.device_print("bits", tl.load(x), hex=True)

    show[(1,)](np.array([1.5, -2], np.float16))
    assert capsys.readouterr().out.splitlines() == [
        'pid (0, 0, 0) idx (0) 100%s "}> {: 1.500000',
        'pid (0, 0, 0) idx (1) 100%s "}> {: -2.000000',
        "pid (0, 0, 0) idx () two: (operand 0) -1",
        "pid (0, 0, 0) idx () two: (operand 1) 255",
        "pid (0, 0, 0) idx () bits: 0x3e00",
    ]


def test_a_failed_assert_names_its_line_and_stops_the_program(preset):
    @triton.jit
    def guarded(out):
        tl.device_assert(tl.arange(0, 4) < 3, "50% too far")
        tl.store(out, 1)

    out, line = np.zeros(1, np.int32), guarded.fn.__code__.co_firstlineno + 2
    message = rf"test_operations.py:{line}: assertion failed: 50% too far.*idx \(3\)"
    with pytest.raises(KernelError, match=message) as raised:
        guarded[(1,)](out, debug=True, preset=preset)
    assert raised.value.place == ("test_operations.py", line)
    assert out[0] == 0


def test_inline_ptx_is_refused_with_its_name_and_line():
    @triton.jit
    def ptx(x):
        tl.store(x, tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [tl.load(x)], tl.int32, True, 1))

    error = explore(ptx)[(1,)](np.zeros(1, np.int32)).error
    assert (error.step, error.line) == ("triton-to-linalg#1", ptx.fn.__code__.co_firstlineno + 2)
    assert "tt.elementwise_inline_asm" in error.message
