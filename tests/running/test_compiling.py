"""How a step's failure is worded, and which pipeline strings every target takes."""

import pytest

from explorer import explore_ir
from explorer.cpu.actions import Rewrite
from explorer.pipeline import Pipeline, Step
from explorer.running.compiling import compile_text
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
