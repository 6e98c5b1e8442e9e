"""Inductor's scripts open with no GPU, and its trial launches are not shown."""

import math
import runpy
from pathlib import Path

import pytest
import torch

from explorer import capture

SCRIPT = str(Path(__file__).with_name("output_code.py"))
without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU runs the script itself")


@without_gpu
@pytest.mark.versions
def test_a_script_for_a_gpu_runs_once_on_the_cpu():
    with capture() as found:
        (result,) = runpy.run_path(SCRIPT)["results"]
    assert result.tolist() == [-1] * 3000
    assert "Inductor wrote these kernels for cuda:90, and they are shown for cpu." in found.notes


@without_gpu
def test_its_kernel_has_inductors_signature_and_grid():
    with capture("cuda:90", run=False) as found:
        runpy.run_path(SCRIPT)
    (ex,) = found.explorations
    assert ex.grid == (math.ceil(3000 / ex.constexprs["XBLOCK"]), 1, 1)
    assert (
        ex.program.text.count("tt.divisibility") == 1 and ".entry triton_poi_fused_neg_0" in ex.stages["ptx"]
    )


ROW_SUMS = """
import triton
import triton.language as tl
from torch._inductor.runtime import triton_heuristics
from torch._inductor.runtime.hints import DeviceProperties, ReductionHint

@triton_heuristics.persistent_reduction(
    size_hints={'x': 4096, 'r0_': 512},
    reduction_hint=ReductionHint.INNER,
    filename=__file__,
    triton_meta={
        'signature': {'rows': '*fp32', 'sums': '*fp32', 'xnumel': 'i32', 'XBLOCK': 'constexpr'},
        'device': DeviceProperties(type='cuda', index=0, multi_processor_count=132, cc=90, warp_size=32),
        'constants': {},
        'configs': [{}],
    },
    inductor_meta={'grid_type': 'Grid1D', 'kernel_name': 'row_sums', 'mutated_arg_names': []},
)
@triton.jit
def row_sums(rows, sums, xnumel, XBLOCK: tl.constexpr):
    x = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)
    tl.store(sums + x, tl.sum(tl.load(rows + x[:, None] * 512 + tl.arange(0, 512)), 1))
"""


def test_a_reduction_has_the_config_that_it_has_beside_a_gpu():
    with capture("cuda:90", run=False) as found:
        from torch._inductor.async_compile import AsyncCompile

        arrays = torch.zeros(4096, 512, device="cuda"), torch.zeros(4096, device="cuda")
        AsyncCompile().triton("row_sums", ROW_SUMS).run(*arrays, 4096, stream=0)
    (ex,) = found.explorations
    assert (ex.constexprs["XBLOCK"], ex.variant.option_values["num_warps"]) == (2, 1)


@without_gpu
def test_a_reduction_for_the_cpu_has_the_config_that_it_has_outside_a_capture():
    from torch._inductor.codecache import PyCodeCache

    def configs(comment):
        module = PyCodeCache.load(ROW_SUMS.replace("type='cuda'", "type='cpu'") + comment)
        return [str(config) for config in module.row_sums.configs]

    with capture():
        inside = configs("# inside")
    assert inside == configs("# outside")


OLD_KERNEL = """
import triton
import triton.language as tl
from triton.compiler.compiler import AttrsDescriptor
from torch._inductor.runtime import triton_heuristics
from torch._inductor.runtime.hints import instance_descriptor, DeviceProperties

@triton_heuristics.reduction(
    size_hints=[64, 128],
    filename=__file__,
    triton_meta={
        'signature': {0: '*fp32', 1: '*fp32', 2: 'i32', 3: 'i32'},
        'device': DeviceProperties(type='cuda', index=0, cc=80, major=8, multi_processor_count=108),
        'constants': {},
        'configs': [AttrsDescriptor(divisible_by_16=(0, 1), equal_to_1=())],
    },
    inductor_meta={'kernel_name': 'triton_red_fused_sum_0', 'mutated_arg_names': []},
)
@triton.jit
def triton_(in_ptr0, out_ptr0, xnumel, rnumel, XBLOCK: tl.constexpr, RBLOCK: tl.constexpr):
    x = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)[:, None]
    total = tl.zeros([XBLOCK, RBLOCK], tl.float32)
    for start in range(0, rnumel, RBLOCK):
        r = start + tl.arange(0, RBLOCK)[None, :]
        total += tl.load(in_ptr0 + x * rnumel + r, (x < xnumel) & (r < rnumel), 0.0)
    tl.store(out_ptr0 + x, tl.sum(total, 1)[:, None], x < xnumel)
"""


@without_gpu
def test_a_script_of_an_older_torch_runs_too():
    x, sums = torch.arange(5000.0).view(50, 100), torch.zeros(50)
    with capture() as found:
        from torch._inductor.async_compile import AsyncCompile
        from torch._inductor.runtime.triton_heuristics import grid

        AsyncCompile().triton("triton_", OLD_KERNEL).run(x, sums, 50, 100, grid=grid(50), stream=0)
    assert torch.equal(sums, x.sum(1))
    assert found.explorations[0].program.text.count("tt.divisibility") == 2


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_only_the_config_that_inductor_chose_is_shown():
    from torch._inductor.utils import fresh_cache

    with fresh_cache(), capture("cuda") as found:
        scope = runpy.run_path(SCRIPT)
    (launcher,) = scope["triton_poi_fused_neg_0"].launchers
    assert scope["triton_poi_fused_neg_0"].autotune_time_taken_ns > 0
    assert [ex.constexprs for ex in found.explorations] == [launcher.config.kwargs]
