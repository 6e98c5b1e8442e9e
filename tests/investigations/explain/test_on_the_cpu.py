"""Scalar loops and element-by-element accesses, each with the kernel that its advice leads to."""

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice

from explorer import explore
from tests.explorations import explored, line_of
from tests.investigations.explain.cures import found

X = np.linspace(1, 2, 2048, dtype=np.float32)


@triton.jit
def compute(x, out, n, N: tl.constexpr, CURED: tl.constexpr):
    i = tl.arange(0, 256)
    v = tl.load(x + i)
    if CURED:
        power = tl.exp2(v * tl.log2(v))
        wide = tl.exp(v)
        scanned = tl.cumsum(v.reshape(16, 16), 0)
        place = tl.min(tl.where(v == tl.max(v), i, 256))
        quotient = i // N
        total = tl.sum(v)
    else:
        power = libdevice.pow(v, v)
        wide = tl.exp(v.to(tl.float64))
        scanned = tl.cumsum(v.reshape(16, 16), 1)
        place = tl.argmax(v, 0)
        quotient = i // n
        total = 0.0
        for j in range(n):
            total += tl.load(x + j)
    tl.store(out + i, power)
    tl.store(out + 256 + i, wide)
    tl.store(out + 512 + i, scanned.reshape(256))
    tl.store(out + 768 + i, quotient)
    tl.store(out + 1024, place + total)


def test_each_scalar_loop_has_its_cause_and_its_cure():
    launch = explore(compute)[(1,)]
    said = {each.line: each.message for each in found(launch(X, X.copy(), 100, 100, False), "not-vectorised")}
    causes = {
        "libdevice.pow": "powf",
        "float64": "C library's exp.",
        "16), 1)": "scan",
        "tl.argmax": "tl.argmax",
        "i // n": "divides integers",
        "range(n)": "one number on each trip",
    }
    assert said.keys() == {line_of(compute, fragment) for fragment in causes}
    assert all(cause in said[line_of(compute, fragment)] for fragment, cause in causes.items())
    assert not launch(X, X.copy(), 100, 100, True).explain().findings


def test_any_other_scalar_loop_has_llvms_reason():
    ex = explored("matmul", blocks=(32, 32, 16)).without("vectorize-matmul")
    (finding,) = found(ex, "not-vectorised")
    assert "reorder floating-point" in finding.message and "vectorize-matmul#1" in finding.advice


def test_the_reference_preset_is_one_finding():
    (finding,) = found(explored().with_options(preset="reference"), "not-vectorised")
    assert finding.line is None and 'preset="fast"' in finding.advice


@triton.jit
def fetch(x, ids, out, n, CURED: tl.constexpr):
    i, rows, columns = tl.arange(0, 256), tl.arange(0, 16)[:, None], tl.arange(0, 16)[None, :]
    if CURED:
        total = tl.load(x + tl.load(ids + rows) * 16 + columns).reshape(256)
        total += tl.load(x + rows * 32 + columns, columns < n).reshape(256)
        total += tl.load(x + i, i < n)
        total += tl.where(i % 2 == 0, tl.load(x + i), 0.0)
    else:
        total = tl.load(x + tl.load(ids + i // 16) * 16 + i % 16)
        total += tl.load(x + i // n * 32 + i % n)
        total += tl.load(x + tl.minimum(i, n))
        total += tl.load(x + i, i % 2 == 0)
    tl.store(out + i, total)


@pytest.mark.versions
def test_each_scalar_access_has_its_cause_and_its_cure():
    launch, ids = explore(fetch)[(1,)], np.zeros(16, np.int32)
    findings = found(launch(X, ids, X.copy(), 12, False).without("sweep-contiguous-runs"), "scalar-access")
    causes = {"ids + i": "from memory", "i // n": "`n` is 12", "tl.minimum": "clamped", "== 0)": "not a box"}
    for fragment, cause in causes.items():
        assert any(each.line == line_of(fetch, fragment) and cause in each.message for each in findings)
    assert not launch(X, ids, X.copy(), 12, True).explain().findings


def test_a_load_that_is_swept_in_runs_is_no_finding():
    findings = found(explore(fetch)[(1,)](X, np.zeros(16, np.int32), X.copy(), 12, False), "scalar-access")
    assert {each.line for each in findings} == {line_of(fetch, "tl.minimum"), line_of(fetch, "== 0)")}


def test_a_guard_that_holds_is_no_finding():
    launched = explore(fetch)[(1,)](X, np.zeros(16, np.int32), X.copy(), 512, False)
    findings = found(launched.without("sweep-contiguous-runs"), "scalar-access")
    assert findings and line_of(fetch, "i // n") not in {each.line for each in findings}
