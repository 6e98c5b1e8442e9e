"""`first_nan` and `first_difference`."""

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from explorer.investigations.values import first_difference, first_nan
from tests import kernels
from tests.explorations import explored, line_of, subtract_instead
from tests.investigations.values.oracle import TARGETS


@triton.jit
def shares(x, out, width):
    i = tl.arange(0, 8)
    at = tl.program_id(0) * width + i
    row = tl.load(x + at, i < width, 0.0)
    ones = row / row
    roots = tl.sqrt(row)
    total = tl.sum(tl.where(i < width, ones, 0.0))
    tl.store(out + at, ones * total + tl.maximum(roots, 1.0), i < width)


def nan_of(target, index=(0, 0), number=1):
    x = np.ones((4, 5), np.float32)
    x[index] = number
    return explore(shares, target)[(4,)](x, np.zeros_like(x), 5).first_nan()


@pytest.mark.parametrize("target", TARGETS)
def test_a_nan_in_a_lane_that_is_never_used_is_no_alarm(target):
    assert nan_of(target) is None


@pytest.mark.versions
@pytest.mark.parametrize("target", TARGETS)
def test_the_first_nan_is_found_in_any_program_with_its_operands(target):
    found = nan_of(target, (2, 3), 0)
    assert (found.line, found.program, found.index) == (line_of(shares, "row / row"), (2, 0, 0), (3,))
    assert "0.0 / 0.0" in found.message
    assert [each.tolist() for each in found.operands.values()] == [[1, 1, 1, 0, 1, 0, 0, 0]]
    assert "NaN" in found._repr_html_()


@pytest.mark.parametrize("target", TARGETS)
def test_a_nan_that_came_with_an_argument_says_so(target):
    found = nan_of(target, (3, 1), np.nan)
    assert (found.argument, found.line, found.program) == ("x", line_of(shares, "tl.load"), (3, 0, 0))
    assert "x[3, 1]" in found.message


@pytest.mark.parametrize("target", TARGETS)
def test_a_nan_that_a_maximum_swallows_is_found(target):
    found = nan_of(target, (1, 4), -4)
    assert (found.line, found.program) == (line_of(shares, "tl.sqrt"), (1, 0, 0))
    assert "reaches no array" in found.message


@triton.jit
def sums(x, out):
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, 2))))


def test_a_nan_that_a_sum_makes_is_told_with_how_a_sum_can():
    found = explore(sums)[(1,)](np.array([np.inf, -np.inf], np.float32), np.zeros(1, np.float32)).first_nan()
    assert found.message.endswith("tt.reduce gives NaN (as inf - inf and inf * 0 do).")


@triton.jit
def drifts(x, out, n):
    total = tl.zeros((2,), tl.float32)
    for k in range(n):
        term = tl.load(x + k * 2 + tl.arange(0, 2))
        if k % 2 == 0:
            total += term
    tl.store(out + tl.arange(0, 2), total, tl.arange(0, 2) == 1)


@pytest.mark.parametrize("target", TARGETS)
def test_a_nan_is_followed_through_trips_that_a_recording_leaves_out(target):
    x = np.ones((3001, 2), np.float32)
    x[2, 0], x[4, 0], x[10, 1], x[1500, 1] = np.inf, -np.inf, np.inf, -np.inf
    found = explore(drifts, target)[(1,)](x, np.zeros(2, np.float32), 3001).first_nan()
    assert (found.line, found.index) == (line_of(drifts, "total += term"), (1,))
    assert found.trip == 751  # Of the addition, which every other trip skips.
    assert "inf + -inf" in found.message


@triton.jit
def rearranges(x, out, kept):
    i, j = tl.arange(0, 4)[:, None], tl.arange(0, 8)[None, :]
    roots = tl.sqrt(tl.load(x + i * 8 + j))
    left, right = tl.split(tl.reshape(tl.trans(tl.cumsum(roots, 1)), (4, 4, 2)))
    swapped = tl.reshape(tl.join(tl.where(i < 2, right, 0.0), left), (4, 8))
    sums = tl.sum(tl.reshape(swapped, (4, 2, 4)), 1)
    tl.store(out + tl.arange(0, 16), tl.ravel(sums), tl.arange(0, 16) == kept)


def rearranged(roots):
    left, right = np.moveaxis(roots.cumsum(1).T.reshape(4, 4, 2), 2, 0)
    swapped = np.stack([np.where(np.arange(4)[:, None] < 2, right, 0), left], -1)
    return swapped.reshape(4, 2, 4).sum(1).ravel()


@pytest.mark.parametrize("seed", range(12))
def test_the_lane_reported_is_the_first_that_spoils_the_result_in_numpy(seed):
    random = np.random.default_rng(seed)
    x, kept = random.choice(np.array([-1, 1], np.float32), (4, 8), p=[0.3, 0.7]), 2 + seed
    alone = {
        lane: np.where(np.eye(32)[n].reshape(4, 8), np.nan, 1) for n, lane in enumerate(np.ndindex(4, 8))
    }
    guilty = [lane for lane, roots in alone.items() if x[lane] < 0 and np.isnan(rearranged(roots)[kept])]
    found = explore(rearranges)[(1,)](x, np.zeros(16, np.float32), kept).first_nan()
    assert (found and found.index) == next(iter(guilty), None)


