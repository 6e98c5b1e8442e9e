"""`accesses()` against the instructions of the final code."""

import random
import re

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from explorer import explore
from explorer.targets.gpu.resources import amdgcn_accesses, ptx_accesses

pytestmark = pytest.mark.versions


@triton.jit
def tally(bins, FORM: tl.constexpr):
    places = bins + tl.arange(0, 1024)
    if FORM == "add":
        tl.atomic_add(places, 1, sem="relaxed")
    else:
        tl.atomic_xchg(places, 1, sem="relaxed")


@pytest.mark.parametrize(
    ("target", "dtype", "form", "bits", "instruction"),
    [
        ("cuda:90", np.float32, "add", 128, "add.v4.f32"),
        ("cuda:90", np.int32, "swap", 32, "exch.b32"),
        ("cuda:80", np.float16, "add", 32, "add.noftz.f16x2"),
        ("hip:gfx942", np.float16, "add", 32, "atomic_pk_add_f16"),
        ("hip:gfx942", np.int64, "add", 64, "atomic_add_x2"),
    ],
)
def test_an_atomic_is_as_wide_as_its_instruction(target, dtype, form, bits, instruction):
    ex = explore(tally, target)[(1,)](np.zeros(1024, dtype), form)
    assert instruction in ex.stages["ptx" if "cuda" in target else "amdgcn"]
    for report in (ex.accesses(), ex.accesses("tritongpu-coalesce")):
        assert [(each.kind, each.bits, each.limit) for each in report] == [("atomic", bits, "hardware")]


@triton.jit
def accumulate(x, out):
    source = tl.make_tensor_descriptor(x, [64, 64], [64, 1], [16, 32])
    tl.make_tensor_descriptor(out, [64, 64], [64, 1], [16, 32]).atomic_add([0, 0], source.load([0, 0]))


def test_descriptor_copies_are_listed_with_their_size():
    x = np.zeros((64, 64), np.float32)
    report = explore(accumulate, "cuda:90")[(1,)](x, x.copy()).accesses()
    assert [(each.kind, each.shape) for each in report] == [("load", (16, 32)), ("atomic", (16, 32))]
    assert "2,048 bytes" in report[0].reason


@gluon.jit
def double(x, ALIGNED: gl.constexpr):
    places = x + gl.arange(0, 1024, layout=gl.BlockedLayout([8], [32], [4], [0]))
    if ALIGNED:
        places = gl.multiple_of(places, 32)
    gl.store(places, gl.load(places) * 2)


@pytest.mark.parametrize(("target", "aligned"), [("cuda:90", True), ("cuda:100", True), ("cuda:100", False)])
def test_the_widest_access_is_the_cards_and_this_tritons(target, aligned):
    ex = explore(double, target)[(1,)](np.zeros(1024, np.float32), aligned)
    assert {(each.kind, each.bits) for each in ex.accesses()} == set(ptx_accesses(ex.stages["ptx"]))
    assert ("256" in str(ex.accesses())) == (target == "cuda:100")


@triton.jit
def two_loads(x, out, n, step, MASKED: tl.constexpr):
    i = tl.arange(0, 1024)
    total = tl.load(x + n + i * step, i < n if MASKED else None) + tl.load(x + 4096 + i)
    tl.store(out + i, total)


@pytest.mark.parametrize("seed", range(6))
def test_widths_on_amd_are_those_of_the_amdgcn(seed):
    pick = random.Random(seed).choice
    x = np.zeros(1 << 13, pick([np.int8, np.float16, np.float32]))
    launch = explore(two_loads, pick(["hip:gfx90a", "hip:gfx942", "hip:gfx950", "hip:gfx1100"]))[(1,)]
    ex = launch(x, x.copy(), pick([1024, 1001]), pick([1, 1, 3]), pick([True, False]))
    assert {(each.kind, each.bits) for each in ex.accesses()} == set(amdgcn_accesses(ex.stages["amdgcn"]))


@triton.jit
def neighbours(x, out):
    tl.store(out, tl.load(x) + tl.load(x + 1))


def test_what_llvm_merges_is_reported_as_merged():
    x = np.zeros(4, np.float32)
    ex = explore(neighbours, "hip:gfx942")[(1,)](x, x.copy())
    assert re.search(r"load_dwordx2.*s\[\d+:\d+\]", ex.stages["amdgcn"])
    first, second, _ = ex.accesses()
    assert first.bits == 64 and "LLVM merges" in first.reason and "LLVM merged" in second.reason


def test_the_analysis_leaves_no_debug_log_on_in_the_worker():
    x = np.zeros(1 << 13, np.float32)
    ex = explore(two_loads, "hip:gfx942")[(1,)](x, x.copy(), 1024, 1, False)
    assert ex.accesses()
    coalesce = next(step for step in ex.with_options(num_warps=2).steps if step.name == "tritongpu-coalesce")
    assert coalesce.changed and not coalesce.diagnostics
