"""Pointers made in any way reach the right memory, and evenly spaced ones become block copies."""

import numpy as np
import pytest
import triton
import triton.language as tl

from tests.kernels import CASES, normal

pytestmark = pytest.mark.versions


@pytest.mark.parametrize("name", ["add", "softmax", "layer_norm", "attention"])
def test_tutorial_kernels_touch_memory_a_block_at_a_time(name):
    case = CASES[name]()
    linalg = case.kernel[case.grid](*case.args, **case.constants, preset="reference").asm["linalg"]
    assert "memref.copy" in linalg
    assert "memref.load" not in linalg and "memref.store" not in linalg


def test_linalg_has_named_operations_and_python_lines():
    case = CASES["attention"]()
    linalg = case.kernel[case.grid](*case.args, **case.constants, preset="reference").asm["linalg"]
    for name in ("linalg.matmul", "linalg.reduce", "linalg.exp", "linalg.transpose", 'kernels.py":'):
        assert name in linalg
    assert "tt." not in linalg


def test_pointers_loaded_from_memory(preset):
    @triton.jit
    def first_rows(table, out):
        rows = tl.load(table + tl.arange(0, 2)).to(tl.pointer_type(tl.float32))
        columns = tl.arange(0, 8)
        tl.store(
            out + tl.arange(0, 2)[:, None] * 8 + columns[None, :], tl.load(rows[:, None] + columns[None, :])
        )
        tl.store(out + 16 + columns, tl.load(tl.load(table + 1).to(tl.pointer_type(tl.float32)) + columns))

    a, b, out = normal(8), normal(8, seed=1), np.zeros(24, np.float32)
    first_rows[(1,)](np.array([a.ctypes.data, b.ctypes.data]), out, preset=preset)
    assert out.tolist() == [*a, *b, *b]


def test_each_lane_chooses_its_array(preset):
    @triton.jit
    def interleave(a, b, out):
        i = tl.arange(0, 8)
        tl.store(out + i, tl.load(tl.where(i % 2 == 0, a + i, b + i)))

    a, b, out = normal(8), normal(8, seed=1), np.zeros(8, np.float32)
    interleave[(1,)](a, b, out, preset=preset)
    assert out.tolist() == np.where(np.arange(8) % 2, b, a).tolist()


def test_a_loop_swaps_two_pointers(preset):
    @triton.jit
    def ping_pong(a, b, rounds):
        i = tl.arange(0, 8)
        for _ in range(rounds):
            tl.store(b + i, tl.load(a + i) + 1)
            a, b = b, a

    a, b = np.zeros(8, np.int32), np.zeros(8, np.int32)
    ping_pong[(1,)](a, b, 5, preset=preset)
    assert (a.tolist(), b.tolist()) == ([4] * 8, [5] * 8)


def test_a_pointer_cast_to_a_narrower_type_counts_in_that_type(preset):
    @triton.jit
    def bytes_of_second(x, out):
        i = tl.arange(0, 4)
        tl.store(out + i, tl.load((x + 1).to(tl.pointer_type(tl.uint8)) + i))

    out = np.zeros(4, np.uint8)
    bytes_of_second[(1,)](np.array([0, 0x04030201], np.int32), out, preset=preset)
    assert out.tolist() == [1, 2, 3, 4]


def test_narrow_offsets_wrap(preset):
    @triton.jit
    def wrapping(x, out):
        i = tl.arange(0, 8)
        tl.store(out + i, tl.load(x + 128 + (i + 124).to(tl.int8)))

    out = np.zeros(8, np.int32)
    wrapping[(1,)](np.arange(300, dtype=np.int32), out, preset=preset)
    assert out.tolist() == [252, 253, 254, 255, 0, 1, 2, 3]


@pytest.mark.parametrize("wide", [tl.int32, tl.int64])
def test_a_mask_sees_its_integers_overflow(wide, preset):
    @triton.jit
    def positive(out, start, WIDE: tl.constexpr):
        i = tl.arange(0, 8)
        tl.store(out + i, 1, (start + i).to(WIDE) > 0)

    out = np.zeros(8, np.int32)
    positive[(1,)](out, 2**31 - 3, wide, preset=preset)
    assert out.tolist() == [1, 1, 1, 0, 0, 0, 0, 0]


def test_offsets_beyond_32_bits(preset):
    @triton.jit
    def far(address, distance, out):
        i = tl.arange(0, 8)
        tl.store(out + i, tl.load(address.to(tl.pointer_type(tl.float32)) + (distance + i)))

    x, out = normal(8), np.zeros(8, np.float32)
    far[(1,)](x.ctypes.data - 4 * 2**33, 2**33, out, preset=preset)
    assert out.tolist() == x.tolist()


def test_a_descriptor_pads_and_clips_at_the_edges(preset):
    @triton.jit
    def shift(x, out, rows, columns):
        source = tl.make_tensor_descriptor(x, [rows, columns], [columns, 1], [8, 16])
        target = tl.make_tensor_descriptor(out, [rows, columns], [columns, 1], [8, 16])
        target.store([0, 0], source.load([-2, 4]))

    x, out = normal(6, 12), np.ones((6, 12), np.float32)
    shift[(1,)](x, out, 6, 12, preset=preset)
    np.testing.assert_array_equal(out, np.pad(x[:4, 4:], ((2, 0), (0, 4))))


