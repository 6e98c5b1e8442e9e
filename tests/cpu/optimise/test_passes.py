"""Each pass of the fast preset does its job on an ordinary kernel, and holds back where it must."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from explorer.cpu import codegen
from explorer.errors import KernelError
from tests.explorations import explored
from tests.kernels import CASES, matmul_case, normal


def test_fusion_leaves_softmax_one_loop_for_each_sweep_of_the_row():
    def sweeps(step):
        lines = explored("softmax").after(step).splitlines()
        return sum(bool(re.search(r"linalg\.\w+ .*tensor<1024x", line)) for line in lines)

    assert sweeps("fuse-elementwise#1") == 4  # The maximum, the exponentials, their sum, the division.
    assert sweeps("share-sweeps#1") == 3


def test_fusion_does_not_repeat_a_broadcast_exponential():
    @triton.jit
    def scale_rows(x, weights):
        rows = tl.arange(0, 32)
        tile = x + rows[:, None] * 32 + tl.arange(0, 32)[None, :]
        tl.store(tile, tl.load(tile) * tl.exp(tl.load(weights + rows))[:, None])

    linalg = explore(scale_rows)[(1,)](normal(32, 32), normal(32)).stages["linalg"]
    assert re.search(r"linalg\.exp ins\(%\w+ : tensor<32xf32>\)", linalg)


@pytest.mark.parametrize("name", CASES)
def test_tutorial_kernels_are_vectorised_and_never_allocate(name):
    optimised = explored(name).stages["llvm-ir"]
    assert "x float>" in optimised
    assert "@malloc" not in optimised and "@llvm.exp" not in optimised


@pytest.mark.parametrize("name", CASES)
def test_the_reference_preset_frees_what_it_allocates(name):
    freed = explored(name).with_options(preset="reference").after("buffer-deallocation-pipeline#1")
    assert freed.count("memref.dealloc") >= freed.count("memref.alloc(") > 0


def test_a_masked_row_is_not_padded():
    assert "linalg.fill ins(%row" in explored("softmax").before("skip-masked-lanes#1")
    assert "linalg.fill ins(%row" not in explored("softmax").after("skip-masked-lanes#1")


@pytest.mark.parametrize("masked", [False, True])
def test_a_block_read_in_place_is_not_spoilt_by_a_store(masked):
    @triton.jit
    def swap_then_shift(a, b, n, MASKED: tl.constexpr):
        i = tl.arange(0, 256)
        inside = i < n if MASKED else None
        x, y = tl.load(a + i, inside), tl.load(b + i, inside)
        tl.store(a + i, y * 2, inside)
        tl.store(b + i, x * 2, inside)
        tl.store(a + i + 1, tl.load(a + i, inside) + 1, inside)

    a, b, n = normal(257), normal(257, seed=1), 200 if masked else 256
    expected_a, expected_b = a.copy(), b.copy()
    expected_a[0], expected_a[1 : n + 1], expected_b[:n] = b[0] * 2, b[:n] * 2 + 1, a[:n] * 2
    swap_then_shift[(1,)](a, b, n, masked)
    np.testing.assert_array_equal([a, b], [expected_a, expected_b])


def test_a_loop_may_swap_the_tensors_that_it_carries():
    @triton.jit
    def fibonacci(out, n):
        i = tl.arange(0, 32)
        previous, current = i * 0, i
        for _ in range(n):
            previous, current = current, previous + current
        tl.store(out + i, previous)

    out = np.zeros(32, np.int32)
    fibonacci[(1,)](out, 10)
    assert out.tolist() == [55 * i for i in range(32)]


@pytest.mark.parametrize("arch", ["native", "avx2"])
@pytest.mark.parametrize("blocks", [(16, 16, 16), (32, 128, 16), (2, 4, 8)])
def test_register_tiles_cover_any_block(arch, blocks):
    if not codegen.runs_here(arch):
        pytest.skip(f"this CPU cannot run {arch}")
    case = matmul_case(blocks=blocks)
    compiled = case.kernel[case.grid](*case.args, **case.constants, arch=arch)
    assert "llvm.intr.fmuladd" in compiled.asm["llvm-mlir"]
    np.testing.assert_allclose(case.out, case.expected, atol=1e-4)


@pytest.mark.parametrize(
    ("arch", "register"), [("avx2", "%ymm"), ("avx512", "%zmm"), ("aarch64", ".4s"), ("riscv64", "vfmacc")]
)
def test_each_arch_multiplies_in_its_own_vectors(arch, register):
    assert register in explored("matmul").with_options(arch=arch).stages["asm"]


@pytest.mark.parametrize("block", [(1, 256), (4, 64)])
def test_a_masked_total_needs_no_masked_store(block):
    @triton.jit
    def row_sums(x, out, rows, n, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
        i, totals = tl.arange(0, ROWS)[:, None], tl.zeros((ROWS, COLUMNS), tl.float32)
        for start in range(0, n, COLUMNS):
            j = start + tl.arange(0, COLUMNS)[None, :]
            inside = (i < rows) & (j < n)
            totals = tl.where(inside, totals + tl.load(x + i * n + j, inside), totals)
        tl.store(out + i, tl.sum(totals, 1)[:, None])

    ex = explore(row_sums)[(1,)](normal(3, 300), normal(4), 3, 300, *block, arch="avx2")
    assert "vaddps" in ex.stages["asm"] and "vmaskmov" not in ex.stages["asm"]


def test_bf16_is_copied_in_vectors_without_bf16_instructions():
    @triton.jit
    def copy(x):
        pointers = x.to(tl.pointer_type(tl.bfloat16)) + tl.arange(0, 512)
        tl.store(pointers + 512, tl.load(pointers))

    assert "x i16>" in explore(copy)[(1,)](normal(512), arch="avx2").stages["llvm-ir"]


def test_fp_fusion_is_the_users_choice():
    @triton.jit
    def residue(x):
        tl.store(x, tl.load(x) * tl.load(x) - tl.load(x + 1))

    def run(**options):
        x = np.array([1 + 2.0**-12, 1 + 2.0**-11], np.float32)
        residue[(1,)](x, **options)
        return x[0]

    assert (run(), run(enable_fp_fusion=False)) == (2.0**-24, 0)


def test_argmax_is_vectorised_and_still_finds_the_first_of_equals():
    @triton.jit
    def first_largest(x, out):
        rows = tl.arange(0, 4)
        tl.store(out + rows, tl.argmax(tl.load(x + rows[:, None] * 512 + tl.arange(0, 512)[None, :]), 1))

    x, out = np.random.default_rng(0).integers(0, 50, (4, 512)).astype(np.float32), np.zeros(4, np.int32)
    compiled = first_largest[(1,)](x, out)
    assert out.tolist() == x.argmax(1).tolist()
    assert re.search(r"fcmp \w+ <\d+ x float>", compiled.asm["llvm-ir"])


@pytest.mark.parametrize("n", [2, 6])
def test_a_branch_stores_a_block_and_sets_a_scalar(n):
    @triton.jit
    def maybe_store(x, out, count, n):
        i = tl.arange(0, 16)
        doubled = 2 * tl.load(x + i)
        if n > 4:
            tl.store(out + i, doubled)
            total = 3 * n
        else:
            total = tl.load(count)
        tl.store(count, total + 1)

    x, out, count = np.arange(16, dtype=np.float32), np.zeros(16, np.float32), np.array([7], np.int32)
    maybe_store[(1,)](x, out, count, n)
    assert out.tolist() == (2 * x * (n > 4)).tolist()
    assert count[0] == (19 if n > 4 else 8)


def test_a_scalar_loop_may_carry_a_float_maximum():
    @triton.jit
    def largest(x, out):
        best = tl.load(x)
        for i in range(1, 128):
            best = tl.maximum(best, tl.load(x + i))
        tl.store(out, best)

    x, out = normal(128), np.zeros(1, np.float32)
    x[[0, 77]] = np.nan
    largest[(1,)](x, out)
    assert out[0] == np.nanmax(x)


def test_an_assertion_in_a_sweep_names_the_first_element_that_fails():
    @triton.jit(debug=True)
    def look_up(ids, table, out):
        i = tl.arange(0, 256)[None, :]
        row = tl.load(ids + i // 48)
        tl.device_assert(row < 4, "no such row")
        tl.store(out + i, tl.load(table + row * 48 + i % 48))

    ids, table, out = np.array([3, 0, 2, 2, 1, 0], np.int32), normal(4, 48), np.zeros(256, np.float32)
    compiled = look_up[(1,)](ids, table, out, sanitize_memory=False, sanitize_overflow=False)
    assert "scf.while" in compiled.asm["linalg"]
    np.testing.assert_array_equal(out, table[ids].ravel()[:256])
    ids[2] = 1 << 20
    with pytest.raises(KernelError, match=r"no such row.*idx \(0,  96\)"):
        look_up[(1,)](ids, table, out, sanitize_memory=False, sanitize_overflow=False)


def test_a_long_unrolled_loop_is_cut_into_functions_that_pass_on_its_state():
    @triton.jit
    def unrolled(x, out, n, rounds):
        i = tl.arange(0, 16)
        block, total = tl.zeros((16,), tl.float32), 0.0
        for _ in range(rounds):
            for u in tl.static_range(26):
                block = tl.load(x + u * 16 + i, i < n, 1.0) - block
                total += tl.sum(block)
                tl.store(out + u * 16 + i, block + total)

    x, out = np.random.default_rng(0).integers(0, 9, (26, 16)).astype("f4"), np.zeros((26, 16), "f4")
    assert "@unrolled.part" in unrolled[(1,)](x, out, 11, 2).asm["llvm-ir"]
    block, total, expected = 0, 0, []
    for row in [*np.where(np.arange(16) < 11, x, 1)] * 2:
        block = row - block
        total += block.sum()
        expected.append(block + total)
    np.testing.assert_array_equal(out, expected[26:])


def test_a_sweep_may_load_at_many_points_of_a_long_unrolled_chain():
    @triton.jit
    def taps(x, out, step, n):
        i = tl.arange(0, 32)
        place, total = i, 0.0
        for _ in tl.static_range(7):
            for _ in tl.static_range(80):
                place += step
            total += tl.load(x + place % n)
        tl.store(out + i, total)

    x, out = np.arange(50, dtype=np.float32), np.zeros(32, np.float32)
    taps[(1,)](x, out, 3, 50, sanitize_overflow=False)
    assert out.tolist() == [sum((i + 240 * tap) % 50 for tap in range(1, 8)) for i in range(32)]


def test_a_checked_sum_keeps_its_order_and_survives_a_unit_dimension():
    @triton.jit
    def total(x):
        row = tl.sum(tl.load(x + tl.arange(0, 32)[None, :]), 0)
        tl.store(x, tl.sum(row))

    x = np.array([2**30, 1 - 2**30] * 16, np.int32)
    total[(1,)](x, debug=True)
    assert x[0] == 16
