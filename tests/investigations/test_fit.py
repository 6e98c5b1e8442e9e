"""Whether a kernel fits its card, and how many programs a multiprocessor holds."""

import numpy as np
import pytest

from explorer.investigations.resources import resources
from explorer.render.documents import Documents
from explorer.targets.base import LaunchError
from explorer.targets.gpu.cards import CARDS
from explorer.targets.gpu.occupancy import Needs, occupancy_of, shortfalls_of
from explorer.widgets.view import VariantView
from tests.kernels import add_case, matmul_case
from tests.targets.gpu.stock import explored


def deep_matmul(target, num_stages):
    return explored(matmul_case(64, 64, 256, (64, 64, 128), np.float16), target, num_stages=num_stages)


@pytest.mark.parametrize(("target", "limit"), [("cuda:86", "101,376"), ("hip:gfx942", "65,536")])
def test_too_much_shared_memory_is_noted_without_compiling_to_the_end(target, limit):
    ex = deep_matmul(target, 5)
    (note,) = ex.notes
    assert "131,072 bytes of shared memory" in note and limit in note
    assert ex.variant.trace is None
    assert ex.with_options(num_stages=2).notes == ()


def test_a_kernel_that_does_not_fit_fails_its_sweep_and_its_resources():
    ex = deep_matmul("cuda:86", 5)
    swept = ex.sweep(num_stages=[2, 5])
    assert [point.verdict for point in swept.points] == ["unchecked", "error"]
    assert "101,376" in swept.points[1].message and "101,376" in str(swept)
    assert [point.resources["occupancy"] for point in swept.points] == [3, 0]
    assert resources(ex.variant).status == 1


def test_the_widget_says_so_unasked():
    view = VariantView(deep_matmul("cuda:86", 5).variant, Documents())
    view.compile(lambda: None)
    assert "101,376" in view.describe({}, stopped=False)["cannotLaunch"][0]


def test_a_bare_trap_is_not_passed_off_as_a_small_kernel():
    ex = explored(
        matmul_case(512, 256, 32, (512, 256, 16), np.float16), "cuda:100", num_warps=8, num_stages=1
    )
    assert "1,024 columns of tensor memory" in ex.notes[0] and "trap;" in ex.stages["ptx"]
    assert (ex.resources["tensor_memory"], ex.resources["occupancy"]) == (1024, 0)
    assert "registers" not in str(resources(ex.variant))
    assert "registers" not in ex.sweep(num_stages=[1]).points[0].resources
    with pytest.raises(LaunchError, match="tensor memory"):
        ex.variant.target.binary(ex.program, ex.compile())


@pytest.mark.parametrize(("target", "most"), [("cuda:90", 32), ("hip:gfx942", 16)])
def test_too_many_threads(target, most):
    ex = explored(add_case(), target, num_warps=2 * most)
    assert "2,048 threads" in ex.notes[0] and f"num_warps={most} " in ex.notes[0]
    assert ex.with_options(num_warps=most).notes == ()


def test_an_edit_after_the_allocation_counts():
    ex = explored(add_case(), "cuda:90")
    lowered = ex.after("convert-triton-gpu-to-llvm").replace("ttg.shared = 0", "ttg.shared = 232449")
    assert "232,449" in ex.edited("convert-triton-gpu-to-llvm", lowered).notes[0]


def test_the_limit_itself_fits():
    card = CARDS["cuda:90"]
    assert not shortfalls_of(Needs(32, 32, card.shared_per_block, registers=64), card)
    over = shortfalls_of(Needs(32, 32, card.shared_per_block + 1, registers=65), card)
    assert [each.resource for each in over] == ["shared memory", "registers"]


@pytest.mark.parametrize(
    ("target", "needs", "programs", "limit"),
    [
        ("cuda:90", Needs(4, 32, 0, registers=32), 16, ("threads", "registers")),
        ("cuda:90", Needs(4, 32, 0, registers=33), 12, ("registers",)),
        ("cuda:90", Needs(1, 32, 0, registers=16), 32, ("program slots",)),
        ("cuda:90", Needs(4, 32, 115712, registers=32), 2, ("shared memory",)),
        ("cuda:90", Needs(4, 32, 115713, registers=32), 1, ("shared memory",)),
        ("cuda:100", Needs(4, 32, 16, tensor_memory=256, registers=32), 2, ("tensor memory",)),
        ("hip:gfx942", Needs(4, 64, 8192, waves_per_simd=2), 2, ("registers",)),
        ("hip:gfx942", Needs(4, 64, 16385, waves_per_simd=8), 3, ("shared memory",)),
    ],
)
def test_occupancy_and_its_limit(target, needs, programs, limit):
    occupancy = occupancy_of(needs, CARDS[target])
    assert (occupancy.programs, occupancy.limited_by) == (programs, limit)
