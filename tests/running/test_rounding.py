"""A tolerance follows what the kernel rounds to and adds up, and no large element excuses a small one."""

import re

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from explorer.running.comparing import bias, compare, swamped
from explorer.running.rounding import loosest
from tests.classic_bugs import BUGS
from tests.explorations import explored, line_of
from tests.kernels import normal


def loosest_of(ex):
    roundings = ex.variant.specialisation.roundings(ex.compile())
    return {name: loosest(causes) for name, causes in roundings.items()}


@triton.jit(noinline=True)
def narrowed(value):
    return value.to(tl.float16).to(tl.float32)


@triton.jit
def several(x, wide, narrow, called, scratch, reloaded, chosen, n):
    value, rounded = tl.load(x).to(tl.float32), 0.0
    for _ in range(n):
        value *= 3
        rounded = value.to(tl.bfloat16).to(tl.float32)
    tl.store(wide, value)
    tl.store(narrow, rounded)
    tl.store(called, narrowed(value))
    tl.store(scratch, value)
    tl.store(reloaded, tl.load(scratch))
    tl.store(chosen, tl.where(rounded > 0, value, 0))


@pytest.mark.versions
def test_each_array_gets_the_tolerance_of_what_is_rounded_on_the_way_to_it():
    x, scratch, (wide, narrow, called, reloaded, chosen) = (
        np.ones(1, ml_dtypes.bfloat16),
        np.ones(1, np.float16),
        normal(5, 1),
    )
    found = loosest_of(explore(several)[(1,)](x, wide, narrow, called, scratch, reloaded, chosen, 2))
    rtols = {"wide": 1e-4, "narrow": 4e-2, "called": 1e-2, "reloaded": 1e-2, "chosen": 1e-4}
    assert {name: found[name].rtol for name in rtols} == rtols
    assert found["narrow"].cause == f"test_rounding.py:{line_of(several, 'bfloat16')} rounds to bfloat16"


@triton.jit
def scale(x, out, factor):
    tl.store(out + tl.arange(0, 128), tl.load(x + tl.arange(0, 128)).to(tl.float32) * factor)


def test_a_narrow_input_excuses_nothing_but_a_narrow_expected_array_does():
    x = normal(128, dtype=ml_dtypes.bfloat16)
    wide, rounded = x.astype(np.float32), (x.astype(np.float32) * 3).astype(x.dtype)

    def run(expected, factor):
        return explore(scale, expect={"out": expected})[(1,)](x, wide * 0, factor).run()

    assert run(wide * 3, 3.002).verdict == run(wide * 2, 2.06).verdict == "mismatch"
    assert "`expect` gives it as bfloat16" in run(rounded, 3.0).message
    assert "only bfloat16 values" in run(rounded.astype(np.float32), 3.0).message


def test_a_pass_that_loses_precision_is_not_excused_by_its_own_rounding():
    def through_half(text):
        narrowing = r"%wide = \2\n%half = arith.truncf %wide : \3 to tensor<256xf16>\n\1 = arith.extf %half"
        return re.sub(
            r"(%\w+) = (arith.addf .* : (\S+)) loc.*", narrowing + r" : tensor<256xf16> to \3", text
        )

    assert explored().with_pass(through_half, after="cse#1").run().verdict == "mismatch"


@triton.jit
def total(x, out, n, BLOCK: tl.constexpr):
    sums = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, n, BLOCK):
        sums += tl.load(x + start + tl.arange(0, BLOCK))
    tl.store(out, tl.sum(sums))


@pytest.mark.versions
@pytest.mark.parametrize("block", [2, 32768])
def test_a_long_sum_is_right_in_strict_order_and_wrong_without_a_hundredth_of_its_terms(block):
    x = np.full(32768, 0.1, np.float32)

    def run(expected):
        return explore(total, expect={"out": expected})[(1,)](
            x, x[:1] * 0, x.size, block, preset="reference"
        ).run()

    result = run(x.sum())
    assert (
        result.ok
        and not result.warnings
        and f"adds up {max(block, 32768 // block):,} terms" in result.message
    )
    assert run(x.sum() * 1.01).verdict == "mismatch"


@pytest.mark.versions
@pytest.mark.parametrize("target", ["cuda:90", "cuda:100"])
def test_tf32_is_noticed(target):
    found = loosest_of(explored("matmul", target))
    assert (found["out"].rtol, found["a"].rtol) == (1e-2, 1e-4) and "TF32" in found["out"].cause


