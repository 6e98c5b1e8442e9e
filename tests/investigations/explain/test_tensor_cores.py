"""Each reason that a product misses the tensor cores, checked against the instructions in the final code."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from tests.investigations.explain.cures import at, found

NEWEST = {
    "cuda:80": r"\bmma\.sync",
    "cuda:90": r"\bwgmma\.mma_async",
    "cuda:100": r"\btcgen05\.mma",
    "cuda:120": r"\bmma\.sync",
    "hip:gfx942": r"\bv_mfma",
    "hip:gfx1100": r"\bv_wmma",
}


@triton.jit
def product(a, b, c, M: tl.constexpr, K: tl.constexpr, PRECISION: tl.constexpr):
    m, n, k = tl.arange(0, M), tl.arange(0, 16), tl.arange(0, K)
    left, right = tl.load(a + m[:, None] * K + k[None, :]), tl.load(b + k[:, None] * 16 + n[None, :])
    tl.store(c + m[:, None] * 16 + n[None, :], tl.dot(left, right, input_precision=PRECISION))


def launched(target, dtype=np.float16, M=64, K=16, PRECISION=None, **options):
    a = np.ones(2048, dtype)
    return explore(product, target)[(1,)](a, a, np.zeros(1024, np.float32), M, K, PRECISION, **options)


def uses_newest(ex, target):
    return bool(re.search(NEWEST[target], ex.stages["ptx" if "cuda" in target else "amdgcn"]))


@pytest.mark.versions
@pytest.mark.parametrize(
    ("target", "slow", "said", "cure"),
    [
        ("cuda:80", {"dtype": np.float32, "PRECISION": "ieee"}, "tf32x3", {"PRECISION": "tf32x3"}),
        ("cuda:120", {"dtype": np.float64}, "of f64", {"dtype": np.float16}),
        ("cuda:90", {"M": 32}, "32 rows", {"M": 64}),
        ("cuda:90", {"num_warps": 2}, "num_warps=4", {"num_warps": 4}),
        ("cuda:100", {"M": 16}, "tcgen05.mma", {"M": 64}),
        ("hip:gfx942", {"M": 2, "K": 4}, "at least 16", {"M": 16, "K": 16}),
        ("hip:gfx1100", {"dtype": np.float32}, "tl.float16", {"dtype": np.float16}),
    ],
)
def test_following_the_advice_gives_the_newest_instruction(target, slow, said, cure):
    before, after = launched(target, **slow), launched(target, **slow | cure)
    assert said in str(at(found(before, "no-tensor-cores"), product, "tl.dot"))
    assert not uses_newest(before, target)
    assert uses_newest(after, target) and not found(after, "no-tensor-cores")


def test_a_pass_that_is_off_is_named():
    (finding,) = found(
        launched("cuda:90", np.float32).without("tritongpu-accelerate-matmul"), "no-tensor-cores"
    )
    assert "tritongpu-accelerate-matmul#1 is off" in finding.message


def test_doubles_have_no_newer_kind_to_miss():
    ex = launched("cuda:90", np.float64)
    assert "mma.sync" in ex.stages["ptx"] and not found(ex, "no-tensor-cores")
