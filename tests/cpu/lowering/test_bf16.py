"""A bf16 keeps its bits wherever it is only moved, and an atomic sum ends whatever it finds."""

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl

SUBNORMALS, NANS = np.arange(1, 33, dtype=np.uint16), 0x7F81 + np.arange(32, dtype=np.uint16)


def bf16(bits):
    return bits.view(ml_dtypes.bfloat16)


@triton.jit(noinline=True)
def first(pointer):
    return tl.load(pointer)


@triton.jit
def moves(x, out, n, tiny: tl.bfloat16):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + (i ^ 1), i * i < n * n))
    carried = tl.load(x)
    for k in range(n):
        tl.store(out + 64 + k, carried)
        carried = tl.load(x + k + 1, k + 1 < n)
    tl.store(out + 128 + i, tl.load(x + i, i < n - 2, tiny))
    tl.store(out + 192, first(x))


@pytest.mark.parametrize("options", [{}, {"preset": "reference"}, {"debug": True}], ids=str)
def test_subnormals_and_signalling_nans_are_moved_as_they_are(options):
    x, out = np.concatenate([SUBNORMALS, NANS]), np.zeros(193, np.uint16)
    moves[(1,)](bf16(x), bf16(out), 64, 2.0**-130, **options)
    assert out.tolist() == [*x[np.arange(64) ^ 1], *x, *x[:62], 8, 8, 1]


def test_atomic_sums_keep_subnormals_and_end_on_a_nan(preset):
    @triton.jit
    def add(totals, terms, old, n):
        i = tl.arange(0, 64)
        tl.store(old + i, tl.atomic_add(totals + i, tl.load(terms + i), i < n))

    x = np.concatenate([SUBNORMALS, NANS])
    totals, old = x.copy(), np.zeros_like(x)
    add[(1,)](bf16(totals), bf16(x), bf16(old), 64, preset=preset)
    assert old.tolist() == x.tolist() and totals[:32].tolist() == (2 * SUBNORMALS).tolist()
    assert np.isnan(bf16(totals[32:])).all()


def test_threads_lose_no_atomic_sum():
    @triton.jit
    def count(totals):
        tl.atomic_add(totals + tl.arange(0, 512), 1.0)

    totals = np.zeros(512, ml_dtypes.bfloat16)
    count[(250,)](totals)
    assert (totals == 250).all()