def count_wrong(actual, expected, rtol=1e-4):
    return compare("x", actual, expected, rtol, None, None).count


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 1e-4), (ml_dtypes.bfloat16, 4e-2)])
@pytest.mark.parametrize("large", [-1e9, -1e4 + normal(1000), 1e6 * (2 + abs(normal(1000)))])
@pytest.mark.parametrize("small", [1, 400])
def test_no_large_element_excuses_a_small_one(dtype, rtol, large, small):
    expected = np.where(np.arange(1000) < small, 1 + abs(normal(1000, seed=1)), large).astype(dtype)
    actual = expected.copy()
    actual[:small] *= dtype(1.2)
    assert count_wrong(actual, expected, rtol) == small


@pytest.mark.parametrize("size", [1e-6, 1, 1e3])
@pytest.mark.parametrize("seed", range(5))
def test_terms_that_cancel_are_no_mismatch_at_any_scale(size, seed):
    a, b = normal(96, 512, seed=seed) * np.float32(size), normal(512, 96, seed=seed + 9)
    in_order = np.cumsum(a[:, :, None] * b, axis=1, dtype=np.float32)[:, -1]
    assert count_wrong(in_order, a.astype(np.float64) @ b) == 0


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float16, 1e-2), (ml_dtypes.bfloat16, 4e-2)])
def test_a_large_narrow_array_keeps_its_room_though_it_has_few_distinct_values(dtype, rtol):
    """As attention does, the product rounds its weights on the way."""
    weights, values = abs(normal(2048, 256)), normal(256, 64, seed=1)
    actual = (weights.astype(dtype).astype(np.float32) @ values).astype(dtype)
    comparison = compare("x", actual, weights @ values, rtol, None, None)
    assert comparison.count == 0 and comparison.atol > rtol * np.median(abs(weights @ values)) / 2
    assert bias(comparison) == 0 and not swamped(comparison).any()


@triton.jit
def scaled(x, factors, out):
    i = tl.arange(0, 256)
    tl.store(out + i, tl.load(x + i) * tl.load(factors + i))


def test_small_elements_that_only_the_errors_of_large_ones_excuse_are_doubted():
    is_small = np.arange(256) < 50
    x = np.where(is_small, 1, 1e6 * (2 + abs(normal(256)))).astype(np.float32)
    launch = explore(scaled, expect={"out": x})[(1,)]
    right, wrong = (launch(x, np.where(is_small, f, np.float32(1.000001)), x * 0).run() for f in (1, 2))
    assert right.ok and not right.warnings
    assert "in 50 of 256 elements" in wrong.warnings[0] and "suits the large" in wrong.warnings[0]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_an_expected_value_that_the_output_cannot_hold_is_doubted(dtype):
    x = np.where(np.arange(256) == 7, np.float32(300), 2)
    result = explore(scaled, expect={"out": x * x})[(1,)](x, x, np.zeros(256, dtype)).run()
    assert result.ok and "out overflows in 1 of 256 elements, first at out[7]" in result.warnings[0]


def test_a_mismatch_says_when_it_may_be_rounding_alone():
    x = normal(1024)
    x -= x.mean()

    def message(expected):
        result = explore(total, expect={"out": expected})[(1,)](x, x[:1] * 0 + 1, x.size, 2).run()
        assert result.verdict == "mismatch"
        return result.message

    assert "rounding alone" in message(x.sum(dtype=np.float64)) and "rounding" not in message(0.01)


def test_noise_that_the_interpreter_shares_is_a_warning_and_an_edits_error_is_not():
    x = normal(1024)
    ex = explore(total)[(1,)](x - x.mean(), np.ones(1, np.float32), x.size, 1024, preset="reference")
    result = ex.run()
    assert result.ok and "last place" in result.warnings[0] and not result.comparisons[0].count
    biased = ex.after("cse#1").replace("dense<0.000000e+00>", "dense<1.000000e-05>")
    assert ex.edited("cse#1", biased).run().verdict == "mismatch"


def test_a_narrow_input_is_no_hint_of_rounding():
    assert "rounding" not in BUGS["small_error_from_a_narrow_input"].explored(buggy=True).run().message
