"""Running on a real NVIDIA GPU."""

import os
import re
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from explorer import capture, explore
from explorer.targets.gpu import driver
from tests.kernels import CASES, add_case, matmul_case, normal
from tests.targets.gpu.cases import (
    device_descriptor_case,
    double_through_host_descriptor,
    gluon_case,
    half_matmul_case,
)
from tests.targets.gpu.stock import explored

GPU = driver.present()
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not GPU, reason="this machine has no NVIDIA GPU")]
needs_hopper = pytest.mark.skipif(not GPU or GPU.capability < 90, reason="needs an NVIDIA GPU from Hopper on")


@triton.jit
def store_at(out, offset):
    tl.store(out + offset, 1.0)


@triton.jit
def store_address(out):
    tl.store(out, out.to(tl.int64) % 256)


@triton.jit
def wait_for(flag):
    while tl.load(flag, volatile=True) == 0:
        pass


@triton.jit
def increment(counter):
    tl.atomic_add(counter, 1)


@triton.jit
def sum_of_scalars(out, small, large, flag, real, half: tl.float16, brain: tl.bfloat16, wide: tl.float64):
    tl.store(
        out, wide + small + large + flag.to(tl.int32) + real + half.to(tl.float32) + brain.to(tl.float32)
    )


@triton.jit
def complain(x):
    tl.device_print("first", tl.load(x))
    tl.device_assert(tl.load(x) < 0, "must be negative")


@triton.jit
def copy_row(source, out):
    tl.store(out + tl.arange(0, 64), source.load([0]))


def assert_right(ex):
    result = ex.run()
    assert result.ok, result.message
    return result


@pytest.mark.parametrize("case", [*CASES.values(), half_matmul_case, gluon_case, device_descriptor_case])
def test_kernels_match_numpy(case):
    assert assert_right(explored(case(), "cuda")).seconds > 0


def test_torch_tensors_on_the_gpu_are_read_and_left_alone():
    x, y, out = (
        torch.rand(1000, device="cuda"),
        torch.rand(1000, device="cuda"),
        torch.zeros(1000, device="cuda"),
    )
    launch = explore(add_case().kernel, target="cuda", expect=lambda x, y, **_: {"out": x + y})[(4,)]
    result = assert_right(launch(x, y, out, 1000, BLOCK=256))
    np.testing.assert_array_equal(result.outputs["out"], (x + y).cpu().numpy())
    assert not out.any()


def test_views_keep_their_misalignment_and_aliasing():
    memory = normal(1001, dtype=ml_dtypes.bfloat16)
    view = memory[1:]
    assert_right(
        explore(add_case().kernel, target="cuda", expect={"out": view + view})[(4,)](
            view, view, view, 1000, BLOCK=256
        )
    )


@pytest.mark.parametrize(("skipped", "misalignment"), [(0, 0), (4, 0), (5, 4)])
def test_an_array_is_as_aligned_as_a_fresh_allocation_but_for_its_last_four_bits(skipped, misalignment):
    out = np.zeros(100, np.int32)[skipped:]
    assert explore(store_address, target="cuda", expect={})[(1,)](out).run().outputs["out"][0] == misalignment


def test_every_kind_of_scalar_arrives():
    launch = explore(sum_of_scalars, target="cuda", expect={"out": np.array([2.0**40 + 1.9375])})[(1,)]
    assert launch(np.zeros(1), -3, 2**40, True, 3.5, 0.25, 0.125, 0.0625).run(rtol=0, atol=0).ok


def test_more_shared_memory_than_the_static_limit():
    ex = explored(half_matmul_case(256, (128, 128, 64)), "cuda")
    assert ex.resources["shared_memory"] > 48 << 10
    assert_right(ex)


def test_more_shared_memory_than_the_gpu_has_is_explained():
    result = explored(half_matmul_case(256, (128, 128, 256)), "cuda", num_stages=5).run()
    assert result.verdict == "error"
    assert "bytes of shared memory" in result.message


@pytest.mark.parametrize("as_pointers", [False, True])
def test_host_descriptors(as_pointers):
    x = torch.from_numpy(normal(60, 128))
    expected = np.pad(x.numpy() * 2, ((0, 4), (0, 0)))
    launch = explore(double_through_host_descriptor, target="cuda", expect={"out": expected})[(2, 4)]
    ex = launch(TensorDescriptor.from_tensor(x, [32, 32]), np.ones((64, 128), np.float32), 128, BLOCK=32)
    assert_right(
        ex.with_pass("triton-rewrite-tensor-descriptor-to-pointer", after="inline") if as_pointers else ex
    )


@needs_hopper
def test_clusters_of_blocks():
    assert_right(explored(half_matmul_case(256, (128, 128, 32)), "cuda", num_ctas=2))


def test_a_cooperative_grid():
    assert_right(explored(add_case(), "cuda", launch_cooperative_grid=True))