@pytest.mark.skipif(triton.__version__ >= "3.9", reason="Triton 3.9 has no block pointers")
def test_block_pointers(preset):
    @triton.jit
    def sum_blocks(x, out, n):
        block = tl.make_block_ptr(x, [n], [1], [0], [8], [0])
        total = tl.zeros([8], tl.float32)
        for _ in range(0, n, 8):
            total += tl.load(block, boundary_check=[0], padding_option="zero")
            block = tl.advance(block, [8])
        tl.store(out, tl.sum(total))

    out = np.zeros(1, np.float32)
    sum_blocks[(1,)](np.arange(21, dtype=np.float32), out, 21, preset=preset)
    assert out[0] == 210


def test_the_largest_block_does_not_overflow_the_stack(preset):
    @triton.jit
    def reverse_and_sum(x, out, total, N: tl.constexpr):
        i = tl.arange(0, N)
        values = tl.load(x + (i ^ (N - 1)))
        tl.store(out + i, values)
        tl.store(total, tl.sum(values))

    n = tl.TRITON_MAX_TENSOR_NUMEL
    x, out, total = np.arange(n), np.zeros(n, np.int64), np.zeros(1, np.int64)
    reverse_and_sum[(1,)](x, out, total, n, preset=preset)
    np.testing.assert_array_equal(out, x[::-1])
    assert total[0] == x.sum()


def test_rows_chosen_by_a_table_are_copied_whole(preset):
    @triton.jit
    def embed(table, ids, out, count, width):
        rows, columns = tl.arange(0, 8)[:, None], tl.arange(0, 16)[None, :]
        chosen = tl.load(ids + rows, rows < count, -1)
        inside = (chosen >= 0) & (columns < width)
        values = tl.load(table + chosen * width + columns, inside, 7.0)
        tl.store(out + (rows ^ 1) * 16 + columns, values, columns >= 2)

    table, out = normal(9, 12), np.zeros((8, 16), np.float32)
    compiled = embed[(1,)](table, np.array([8, 0, -1, 3, 3]), out, 5, 12, preset=preset)
    expected = np.full((8, 16), 7, np.float32)
    expected[[0, 1, 3, 4], :12], expected[:, :2] = table[[8, 0, 3, 3]], 0
    np.testing.assert_array_equal(out[np.arange(8) ^ 1], expected)
    assert "memref.load" not in compiled.asm["linalg"] and "memref.store" not in compiled.asm["linalg"]


@pytest.mark.parametrize("shifted", [False, True])
def test_a_branch_chooses_the_wide_offsets_of_a_mask(preset, shifted):
    @triton.jit
    def head(x, out, shifted):
        i = tl.arange(0, 8).to(tl.int64)
        place, further = i, i + 3
        if shifted:
            place = further
        tl.store(out + i, tl.load(x + i, mask=place < 5, other=0))

    x, out = normal(8), np.ones(8, np.float32)
    head[(1,)](x, out, shifted, preset=preset)
    assert out.tolist() == np.where(np.arange(8) + 3 * shifted < 5, x, 0).tolist()


def test_offsets_from_a_long_unrolled_loop():
    @triton.jit
    def far(x, out, step):
        i = tl.arange(0, 8)
        place = i
        for _ in tl.static_range(600):
            place += step
        tl.store(out + i, tl.load(x + place))

    x, out = normal(1208), np.zeros(8, np.float32)
    far[(1,)](x, out, 2)
    assert out.tolist() == x[1200:].tolist()


def test_a_mask_whose_operations_share_operands_is_analysed_once():
    @triton.jit
    def doubled(x, out, start):
        i = tl.arange(0, 8)
        wide = i.to(tl.int64)
        for _ in tl.static_range(40):
            wide += wide
            start = start * start + start
        tl.store(out + i, tl.load(x + i, mask=(wide < 5 << 40) & (start + i > 1), other=0))

    x, out = normal(8), np.ones(8, np.float32)
    doubled[(1,)](x, out, 0)
    assert out.tolist() == [0, 0, *x[2:5], 0, 0, 0]


@pytest.mark.parametrize("start", [-3, 0, 2**62])
def test_a_mask_with_the_widest_limits_keeps_every_lane(preset, start):
    @triton.jit
    def between(x, out, limits):
        i = tl.arange(0, 8)
        place = tl.load(limits) + i
        tl.store(
            out + i, tl.load(x + i, mask=(place >= tl.load(limits + 1)) & (place <= tl.load(limits + 2)))
        )

    x, out = normal(8), np.zeros(8, np.float32)
    between[(1,)](x, out, np.array([start, -(2**63), 2**63 - 1]), preset=preset)
    assert out.tolist() == x.tolist()


def test_a_remainder_of_numbers_that_wrap_within_the_block(preset):
    @triton.jit
    def hashed(x, out, seed, n):
        i = tl.arange(0, 8)
        tl.store(out + i, tl.load(x + n + (seed + i) % n))

    x, out, seed = normal(2000), np.zeros(8, np.float32), 2**31 - 4
    hashed[(1,)](x, out, seed, 1000, preset=preset)
    assert out.tolist() == x[1000 + np.fmod(seed + np.arange(8, dtype=np.int32), 1000)].tolist()
