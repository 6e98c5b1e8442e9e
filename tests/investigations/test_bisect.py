"""Bisecting names the step that makes the result wrong."""

import math
import random

import numpy as np
import pytest

from explorer import Job, explore
from explorer.investigations.bisect import bisect_pipeline
from explorer.investigations.run.result import RunResult
from explorer.pipeline import Pipeline, Step, StepError, trace_of
from tests.explorations import explored, subtract_instead
from tests.kernels import add
from tests.sweeps import sweep


@pytest.mark.parametrize("seed", sweep(range(4), range(4, 12)))
def test_a_miscompile_planted_at_a_random_step_is_named(seed):
    choose = random.Random(seed)
    ex = explored(**choose.choice([{}, {"name": "layer_norm", "rows": 2, "width": 40, "block": 16}]))
    step = choose.choice([step for step in ex.steps if subtract_instead(step.text) != step.text])
    if seed % 2:
        planted, culprit = ex.edited(step.id, subtract_instead(step.text)), step.id
    else:
        planted, culprit = ex.with_pass(subtract_instead, after=step.id), "subtract_instead#1"
    found = planted.with_pass(str.strip, after=choose.choice(ex.steps).id).bisect()
    assert found.step == culprit, found
    assert "sub" in str(found.diff)
    runs = [one for one in found.tries if one.verdict != "does not compile"]
    assert len(runs) <= math.ceil(math.log2(len(ex.steps))) + 2


def test_nothing_is_blamed_for_a_right_result():
    heard = []
    with Job(heard.append):
        found = explored().bisect()
    assert (found.step, found.diff, len(found.tries)) == (None, None, 1)
    assert [progress.label for progress in heard] == ["Bisecting: the whole pipeline"]


def test_a_kernel_that_is_itself_wrong_is_said_to_be():
    x = np.ones(8, np.float32)
    found = explore(add, expect={"out": x * 3})[(1,)](x, x, x * 0, 8, BLOCK=8).bisect()
    assert found.step is None
    assert "every optimisation off" in found.message


def test_a_pass_that_makes_the_kernel_crash_is_named():
    def drop_the_mask(text):
        return text.replace("cmpi slt", "cmpi ne")

    assert explored().with_pass(drop_the_mask, after="cse#1").bisect().step == "drop_the_mask#1"


def test_with_no_reference_or_no_machine_it_says_so():
    x = np.ones(8, np.float32)
    assert "needs a reference" in explore(add, expect={})[(1,)](x, x, x, 8, BLOCK=8).bisect().message
    assert "needs to run" in explored(target="hip:gfx942").bisect().message


def toy_bisection(uncompilable_after):
    def lower(text):
        if text[-1] in uncompilable_after:
            raise StepError("cannot lower")
        return text

    def attempt(pipeline):
        trace = trace_of(pipeline, "_")
        return trace, RunResult("mismatch" if "f" in trace.steps[-1].text else "match", "")

    steps = [Step(name, "", lambda text, name=name: text + name, optimisation=True) for name in "abcdefgh"]
    return bisect_pipeline(Pipeline.of([*steps, Step("lower", "", lower)]), attempt, [])


def test_a_try_that_does_not_compile_is_skipped():
    found = toy_bisection(uncompilable_after="cd")
    assert found.step == "f#1"
    assert "instead" not in found.message
    assert "may instead be in e#1" in toy_bisection(uncompilable_after="e").message


def test_the_headline_blames_an_edit_and_not_the_pass_before_it():
    ex = explored()
    found = ex.edited("cse#1", subtract_instead(ex.after("cse#1"))).bisect()
    assert (found.step, found.is_edit) == ("cse#1", True)
    assert "✖ The edit after <code" in found.html()
    assert {each.is_edit for each in found.tries if each.kept == "cse#1"} == {True, False}


@pytest.mark.parametrize(
    ("result", "headline"),
    [
        (RunResult("match", ""), "No step is to blame"),
        (RunResult("match", "", warnings=("Two programs race.",)), "It matches, with a warning"),
        (RunResult("unchecked", ""), "Nothing to bisect"),
        (RunResult("mismatch", ""), "✖ It is wrong, and no step was found to blame"),
    ],
)
def test_the_headline_clears_the_steps_only_after_a_match_with_no_warning(result, headline):
    pipeline = Pipeline.of([Step("upper", "", str.upper, optimisation=True)])
    found = bisect_pipeline(pipeline, lambda pipeline: (trace_of(pipeline, "text"), result), [])
    assert f">{headline}<" in found.html()
    assert all(warning in str(found) for warning in result.warnings)
