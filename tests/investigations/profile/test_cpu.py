"""Profiles on the CPU, of kernels whose costly line is known."""

import ctypes
import json
import math

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice

import explorer
from explorer import explore
from explorer.cli import main
from explorer.cpu.runtime import Kernel, get_num_threads, set_num_threads
from explorer.cpu.runtime.sampling import SampledKernel
from tests.explorations import explored, line_of
from tests.kernels import add

SECONDS = 0.25


@triton.jit
def two_loops(x, first, second):
    a = tl.load(x + tl.program_id(0))
    for _ in range(first):
        a = tl.sqrt_rn(a + 2.0)
    for _ in range(second):
        a = tl.sqrt_rn(a + 3.0)
    tl.store(x + tl.program_id(0), a)


@triton.jit
def uneven_programs(x, turns):
    a = tl.load(x + tl.program_id(0))
    if tl.program_id(0) == 0:
        for _ in range(turns):
            a = tl.sqrt_rn(a + 2.0)
    else:
        for _ in range(3 * turns):
            a = tl.sqrt_rn(a + 3.0)
    tl.store(x + tl.program_id(0), a)


@triton.jit
def chase(links, out, turns):
    at, total = 0, 0
    for turn in range(turns):
        at = tl.load(links + at)
        total = (total + at) ^ turn
    tl.store(out, total)


@triton.jit
def gamma(x):
    return libdevice.tgamma(x)


@triton.jit
def calls_libm(x, out, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    costly = gamma(tl.load(x + offsets))
    tl.store(out + offsets, costly * 2 + 1)


@triton.jit
def counts_down(left, out):
    a = tl.load(out)
    for _ in range(tl.load(left)):
        a = tl.sqrt_rn(a + 2.0)
    tl.store(left, 0)
    tl.store(out, a)


@pytest.fixture(scope="module")
def loops():
    return explore(two_loops)[(4,)](np.ones(4, np.float32), 10_000, 30_000)


@pytest.fixture(scope="module")
def profile(loops):
    return loops.profile(SECONDS)


def test_shares_follow_the_work_of_each_line(profile):
    assert profile.lines[line_of(two_loops, "+ 2.0")] == pytest.approx(0.25, abs=0.12)
    assert profile.lines[line_of(two_loops, "+ 3.0")] == pytest.approx(0.75, abs=0.12)
    assert 0.95 < sum(profile.lines.values()) <= 1
    assert list(profile.lines.values()) == sorted(profile.lines.values(), reverse=True)
    assert profile.stalls == {}


def test_instructions_are_lines_of_the_assembly_on_show(loops, profile):
    rows, lines = loops.stages["asm"].split("\n"), loops.lines("asm")
    assert "sqrt" in profile.instructions[0].text
    for each in profile.instructions:
        assert (each.text.split(), each.line) == (rows[each.ir_line - 1].split(), lines[each.ir_line - 1])


def test_the_report_quotes_the_hottest_line_first(profile):
    assert str(profile).split("\n")[2].endswith("a = tl.sqrt_rn(a + 3.0)")
    assert f'data-line="{profile.instructions[0].ir_line}"' in profile.html()


def test_every_thread_is_sampled():
    usual = get_num_threads()
    set_num_threads(2)
    try:
        ex = explore(uneven_programs)[(2,)](np.ones(2, np.float32), 1_000_000)
        lines = ex.profile(SECONDS).lines
    finally:
        set_num_threads(usual)
    assert lines[line_of(uneven_programs, "+ 3.0")] == pytest.approx(0.75, abs=0.15)


def test_a_slow_load_is_blamed_and_not_the_line_after_it():
    order = np.random.default_rng(0).permutation(1 << 20).astype(np.int32)
    links = np.empty_like(order)
    links[order] = np.roll(order, 1)
    profile = explore(chase)[(1,)](links, np.zeros(1, np.int32), 200_000).profile(SECONDS)
    assert profile.lines[line_of(chase, "tl.load")] > 0.6


def test_time_in_the_c_library_goes_to_the_call():
    x = np.linspace(1, 9, 1 << 14, dtype=np.float32)
    profile = explore(calls_libm)[(64,)](x, np.zeros_like(x), BLOCK=256).profile(SECONDS)
    assert "tgammaf" in profile.instructions[0].text
    assert profile.lines[line_of(gamma, "tgamma")] > 0.8


def test_each_launch_starts_from_the_users_arrays_and_leaves_them_alone():
    left, out = np.array([50_000], np.int32), np.ones(1, np.float32)
    profile = explore(counts_down)[(1,)](left, out).profile(SECONDS)
    assert profile.lines[line_of(counts_down, "sqrt")] > 0.9
    assert (left[0], out[0]) == (50_000, 1)


def test_edited_assembly_is_what_is_sampled(loops):
    delay = "\tmovl $3000000, %r11d\ndelay: decl %r11d\njnz delay\n"
    text = loops.stages["asm"].replace("\t.cfi_startproc\n", "\t.cfi_startproc\n" + delay, 1)
    profile = loops.edited(loops.steps[-1].id, text).profile(SECONDS)
    assert sum(each.share for each in profile.instructions if "delay" in each.text) > 0.5


def test_sampling_changes_no_byte_of_the_code():
    ex = explored("add")
    code, signature = ex.stages["asm"], {each.name: each.type for each in ex.program.parameters}
    sampled, plain = SampledKernel(code, "add", signature), Kernel(code, "add", signature)
    size = int(sampled._ends.max())
    assert size > 50
    assert ctypes.string_at(sampled._code[1], size) == ctypes.string_at(plain._code[1], size)


def test_a_tiny_kernel_is_not_given_shares_in_confidence():
    try:
        said = " ".join(explored("add", n=4, block=4).profile(0.001).notes)
    except ValueError as error:
        said = str(error)
    assert "more seconds" in said


def test_what_cannot_run_is_refused_with_the_reason():
    with pytest.raises(ValueError, match=r"needs code that runs\. hip:gfx942 can be looked at"):
        explored("add", "hip:gfx942").profile()
    x = np.ones(8, np.float32)
    with pytest.raises(ValueError, match="wrote outside out"):
        explore(add)[(1,)](x, x, x.copy(), 16, BLOCK=16).profile()
    with pytest.raises(ValueError, match="grid is empty"):
        explore(add)[(0,)](x, x, x.copy(), 16, BLOCK=16).profile()


@pytest.mark.parametrize("seconds", [0, -1, "1", math.nan, math.inf])
def test_seconds_must_be_a_sensible_number(loops, seconds):
    with pytest.raises(ValueError, match="seconds"):
        loops.profile(seconds)


def test_a_saved_file_is_profiled_by_the_command(loops, tmp_path, capsys):
    loops.save(tmp_path / "loops.explorer")
    assert main(["profile", str(tmp_path / "loops.explorer"), "--seconds", "0.2", "--json"]) == 0
    (launch,) = json.loads(capsys.readouterr().out)
    assert next(iter(launch["report"]["lines"])) == str(line_of(two_loops, "+ 3.0"))
    assert explorer.load(tmp_path / "loops.explorer").profile(0.05).python
