"""Reads what CUPTI gave on a real card, which record.py wrote down. Needs no GPU."""

import ctypes
import gzip
import json
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from explorer.investigations.profile import Profile
from explorer.investigations.profile.stalls import describe
from explorer.targets.base import LaunchError
from explorer.targets.gpu import cupti, driver, sampling
from explorer.targets.gpu.sass_code import awaited_loads, instructions_in
from explorer.triton_adapter.cupti import cupti_path
from explorer.widgets.heat import describe_heat
from tests.explorations import line_of

KERNELS = json.loads(gzip.decompress(Path(__file__).with_name("recorded.json.gz").read_bytes()))["kernels"]
# Lines of those kernels, as they were when recorded.
SOFTMAX_LOAD, SOFTMAX_MAX, ROOT, DIVISION = 23, 24, 13, 22


class Replay:
    """Stands in for CUPTI. A function that is `failing` returns that status, which the real library names."""

    def __init__(self, kernel, **failing):
        self.reasons, self.buffers, self.failing = kernel["reasons"], list(kernel["buffers"]), failing
        self.cuptiGetResultString = cupti.load(cupti_path(90)).cuptiGetResultString
        self.called, self.settings = [], {}

    def __getattr__(self, name):
        function = name.removeprefix("cuptiPCSampling")

        def call(words):
            assert words[0] == ctypes.sizeof(words)
            self.called.append(function)
            if function not in self.failing and function in self.ANSWERS:
                self.ANSWERS[function](self, *words[3:])
            return self.failing.get(function, 0)

        return call

    def count(self, address):
        ctypes.c_size_t.from_address(address).value = len(self.reasons)

    def name(self, count, indices, names):
        (ctypes.c_uint32 * count).from_address(indices)[:] = list(map(int, self.reasons))
        for address, name in zip(
            (ctypes.c_uint64 * count).from_address(names), self.reasons.values(), strict=True
        ):
            ctypes.memmove(address, name.encode(), len(name))

    def configure(self, count, address):
        self.settings = {each.kind: each.values[0] for each in (cupti._Setting * count).from_address(address)}

    def fill(self, address):
        buffer = cupti._Buffer.from_address(address)
        recorded = self.buffers.pop(0) if self.buffers else {"records": [], "dropped": 0, "remaining": 0}
        buffer.count, buffer.dropped = len(recorded["records"]), recorded["dropped"]
        buffer.remaining = recorded["remaining"]
        self.kept = buffer  # It owns the names.
        for record, (function, offset, stalls) in zip(buffer.records, recorded["records"], strict=False):
            record.function, record.offset, record.stall_count = function.encode(), offset, len(stalls)
            for index, stall in enumerate(stalls):
                record.stalls[index] = tuple(stall)

    ANSWERS = {  # noqa: RUF012
        "GetNumStallReasons": count,
        "GetStallReasons": name,
        "SetConfigurationAttribute": configure,
        "GetData": fill,
    }


@pytest.fixture
def replay(monkeypatch):
    def profile(kernel, library=None, launch_seconds=1e-5):
        def launch(seconds):
            elapsed.append(seconds)
            return [launch_seconds]

        library, elapsed = library or Replay(kernel), []
        monkeypatch.setattr(sampling, "time", SimpleNamespace(perf_counter=lambda: sum(elapsed)))
        monkeypatch.setattr(cupti, "load", lambda _: library)
        monkeypatch.setattr(driver, "enter_context", lambda: SimpleNamespace(capability=90))
        monkeypatch.setattr(driver, "call", lambda _: 1)
        samples = sampling.sample(kernel["sass"], bytes.fromhex(kernel["cubin"]), launch, 1.0)
        monkeypatch.undo()
        return Profile.of(samples, kernel["sass"], kernel["ttir"], ())

    return profile


@pytest.mark.parametrize("name", KERNELS)
def test_every_sample_of_the_kernel_is_counted_once(replay, name):
    profile, buffers = replay(KERNELS[name]), KERNELS[name]["buffers"]
    assert profile.samples == sum(each["samples"] - each["samples_elsewhere"] for each in buffers)
    for shares in (profile.lines.values(), profile.stalls.values(), [e.share for e in profile.instructions]):
        assert 0.999 < sum(shares) <= 1
    for line, share in profile.lines.items():
        assert sum(profile.stalls_at(line).values()) == pytest.approx(share)


def test_lines_and_stalls_rank_as_in_nsight_compute(replay):
    profile, (lines, stalls) = replay(KERNELS["softmax"]), KERNELS["softmax"]["ncu"]
    assert list(map(str, profile.lines))[:3] == list(lines)[:3]
    assert list(profile.stalls)[:2] == list(stalls)[:2]


def test_a_wait_for_memory_names_the_load(replay):
    profile = replay(KERNELS["softmax"])
    assert (profile.instructions[0].line, profile.instructions[0].waits_for) == (SOFTMAX_MAX, (SOFTMAX_LOAD,))
    words = f"waiting for what line {SOFTMAX_LOAD} loads"
    assert words in str(profile).split("\n")[2]
    assert words in profile.html()
    assert words in {note.where: note.text for note in profile.line_notes()}["kernels.py", SOFTMAX_MAX]


def test_a_routine_of_ptxas_counts_at_its_callers_line_and_a_function_at_its_own_lines(replay):
    profile = replay(KERNELS["with_calls"])
    assert list(profile.lines)[:2] == [DIVISION, ROOT]
    assert profile.lines[DIVISION] > 2 * profile.instructions[0].share, "each instruction keeps its own"


