"""Every CPU run is checked for stray accesses, races and bad casts, and a second run says if they matter."""

import functools
import re
import threading
from pathlib import Path

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from explorer.cpu.runtime import Kernel, memory_checks
from explorer.cpu.runtime.memory_checks import Fault
from explorer.investigations.base import Status
from explorer.ir.listing import Listing
from explorer.running import instrumented
from explorer.running.examining import Launched
from explorer.running.instrumented import InstrumentedBuild
from explorer.running.launching import _name_loops
from explorer.targets.cpu import CpuTarget
from tests.classic_bugs import BUGS
from tests.explorations import explored, line_of
from tests.kernels import normal

SOFTMAX = BUGS["softmax_without_a_load_mask"]


def assert_green(result):
    assert result.ok and not result.warnings and not result.partly_checked, result


@pytest.mark.versions
@pytest.mark.parametrize(
    "change",
    [
        lambda ex: ex,
        lambda ex: ex.without("find-strided-accesses"),
        lambda ex: ex.edited("llvm-codegen", ex.stages["asm"] + "\n"),
    ],
    ids=["as written", "switched", "edited"],
)
def test_a_stray_read_that_matters_is_an_error_at_its_line(change):
    result = change(SOFTMAX.explored(buggy=True, expects=False)).run()
    assert (result.verdict, result.strayed) == ("error", True)
    assert result.place.line == line_of(SOFTMAX.kernel, "tl.load")
    assert "program (4, 0, 0) loads x[135]" in result.message and "out came out different" in result.message


def test_a_harmless_stray_read_is_a_warning_and_the_code_shown_has_no_check(capsys):
    bug = BUGS["no_load_mask_with_right_results"]
    ex = bug.explored(buggy=True)
    result = ex.run()
    (warning,), (note,) = result.warnings, result.line_notes()
    assert result.ok and "loads x[100]" in warning and warning in result.message
    assert (note.where.line, note.text) == (line_of(bug.kernel, "tl.load"), warning)
    assert result.status == Status.UNCHECKED and "1 warning" in result.headline(brief=True)
    assert 'data-verdict="doubtful"' in result.html()
    assert "triton_cpu_check" not in ex.stages["asm"] and capsys.readouterr() == ("", "")


def shift(text):
    """Makes the loads of x start one element late."""
    text = re.sub(r"(reinterpret_cast %x to offset: \[)%\w+", r"\g<1>%stray", text)
    return re.sub(r"(func.func @add.*\n)", r"\1%stray = arith.constant 1 : index\n", text)


@pytest.mark.parametrize("step", ["cse#1", "triton-to-linalg", "fuse-elementwise"])
def test_an_edit_that_drops_a_mask_is_checked(step):
    ex = explored(n=100, block=128)
    text = ex.after(step)
    text = re.sub(r"(tt.load %\w+), %\w+", r"\1", text, count=1) if step == "cse#1" else shift(text)
    assert "loads x[100]" in ex.edited(step, text).run().message


def test_an_edit_past_linalg_is_run_again_and_said_to_be_partly_checked():
    ex = explored(n=100, block=128)
    harmless = ex.edited("mlir-to-llvmir", ex.after("mlir-to-llvmir") + "\n").run()
    assert harmless.ok and "partly checked" in harmless.headline() and "mlir-to-llvmir#1" in harmless.message

    result = ex.with_pass(shift, after="one-shot-bufferize").run()
    assert result.verdict == "error" and "other numbers outside the arrays" in result.message


def test_a_tile_may_overhang_by_many_pages_if_nothing_comes_of_it():
    @triton.jit
    def first_row(x, out, used):
        r, c = tl.arange(0, 64)[:, None], tl.arange(0, 16)
        tl.store(out + c, tl.sum(tl.where(r < used, tl.load(x + r * 4096 + c), 0), 0))

    x = normal(2, 4096)
    launch = explore(first_row, expect={"out": x.sum(0)[:16]})[(1,)]
    harmless, harmful = (launch(x, normal(16), used).run() for used in (2, 3))
    assert harmless.ok and "loads x[8192]" in harmless.warnings[0]
    assert harmful.verdict == "error"


def test_a_store_between_the_elements_of_a_view_is_an_error():
    out = np.zeros((32, 2), np.float32)[:, 0]
    result = explore(BUGS["step_ignored"].kernel)[(1,)](normal(32), out, 2, BUG=True).run()
    assert result.verdict == "error"
    assert "stores to out[1]" in result.message and "between the elements" in result.message


@triton.jit
def largest(x, out):
    tl.store(out, tl.max(tl.load(x + tl.arange(0, 16))))


def test_a_stray_read_beside_large_numbers_is_still_found_to_matter():
    assert explore(largest)[(1,)](normal(10) + 1e6, normal(1)).run().verdict == "error"


def test_a_stray_read_of_another_argument_is_not_called_harmless():
    both = normal(32)
    (warning,) = explore(largest)[(1,)](both[::2], both[1::2]).run().warnings
    assert "an element of out" in warning and "the same" not in warning


