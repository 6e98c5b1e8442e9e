"""A beginner's slips get a sentence, not a bare key or a binding's complaint."""

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from tests.explorations import explored


@triton.jit
def square(x, out, PRECISION: tl.constexpr):
    cells = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(out + cells, tl.dot(tl.load(x + cells), tl.load(x + cells), input_precision=PRECISION))


def unchanged(text):
    return text


def test_a_function_names_the_pass_that_it_became():
    ex = explored("add", "cpu").with_pass(unchanged, after="inline")
    assert not ex.without(unchanged).pipeline.one("unchanged").enabled
    assert ex.after(unchanged) == ex.after("inline")
    with pytest.raises(ValueError, match="Unknown pass 'unchanged'"):
        ex.reset().without(unchanged)
    with pytest.raises(ValueError, match=r"write \*names"):
        ex.without(["cse", "inline"])


@pytest.mark.parametrize(
    ("name", "after", "home"),
    [("one-shot-bufferize", "inline", "llvm-mlir"), ("triton-combine", "triton-to-linalg", "ttir")],
)
def test_a_pass_in_the_wrong_stage_is_told_its_own(name, after, home):
    with pytest.raises(ValueError, match=f"{name} works on the {home} stage"):
        explored("add", "cpu").with_pass(name, after=after)


def test_a_rule_without_its_decorator_is_told_of_it():
    assert "put @rewrite" in explored("add", "cpu").with_pass(lambda op: op.operands, "inline").error.message


def test_a_list_in_place_of_an_array_is_named():
    with pytest.raises(ValueError, match="out is a list"):
        explore(square)[(1,)](np.zeros(256, np.float32), [0.0] * 256, "ieee")


@pytest.mark.parametrize(
    "look_up",
    [lambda ex: ex.stages["ptx"], lambda ex: ex.resources["spills"], lambda ex: ex.run().outputs["out"]],
)
def test_what_a_failure_kept_from_being_made_says_why(look_up):
    ex = explore(square, "cuda:80")[(1,)](*np.zeros((2, 256), np.float32), "fp32")
    with pytest.raises(KeyError) as raised:
        look_up(ex)
    assert "input_precision must be one of ('" in str(raised.value) and "\\n" not in str(raised.value)


def test_a_misspelt_output_lists_those_that_there_are():
    result = explored("add", "cpu").run()
    with pytest.raises(KeyError, match=f"There is: {', '.join(result.outputs)}"):
        result.outputs["result"]
