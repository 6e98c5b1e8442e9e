"""The vectorised functions keep the bounds that docs/cpu-backend.md states."""

import math

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BOUNDS = {"exp": 1.5, "exp2": 1.5, "log": 1.5, "log2": 2, "tanh": 2, "erf": 2, "sin": 2, "cos": 2}
SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan, 1, -1, 1e-45, 3.4028235e38, 88.72283, 88.72284, -103.97]
NEAREST_TO_A_QUARTER_TURN = [16367173 * 2.0**72, 10741887 * 2.0**11, 252.89821]


@triton.jit
def apply(x, out, NAME: tl.constexpr):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + i, getattr(libdevice, NAME)(tl.load(x + i)))


def errors_in_ulp(name, x):
    out = np.empty_like(x)
    compiled = apply[(x.size // 1024,)](x, out, name)
    assert f"{name}f@PLT" not in compiled.asm["asm"]  # No call to libm.
    exact = (getattr(np, name) if name != "erf" else np.vectorize(math.erf))(x.astype(np.float64))
    rounded = exact.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(out[~finite], rounded[~finite])
    np.testing.assert_array_equal(np.signbit(out[rounded == 0]), np.signbit(rounded[rounded == 0]))
    ulp = 2.0 ** np.maximum(np.frexp(exact[finite])[1] - 24, -149)
    return abs(out[finite] - exact[finite]) / np.where(exact[finite] == 0, 2.0**-149, ulp)


@pytest.mark.parametrize("name", BOUNDS)
def test_error_bound_and_special_values(name):
    random = np.random.default_rng(0)
    anywhere = random.integers(0, 1 << 32, 1 << 17, np.uint32).view(np.float32)
    x = np.concatenate(
        [anywhere, *(random.uniform(-r, r, 1 << 17).astype(np.float32) for r in (1.5, 5, 150))]
    )
    x[:15] = SPECIAL + NEAREST_TO_A_QUARTER_TURN
    assert errors_in_ulp(name, x).max() <= BOUNDS[name]
