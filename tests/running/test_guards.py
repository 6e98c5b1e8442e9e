"""No kernel can damage the user's arrays or process, and a stray access names its argument."""

import gc
import subprocess
import sys
import weakref

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from explorer.running.guards import GuardedInputs
from tests.explorations import line_of
from tests.kernels import add, normal


@triton.jit(do_not_specialize=["source", "destination"])
def move(x, out, source: tl.int64, destination: tl.int64):
    tl.store(out + destination, tl.load(x + source))


@pytest.mark.parametrize(
    ("source", "destination", "named"),
    [
        (0, 10, "wrote outside out, at offset 10 (its elements are at offsets 0 to 9)"),
        (10, -1, "wrote outside out, at offset -1"),
        (0, 2**31, "outside out, at offset 2147483648"),
        (-1_000_000, 0, "outside x, at offset -1000000"),
    ],
)
def test_a_stray_access_names_the_argument_and_the_line(source, destination, named):
    result = explore(move)[(1,)](normal(10), normal(10), source, destination).run()
    assert result.verdict == "error"
    assert named in result.message
    assert f"test_guards.py:{line_of(move, 'tl.store')}" in result.message


def test_a_read_beyond_every_guard_still_names_the_argument():
    result = explore(move)[(1,)](normal(10), normal(10), 2**58, 0).run()
    assert result.verdict == "error"
    assert f"loads x[{2**58}]" in result.message


@pytest.mark.parametrize("dtype", [np.float64, np.float16, ml_dtypes.bfloat16, np.uint8, np.int64])
def test_adding_in_place_one_element_out_is_caught(dtype):
    x, y = np.ones(15, dtype), np.ones(15, dtype)
    assert "wrote outside x" in explore(add)[(1,)](x, y, x, 16, BLOCK=16).run().message


def test_neighbouring_slices_of_one_array_are_guarded_apart():
    whole = normal(20)
    assert "outside out" in explore(move)[(1,)](whole[10:], whole[:10], 0, 10).run().message


def test_arguments_that_alias_keep_aliasing_and_the_users_array_is_untouched():
    @triton.jit
    def relay(first, second, out):
        tl.store(first + 3, 7.0)
        tl.store(out, tl.load(second + 1))

    whole = np.zeros(8, np.float32)
    result = explore(relay)[(1,)](whole, whole[2:], np.zeros(1, np.float32)).run()
    assert result.outputs["out"][0] == result.outputs["second"][1] == 7
    assert not whole.any()


@pytest.mark.parametrize("skip", [0, 1, 12, 37])
def test_an_argument_keeps_its_alignment(skip):
    @triton.jit(do_not_specialize=["x"])
    def low_bits(x, out):
        tl.store(out, (x.to(tl.int64) % 256).to(tl.int32))

    x = normal(64)[skip:]
    assert explore(low_bits, expect={"out": x.ctypes.data % 256})[(1,)](x, np.full(1, -1, np.int32)).run().ok


def test_the_arguments_are_those_of_the_moment_of_the_launch():
    x = np.ones(4, np.float32)
    ex = explore(add, expect=lambda x: {"out": np.add(x, x, out=x)})[(1,)](x, x, x * 0, 4, BLOCK=4)
    x[:] = 5
    ex.run().outputs["x"][:] = 9
    assert ex.run().outputs["out"].tolist() == [2, 2, 2, 2]
    assert ex.run().ok


def test_timing_never_runs_a_kernel_on_its_own_output():
    @triton.jit
    def append(count, out):
        tl.store(out + tl.atomic_add(count, 1) * 100_000, 1.0)

    result = explore(append)[(1,)](np.zeros(1, np.int32), np.zeros(1, np.float32)).run()
    assert (result.verdict, result.outputs["count"][0]) == ("match", 1)
    assert len(result.samples) > 1


def test_empty_grids_and_arrays_run():
    x, nothing = normal(4), np.zeros(0, np.float32)
    assert explore(add, expect={"out": x})[(0,)](x, x, x, 4, BLOCK=4).run().ok
    assert explore(add)[(1,)](nothing, nothing, nothing, 0, BLOCK=4).run().outputs["out"].shape == (0,)


def test_a_read_that_guards_cannot_see_is_reported_with_and_without_debug():
    ex = explore(move, expect={})[(1,)](normal(10), normal(10), 10, 0)
    assert (ex.run().verdict, ex.run().place.line) == ("error", line_of(move, "tl.store"))
    checked = ex.with_options(debug=True)
    assert "check-memory-accesses" in [step.name for step in checked.steps]
    assert checked.run().verdict == "error"
    assert f"test_guards.py:{line_of(move, 'tl.store')}" in checked.run().message


def test_debug_reports_a_race_and_a_failed_assertion():
    @triton.jit
    def claim(out, limit):
        tl.device_assert(tl.program_id(0) < limit, "too many programs")
        tl.store(out, tl.program_id(0))

    def message(limit):
        return explore(claim)[(2,)](np.zeros(1, np.int32), limit, debug=True).run().message

    assert "race" in message(limit=2).lower()
    assert "too many programs" in message(limit=0)


def test_what_a_kernel_prints_is_shown_once(capsys):
    @triton.jit
    def greet(x):
        tl.device_print("value", tl.load(x))

    result = explore(greet)[(1,)](np.array([42], np.int32)).run()
    assert capsys.readouterr().out == result.printed
    assert result.printed.count("42") == 1


def test_a_run_leaves_none_of_its_arrays_in_the_worker():
    inputs = explore(move)[(1,)](normal(10), normal(10), 0, 0).variant.specialisation.inputs
    gc.disable()
    try:
        guarded = GuardedInputs(inputs)
        with guarded.reporting_faults():
            alive = weakref.ref(guarded.call.regions[0])
        del guarded
        assert alive() is None
    finally:
        gc.enable()


LIMITED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (16 << 30, 16 << 30))
from tests.classic_bugs import BUGS
for buggy in (False, True):
    print(BUGS["mask_off_by_one"].explored(buggy, expects=False).run().verdict)
"""


@pytest.mark.thorough
def test_runs_work_in_16_gib_of_address_space():
    done = subprocess.run([sys.executable, "-c", LIMITED], capture_output=True, text=True)
    assert done.stdout.split() == ["match", "error"], done.stderr
