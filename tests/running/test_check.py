"""The verdict of a run: what is compared, how closely, and what is said."""

import threading

import ml_dtypes
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

from explorer import explore
from explorer.running import references
from explorer.running.comparing import compare, usual_rtol
from tests.explorations import explored, subtract_instead
from tests.kernels import add, add_case, normal, softmax_case

NAN, INF = float("nan"), float("inf")


def wrong(actual, expected, dtype=np.float32, rtol=None, atol=None):
    usual = usual_rtol(np.dtype(dtype).name, [])
    return compare("x", np.array(actual, dtype), np.array(expected), usual, rtol, atol).wrong.tolist()


def test_nans_and_infinities_match_only_themselves():
    assert wrong([NAN, INF, -INF, -0.0], [NAN, INF, -INF, 0.0]) == [False] * 4
    assert wrong([NAN, 1, INF, 3e38, INF], [1, NAN, -INF, INF, NAN], rtol=10) == [True] * 5


def test_tolerances_follow_the_type_and_zero_is_exact():
    assert wrong([1.00001, 1.01], [1.0, 1.0]) == [False, True]
    assert wrong([1.01, 1.2], [1.0, 1.0], ml_dtypes.bfloat16) == [False, True]
    assert wrong([1.0000001], [1.0], rtol=0) == wrong([1.0000001], [1.0], atol=0) == [True]
    assert wrong([2**60 + 1, 7], [2**60, 7], np.int64) == [True, False]
    assert wrong([5], [5.4], np.int32) == [True]


def test_the_absolute_tolerance_follows_the_typical_value():
    assert wrong([0, 0, 0], [1e-9, 2e-9, 3e-9]) == [True] * 3
    assert wrong([1e30, 0, 0], [1e30, 1, 1]) == [False, True, True]
    assert wrong([100, 100, 1e-4], [100, 100, 0]) == [False] * 3


def test_a_mismatch_names_the_array_the_count_the_first_index_and_both_values():
    x = np.ones((2, 4), np.float32)
    expected = x * 2
    expected[1, 2:] = 7
    result = explore(add, expect={"out": expected})[(1,)](x, x, x * 0, 8, BLOCK=8).run()
    assert (result.verdict, result.ok, result.max_error) == ("mismatch", False, 5)
    assert (
        "out is wrong in 2 of 8 elements. The first is out[1, 2] = 2.0, where 7.0 is expected"
        in result.message
    )
    assert result.comparisons[0].wrong.tolist() == (expected == 7).tolist()


def test_an_array_that_changed_and_is_not_expected_is_listed():
    x = normal(4)
    result = explore(add, expect={"x": x})[(1,)](x, x.copy(), x * 0, 4, BLOCK=4).run()
    assert result.not_compared == ("out",)
    assert "not compared: out" in result.message
    assert "shows little" in result.message


def test_a_function_gets_the_kind_of_array_that_was_passed():
    x = torch.randn(4, dtype=torch.bfloat16)
    ex = explore(add, expect=lambda x, y, n, **_: {"out": x.add(y)[:n]})[(1,)](x, x, x * 0, 4, BLOCK=4)
    result = ex.run(rtol=0)
    assert (result.verdict, result.reference) == ("match", "PyTorch (from expect)")
    assert result.outputs["out"].dtype == ml_dtypes.bfloat16


@pytest.mark.versions
def test_without_expect_the_interpreter_is_the_reference_and_runs_once(monkeypatch):
    calls, interpret = [], references.interpret
    monkeypatch.setattr(references, "interpret", lambda *args: calls.append(1) or interpret(*args))
    case = add_case()
    ex = explore(add)[case.grid](*case.args, **case.constants)
    assert "matches Triton's interpreter" in ex.run().message
    assert ex.with_options(preset="reference").run().ok
    result = ex.with_pass(subtract_instead, after="cse#1").run()
    assert result.verdict == "mismatch"
    assert "either may be at fault" in result.message
    assert len(calls) == 1


