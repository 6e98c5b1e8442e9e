"""Layouts agree with NVIDIA's documentation, and access widths with the code that Triton emits."""

import functools
import random

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from explorer.investigations.layout.ownership import Holder, layout_of
from explorer.investigations.registry import INVESTIGATIONS
from explorer.running.worker import ask
from explorer.targets.gpu.resources import ptx_accesses
from tests.kernels import add_case, softmax_case
from tests.targets.gpu.cases import device_descriptor_case, half_matmul_case
from tests.targets.gpu.stock import explored

pytestmark = pytest.mark.versions

TTGIR = """
#rows = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 8], warpsPerCTA = [2, 1], order = [1, 0]}>
#mma = #ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [2, 1], instrShape = [16, 8]}>
#left = #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 2}>
#row = #ttg.slice<{dim = 0, parent = #rows}>
#reversed = #ttg.linear<{register = [], lane = [[16], [8], [4], [2], [1]], warp = [[32]], block = []}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 2 : i32, ttg.target = "cuda:80"} {
  tt.func public @layouts(%n: i32) {
    %blocked = arith.constant dense<0> : tensor<16x32xi32, #rows>
    %mma = arith.constant dense<0.0> : tensor<32x8xf32, #mma>
    %operand = arith.constant dense<0.0> : tensor<32x16xf16, #left>
    %slice = arith.constant dense<0> : tensor<32xi32, #row>
    %linear = arith.constant dense<0> : tensor<64xi32, #reversed>
    %loop:2 = scf.for %i = %n to %n step %n iter_args(%count = %n, %carried = %linear) -> (i32, tensor<64xi32, #reversed>) : i32 {
      %twice = arith.addi %slice, %slice : tensor<32xi32, #row>
      scf.yield %count, %carried : i32, tensor<64xi32, #reversed>
    }
    %twice = arith.addi %blocked, %blocked : tensor<16x32xi32, #rows>
    tt.return
  }
}
"""  # noqa: E501


def layout(value, line=None):
    return ask(layout_of, TTGIR, value, line)


@triton.jit
def copy_tile(x, out, stride, step, bound, ROWS: tl.constexpr, COLUMNS: tl.constexpr, MASKED: tl.constexpr):
    columns = tl.arange(0, COLUMNS)[None, :]
    offsets = tl.arange(0, ROWS)[:, None] * stride + columns * step
    tile = tl.load(x + offsets, mask=columns < bound if MASKED else None)
    tl.store(out + offsets, tile)


