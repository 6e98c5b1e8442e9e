"""The pipeline model, on toy steps."""

import random

import pytest

from explorer.pipeline import Cache, Outcome, Pipeline, Step, StepError, trace_of, unknown_name
from explorer.pipeline.changes import Baseline, Edit, Insert, Move, PythonPass, Switch, change_as_code, quoted


def fail(text):
    raise StepError("no good", line=7)


TOY = Pipeline.of(
    [
        Step("upper", "first", str.upper),
        Step("strip", "first", str.strip),
        Step("upper", "second", str.upper),
        Step("title", "second", str.title, required=True),
    ]
)
BASELINE = Baseline(TOY, lambda stage: "digest", lambda text, after: Step(text, "", getattr(str, text)))


def test_a_trace_keeps_every_text_and_says_which_steps_changed_it():
    trace = trace_of(TOY, " ab ")
    assert [(step.id, step.text, step.changed) for step in trace.steps] == [
        ("upper#1", " AB ", True),
        ("strip#1", "AB", True),
        ("upper#2", "AB", False),
        ("title#1", "Ab", True),
    ]
    assert trace.stages == {"first": "AB", "second": "Ab"}


def test_a_failure_keeps_the_stages_reached():
    trace = trace_of(TOY.with_step(Step("fail", "", fail), after="strip"), "ab")
    assert (trace.error.step, trace.error.message, trace.error.line) == ("fail#1", "no good", 7)
    assert trace.stages == {"first": "AB"}


def test_a_name_means_every_occurrence_and_an_id_one():
    assert [step.enabled for step in TOY.switched(["upper"], False).steps] == [False, True, False, True]
    assert [step.enabled for step in TOY.switched(["upper#2"], False).steps] == [True, True, False, True]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (Switch("uper", False), "Nearest: upper"),
        (Switch("title", False), "required"),
        (Move("upper", "strip"), "upper#1, upper#2"),
        (Move("title", "strip"), "required"),
        (Move("strip", "strip"), "itself"),
    ],
)
def test_a_change_that_does_not_fit_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        BASELINE.extended((), change)


def test_an_inserted_pass_takes_its_place_in_the_numbering():
    pipeline = BASELINE.replay([Insert("strip", "upper#1")]).pipeline
    assert [(step.id, step.inserted) for step in pipeline.steps[1:3]] == [
        ("strip#1", True),
        ("strip#2", False),
    ]


def test_an_edit_made_for_other_code_is_set_aside_with_a_note():
    replayed = BASELINE.replay([Edit("strip#1", "text", made_for="other")])
    assert replayed.pipeline == TOY
    assert "strip#1" in replayed.notes[0]


@pytest.mark.parametrize("seed", range(20))
def test_shortening_the_list_of_changes_never_alters_the_pipeline(seed):
    choose, changes, pipeline = random.Random(seed), (), TOY
    for _ in range(60):
        ids = [step.id for step in pipeline.steps if not step.required]
        one, other = choose.sample(ids, 2)
        selector = choose.choice([one, one.partition("#")[0]])
        change = choose.choices(
            [Switch(selector, choose.random() < 0.5), Insert("strip", one), Move(one, other)], [20, 1, 1]
        )[0]
        pipeline, changes = BASELINE.apply(change, pipeline), BASELINE.extended(changes, change)
        assert BASELINE.replay(changes).pipeline == pipeline


def test_a_switch_put_back_leaves_no_trace():
    changes = BASELINE.extended((), Switch("upper#1", False))
    assert change_as_code(changes[0]) == '.without("upper#1")'
    assert BASELINE.extended(changes, Switch("upper#1", True)) == ()


@pytest.mark.parametrize("text", ["plain", "it's", 'a "b"', "two\nlines '''\\n \\", "é\n\x00", "end\n'"])
def test_any_text_is_quoted_as_itself(text):
    assert eval(quoted(text)) == text


def test_an_infinite_constexpr_is_written_as_python_that_runs():
    assert eval(quoted(float("-inf"))) == float("-inf")


def test_the_cache_drops_what_was_least_recently_used_and_counts_a_text_once():
    cache = Cache(limit=35_000)
    for letter in "abc":
        cache.put(str.lower, letter * 10_000, Outcome(letter * 10_000, 0.0))
    assert cache.get(str.lower, "a" * 10_000)
    cache.put(str.lower, "d" * 10_000, Outcome("d" * 10_000, 0.0))
    assert [letter for letter in "abcd" if cache.get(str.lower, letter * 10_000)] == ["a", "c", "d"]
    assert cache.size <= cache.limit


def test_initials_suggest_the_full_name():
    error = unknown_name("pass", "licm", ["inline", "loop-invariant-code-motion", "llvm-O3"])
    assert str(error).endswith("Nearest: loop-invariant-code-motion.")


def test_a_lambda_is_written_as_a_name_to_fill_in():
    assert (
        change_as_code(Insert(PythonPass(lambda text: text), "a#1"))
        == '.with_pass(your_function, after="a#1")'
    )