def test_lanes_may_store_one_value_that_they_did_not_load():
    @triton.jit
    def visit(nodes, seen, out):
        at = seen + tl.load(nodes + tl.arange(0, 16))
        tl.store(out + tl.arange(0, 16), tl.load(at))
        tl.store(at, 1)

    assert_green(explore(visit)[(1,)](np.arange(16) // 2, *np.zeros((2, 16), np.int32)).run())


def test_results_that_follow_the_order_of_atomics_are_compared_in_the_interpreters_order(monkeypatch):
    @triton.jit
    def append(count, out):
        tl.store(out + tl.atomic_add(count, 1), tl.program_id(1) * 3 + tl.program_id(0))

    backwards = functools.partialmethod(CpuTarget.__init__, order=(5, -1))
    monkeypatch.setattr(CpuTarget, "__init__", backwards)  # As another thread might have it.
    ex = explore(append)[(3, 2)](np.zeros(1, np.int32), np.zeros(6, np.int32))
    result = ex.run()
    assert_green(result)
    assert result.outputs["out"].tolist() == [0, 1, 2, 3, 4, 5] and "one at a time" in result.message


@triton.jit(do_not_specialize=["period", "last"])
def mark(out, seen, period, last):
    tl.store(out, tl.program_id(0) % period + 5)
    tl.store(seen + tl.program_id(0), tl.load(out))
    if tl.program_id(0) == last:
        tl.store(out, 9)


@pytest.mark.parametrize(("period", "last", "races"), [(1, -1, False), (2, -1, True), (1, 2, True)])
def test_programs_may_store_and_reload_one_value_but_not_two(period, last, races):
    """With a period of 2, the first and the last program agree."""
    result = explore(mark)[(3,)](np.zeros(1, np.int32), np.zeros(3, np.int32), period, last).run()
    assert (result.verdict, result.warnings) == ("error" if races else "match", ())
    assert ("That is a race" in result.message) == races


@triton.jit
def relay(totals, flags, ATOMIC: tl.constexpr):
    own, before = tl.program_id(0), 0
    if own > 0:
        while tl.load(flags + own - 1, volatile=True) == 0:
            pass
        before = tl.load(totals + own - 1)
    tl.store(totals + own, before + 1)
    if ATOMIC:
        tl.atomic_xchg(flags + own, 1)
    else:
        tl.store(flags + own, 1)


def test_waiting_for_a_lower_id_is_green_through_an_atomic_and_a_warning_through_a_store(monkeypatch):
    launch = explore(relay, expect={"totals": np.arange(1, 4)})[(3,)]
    assert_green(launch(*np.zeros((2, 3), np.int32), ATOMIC=True).run())
    monkeypatch.setattr(Launched, "patience", 0.5)
    result = launch(*np.zeros((2, 3), np.int32), ATOMIC=False).run(timeout=0.4)
    assert result.ok and "race" in result.warnings[0] and "did not finish" in result.warnings[0]


@triton.jit
def exchange(values, arrived, out):
    tl.store(values + tl.program_id(0), tl.program_id(0) + 1)
    tl.atomic_add(arrived, 1)
    while tl.atomic_add(arrived, 0) < 3:
        pass
    tl.store(out + tl.program_id(0), tl.load(values + 2 - tl.program_id(0)))


def test_a_barrier_across_a_cooperative_grid_orders_its_programs():
    launch = explore(exchange, expect={"out": [3, 2, 1]})[(3,)]
    assert_green(launch(*np.zeros((3, 3), np.int32), launch_cooperative_grid=True).run())


def test_programs_may_write_the_separate_bytes_of_one_element():
    @triton.jit
    def bytewise(out):
        tl.store(out.to(tl.pointer_type(tl.int8)) + tl.program_id(0), tl.program_id(0).to(tl.int8) + 1)

    launch = explore(bytewise, expect={"out": 0x04030201})
    assert_green(launch[(4,)](np.zeros(1, np.int32)).run())
    assert "stores to out[1]" in launch[(5,)](np.zeros(1, np.int32)).run().message


@pytest.mark.parametrize(
    ("dtype", "fitting", "other"),
    [(np.uint8, [-0.9, 255.9], -1), (np.int32, [-(2**31), 2**31 - 128], 2**31), (np.int64, [1, 2], np.nan)],
)
def test_a_cast_is_doubted_exactly_outside_its_range(dtype, fitting, other):
    @triton.jit
    def cast(x, out):
        tl.store(out + tl.arange(0, 2), tl.load(x + tl.arange(0, 2)).to(out.dtype.element_ty))

    def warnings(values):
        return explore(cast, expect={})[(1,)](np.float32(values), np.ones(2, dtype)).run().warnings

    assert warnings(fitting) == ()
    assert f"casts {other:g} to {np.dtype(dtype)}" in warnings([5, other])[0]


def test_a_check_that_was_cut_short_says_so(monkeypatch):
    cut = instrumented.CheckedRun(partly="the check was stopped after 2 s")
    monkeypatch.setattr(instrumented, "_launch", lambda *_: cut)
    result = SOFTMAX.explored(buggy=False).run()
    assert result.ok and "only partly checked" in result.message and "partly checked" in result.headline()
    assert SOFTMAX.explored(buggy=True).run().verdict == "error"  # The second run still finds it.


def test_a_timeout_names_the_loops():
    ex = explore(exchange, expect={})[(1,)](*np.zeros((3, 3), np.int32), launch_cooperative_grid=True)
    result = ex.run(timeout=0.2)
    assert f"the while loop at {Path(__file__).name}:{line_of(exchange, 'while')}" in result.message
    assert result.place.line == line_of(exchange, "while")


def test_a_timeout_does_not_deny_a_loop_that_has_no_python_line():
    ex = explore(exchange, expect={})[(1,)](*np.zeros((3, 3), np.int32), launch_cooperative_grid=True)
    bare = ex.edited("symbol-dce#1", "\n".join(Listing(ex.stages["ttir"]).rows))
    assert _name_loops(bare.program, bare.compile()) == (
        "Does the while loop never end? If it is only slow, raise the timeout.",
        None,
    )


# The checker itself, in this process


@triton.jit
def scripted(memory, plan):
    """Each program loads, stores or does nothing, four times, to a run of elements."""
    lanes, total = tl.arange(0, 4), 0
    for turn in range(4):
        step = plan + (tl.program_id(0) * 4 + turn) * 4
        kind, start, count = tl.load(step), tl.load(step + 1), tl.load(step + 2)
        if kind == 1:
            total += tl.sum(tl.load(memory + start + lanes, lanes < count))
        if kind == 2:
            tl.store(memory + start + lanes, tl.load(step + 3), lanes < count)
    tl.device_print("", total)


def instrumented_kernel(ex):
    assembly = InstrumentedBuild(True, False)(ex.after("triton-to-linalg"))
    return Kernel(assembly, ex.name, {parameter.name: parameter.type for parameter in ex.program.parameters})


@pytest.fixture(scope="module")
def check():
    kernel = instrumented_kernel(explore(scripted)[(3,)](*np.zeros((2, 48), np.int32)))

    def launch(memory, plan):
        checker = kernel.checker((len(plan), 1, 1), [memory, plan], margin=64)
        kernel.launch((len(plan), 1, 1), [memory, plan], on_print=len, checker=checker)
        return checker

    return launch


def test_random_accesses_are_judged_as_a_plain_model_judges_them(check):
    random, verdicts = np.random.default_rng(0), set()
    for _ in range(400):
        kinds, starts = random.choice(3, (3, 4), p=[0.5, 0.3, 0.2]), random.integers(-1, 24, (3, 4))
        values = np.arange(1, 13).reshape(3, 4)  # All differ, so that no store is excused.
        plan = np.stack([kinds, starts, random.integers(0, 5, (3, 4)), values], -1).astype(np.int32)
        touched = [
            (program, kind, place)
            for program, steps in enumerate(plan.tolist())
            for kind, start, count, _ in steps
            for place in range(start, start + count)
            if kind
        ]
        faults = {(Fault.STRAY_READ, Fault.STRAY_WRITE)[k - 1] for _, k, at in touched if not 0 <= at < 24}
        stores = {(program, place) for program, kind, place in touched if kind == 2}
        if any(other != program and at == place for program, _, place in touched for other, at in stores):
            faults.add(Fault.RACE)
        found = {finding.fault for finding in check(np.zeros(64, np.int32)[20:44], plan).findings()}
        assert Fault.STRAY_WRITE in found if Fault.STRAY_WRITE in faults else found == faults, plan
        verdicts.add(frozenset(faults))
    assert len(verdicts) == 8


@pytest.mark.parametrize("limit", ["MOST_EVENTS", "MOST_STAMPS"])
def test_a_launch_too_large_for_the_race_check_still_has_its_bounds_checked(check, monkeypatch, limit):
    plan = np.tile(np.int32([1, 0, 4, 0]), (3, 4, 1))
    plan[2, 3, 1] = 22
    assert check(np.zeros(64, np.int32)[20:44], plan).saw_every_race
    monkeypatch.setattr(memory_checks, limit, 5)
    checker = check(np.zeros(64, np.int32)[20:44], plan)
    assert not checker.saw_every_race and "memory[24]" in str(*checker.findings())


def test_a_checked_launch_that_spins_can_be_stopped():
    arrays = list(np.zeros((3, 3), np.int32))
    kernel = instrumented_kernel(explore(exchange)[(3,)](*arrays))
    checker = kernel.checker((3, 1, 1), arrays, margin=0)
    threading.Timer(0.02, checker.stop).start()
    kernel.launch((3, 1, 1), arrays, checker=checker)
    assert checker.was_stopped