def test_a_blocked_layout_deals_runs_of_four_to_lanes_then_warps():
    blocked = layout("%blocked")
    assert (blocked.kind, blocked.shape, blocked.counts, blocked.copies) == (
        "blocked",
        (16, 32),
        (1, 2, 32, 8),
        1,
    )
    row, column = np.indices((16, 32))
    expected = [0 * row, row // 4 % 2, row % 4 * 8 + column // 4, row // 8 * 4 + column % 4]
    np.testing.assert_array_equal(blocked.first_holders(), np.stack(expected, axis=-1))


def test_mma_layouts_are_the_fragments_of_the_ptx_manual():
    for lane in range(32):
        row, column = 16 + lane // 4, lane % 4 * 2
        accumulator = [(row, column), (row, column + 1), (row + 8, column), (row + 8, column + 1)]
        assert layout("%mma").elements(1, lane) == accumulator
        assert layout("%operand").elements(1, lane) == [*accumulator, *((r, c + 8) for r, c in accumulator)]


def test_a_slice_is_held_by_every_thread_along_the_removed_axis():
    assert layout("%slice").copies == 8
    assert layout("%slice").holders(5) == [
        Holder(0, warp, lane, 1) for warp in (0, 1) for lane in (1, 9, 17, 25)
    ]


def test_a_linear_layout():
    assert layout("%linear").holders(32 + 16 + 8) == [Holder(0, 1, 3, 0)]


def test_values_are_found_by_name_result_number_and_line():
    assert layout("%carried").kind == layout("%loop#1").kind == layout("%loop").kind == "linear"
    assert [layout("%twice", line).kind for line in (15, 16, 18)] == ["slice", "slice", "blocked"]


@pytest.mark.parametrize(
    ("value", "complaint"), [("%n", "every thread has a copy"), ("%blocks", "Nearest: %blocked")]
)
def test_what_has_no_layout_is_explained(value, complaint):
    with pytest.raises(ValueError, match=complaint):
        layout(value)


@pytest.mark.parametrize(("target", "kind"), [("cuda:80", "nvidia_mma"), ("hip:gfx942", "amd_mfma")])
def test_a_kernels_dot_is_found_by_its_operation(target, kind):
    ex = explored(half_matmul_case(), target)
    assert (ex.layout("tt.dot").kind, ex.layout("tt.dot").shape) == (kind, (64, 64))


def test_a_corner_is_two_numbers_and_one_past_the_edge_shows_the_last_element():
    draw = functools.partial(INVESTIGATIONS["layout"], explored(add_case(), "cuda:80").variant, "tt.load")
    assert draw(corner=(999, 999)).html().count("<td") == 1
    for corner in ((3,), (1, 2, 3), (-1, 0)):
        with pytest.raises(ValueError, match="a row and a column"):
            draw(corner=corner)


def test_tensor_memory_is_not_drawn():
    with pytest.raises(ValueError, match="a buffer in tensor memory"):
        explored(half_matmul_case(), "cuda:100").layout("ttng.tmem_alloc")


@pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])
@pytest.mark.parametrize(
    ("case", "vector", "limit"),
    [
        (add_case(4096, 1024), 4, "hardware"),
        (add_case(4001, 1024), 1, "mask"),
        (add_case(4096, 64), 1, "layout"),
        (softmax_case(), 1, "alignment"),
    ],
)
def test_each_access_names_what_limits_its_width(case, vector, limit, target):
    accesses = explored(case, target).accesses()
    assert {access.kind for access in accesses} == {"load", "store"}
    assert {(access.vector, access.limit) for access in accesses} == {(vector, limit)}


def test_accesses_can_be_asked_for_before_coalescing():
    ex = explored(add_case(4096, 1024), "cuda:90")
    load = ex.accesses("convert-triton-to-tritongpu")[0]
    assert (load.vector, load.limit, load.contiguity, load.alignment) == (1, "layout", 1024, 16)


def test_pipelined_loads_and_descriptors_are_listed():
    loads = [access for access in explored(half_matmul_case(), "cuda:90").accesses() if access.kind == "load"]
    assert {(load.operation, load.bits) for load in loads} == {("ttg.async_copy_global_to_local", 128)}
    accesses = explored(device_descriptor_case(), "cuda:90").accesses()
    assert [(access.kind, access.limit) for access in accesses] == [
        ("load", "descriptor"),
        ("store", "descriptor"),
    ]


@pytest.mark.parametrize("seed", range(16))
def test_reported_widths_are_those_of_the_ptx(seed):
    pick = random.Random(seed).choice
    x = np.zeros(1 << 14, pick([np.int8, np.float16, np.float32, np.float64]))
    sizes = {"ROWS": pick([1, 8, 64]), "COLUMNS": pick([4, 32, 128]), "MASKED": pick([True, False])}
    launch = explore(copy_tile, target=pick(["cuda:80", "cuda:90", "cuda:100"]))[(1,)]
    ex = launch(
        x[pick([0, 0, 0, 1]) :], x, pick([1, 128, 128, 130]), pick([1, 1, 1, 16]), pick([32, 32, 31]), **sizes
    )
    ex = ex.without("tritongpu-coalesce") if seed % 8 == 7 else ex
    assert {(access.kind, access.bits) for access in ex.accesses()} == set(ptx_accesses(ex.stages["ptx"]))


def test_an_element_or_a_thread_that_does_not_exist_is_refused():
    layout = explored(add_case(), "cuda:80").layout("tt.load")
    for call in (lambda: layout.holders(9999), lambda: layout.holders(0, 0), lambda: layout.elements(0, 32)):
        with pytest.raises(ValueError, match="must lie within"):
            call()
