"""Where a buffer's elements lie in shared memory, against Triton's own conversion."""

import json
import random

import numpy as np
import pytest
from triton._C.libtriton import gluon_ir

from explorer.investigations.layout import layout_of
from explorer.triton_adapter.backends import TRITON_VERSION
from explorer.triton_adapter.ttgir import Ttgir
from tests.targets.gpu.cases import half_matmul_case
from tests.targets.gpu.crowded import through_shared_case
from tests.targets.gpu.stock import explored


def module(encoding, shape, element="f16", target="cuda:90"):
    memdesc = f"!ttg.memdesc<{'x'.join(map(str, shape))}x{element}, #shared, #ttg.shared_memory, mutable>"
    return f"""#shared = #ttg.{encoding}
module attributes {{"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "{target}"}} {{
  tt.func @f() {{
    %tile = ttg.local_alloc : () -> {memdesc}
    tt.return
  }}
}}"""


def random_module(seed):
    pick = random.Random(seed).choice
    bits, rank = pick([8, 16, 32]), pick([2, 2, 3])
    if seed % 2:
        vec, per_phase, phases = (pick([1, 2, 4, 8]) for _ in range(3))
        order = random.Random(seed).sample(range(rank), rank)
        encoding = (
            f"swizzled_shared<{{vec = {vec}, perPhase = {per_phase}, maxPhase = {phases}, order = {order}}}>"
        )
        return module(encoding, [pick([4, 16, 32]) for _ in range(rank)], f"i{bits}"), bits
    width = pick([0, 32, 64, 128])
    transposed = bool(width) and rank == 2 and pick([False, True])
    shape = [*[2] * (rank - 2), pick([8, 64, 512]), pick([128, 512])]
    fields = f"swizzlingByteWidth = {width}, transposed = {json.dumps(transposed)}, elementBitWidth = {bits}"
    encoding = f"nvmma_shared<{{{fields}, rank = {rank}}}>"
    return module(encoding, shape[::-1] if transposed else shape, f"i{bits}"), bits


@pytest.mark.skipif(TRITON_VERSION.startswith("3.6"), reason="Triton 3.6 aborts on this conversion")
@pytest.mark.parametrize("seed", range(40))
def test_offsets_are_those_of_tritons_linear_layout(seed):
    text, bits = random_module(seed)
    ours, ttgir = layout_of(text, "%tile"), Ttgir(text)
    builder = gluon_ir.GluonOpBuilder(ttgir.module.context)
    encoding = builder.get_gluon_layout_from_memdesc(ttgir.definitions[0].value)._to_ir(builder)
    bases = builder.to_linear_layout(encoding, list(ours.shape)).offset_bases
    elements = np.zeros(1, np.int64)
    for basis in bases:
        elements = np.concatenate([elements, elements ^ np.ravel_multi_index(basis, ours.shape)])
    assert np.array_equal(ours.offsets.ravel()[elements], np.arange(ours.offsets.size) * bits // 8)


@pytest.mark.versions
def test_a_swizzle_spreads_a_column_over_the_banks():
    plain, swizzled = (explored(through_shared_case(n), "cuda:90").layout("%tile") for n in (1, 32))
    assert set(plain.banks[:, 0]) == {0} and "not swizzled" in str(plain)
    assert sorted(swizzled.banks[:, 0]) == list(range(32)) and "32 phases" in swizzled.swizzle
    assert 'title="[3, 0]: bank 3, byte 396"' in swizzled.html()
    assert json.dumps(swizzled.as_json())


def test_padding_moves_each_row_along():
    found = layout_of(
        module("padded_shared<[32:+1] {order = [1, 0], shape = [8, 32]}>", [8, 32], "f32"), "%tile"
    )
    assert found.banks[:, 0].tolist() == list(range(8))


def test_a_rotating_swizzle_differs_in_each_block_of_rows():
    encoding = "amd_rotating_shared<{vec = 1, perPhase = 1, maxPhase = 2, order = [1, 0]}>"
    found = layout_of(module(encoding, [8, 2], "f32", "hip:gfx942"), "%tile")
    assert (found.banks[:, 0] % 2).tolist() == [0, 1, 1, 0, 0, 1, 1, 0]


def test_what_is_not_known_is_refused():
    encoding = "nvmma_shared<{swizzlingByteWidth = 0, transposed = true, elementBitWidth = 16}>"
    with pytest.raises(ValueError, match="%tile has no layout to draw: a transposed buffer"):
        layout_of(module(encoding, [16, 16]), "%tile")


def test_explicit_bases():
    found = layout_of(
        module("shared_linear<{offset = [[1, 0], [1, 1]]}, alignment = 16>", [2, 2], "f32"), "%tile"
    )
    assert found.banks.tolist() == [[0, 3], [1, 2]]


@pytest.mark.versions
@pytest.mark.parametrize("target", ["cuda:80", "cuda:90", "hip:gfx942"])
def test_one_stage_of_a_pipelined_tile_is_drawn(target):
    found = explored(half_matmul_case(), target).layout("ttg.local_alloc")
    assert found.shape == (64, 32) and sorted(found.offsets.ravel()) == list(range(0, 64 * 32 * 2, 2))
