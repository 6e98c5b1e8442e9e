"""Triton's own remarks reach the steps' diagnostics and `remarks()`, at the user's line."""

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from explorer.pipeline import Place
from explorer.triton_adapter.diagnostics import Diagnostic, condense, split_log
from tests.explorations import line_of

LOG = """\
/my kernels/tile.py:9:12: remark: Not applied.

    return tl.dot(a, b)  # note: small
           ^
/my kernels/main.py:20:5: note: called from
    product(a, b)
    ^
/my kernels/tile.py:9:12: note: It supports v3.
"""


def test_remarks_are_told_from_a_crashs_last_words():
    found, rest = split_log(f"{LOG}{LOG}LLVM ERROR: Unsupported rounding mode.\n")
    places = (Place("tile.py", 9), Place("main.py", 20))
    assert found == [Diagnostic("remark", "Not applied. It supports v3.", places)] * 2
    assert rest == "LLVM ERROR: Unsupported rounding mode."
    assert split_log(condense(LOG * 2 + rest)) == (found[:1], rest)


@triton.jit
def square(a, c):
    tile = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    product = tl.dot(tl.load(a + tile), tl.load(a + tile))
    tl.store(c + tile, product)


@pytest.mark.versions
def test_a_remark_stands_at_its_line_and_its_step():
    ex = explore(square, "cuda:90")[(1,)](np.ones(1024, np.float16), np.zeros(1024, np.float32))
    (row,) = ex.remarks().rows
    assert (row.pass_name, row.line) == ("tritongpu-accelerate-matmul", line_of(square, "tl.dot"))
    assert "MMA version 3 acceleration not applied" in row.message
    assert [step.name for step in ex.steps if row.message in step.diagnostics] == [row.pass_name]
    assert not ex.with_target("cuda:80").remarks().rows
