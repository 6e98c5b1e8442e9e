"""`torch.compile` with Inductor's Triton code on the CPU backend."""

import copy

import pytest
import torch
import triton
from torch._inductor import config

import explorer
from explorer.capturing.torch_mapping import cuda_on_cpu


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


@pytest.mark.thorough
def test_inductors_kernels_are_captured_even_when_it_has_dropped_their_python(monkeypatch):
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    def precompile_as_a_child_does(tuner, *args, precompile=CachingAutotuner.precompile, **kwargs):
        precompile(tuner, *args, **kwargs)
        for source in (result.kernel.src for result in tuner.compile_results):
            source.fn = copy.copy(source.fn)
            source.fn.fn = None

    def scaled_tanh(x):
        return 2 * x.tanh()

    monkeypatch.setattr(CachingAutotuner, "precompile", precompile_as_a_child_does)
    x = torch.linspace(-3, 3, 50)
    with explorer.capture() as found:
        torch.testing.assert_close(torch.compile(scaled_tanh)(x), scaled_tanh(x))
    (kernel,) = found.explorations
    assert "libdevice.tanh" in kernel.sources[0].text and "math.tanh" in kernel.stages["linalg"]
