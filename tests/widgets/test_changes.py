"""What moving, removing, editing and restoring make of a variant."""

import random

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from explorer.widgets.arranging import inserted_ids, move_pass, remove_pass
from explorer.widgets.editing import UnreadableEdit, edit, redo_edit
from explorer.widgets.history import Revision
from explorer.widgets.rerun import restore
from tests.explorations import explored


def described(variant):
    return [(step.name, step.enabled, step.edit) for step in variant.pipeline.steps]


@pytest.mark.parametrize("seed", range(4))
def test_each_move_swaps_two_passes_and_walking_back_leaves_no_change(seed):
    rng, variant, walk = random.Random(seed), explored().variant.switched(["cse#2"], False), []
    start = variant.changes
    for _ in range(8):
        steps, before = variant.pipeline.steps, described(variant)
        place, by = rng.choice([p for p in range(2, 16) if not steps[p].required]), rng.choice([-1, 1])
        variant, moved = move_pass(variant, steps[place].id, by)
        before[place], before[place + by] = before[place + by], before[place]
        assert described(variant) == before and variant.pipeline.steps[place + by].id == moved
        walk.append((moved, -by))
    for step, by in reversed(walk):
        variant, _ = move_pass(variant, step, by)
    assert variant.changes == start


@pytest.mark.parametrize("seed", range(4))
def test_removing_an_inserted_pass_leaves_every_other_step_as_it_was(seed):
    rng, variant = random.Random(seed), explored().variant
    for _ in range(4):  # Each renumbers the steps that the switches name.
        variant = variant.with_pass("cse", rng.choice(variant.pipeline.steps[:7]).id)
        variant = variant.switched([rng.choice(variant.pipeline.find("cse")).id], rng.random() < 0.3)
    while inserted := sorted(inserted_ids(variant)):
        step, expected = rng.choice(inserted), described(variant)
        del expected[variant.pipeline.steps.index(variant.step(step))]
        variant = remove_pass(variant, step)
        assert described(variant) == expected


@pytest.mark.versions
@pytest.mark.parametrize(
    ("target", "step", "old", "typo"),
    [
        ("cpu", "cse#1", "arith.addf", "arith.muli"),
        ("cpu", "triton-to-linalg#1", "arith.muli", "arith.mulf"),
        ("cpu", "mlir-to-llvmir#1", "fadd", "add"),
        ("cpu", "mlir-to-llvmir#1", "  ret void", "  %own = add i32 %own, 1\n  ret void"),
        ("cuda:80", "tritongpu-coalesce#1", "arith.addf", "arith.muli"),
    ],
)
def test_an_edit_that_does_not_verify_is_refused_at_its_line(target, step, old, typo):
    ex = explored(target=target)
    lines = ex.after(step).split("\n")
    line = next(number for number, text in enumerate(lines, 1) if old in text)
    with pytest.raises(UnreadableEdit) as refusal:
        edit(ex.variant, ex.variant.step(step).id, ex.after(step).replace(old, typo, 1))
    assert refusal.value.line == line


def function(*lines):
    return "\n".join(["func.func @f(%x: f32) {", *lines, "return", "}", ""])


def test_an_edit_is_redone_with_the_new_names_of_its_values():
    original = function("%0 = math.exp %x : f32", "%1 = arith.addf %0, %x : f32 loc(#loc1)")
    edited = function("%0 = math.exp %x : f32", "%1 = arith.subf %x, %0 : f32 loc(#loc1)")
    new = function(
        "%0 = math.sin %x : f32", "%1 = math.exp %x : f32", "%2 = arith.addf %1, %x : f32 loc(#loc7)"
    )
    assert redo_edit(original, edited, new) == new.replace("addf %1, %x", "subf %x, %1")
    longer = original.replace("return", "%mine = math.log %1 : f32\nreturn")
    assert redo_edit(original, longer, new) == new.replace("return", "%mine = math.log %2 : f32\nreturn")
    assert redo_edit(original, function("%0 = math.exp %x : f32"), new).count("arith.addf") == 0
    with pytest.raises(ValueError, match="changed too"):
        redo_edit(original, edited, new.replace("addf", "mulf"))


@triton.jit
def scaled(x, FACTOR: tl.constexpr):
    tl.store(x, tl.load(x) * FACTOR)


def test_restoring_never_puts_an_old_program_in_place_of_the_new():
    old, new = (explore(scaled)[(1,)](np.ones(1, np.float32), factor) for factor in (2.0, 3.0))
    text = old.after("cse#1").replace("2.000000e+00", "5.000000e+00")
    work = Revision(old.variant, old.edited("cse#1", text).without("inline").variant)
    variant, reply = restore(new.variant, [work])
    assert variant.as_code() == 'ex.without("inline")'
    assert [(draft["step"], draft["text"]) for draft in reply["drafts"]] == [("cse#1", text)]
