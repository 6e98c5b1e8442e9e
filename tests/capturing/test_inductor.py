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


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_only_the_config_that_inductor_chose_is_shown():
    from torch._inductor.utils import fresh_cache

    with fresh_cache(), capture("cuda") as found:
        scope = runpy.run_path(SCRIPT)
    (launcher,) = scope["triton_poi_fused_neg_0"].launchers
    assert scope["triton_poi_fused_neg_0"].autotune_time_taken_ns > 0
    assert [ex.constexprs for ex in found.explorations] == [launcher.config.kwargs]
