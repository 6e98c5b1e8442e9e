"""Passes written as rules on real MLIR operations."""

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from explorer.pipeline import StepError
from explorer.rewriting import build, constant, number_in, rewrite
from tests.kernels import normal

pytestmark = pytest.mark.versions


@triton.jit
def scale(x, out):
    lanes = tl.arange(0, 128)
    values = tl.load(x + lanes)
    tl.store(out + lanes, tl.maximum(values * 2, values * 3) - tl.sum(values / 5))


@rewrite("arith.mulf")
def double_by_adding(op):
    x, factor = op.operands
    if number_in(factor) == 2:
        return build("arith.addf", x, x)


@rewrite("arith.divf")
def multiply_by_reciprocal(op):
    x, divisor = op.operands
    if number := number_in(divisor):
        return build("arith.mulf", x, constant(1 / number, like=x))


@pytest.fixture(scope="module")
def ex():
    return explore(scale)[(1,)](normal(128), np.zeros(128, np.float32))


@pytest.mark.parametrize("after", ["inline", "cse#1", "ttir-to-generic"])
def test_a_rule_changes_only_what_it_matches_and_the_result_is_right(ex, after):
    changed = ex.with_pass(double_by_adding, after).with_pass(multiply_by_reciprocal, "double_by_adding")
    diff = changed.diff("double_by_adding")
    assert (diff.added, diff.removed) == (1, 1)
    assert "arith.divf" not in changed.after("multiply_by_reciprocal")
    assert changed.run().ok


@pytest.mark.parametrize("name", ["mulf", "arith.mulf, arith.addf", "arith.*", "*"])
def test_a_name_that_no_operation_could_have_is_warned_of(name):
    with pytest.warns(UserWarning, match="with its dialect") as caught:
        rewrite("llvm.intr.fmuladd", name)
    assert [(each.filename, f'"{name}"' in str(each.message)) for each in caught] == [(__file__, True)]


def test_a_rule_works_on_ttgir(ex):
    changed = ex.with_target("cuda:90").with_pass(multiply_by_reciprocal, after="tritongpu-coalesce")
    assert "arith.divf" in changed.before("multiply_by_reciprocal")
    assert "arith.divf" not in changed.after("multiply_by_reciprocal")
    assert changed.error is None


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda op: 2.0, "returned"),
        (lambda op: build("arith.addi", *op.operands), "arith.addi"),
        (lambda op: build("arith.negf", op.result), "not from its results"),
        (lambda op: build("arith.add", *op.operands), "arith.add"),
    ],
)
def test_a_mistaken_rule_is_a_failed_step(ex, rule, message):
    error = ex.with_pass(rewrite("arith.mulf")(rule), after="cse#1").error
    assert error.step == "<lambda>#1"
    assert message in error.message


def shift(amount):
    return lambda op: build("arith.shli", op.operands[0], constant(amount, like=op.operands[0]))


@pytest.mark.parametrize(
    ("rule", "sentence"),
    [
        (lambda op: build("arith.addf", op.operands[0], 2.0), "constant(2.0, like=op.result) makes a value"),
        (lambda op: build("arith.addf", op.operands), "Pass each value by itself"),
        (lambda op: build(op.operands[0], op.operands[1]), "name first"),
        (lambda op: build("arith.negf", op.operands[0], type="float"), "'float' is not"),
        (lambda op: build("arith.cmpf", *op.operands, predicate=2), "The attribute predicate is text"),
        (lambda op: constant(op.operands[1], like=op.result), "takes a Python number first"),
        (lambda op: constant(None, like=op.result), "was given None"),
        (lambda op: constant(2, like=op), "is an operation"),
        (lambda op: number_in(op), "is an operation"),
        (lambda op: op.operands[0] / 0, "The rule was looking at arith.mulf (test_rewriting.py:"),
    ],
)
def test_a_slip_in_a_rule_gets_a_sentence_and_the_rules_own_line(ex, rule, sentence):
    message = ex.with_pass(rewrite("arith.mulf")(rule), after="cse#1").error.message
    assert sentence in message and "\n    (lambda op: " in message
    assert "explorer/rewriting.py" not in message and "torch_mlir" not in message.partition("\n")[2]


INTEGERS = "func.func @f(%x: i8) -> i8 {\n  %y = arith.muli %x, %x : i8\n  return %y : i8\n}"


@pytest.mark.parametrize(
    ("number", "printed"), [(np.int64(3), "3"), (-128, "-128"), (255, "-1"), (True, "1")]
)
def test_an_integer_constant_is_any_integer_that_fits(number, printed):
    assert f"arith.constant {printed} : i8" in rewrite("arith.muli")(shift(number))(INTEGERS)


@pytest.mark.parametrize(("number", "sentence"), [(3.0, "needs an int"), (256, "not fit"), (-129, "not fit")])
def test_any_other_number_is_refused_for_an_integer(number, sentence):
    with pytest.raises(StepError, match=sentence):
        rewrite("arith.muli")(shift(number))(INTEGERS)


@pytest.mark.parametrize("after", ["mlir-to-llvmir", "llvm-codegen"])
def test_a_rule_after_mlir_is_told_where_it_can_work(ex, after):
    assert "whose IR still has arith.mulf" in ex.with_pass(double_by_adding, after).error.message
