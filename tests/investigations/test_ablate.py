"""An ablation says what it timed: a wrong kernel, an unchecked one, or one that an edit decides."""

import pytest

from explorer.investigations.ablate import ablate_pipeline
from explorer.investigations.run.result import RunResult
from explorer.pipeline import Pipeline, Step, trace_of

PIPELINE = Pipeline.of([Step("upper", "", str.upper, optimisation=True), Step("lower", "", str.strip)])


def result(verdict, *warnings):
    return RunResult(verdict, "The details.", samples=(1.0,), warnings=warnings)


def ablated(whole, without, pipeline=PIPELINE):
    def run(trace):
        return whole if trace.steps[-1].text.isupper() else without

    return ablate_pipeline(pipeline, (), lambda pipeline: trace_of(pipeline, "text"), lambda trace: {}, run)


@pytest.mark.parametrize(
    ("whole", "without", "words"),
    [
        (result("mismatch"), result("mismatch"), "this times a wrong kernel. The details."),
        (result("mismatch"), result("match"), "Without upper#1: The result matches."),
        (result("unchecked"), result("unchecked"), "No result here is checked"),
        (result("match", "It races."), result("match", "It races."), "It races."),
        (result("match"), result("match", "It races."), "Without upper#1: It races."),
    ],
)
def test_a_reason_to_doubt_the_times_is_given_once(whole, without, words):
    found = ablated(whole, without)
    assert str(found).count(words) == found.html().count(words) == 1
    assert (found.verdict, bool(found.status)) == (whole.verdict, whole.verdict == "mismatch")


def test_a_right_kernel_has_no_warning_unless_an_edit_hides_its_passes():
    right = result("match")
    assert ablated(right, right).warnings == ()
    assert "the edit after lower#1" in ablated(right, right, PIPELINE.edited("lower", "TEXT")).warnings[0]
