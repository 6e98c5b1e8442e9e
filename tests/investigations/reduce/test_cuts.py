"""The reducer's tree prints what it read, and its cuts leave IR that Triton takes."""

import random

import pytest

from explorer.investigations.reduce import cuts
from explorer.investigations.reduce.tree import Module
from explorer.ir.diff import Diff
from explorer.triton_adapter.generic import from_generic, to_generic
from tests.crashes import attention
from tests.explorations import explored
from tests.investigations.reduce.test_reduce import widening

pytestmark = [pytest.mark.versions, pytest.mark.xdist_group("tritons")]


def test_a_module_survives_being_read_and_printed():
    matmul = explored("matmul", "cuda:90")
    target = matmul.variant.target.triton_target
    for text in (attention().program.text, widening().program.text, matmul.stages["ttgir"]):
        assert not Diff(text, from_generic(str(Module(to_generic(text, target))), target))


@pytest.mark.parametrize("seed", range(3))
def test_random_cuts_stay_valid_and_end_with_an_empty_kernel(seed):
    choose, text = random.Random(seed), to_generic(widening().stages["ttir"])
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
