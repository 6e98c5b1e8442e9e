"""Kernels that crowd a multiprocessor: each has its finding, and following the advice removes it."""

import re

import numpy as np
import pytest

from explorer import explore_ir
from explorer.investigations.fit import shortfalls
from tests.investigations.explain.cures import at, found
from tests.kernels import add_case, attention, attention_case, matmul, matmul_case, softmax, softmax_case
from tests.targets.gpu import crowded
from tests.targets.gpu.stock import explored


def deep_matmul(target, num_stages):
    return explored(matmul_case(64, 64, 256, (64, 64, 128), np.float16), target, num_stages=num_stages)


def advised(finding, pattern):
    return int(re.search(pattern, finding.advice)[1])


def test_the_advice_is_the_most_stages_that_fit():
    ex = deep_matmul("cuda:86", 5)
    finding = at(found(ex, "does-not-fit"), matmul, "left = ")
    assert ex.explain()[0] == finding and ex.explain().status == 1
    assert "65,536 for 4 stages of `a`" in finding.message
    stages = advised(finding, r"num_stages to (\d+)")
    assert not ex.with_options(num_stages=stages).notes
    assert ex.with_options(num_stages=stages + 1).notes
    assert f"num_stages lower by {5 - stages}" in explore_ir(ex.stages["ttgir"]).explain()[0].advice


def test_too_much_tensor_memory_is_found_at_the_product():
    ex = explored(
        matmul_case(512, 256, 32, (512, 256, 16), np.float16), "cuda:100", num_warps=8, num_stages=1
    )
    assert "512×256 of f32" in at(ex.explain(), matmul, "tl.dot").message
    assert not shortfalls(ex.with_options(BLOCK_N=64).variant)


def test_a_card_that_is_not_known_is_not_said_to_fit():
    unchecked = explored(add_case(), "hip:gfx1201").explain().unchecked
    assert any("does-not-fit" in each and "not known" in each for each in unchecked)


def test_deep_stages_leave_one_small_program():
    ex = deep_matmul("cuda:90", 5)
    finding = at(found(ex, "low-occupancy"), matmul, "left = ")
    assert "4 of 64 warps, limited by shared memory" in finding.message and "num_stages" in finding.advice
    assert not found(ex.with_options(num_stages=3), "low-occupancy")


def test_many_registers_leave_few_warps():
    ex = explored(softmax_case(1, 24576), "cuda:86", num_warps=8)
    (finding,) = found(ex, "low-occupancy")
    assert "limited by registers" in finding.message
    assert not found(ex.with_options(num_warps=advised(finding, r"num_warps to (\d+)")), "low-occupancy")


@pytest.mark.versions
def test_a_cap_on_registers_spills():
    ex = explored(softmax_case(1, 8192), "cuda:90", maxnreg=32)
    (finding,) = found(ex, "spills")
    assert f"spills {ex.resources['spills']:,} bytes" in finding.message and "maxnreg" in finding.advice
    assert "STL" in finding.evidence[0].text or "LDL" in finding.evidence[0].text
    assert 0 < finding.line - softmax.starting_line_number < 7
    assert not found(ex.with_options(maxnreg=None), "spills")


def test_a_large_tile_on_few_warps_spills_in_its_loop():
    ex = explored(matmul_case(128, 128, 64, (128, 128, 16), np.float16), "cuda:80", num_warps=2)
    (finding,) = found(ex, "spills")
    assert "inside a loop" in finding.message
    assert not found(ex.with_options(num_warps=advised(finding, r"num_warps to (\d+)")), "spills")


def test_asking_for_many_waves_spills_on_amd():
    ex = explored(matmul_case(128, 128, 64, (128, 64, 32), np.float16), "hip:gfx942", waves_per_eu=8)
    (finding,) = found(ex, "spills")
    assert "waves_per_eu" in finding.advice
    assert not found(ex.with_options(waves_per_eu=0), "spills")


@pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])
def test_tiles_in_two_orders_are_converted_on_every_trip(target):
    ex = explored(crowded.sum_of_products_case(True, size=32), target)
    assert "32×32 f32" in at(found(ex, "layout-conversion"), crowded.sum_of_products, "total +=").message
    assert not found(ex.with_options(TURNED=False), "layout-conversion")


def test_a_product_with_few_rows_goes_through_shared_memory_to_the_next():
    ex = explored(attention_case(1, 128, 64, (32, 32), np.float16), "cuda:80")
    assert "rows" in at(found(ex, "layout-conversion"), attention, "total = tl.dot").advice
    assert not found(ex.with_options(BLOCK_M=64), "layout-conversion")


def test_a_transposition_is_sound_until_its_conversions_are_kept():
    ex = explored(crowded.transpose_case(32), "cuda:90")
    assert [each.purpose for each in ex.shared_memory().buffers] == ["layout conversion"]
    assert not ex.explain().findings
    (finding,) = found(ex.without("tritongpu-remove-layout-conversions"), "layout-conversion")
    assert finding.advice == "Switch it back on."


@pytest.mark.versions
def test_a_column_of_an_unswizzled_tile_lies_in_one_bank():
    ex = explored(crowded.through_shared_case(1), "cuda:80")
    finding = at(found(ex, "bank-conflicts"), crowded.through_shared, "tile.load")
    assert "32-way" in finding.message and "max_phase" in finding.advice
    assert not found(ex.with_options(PHASES=32), "bank-conflicts")


def test_a_float32_operand_is_transposed_into_shared_memory():
    slow, cured = (explored(crowded.product_case(by_columns), "cuda:90") for by_columns in (False, True))
    assert "sums over" in at(found(slow, "bank-conflicts"), crowded.product, "right =").advice
    assert not cured.explain().findings


def test_an_operand_without_tensor_cores_is_read_across_its_rows():
    slow, cured = (explored(crowded.product_case(each, "ieee", 64, 32), "cuda:80") for each in (True, False))
    assert "last axis" in at(found(slow, "bank-conflicts"), crowded.product, "right =").advice
    assert not found(cured, "bank-conflicts")


def test_a_strided_gather_crowds_the_banks():
    ex = explored(crowded.look_up_case(8), "cuda:90")
    assert "32-way" in at(found(ex, "bank-conflicts"), crowded.look_up, "tl.gather").message
    assert not found(ex.with_options(STRIDE=1), "bank-conflicts")
