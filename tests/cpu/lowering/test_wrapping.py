"""Offsets and masks whose integers wrap, on scalars near the ends of their types, against NumPy."""

import os
import random
import runpy

import numpy as np
import pytest
import triton
import triton.language as tl

from tests.cpu.generated import Tensor

SEEDS = range(int(os.environ.get("WRAPPING_KERNELS", "11")))
TRIES, MEMORY = 400, 4096

# `a`, `b` and `c` have 32 bits, `p` and `q` have 64, and `k` and `n` are small.
SOURCE = """
import triton
import triton.language as tl

@triton.jit
def wide(x):
    return x.to(tl.int64)

@triton.jit
def kernel(scalars, out):
    x = tl.load(scalars + 7).to(tl.pointer_type(tl.int32))
    p, q = tl.load(scalars + 3), tl.load(scalars + 4)
    a, b = tl.load(scalars).to(tl.int32), tl.load(scalars + 1).to(tl.int32)
    c = tl.load(scalars + 2).to(tl.int32)
    k, n = tl.load(scalars + 5).to(tl.int32), tl.load(scalars + 6).to(tl.int32)
    i, j = tl.arange(0, 2)[:, None], tl.arange(0, 8)[None, :]
    pointers, mask = tl.broadcast(x + i * 0 + ({offsets}), {mask})
    tl.store(out + i * 8 + j, tl.load(pointers, mask, -1))
    tl.store(pointers, -2, mask)
"""
OFFSETS = (
    "(j - k) * a",
    "a + j",
    "wide(a + j) * 3 + i",
    "wide(b - j) + wide((i - 1) * a)",
    "wide(a + j) % 1000",
    "wide(a + j) // 24 % 500",
    "(p + j) % 1000",
    "j * (wide(a + j) - wide(b + j) + 1)",
    "(i ^ 1) * 8 + (j - k) * a",
    "(j << 30) + i",
    "p + j * q",
)
MASKS = (
    "(j >= k) & (j <= k)",
    "(j >= k) & (j < n) & (i > 0)",
    "(p + j < q) & (j >= k)",
    "q >= p - j",
    "(wide(b) + j < p) & (j >= k)",
    "(wide(b + j) > wide(c)) & (j >= k)",
    "p + (wide(j) << 60) < q + (wide(j) << 60) + j",
    "(a + j > c) & (j >= k)",
)


def extreme(generator, bits):
    """Near 0, near an end of the type, or near a half or a quarter of it."""
    number = generator.choice((0, 0, 2, 2, 2, 1, -1)) * 2 ** (bits - 2) + generator.randint(-9, 9)
    return (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def in_numpy(expression, scalars):
    names = {
        name: np.array([[value]], np.int64 if name in "pq" else np.int32)
        for name, value in zip("abcpqkn", scalars, strict=True)
    }
    names |= {"i": np.arange(2, dtype=np.int32)[:, None], "j": np.arange(8, dtype=np.int32)[None, :]}
    names = {name: value.view(Tensor) for name, value in names.items()}
    return np.broadcast_to(eval(expression, {"wide": lambda x: x.astype(np.int64)}, names), (2, 8))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_block_touches_the_elements_that_a_gpu_would(seed, tmp_path):
    offsets, mask = OFFSETS[seed % len(OFFSETS)], MASKS[seed % len(MASKS)]
    (tmp_path / "kernel.py").write_text(SOURCE.format(offsets=offsets, mask=mask))
    kernel, generator = runpy.run_path(tmp_path / "kernel.py")["kernel"], random.Random(seed)
    launches = 0
    for _ in range(TRIES):
        scalars = [extreme(generator, bits) for bits in (32, 32, 32, 64, 64)]
        scalars += [generator.randrange(9), generator.randrange(9)]
        places, kept = in_numpy(offsets, scalars).astype(np.int64), in_numpy(mask, scalars)
        lowest = min(places[kept].tolist(), default=0)
        if max(places[kept].tolist(), default=0) - lowest >= MEMORY:
            continue  # The lanes that are kept must lie in one small array.
        x, out = np.arange(MEMORY, dtype=np.int32), np.zeros((2, 8), np.int32)
        origin = np.uint64((x.ctypes.data - 4 * lowest) % 2**64).astype(np.int64)
        kernel[(1,)](np.array([*scalars, origin]), out, preset=("fast", "reference")[seed % 3 == 2])
        case = f"x[{offsets}] where {mask}, on {scalars}"
        assert out.tolist() == np.where(kept, places - lowest, -1).tolist(), case
        assert np.flatnonzero(x < 0).tolist() == np.unique(places[kept] - lowest).tolist(), case
        launches += bool(kept.any())
    assert launches


def test_a_loop_whose_wide_step_wraps_moves_each_lane_by_its_own():
    @triton.jit
    def stepped(out, a, b, rounds):
        i = tl.arange(0, 4)
        total = i.to(tl.int64)
        for _ in range(rounds):
            total += (a + i).to(tl.int64) - (b + i).to(tl.int64)
        tl.store(out + i, total)

    out = np.zeros(4, np.int64)
    stepped[(1,)](out, 2**31 - 2, 2**31 - 7, 2)
    assert out.tolist() == [10, 11, 12 - 2**33, 13 - 2**33]


@pytest.mark.versions
def test_wide_masks_that_cannot_wrap_need_no_second_version():
    @triton.jit
    def tiles(x, start, n):
        i, done = tl.arange(0, 16).to(tl.int64), tl.program_id(0).to(tl.int64) * 64
        tl.store(x + i, 1, start.to(tl.int64) * start + i < n)
        for _ in range(n):
            tl.store(x + done + i, 2, done + i < n)
            done += 16

    linalg = tiles[(1,)](np.zeros(16, np.int32), 3, 2, preset="reference").asm["linalg"]
    assert "scf.if" not in linalg
