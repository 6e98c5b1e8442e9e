"""A block leaves nothing behind that would change a later launch on a GPU."""

import importlib.util
import os
import sys

import numpy as np
import pytest
import triton

from explorer import capture, explore, use_cpu
from explorer.cpu.driver import CpuDriver
from tests.kernels import add


def test_inductor_keeps_its_own_launcher_if_a_block_is_the_first_to_import_it(monkeypatch):
    name = importlib.import_module("torch._inductor.config").__name__
    spec = importlib.util.find_spec(name)
    monkeypatch.delitem(sys.modules, name)
    with capture():
        config = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(config)
        assert not config.use_static_cuda_launcher
    assert config.use_static_cuda_launcher
    assert "TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER" not in os.environ


@pytest.mark.versions
@pytest.mark.parametrize("block", [capture, use_cpu])
def test_a_choice_made_on_the_cpu_is_remembered_apart_from_the_tuners_cache(block, monkeypatch):
    monkeypatch.setattr(CpuDriver, "is_active", classmethod(lambda cls: False))  # As beside a GPU.
    configs = [triton.Config({"BLOCK": 256}, num_warps=warps) for warps in (1, 2)]
    tuned = triton.autotune(configs, key=["n"], do_bench=lambda call, quantiles: call() or [1.0])(add)
    x = np.ones(1000, np.float32)
    arguments = x, x, np.zeros_like(x), 1000
    timings = []
    for _ in range(2):
        with block():
            tuned[(4,)](*arguments)
        timings.append(tuned.configs_timings)
    assert tuned.cache == {}
    assert timings[0] is timings[1], "the second block does not tune again"
    assert explore(tuned)[(4,)](*arguments).program.options["num_warps"] == tuned.best_config.num_warps


@pytest.mark.gpu
def test_a_choice_made_on_a_gpu_stays_in_the_tuners_cache():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (1024, 2048)], key=["n"])(add)
    x = torch.ones(1000, device="cuda")
    with capture("cuda"):
        tuned[(1,)](x, x, torch.zeros_like(x), 1000)
    assert len(tuned.cache) == 1