@pytest.mark.versions
def test_the_interpreter_takes_floats_closures_and_constexpr_functions():
    OFFSET = tl.constexpr(3)

    @triton.constexpr_function
    def squared(n):
        return n * n

    @triton.jit
    def kernel(out, factor, SIDE: tl.constexpr = 2):
        lanes = tl.arange(0, squared(SIDE))
        tl.store(out + lanes, factor.to(tl.float16) * (lanes + OFFSET).sum())

    result = explore(kernel)[(1,)](np.zeros(4, np.float32), 0.5).run()
    assert (result.verdict, result.outputs["out"][0]) == ("match", 9)


def test_where_the_interpreter_cannot_run_the_verdict_is_unchecked():
    lock = threading.Lock()  # It cannot be sent to the interpreter's process.

    @triton.jit
    def kernel(x, UNUSED: tl.constexpr):
        tl.store(x, libdevice.cbrt(tl.load(x)))

    result = explore(kernel)[(1,)](np.array([8], np.float32), lock).run()
    assert (result.verdict, result.ok, result.outputs["x"][0]) == ("unchecked", False, pytest.approx(2))
    assert "gave no reference" in result.message and "Pass `expect`" in result.message


@pytest.mark.parametrize("settings", [{"rtol": -1}, {"atol": NAN}, {"rtol": "loose"}, {"timeout": 0}])
def test_a_senseless_tolerance_or_timeout_is_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        explored().run(**settings)


@pytest.mark.versions
@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_the_interpreter_judges_arithmetic_and_conversions_of_small_floats(dtype):
    @triton.jit
    def widened(x, out):
        tl.store(out, tl.load(x).to(tl.float32) * 3)

    x = np.full(8, 1.5, dtype)
    result = explore(add)[(1,)](x, x, np.zeros_like(x), 8, BLOCK=8).run()
    assert result.ok, result
    assert result.outputs["out"].tolist() == [3] * 8
    assert explore(widened)[(1,)](x, np.zeros(1, np.float32)).run().ok


def test_a_match_with_the_interpreter_says_what_it_shows_and_is_no_warning():
    case = add_case()
    result = explore(add)[case.grid](*case.args, **case.constants).run()
    assert result.headline(brief=True).startswith("matches Triton's interpreter") and not result.warnings
    assert "not that the kernel is" in result.caveats and 'expect={"out": ...}' in result.message


def test_a_launch_that_changes_nothing_or_writes_nan_is_doubted():
    x, untouched = np.float32([1, INF, 3, 4]), np.full(4, NAN, np.float32)

    def warnings(y, n):
        result = explore(add)[(1,)](x, y, untouched.copy() if n < 4 else x * 1, n, BLOCK=4).run()
        assert result.ok
        return " ".join(result.warnings)

    assert "changed no array" in warnings(x, 0)
    assert warnings(x, 2) == ""
    assert warnings(-x, 4) == "out is NaN in 1 of 4 elements, first at out[1]."
    idle = explore(add, expect={"out": x + x})[(1,)](x, x, np.zeros_like(x), 0, BLOCK=4).run()
    assert (idle.verdict, idle.warnings) == ("mismatch", ("The launch changed no array.",))


def test_a_setting_that_breaks_the_kernel_is_doubted_and_one_that_does_not_is_not():
    case = softmax_case(rows=2, width=50)
    ex = explore(case.kernel)[case.grid](*case.args, **case.constants)
    broken, roomy = ex.with_options(BLOCK=32).run(), ex.with_options(BLOCK=128).run()
    assert broken.ok and "With BLOCK=32, out differs from what the launch as written" in broken.warnings[0]
    assert ex.with_options(BLOCK=32).bisect().status == broken.status != roomy.status
    assert roomy.ok and not roomy.warnings


def test_a_step_that_the_preset_leaves_off_warns_only_beside_one_switched_on():
    plain = explored("add").with_options(preset="reference")
    assert "extrema-to-selects" not in plain.without("cse").run().message
    assert "With extrema-to-selects off" in plain.with_enabled("llvm-O3").run().message
    assert "With define-edge-cases off" in plain.without("define-edge-cases").run().message