def test_timing_does_not_leak_into_the_outputs():
    assert_right(
        explore(increment, target="cuda", expect={"counter": np.array([7])})[(7,)](np.zeros(1, np.int32))
    )


def test_a_store_one_element_out_names_the_argument():
    result = explore(store_at, target="cuda")[(1,)](np.zeros(8, np.float32), 8).run()
    assert result.verdict == "error"
    assert re.search(r"\bout\b", result.message), result.message


def test_an_illegal_address_is_an_error_and_the_next_run_works():
    result = explore(store_at, target="cuda")[(1,)](np.zeros(8, np.float32), 2**40).run()
    assert result.verdict == "error"
    assert "illegal address" in result.message
    assert_right(explored(add_case(), "cuda"))


def test_a_hang_is_an_error_and_the_next_run_works():
    result = explore(wait_for, target="cuda", expect={})[(1,)](np.zeros(1, np.int32)).run(timeout=1)
    assert result.verdict == "error"
    assert "timed out" in result.message
    assert_right(explored(add_case(), "cuda"))


def test_prints_and_failed_asserts_reach_the_user():
    launch = explore(complain, target="cuda", expect={})[(1,)]
    assert "first: -5" in launch(np.array([-5], np.int32), debug=True, num_warps=1).run().printed
    result = launch(np.array([5], np.int32), debug=True, num_warps=1).run()
    assert result.verdict == "error"
    assert "must be negative" in result.message


def test_code_for_another_architecture_is_refused():
    result = explored(add_case(), "cuda:100" if GPU.capability < 100 else "cuda:80").run()
    assert result.verdict == "error"
    assert f"with_target('cuda:{GPU.capability}')" in result.message


def test_an_edited_ptx_is_what_runs():
    case = add_case()
    ex = explored(case, "cuda")
    result = ex.edited("llvm-codegen", ex.stages["ptx"].replace("add.f32", "sub.f32")).run()
    assert result.verdict == "mismatch"
    np.testing.assert_array_equal(result.outputs["out"], case.args[0] - case.args[1])


def test_tf32_is_within_the_default_tolerance_and_not_within_fp32s():
    ex = explored(matmul_case(), "cuda")
    assert_right(ex)
    assert ex.run(rtol=1e-5, atol=1e-5).verdict == "mismatch"


@pytest.mark.parametrize(
    ("name", "instruction"), [("tritongpu-coalesce", "st.global.v4"), ("tritongpu-pipeline", "cp.async")]
)
def test_a_toggled_pipeline_still_computes_the_product(name, instruction):
    ex = explored(half_matmul_case(), "cuda")
    assert instruction in ex.stages["ptx"]
    assert instruction not in ex.without(name).stages["ptx"]
    assert_right(ex.without(name))


def test_ablation_puts_layout_conversion_coalescing_and_pipelining_near_the_top():
    ablation = explored(half_matmul_case(2048, (128, 128, 64)), "cuda").ablate()
    assert ablation.metric == "seconds"
    top = " ".join(row.label for row in ablation.rows[:8])
    for name in ("tritongpu-remove-layout-conversions (all", "tritongpu-coalesce#1", "tritongpu-pipeline#1"):
        assert name in top, ablation


def test_a_descriptor_of_one_dimension_pads_with_nan():
    x = np.arange(40, dtype=np.float16)
    source = TensorDescriptor.from_tensor(torch.from_numpy(x), [64], padding="nan")
    expected = np.pad(x, (0, 24), constant_values=np.nan)
    assert_right(
        explore(copy_row, target="cuda", expect={"out": expected})[(1,)](source, np.zeros(64, np.float16))
    )


def test_bisect_blames_an_inserted_miscompile():
    def subtract(text):
        return text.replace("arith.addf", "arith.subf")

    ex = explored(add_case(), "cuda").with_pass(subtract, after="tritongpu-coalesce")
    assert ex.bisect().step == "subtract#1"


def test_a_captured_launch_on_gpu_tensors_runs_as_usual_and_can_be_run_again():
    x, out = torch.rand(1000, device="cuda"), torch.zeros(1000, device="cuda")
    with capture("cuda") as found:
        add_case().kernel[(4,)](x, x, out, 1000, BLOCK=256)
    assert torch.equal(out, x + x)
    assert_right(found.explorations[0])


def test_numpy_arrays_need_no_torch(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('torch is not installed')")
    script = (
        "from explorer import explore; from tests.kernels import add_case; c = add_case();"
        "r = explore(c.kernel, 'cuda', {'out': c.expected})[c.grid](*c.args, **c.constants).run();"
        "assert r.ok, r.message"
    )
    path = os.pathsep.join([str(tmp_path), str(Path(__file__).parents[3]), os.environ.get("PYTHONPATH", "")])
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": path}, check=True)
