"""`torch.compile` with Inductor's Triton code on the CPU backend."""

import pytest
import torch
import triton
from torch._inductor import config

from explorer.cpu.torch_mapping import cuda_on_cpu


@pytest.fixture(autouse=True)
def inductor(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    with config.patch(cpu_backend="triton", compile_threads=1):
        yield


def test_a_small_model_runs_on_the_kernels_that_inductor_writes(monkeypatch):
    launched = []
    monkeypatch.setattr(
        triton.knobs.runtime, "launch_enter_hook", lambda data: launched.append(data.get()["name"])
    )
    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(nn.Embedding(9, 20), nn.Linear(20, 30), nn.GELU(), nn.LayerNorm(30), nn.Softmax(-1))
    with cuda_on_cpu(), torch.no_grad():
        tokens = torch.randint(9, (7,), device="cuda")
        torch.testing.assert_close(torch.compile(model, fullgraph=True)(tokens), model(tokens))
    assert any("softmax" in name for name in launched)
