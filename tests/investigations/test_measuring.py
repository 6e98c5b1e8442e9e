"""Ablating, benchmarking and sweeping. Times here are scripted or only looked for, never judged."""

import itertools

import numpy as np
import pytest
import triton

from explorer import Cancelled, Job, explore
from explorer.investigations.ablate import ablate_pipeline
from explorer.investigations.run.result import RunResult
from explorer.investigations.sweep import sweep
from explorer.pipeline import Pipeline, Step, StepError, trace_of
from tests.explorations import explored, subtract_instead
from tests.kernels import add, normal


def marking(name, mark):
    return Step(name, "", lambda text: text if mark in text else text + mark, optimisation=True)


def test_ablation_sorts_groups_and_marks_noise_wrong_results_and_failures():
    def lower(text):
        if "N" not in text:
            raise StepError("cannot lower")
        return text

    marks = {"tiny": "T", "needed": "N", "fix": "F", "big": "B", "cover": "C"}
    steps = [*itertools.starmap(marking, marks.items()), marking("cover", "C"), Step("lower", "", lower)]
    jitter = itertools.cycle([1.0, 1.05, 0.95])

    def run(trace):
        lacks = set(marks.values()) - set(trace.steps[-1].text)
        seconds = sum({"T": 1.02, "B": 3.0, "C": 13.0, "F": 0.5}[mark] for mark in lacks) or next(jitter)
        return RunResult("mismatch" if "F" in lacks else "match", "", samples=(seconds,))

    found = ablate_pipeline(
        Pipeline.of(steps), (), lambda pipeline: trace_of(pipeline, "_"), lambda trace: {}, run
    )
    assert [(row.label, row.status) for row in found.rows] == [
        ("cover (all 2)", "differs"),
        ("big#1", "differs"),
        ("tiny#1", "noise"),
        ("cover#1", "same code"),
        ("cover#2", "same code"),
        ("fix#1", "wrong"),
        ("needed#1", "fails"),
    ]
    assert (found.rows[0].ratio, found.noise) == (pytest.approx(13), pytest.approx(0.05))
    assert "13.00×" in str(found)


def test_a_named_pass_that_cannot_be_measured_is_not_passed_over_in_silence():
    ex = explored(target="hip:gfx942").without("cse#1")
    found = ex.edited("inline#1", ex.after("inline#1") + "\n").ablate("cse#1", "inline#1", "cse#2")
    assert [row.label for row in found.rows] == ["cse#2"]
    assert "cse#1 was not measured: it is off already.\ninline#1 was not measured: it is edited." in str(
        found
    )


def test_on_the_cpu_each_variant_is_timed():
    found = explored().ablate("llvm-O3", "symbol-dce", seconds=0.01)
    rows = {row.label: row for row in found.rows}
    assert (found.metric, rows["symbol-dce#1"].status) == ("seconds", "same code")
    assert rows["llvm-O3#1"].value > 0
    assert rows["llvm-O3#1"].resources != found.baseline_resources


def test_where_the_target_cannot_run_the_measure_is_the_code():
    found = explored("add", "hip:gfx942", n=4096, block=1024).ablate("tritongpu-coalesce", "cse")
    assert (found.metric, found.rows[0].label) == ("instructions", "tritongpu-coalesce#1")
    assert found.rows[0].ratio > 1
    assert "registers" in str(found)


def test_an_ablation_reports_progress_and_can_be_cancelled():
    heard = []

    def listen(progress):
        heard.append(progress)
        if progress.done == 2:
            job.cancel()

    with pytest.raises(Cancelled), Job(listen) as job:
        explored().ablate(seconds=0.01)
    assert [progress.done for progress in heard] == [0, 1, 2]
    assert heard[1].label == "Without inline#1"


def adding(expect):
    x = normal(100)
    return explore(add, expect=expect)[lambda meta: (triton.cdiv(100, meta["BLOCK"]),)](
        x, x, x * 0, 100, BLOCK=64
    )


def test_bench_times_the_variant_the_usual_pipeline_and_the_reference():
    found = adding(lambda x, y: {"out": x + y}).without("llvm-O3").bench(seconds=0.01)
    assert [row.label for row in found.rows] == ['cpu.without("llvm-O3")', "cpu", "NumPy (from expect)"]
    assert found.result.ok
    assert found.speedup == found.rows[2].seconds / found.rows[0].seconds
    assert all(0 < row.low <= row.seconds <= row.high for row in found.rows)


def test_bench_never_hides_a_wrong_result():
    found = explored().with_pass(subtract_instead, after="cse#1").bench(seconds=0.01)
    assert str(found).startswith("mismatch")
    assert found.speedup is None


def test_sweep_checks_every_combination():
    found = adding(lambda x, y: {"out": x + y}).sweep(
        BLOCK=[16, 24], preset=["fast", "reference"], seconds=0.01
    )
    assert [(*point.settings.values(), point.verdict) for point in found.points] == [
        (16, "fast", "match"),
        (16, "reference", "match"),
        (24, "fast", "error"),
        (24, "reference", "error"),
    ]
    assert found.best.seconds == min(point.seconds for point in found.points[:2])
    assert "power of 2" in str(found)


def test_a_block_that_does_only_part_of_the_work_is_never_best():
    x = normal(64)
    found = explore(add)[(1,)](x, x, np.zeros_like(x), 64, BLOCK=64).sweep(BLOCK=[16, 64], seconds=0.01)
    assert [point.verdict for point in found.points] == ["mismatch", "match"]
    assert "grid is fixed" in found.points[0].message


def test_a_sweep_that_cannot_run_gives_resources():
    found = explored(target="hip:gfx942").sweep(num_warps=[1, 3])
    assert [point.verdict for point in found.points] == ["unchecked", "error"]
    assert (found.metric, found.best) == ("instructions", None)
    assert found.points[0].resources["registers"] > 0


@pytest.mark.parametrize(
    ("values", "message"), [({}, "Name what"), ({"BLOCK": 64}, "list"), ({"BLOK": [64]}, "Nearest: BLOCK")]
)
def test_a_wrong_sweep_is_refused(values, message):
    with pytest.raises(ValueError, match=message):
        explored().sweep(**values)


def test_a_name_that_is_typed_twice_keeps_all_its_values():
    typed = {"values": ["BLOCK=16,32", "preset=fast", "BLOCK=64"]}
    assert sweep.read_inputs(typed) == {"values": {"BLOCK": [16, 32, 64], "preset": ["fast"]}}
