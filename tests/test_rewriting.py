"""Passes written as rules on real MLIR operations."""

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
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
