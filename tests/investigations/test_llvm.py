"""Looking inside LLVM's O3 step."""

import itertools
import re

import pytest
import triton
import triton.language as tl

from explorer import explore
from tests.explorations import explored, line_of
from tests.kernels import matmul, normal


def body(text):
    return re.search(r"^define .*^}", text, re.MULTILINE | re.DOTALL)[0]


@pytest.mark.versions
@pytest.mark.parametrize(
    ("target", "name"), [("cpu", "LoopVectorize"), ("cuda:90", "InstCombine"), ("hip:gfx942", "InstCombine")]
)
def test_the_passes_inside_o3_lead_to_its_result(target, name):
    ex = explored(target=target)
    found = ex.inside_llvm()
    assert all(first.after == second.before for first, second in itertools.pairwise(found.passes))
    assert body(found.passes[-1].after) == body(ex.after("llvm-O3"))
    assert next(one for one in found.passes if one.name == name).diff.added > 0
    assert "Annotation2Metadata" not in str(found)
    assert not ex.with_options(BLOCK=1).steps[-2].diagnostics


@triton.jit
def sums(x, out, n):
    row = tl.load(x + tl.arange(0, 256))
    tl.store(out, tl.sum(row))
    tl.store(out + 1, tl.sum(row * row))
    value = 0.0
    for i in range(n):
        value = value * value + tl.load(x + i)
    tl.store(out + 2, value)


def test_remarks_stand_at_the_users_lines():
    rows = explore(sums)[(1,)](normal(256), normal(3), 100).remarks().rows
    assert {row.file for row in rows if row.line} == {"test_llvm.py"}
    vectorised = {row.line for row in rows if (row.pass_name, row.kind) == ("loop-vectorize", "passed")}
    assert {line_of(sums, "tl.sum(row)"), line_of(sums, "tl.sum(row * row)")} <= vectorised
    refused = [row for row in rows if (row.line or 0) >= line_of(sums, "range(n)")]
    assert {"missed", "analysis"} <= {row.kind for row in refused}


def test_it_says_when_there_is_nothing_to_look_into():
    with pytest.raises(ValueError, match="llvm-O3 is off"):
        explored().with_options(preset="reference").inside_llvm()
    with pytest.raises(ValueError, match="not reached"):
        explored().without("convert-scf-to-cf").remarks()


def test_a_product_that_we_vectorised_is_not_called_scalar():
    def said(ex):
        return [row for row in ex.remarks().rows if row.line == line_of(matmul, "tl.dot")]

    ex = explored("matmul")
    assert [(row.pass_name, row.kind) for row in said(ex)] == [("vectorize-matmul", "passed")]
    assert "missed" in {row.kind for row in said(ex.without("vectorize-matmul"))}
