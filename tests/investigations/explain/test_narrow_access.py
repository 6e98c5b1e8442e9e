"""Each cause of a narrow access is named, and its advice widens the instructions of the final code."""

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from tests.explorations import line_of
from tests.investigations.explain.cures import at, found


@triton.jit
def rows(x, out, starts, width, step, FORM: tl.constexpr):
    columns = tl.arange(0, 1024)
    if FORM == "hinted argument":
        width = tl.multiple_of(width, 8)
    if FORM == "rounded":
        width = width // 8 * 8
    start = tl.program_id(0) * (1001 if FORM == "constant" else width)
    if FORM == "loaded":
        start = tl.load(starts + tl.program_id(0))
    if FORM == "hinted load":
        start = tl.multiple_of(tl.load(starts + tl.program_id(0)), 16)
    if FORM == "stencil":
        start += 1
    if FORM == "column":
        step = 4
    if FORM == "gather":
        columns = tl.load(starts + columns)
    row = tl.load(x + start + columns * step)
    tl.store(out + tl.arange(0, 1024), row)


@triton.jit
def double(x, n, SPLIT: tl.constexpr):
    offsets = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    if SPLIT and (tl.program_id(0) + 1) * 1024 <= n:
        tl.store(x + offsets, tl.load(x + offsets) * 2)
    else:
        tl.store(x + offsets, tl.load(x + offsets, offsets < n) * 2, offsets < n)


X = np.ones(8192, np.float16)


def launched(form="plain", width=1024, step=1, x=X, kernel=rows):
    return explore(kernel, "cuda:80")[(2,)](x, X.copy(), np.zeros(1024, np.int32), width, step, form)


@pytest.mark.versions
@pytest.mark.parametrize(
    ("slow", "said", "cure"),
    [
        ({"width": 1001}, "`width` (now 1,001) is a multiple of 16", {}),
        ({"width": 1000}, "`width = width // 8 * 8`", {"width": 1000, "form": "rounded"}),
        ({"width": 1000, "form": "hinted argument"}, "changes nothing on an argument", {}),
        ({"step": 3}, "The stride `step` is 3", {}),
        ({"form": "column"}, "lie 4 apart", {}),
        ({"x": X[1:]}, "`x` an array that starts on 16 bytes", {}),
        ({"form": "loaded"}, "tl.multiple_of(tl.load(...), 16)", {"form": "hinted load"}),
        ({"form": "constant"}, "constant size 1001", {}),
        ({"kernel": triton.jit(rows.fn, do_not_specialize=["width"])}, "do_not_specialize", {}),
    ],
)
def test_following_the_advice_widens_the_load(slow, said, cure):
    before, after = launched(**slow), launched(**cure)
    finding = at(found(before, "narrow-access"), rows, "row =")
    assert said in finding.advice and "16 bits at a time, and could move 128" in finding.message
    assert "ld.global.b16" in finding.evidence[1].text
    assert "ld.global.b16" not in after.stages["ptx"] and not found(after, "narrow-access")


def test_a_hint_on_an_argument_is_said_to_do_nothing_if_it_was_compiled():
    said = f"line {line_of(rows, 'tl.multiple_of(width')} does nothing, because `width` is an argument"
    assert said in launched("hinted argument", 1000).explain()[0].message
    assert "does nothing" not in launched("plain", 1000).explain()[0].message


@pytest.mark.parametrize("form", ["stencil", "gather"])
def test_what_nothing_can_widen_is_not_a_finding(form):
    ex = launched(form)
    assert 16 in [access.bits for access in ex.accesses()] and not found(ex, "narrow-access")


@pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])
def test_a_mask_may_be_kept_for_the_last_block(target):
    launch = explore(double, target)[(4,)]
    findings = found(launch(X, 4001, False), "narrow-access")
    assert len(findings) == 2 and "mask only the last block" in findings[0].advice
    assert not found(launch(X, 4001, True), "narrow-access")


@triton.jit
def sum_column(x, out, row_stride, column_stride, N: tl.constexpr, GROUP: tl.constexpr):
    column = tl.load(x + tl.arange(0, N) // GROUP * row_stride + tl.program_id(0) * column_stride)
    tl.store(out + tl.program_id(0), tl.sum(column))


@pytest.mark.parametrize("size", [128, 512])
def test_a_stride_between_threads_is_found_although_nothing_could_be_wider(size):
    launch = explore(sum_column, "cuda:80")[(2,)]
    finding = at(found(launch(X, X.copy(), 16, 1, size, 1), "narrow-access"), sum_column, "column =")
    assert "not coalesced" in finding.message and "The stride `row_stride` is 16" in finding.advice
    assert not found(launch(X, X.copy(), 1, size, size, 1), "narrow-access")


def test_threads_that_share_an_address_are_not_scattered():
    assert not found(explore(sum_column, "cuda:80")[(2,)](X, X.copy(), 16, 1, 128, 32), "narrow-access")


@triton.jit
def repeat_pairs(table, out):
    row, column = tl.arange(0, 16)[:, None], tl.arange(0, 64)[None, :]
    tl.store(out + row * 64 + column, tl.load(table + row * 32 + column // 2))


def test_a_row_that_repeats_its_elements_is_not_blamed_on_the_other_axis():
    assert not found(explore(repeat_pairs, "cuda:80")[(1,)](X, X.copy()), "narrow-access")
