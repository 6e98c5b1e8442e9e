"""Each reason that a load is not pipelined, and that its advice gives the loop asynchronous copies."""

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from tests.investigations.explain.cures import at, found


@triton.jit
def product(a, b, c, table, K, FORM: tl.constexpr):
    m, k = tl.arange(0, 32), tl.arange(0, 32)
    total, previous, current = tl.zeros((32, 32), tl.float32), 0, 0
    for start in range(0, K, 32):
        first = start
        if FORM == "indirect":
            first = tl.multiple_of(tl.load(table + start // 32), 32)
        if FORM == "printing":
            tl.device_print("at", start)
        if FORM == "lagging":
            first, previous, current = previous * 32, current, start // 32 + 2
        right = tl.load(b + (start + k[:, None]) * 32 + m[None, :])
        if FORM == "branching":
            if start % 64 == 0:
                total = tl.dot(tl.load(a + m[:, None] * K + start + k[None, :]), right, total)  # Guarded.
        else:
            left = tl.load(a + m[:, None] * K + first + k[None, :], FORM != "masked" or start % 64 == 0)
            total = tl.dot(left, right, total)
    tl.store(c + m[:, None] * 32 + m[None, :], total)


@triton.jit
def product_by_while(a, c, K):
    tile = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    total, start = tl.zeros((32, 32), tl.float32), 0
    while start < K:
        left = tl.load(a + start * 32 + tile)
        total = tl.dot(left, left, total)
        start += 32
    tl.store(c + tile, total)


@triton.jit
def total_of(x, out, n, STAGES: tl.constexpr):
    total = tl.zeros((1024,), tl.float32)
    for start in tl.range(0, n, 1024, num_stages=STAGES):
        total += tl.load(x + start + tl.arange(0, 1024), start + tl.arange(0, 1024) < n, 0.0)
    tl.store(out + tl.arange(0, 1024), total)


HALVES, FLOATS = np.ones(1 << 14, np.float16), np.zeros(1024, np.float32)


def launched(form="plain", K=256, target="cuda:80", **options):
    return explore(product, target)[(1,)](HALVES, HALVES, FLOATS, np.zeros(8, np.int32), K, form, **options)


def copied_ahead(ex):
    return {access.place.line for access in ex.accesses() if "async_copy" in access.operation}


@pytest.mark.versions
@pytest.mark.parametrize(
    ("slow", "fragment", "said", "cure"),
    [
        ({"K": 255}, "left =", "`K` (now 255) is a multiple of 16", {}),
        ({"num_stages": 1}, "left =", "num_stages is 1", {}),
        ({"form": "lagging"}, "left =", "hands a value on", {}),
        ({"form": "branching"}, "Guarded", "condition as a mask", {"form": "masked"}),
        ({"form": "branching"}, "right =", "What uses it", {"form": "masked"}),
    ],
)
def test_following_the_advice_pipelines_the_load(slow, fragment, said, cure):
    before, after = launched(**slow), launched(**cure)
    finding = at(found(before, "not-pipelined"), product, fragment)
    assert said in str(finding) and finding.line not in copied_ahead(before)
    assert not found(after, "not-pipelined") and len(copied_ahead(after)) == 2


@pytest.mark.versions
def test_a_print_is_blamed_only_where_this_triton_stops_at_it():
    ex = launched("printing")
    findings = found(ex, "not-pipelined")
    assert len(findings) == 2 - len(copied_ahead(ex))
    assert all("device_print" in finding.message for finding in findings)


def test_a_loaded_address_is_no_fault_in_itself():
    ex = launched("indirect", num_stages=2)
    assert not found(ex, "not-pipelined") and len(copied_ahead(ex)) == 2


def test_only_the_load_that_is_left_out_is_named():
    assert len(found(launched(K=255), "not-pipelined")) == len(copied_ahead(launched(K=255))) == 1
    assert str(launched(K=255).accesses()).count("cannot pipeline") == 1


@triton.jit
def wide_product(a, b, c, K, row, column, TWICE: tl.constexpr):
    m, k = tl.arange(0, 64), tl.arange(0, 32)
    total = tl.zeros((64, 64), c.dtype.element_ty)
    for start in range(0, K, 32):
        tile = b + (start + k[:, None]) * row + m[None, :] * column
        right = tl.load(tile)
        total = tl.dot(tl.load(a + m[:, None] * K + start + k[None, :]), right, total, out_dtype=total.dtype)
        if TWICE is not None:
            again = right if TWICE == "shared" else tl.load(tile, eviction_policy="evict_first")
            tl.store(c + k[:, None] * 64 + m[None, :], tl.dot(again, tl.full((64, 64), 1, tl.float16)))
    tl.store(c + m[:, None] * 64 + m[None, :], total)


@pytest.mark.versions
def test_bytes_must_lie_along_the_summed_axis():
    def launch(*strides):
        a, c = HALVES.view(np.int8), np.zeros(4096, np.int32)
        return explore(wide_product, "cuda:90")[(1,)](a, a, c, 256, *strides, None)

    assert "column by column" in at(found(launch(64, 1), "not-pipelined"), wide_product, "right =").advice
    assert not found(launch(1, 256), "not-pipelined") and len(copied_ahead(launch(1, 256))) == 2


def test_a_tile_that_two_products_lay_out_differently_is_loaded_twice():
    launch = explore(wide_product, "hip:gfx942")[(1,)]
    arguments = HALVES, HALVES, np.zeros(4096, np.float32), 256, 64, 1
    assert "2 products" in found(launch(*arguments, "shared"), "not-pipelined")[0].message
    assert not found(launch(*arguments, "apart"), "not-pipelined")


def test_a_pass_that_is_off_is_named():
    findings = found(launched().without("tritongpu-pipeline"), "not-pipelined")
    assert len(findings) == 2 and "tritongpu-pipeline#1 is off" in findings[0].message


def test_a_while_loop_is_not_pipelined():
    (finding,) = found(explore(product_by_while, "cuda:90")[(1,)](HALVES, FLOATS, 256), "not-pipelined")
    assert "range" in finding.advice and "scf.while" in finding.evidence[1].text


def test_a_loop_without_a_product_counts_only_if_it_asks_for_stages():
    launch = explore(total_of, "cuda:80")[(1,)]
    assert not found(launch(HALVES, FLOATS, 4001, None), "not-pipelined")
    assert "`n` (now 4,001)" in found(launch(HALVES, FLOATS, 4001, 3), "not-pipelined")[0].advice
    assert not found(launch(HALVES, FLOATS, 4096, 3), "not-pipelined")


@pytest.mark.versions
def test_amd_has_its_own_scheduler():
    assert len(found(launched(target="hip:gfx942", num_stages=1), "not-pipelined")) == 2
    assert "`K` (now 255)" in found(launched(K=255, target="hip:gfx942"), "not-pipelined")[0].advice
    assert not found(launched(target="hip:gfx942", num_stages=2), "not-pipelined")


@triton.jit
def unrolled(a, b, c, K, STAGES: tl.constexpr):
    tile = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    total = tl.zeros((32, 32), tl.float32)
    for k in tl.range(K, num_stages=STAGES, loop_unroll_factor=2):
        total = tl.dot(tl.load(a + k * 1024 + tile), tl.load(b + k * 1024 + tile), total)
    tl.store(c + tile, total)


def test_the_trips_that_unrolling_leaves_over_are_not_a_finding():
    a = np.ones((8, 32, 32), np.float16)
    ex = explore(unrolled, "cuda:80")[(1,)](a, a, np.zeros((32, 32), np.float32), 8, 3)
    assert not found(ex, "not-pipelined")
    assert "is 1" in found(ex.with_options(STAGES=1), "not-pipelined")[0].message