@triton.jit
def gathers(x, out):
    tl.atomic_add(out, tl.load(x + tl.program_id(0)))


def test_a_nan_that_no_value_holds_is_not_passed_over():
    ex = explore(gathers)[(2,)](np.array([np.inf, -np.inf], np.float32), np.zeros(1, np.float32))
    with pytest.warns(UserWarning, match=r"NaN in out\[0\]"):
        assert ex.first_nan() is None
    assert first_nan(ex.variant).status.name == "UNCHECKED"


def test_an_output_that_was_not_cleared_is_named():
    ones = np.ones(2, np.float32)
    found = explore(gathers)[(2,)](ones, np.array([np.nan, 0], np.float32)).first_nan()
    assert (found.argument, found.line) == ("out", line_of(gathers, "tl.atomic_add"))
    report = first_nan(explore(gathers)[(2,)](ones, np.array([0, np.nan], np.float32)).variant)
    assert report.found is None and "No program writes out[1]" in str(report)


@triton.jit
def overhangs(x, out, n):
    row = tl.make_tensor_descriptor(x, [n], [1], [8]).load([0])
    tl.make_tensor_descriptor(out, [n], [1], [8]).store([0], row / row)


def test_a_nan_that_a_descriptor_drops_is_no_alarm():
    ex = explore(overhangs)[(1,)](np.ones(4, np.float32), np.zeros(4, np.float32), 4)
    assert ex.first_nan("inline") is None


def multiply_instead(text):
    return text.replace("arith.subf", "arith.mulf")


@pytest.mark.parametrize("target", TARGETS)
def test_the_first_difference_is_the_changed_line_and_not_a_later_one(target):
    ex = explored("layer_norm", target, width=40, block=16)
    found = ex.with_pass(multiply_instead, "cse#1").values(2).first_difference(ex.values(2))
    assert (found.name, found.line, found.trip) == ("centred", line_of(kernels.layer_norm, "centred ="), 1)
    assert found.ours[0] != found.theirs[0]


def test_rounding_is_no_difference():
    ex = explored("softmax", width=27)
    ours, theirs = ex.values(3), ex.with_options(preset="reference").values(3)
    assert not np.array_equal(ours["weights"], theirs["weights"])
    assert ours.first_difference(theirs) is None
    with pytest.raises(ValueError, match="different programs"):
        ours.first_difference(ex.values(2))


def test_a_difference_on_a_line_with_no_variable_is_found_at_its_store():
    ex = explored("softmax", width=27)
    edited = ex.edited("cse#1", ex.after("cse#1").replace("arith.divf", "arith.mulf"))
    found = edited.values(3).first_difference(ex.values(3))
    assert (found.name, found.line) == ("out", line_of(kernels.softmax, "tl.store"))


@triton.jit
def twice(out, also):
    number = (tl.program_id(0) + 200).to(tl.uint8)
    tl.store(out + tl.program_id(0), number)
    tl.store(also + 1, number, tl.program_id(0) == 1)


def test_a_store_that_one_side_lacks_is_a_difference():
    ex = explore(twice)[(2,)](np.zeros(2, np.uint8), np.zeros(2, np.uint8))
    head, _, rest = ex.stages["ttir"].rpartition("tt.store")
    lacking = ex.edited(ex.values().step, head + rest.partition("\n")[2])
    for ours, theirs in ((ex, lacking), (lacking, ex)):
        found = ours.values(1).first_difference(theirs.values(1))
        assert (found.name, found.index, found.line) == ("also", (1,), line_of(twice, "also + 1"))
    with pytest.warns(UserWarning, match=r"the arrays do, first at also\[1\]"):
        assert lacking.values(0).first_difference(ex.values(0)) is None
    store = ex.values(1).accesses[0]
    assert (store.type, store[0].moved) == ("pointer to uint8", 201)


@triton.jit
def floored(x, n):
    rows = tl.make_tensor_descriptor(x, [n], [1], [8])
    floor = tl.full([8], -1e30, tl.float32)
    row = tl.maximum(rows.load([0]), floor)
    doubled = row + row
    rows.store([0], doubled)


def test_a_difference_after_a_huge_value_is_found_with_no_store_to_confirm_it():
    ex = explore(floored, "cuda:90")[(1,)](np.ones(4, np.float32), 4)
    edited = ex.edited(ex.values().step, ex.stages["ttir"].replace("arith.addf", "arith.mulf"))
    assert edited.values().first_difference(ex.values()).name == "doubled"


def test_the_command_finds_the_program_and_follows_a_change_in_linalg():
    x, y = np.ones(1000, np.float32), np.zeros(1000, np.float32)
    y[600] = 1
    ex = explore(kernels.add)[(4,)](x, y, np.zeros_like(x), 1000, BLOCK=256)
    found = first_difference(ex.with_pass(subtract_instead, "fuse-elementwise").variant).found
    assert (found.name, found.program, found.index) == ("total", (2, 0, 0), (600 - 512,))
    with pytest.raises(ValueError, match="nothing to compare with"):
        first_difference(ex.variant)
    with pytest.raises(ValueError, match="Both sides are cpu"):
        first_difference(ex.variant, "cpu")
