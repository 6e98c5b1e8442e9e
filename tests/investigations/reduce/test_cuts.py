"""The reducer's tree prints what it read, and its cuts leave IR that Triton takes."""

import random

import pytest

from explorer.investigations.reduce import cuts
from explorer.investigations.reduce.tree import Module
from explorer.ir.diff import Diff
from explorer.triton_adapter.generic import from_generic, print_generic
from tests.crashes import attention
from tests.explorations import explored
from tests.investigations.reduce.test_reduce import widening

pytestmark = [pytest.mark.versions, pytest.mark.xdist_group("tritons")]

BLOCKED = (
    "#ttg.blocked<{sizePerThread = [1, 1, 1], threadsPerWarp = [1, 1, 32], warpsPerCTA = [1, 1, 4], "
    "order = [2, 1, 0]}>"
)


def test_a_module_survives_being_read_and_printed():
    matmul = explored("matmul", "cuda:90")
    target = matmul.variant.target.triton_target
    operand = "%extra: tensor<32x32xf16, #ttg.slice<{dim = 0, parent = " + BLOCKED + "}>>, "
    ttgir = matmul.stages["ttgir"].replace("@matmul(", f"@matmul({operand}")
    assert "%extra" in ttgir  # Its layout is spelt out inside the function's type.
    for text in (attention().program.text, widening().program.text, from_generic(ttgir, target)):
        assert not Diff(text, from_generic(str(Module(print_generic(text, target))), target))


@pytest.mark.parametrize("seed", range(3))
def test_random_cuts_stay_valid_and_end_with_an_empty_kernel(seed):
    choose, text = random.Random(seed), print_generic(widening().stages["ttir"])
    while True:
        offered = [cut for place in range(size(text)) for cut in cuts.cuts_at(Module(text), place)]
        for cut in choose.sample(offered, len(offered)):
            try:
                cut(module := Module(text))
            except cuts.DoesNotApply:
                continue
            text = str(module)
            from_generic(text)  # Raises unless it verifies.
            break
        else:
            break
    assert [each.name for each in cuts.operations(Module(text))] == ["tt.func", "tt.return"]


def size(text):
    return len(cuts.operations(Module(text)))