def test_a_routine_with_two_calls_is_shared_out_and_said_to_be():
    sass = """\t.section\t.text.k,"ax",@progbits
k:
  /*0000*/ CALL.REL.NOINC `($__internal_0_$outer) ;
  /*0010*/ CALL.REL.NOINC `($__internal_0_$outer) ;
$__internal_0_$outer:
  /*0020*/ CALL.REL.NOINC `($__internal_1_$inner) ;
$__internal_1_$inner:
  /*0030*/ RET.REL.NODEC R2 `(k) ;"""
    counts = {cupti.Spot("k", 16 * index, "wait"): count for index, count in enumerate((1, 3, 20, 80))}
    cubin = bytes.fromhex(KERNELS["softmax"]["cubin"])
    samples = sampling.on_lines(sass, cubin, cupti.Recording(Counter(counts), dropped=50), 1)
    assert samples.counts == {(3, "wait"): 26, (4, "wait"): 78}
    assert "by estimate among its 2 calls" in samples.notes[1]
    assert "dropped 50" in samples.notes[2]


def test_heat_reaches_the_python_and_the_sass(replay):
    profile, sass = replay(KERNELS["softmax"]), KERNELS["softmax"]["sass"]
    heat, hottest = describe_heat(profile.heat(), "key", sass), profile.instructions[0]
    assert heat["places"][f"kernels.py:{SOFTMAX_MAX}"] == round(profile.lines[SOFTMAX_MAX], 4)
    assert heat["rows"]["key+"][str(hottest.ir_line - 1)] == round(hottest.share, 4)
    assert max(heat["rows"]["key"].values()) == round(hottest.share, 4)


def test_each_reason_of_the_card_has_plain_words():
    reasons = KERNELS["softmax"]["ncu"][1]
    assert [name for name in reasons if describe(name).words.startswith("stalled on")] == []
    assert describe("new_unit").words == "stalled on new unit"


def test_a_long_launch_is_sampled_more_rarely(replay):
    short, long = Replay(KERNELS["softmax"]), Replay(KERNELS["softmax"])
    replay(KERNELS["softmax"], short, launch_seconds=0.1)
    replay(KERNELS["softmax"], long, launch_seconds=2)
    assert long.settings[cupti._SAMPLING_PERIOD] == short.settings[cupti._SAMPLING_PERIOD] + 4


@pytest.mark.parametrize(
    ("function", "status", "words"),
    [
        ("Enable", 35, "counters are closed to you.*INSUFFICIENT_PRIVILEGES"),
        ("GetNumStallReasons", 40, "virtual GPU's performance counters are closed"),
        ("Start", 26, "Another profiler"),
        ("Enable", 999, "cannot be read here.*CUPTI_ERROR_UNKNOWN"),
        ("GetData", 8, "samples do not fit"),
    ],
)
def test_closed_counters_are_named(replay, function, status, words):
    library = Replay(KERNELS["softmax"], **{function: status})
    with pytest.raises(LaunchError, match=words):
        replay(KERNELS["softmax"], library)
    assert library.called[-1] == ("Enable" if function == "Enable" else "Disable")


def test_a_cupti_that_offers_no_stall_reasons_is_refused(replay):
    with pytest.raises(LaunchError, match="cannot be read here"):
        replay(KERNELS["softmax"] | {"reasons": {}})


def test_a_missing_cupti_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CUPTI_LIB_PATH", str(tmp_path))
    with pytest.raises(LaunchError, match=f"needs CUPTI.*{tmp_path.name}"):
        cupti.load(cupti_path(100))


def test_sass_that_is_not_what_would_run_is_refused():
    sass = KERNELS["softmax"]["sass"]
    sampling.check_same_code(sass, "// Another report from ptxas\n" + sass)
    with pytest.raises(LaunchError, match="another ptxas"):
        sampling.check_same_code(sass, sass.replace("FADD", "FMUL", 1))


@triton.jit
def looks_up(table, indices, out, turns):
    at = tl.load(indices + tl.arange(0, 128))
    for _ in range(turns):
        at = tl.load(table + at)
    tl.store(out + tl.arange(0, 128), tl.sqrt(at.to(tl.float32)))


@pytest.mark.versions
@pytest.mark.parametrize("target", ["cuda:80", "cuda:90", "cuda:100", "cuda:120"])
def test_scoreboards_lead_back_to_loads_on_each_generation(target):
    indices = np.zeros(128, np.int32)
    ex = explore(looks_up, target)[(1,)](indices, indices.copy(), np.zeros(128, np.float32), 5)
    code, lines = instructions_in(ex.stages["sass"]), ex.lines("sass")
    cubin = ex.variant.target.binary(ex.program, ex.variant.compile()).cubin
    awaited = awaited_loads(code, cubin, [each.line for each in code])
    text = {each.line: each.text for each in code}
    assert {load for loads in awaited.values() for load in loads} == {n for n in text if "LDG" in text[n]}
    # The conversion takes its value from before the loop, or from inside it.
    (conversion,) = (number for number in text if "I2F" in text[number])
    sources = {lines[load - 1] for load in awaited[conversion]}
    assert sources == {line_of(looks_up, "indices +"), line_of(looks_up, "table +")}
    assert not any(awaited[number] for number in text if number > conversion and "STG" in text[number])
