"""A kernel whose SASS has several functions: its own, one that is not inlined, and a routine of ptxas's."""

import numpy as np
import triton
import triton.language as tl

from tests.kernels import Case


@triton.jit(noinline=True)
def root(a, turns):
    for _ in range(turns):
        a = tl.sqrt(a + 2.0)
    return a


@triton.jit
def with_calls(x, out, divisor, turns, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets)
    for _ in range(turns):
        values = values // divisor + (1 << 60)
    tl.store(out + offsets, values + root(turns * 1.0, 8 * turns).to(tl.int64))


def with_calls_case(programs=1024, turns=50):
    x = np.full(programs * 128, 1 << 60, np.int64)
    expected = x.copy()
    for _ in range(turns):
        expected = expected // 7 + (1 << 60)
    return Case(with_calls, (programs,), (x, np.zeros_like(x), 7, turns), {"BLOCK": 128}, expected + 2)
