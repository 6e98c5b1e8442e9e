"""How a step's failure is worded, and which pipeline strings every target takes."""

import random

import pytest

from explorer import explore_ir
from explorer.cpu.actions import Rewrite
from explorer.pipeline import Pipeline, Step
from explorer.running.compiling import compile_text, switched_off, switched_on
from tests.explorations import explored


def test_an_exception_in_our_own_pass_is_an_internal_error_with_its_traceback(caplog):
    buggy = Step("buggy", "linalg", Rewrite("build:known_integer"))  # It takes a value, not a module.
    usual = Pipeline.of([Step("tidy", "linalg", str.strip), buggy])
    trace = compile_text(usual.switched(["tidy"], False), usual, "module {}")
    assert trace.error.internal and trace.error.message.startswith("Internal error")
    assert "back on" not in trace.error.message
    assert "in known_integer" in trace.steps[1].diagnostics and "in known_integer" in caplog.text


@pytest.mark.versions
@pytest.mark.parametrize("target", ["cpu", "cuda:80"])
def test_every_target_takes_the_same_pipeline_string_in_ttir(target):
    ex = explored(target=target).with_pass("cse,canonicalize{max-iterations=10}", after="inline")
    assert "tt.load" in ex.after("cse,canonicalize")


@pytest.mark.parametrize(
    ("passes", "after"),
    [("fuse-elementwise,cse", "triton-to-linalg"), ("sroa,instruction-combine", "mlir-to-llvmir")],
)
def test_later_cpu_stages_take_lists_of_passes_too(passes, after):
    ex = explored().with_pass(passes, after=after)
    assert ex.diff(passes) and ex.run().ok


@pytest.mark.versions
@pytest.mark.parametrize("target", ["cpu", "cuda:80"])
def test_a_typo_in_given_ttir_has_its_line_and_reason(target):
    text = explored().stages["ttir"].replace("arith.addf", "arith.adf")
    error = explore_ir(text, target).error
    assert "arith.adf" in error.message and "arith.adf" in text.split("\n")[error.ir_line - 1]


@pytest.mark.parametrize("seed", range(10))
def test_inserts_and_moves_never_confuse_a_step_with_its_namesakes(seed):
    chance = random.Random(seed)
    usual = Pipeline.of(Step("tidy", "", chr(place).join, chance.random() < 0.5) for place in range(6))
    pipeline = usual
    for _ in range(4):
        step, other = chance.sample(pipeline.steps, 2)
        pipeline = pipeline.switched([other.id], not other.enabled)
        pipeline = chance.choice(
            [pipeline.moved(step.id, other.id), pipeline.with_step(Step("tidy", "", str), step.id)]
        )
    was_on = {step.action: step.enabled for step in usual.steps}
    own = [step for step in pipeline.steps if not step.inserted]
    assert switched_off(pipeline, usual) == [s.id for s in own if was_on[s.action] and not s.enabled]
    assert switched_on(pipeline, usual) == [
        s.id for s in pipeline.steps if s.enabled and (s.inserted or not was_on[s.action])
    ]


def test_a_failure_blames_an_inserted_pass_and_not_its_usual_namesake():
    ex = explored().with_options(preset="reference").with_pass("canonicalize", after="inline")
    assert ex.without("convert-scf-to-cf").error.message.endswith("this one runs canonicalize#1.")
