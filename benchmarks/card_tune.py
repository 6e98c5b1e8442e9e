"""What `tune` gains on kernels that are tuned already, as `do_bench` sees it in plain launches under `use`.

python -m benchmarks.card_tune TUTORIALS [--seconds 20] [--only NAME ...]

TUTORIALS is the folder python/tutorials of a Triton checkout. It also needs
`pip install fla-core==0.4.1 liger-kernel==0.6.4`.
"""

import argparse
import ast
import functools
import importlib.util
import math
import multiprocessing
import os
import statistics
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import torch
import triton
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import KernelInterface

import explorer
from explorer.triton_adapter.kernels import unwrap
from explorer.triton_adapter.patching import holding, wrapping

SCRATCH = tempfile.TemporaryDirectory()


def normal(*shape, dtype=torch.float16):
    return torch.randn(*shape, device="cuda", dtype=dtype).requires_grad_()


@functools.cache
def tutorial(folder, number, last):
    """A tutorial as far as the definition of `last`. Its own checks and plots come after that."""
    (path,) = (each for each in folder.glob(f"{number}-*.py") if not each.stem.endswith("-cpu"))
    text = path.read_text()
    end = next(node.end_lineno for node in ast.parse(text).body if getattr(node, "name", "") == last)
    shortened = Path(SCRATCH.name, f"tutorial_{number}.py")
    shortened.write_text("".join(text.splitlines(keepends=True)[:end]))
    spec = importlib.util.spec_from_file_location(shortened.stem, shortened)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return getattr(module, last)


def matmul_fp16(folder):
    tutorial(folder, "03", "matmul")(normal(4096, 4096), normal(4096, 4096))


def matmul_fp32(folder):
    tutorial(folder, "03", "matmul")(*(normal(2048, 2048, dtype=torch.float32) for _ in "ab"))


def layer_norm(folder):
    tutorial(folder, "05", "LayerNorm").apply(normal(4096, 4096), (4096,), normal(4096), normal(4096), 1e-5)


def attention(folder):
    out = tutorial(folder, "06", "_attention").apply(
        *(normal(2, 16, 2048, 64) for _ in "qkv"), True, 0.125, False
    )
    out.backward(torch.randn_like(out))


def gated_linear_attention(_):
    from fla.ops.gla import chunk_gla

    q, k, v, gate = (normal(2, 2048, 8, 128, dtype=torch.bfloat16) for _ in "qkvg")
    out, _ = chunk_gla(q, k, v, torch.nn.functional.logsigmoid(gate) / 16)
    out.backward(torch.randn_like(out))


def liger(_):
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction
    from liger_kernel.ops.swiglu import LigerSiLUMulFunction

    LigerRMSNormFunction.apply(normal(4096, 4096), normal(4096), 1e-6)
    LigerSiLUMulFunction.apply(normal(1024, 11008), normal(1024, 11008))


KERNELS = {
    "matmul-fp16": (matmul_fp16, "matmul_kernel"),
    "matmul-fp32": (matmul_fp32, "matmul_kernel"),
    "layer-norm": (layer_norm, "_layer_norm_fwd_fused"),
    "attention": (attention, "_attn_fwd"),
    "attention-backward": (attention, "_attn_bwd"),
    "gla-state": (gated_linear_attention, "chunk_fwd_kernel_h"),
    "gla-scores": (gated_linear_attention, "chunk_gla_fwd_A_kernel_intra_sub_inter"),
    "gla-output": (gated_linear_attention, "chunk_gla_fwd_kernel_o"),
    "gla-backward-values": (gated_linear_attention, "chunk_gla_bwd_kernel_dv"),
    "gla-backward-inter": (gated_linear_attention, "chunk_gla_bwd_kernel_inter"),
    "rms-norm": (liger, "_rms_norm_forward_kernel"),
    "swiglu": (liger, "_swiglu_forward_kernel"),
}


def size_of(config):
    return config.num_stages * math.prod(config.kwargs.values())


@functools.cache
def launches_of(workload, folder):
    """By the kernel's name. Autotuners try their smallest config: most of these kernels are not measured."""
    launches = {}

    def index(subscript, kernel, grid):
        def launch(*args, **kwargs):
            launches[unwrap(kernel)[1].__name__] = kernel, grid, args, dict(kwargs)
            return subscript(kernel, grid)(*args, **kwargs)

        return launch

    torch.manual_seed(0)
    with (
        wrapping(KernelInterface, "__getitem__", index),
        wrapping(Autotuner, "prune_configs", lambda prune, *args: [min(prune(*args), key=size_of)]),
    ):
        workload(folder)
    return launches


def with_configs_compiled(kernel, grid, args, kwargs):
    """Its autotuner has chosen nothing yet. A kernel that has none gets one, over warps and stages."""
    if not any(isinstance(layer, Autotuner) for layer in unwrap(kernel)[0]):
        own = kwargs.pop("num_warps", 4), kwargs.pop("num_stages", 3)
        kwargs.pop("num_ctas", None)
        pairs = {own, *((warps, stages) for warps in (2, 4, 8) for stages in (1, 2, 3, 4))}
        kernel = triton.autotune([triton.Config({}, *pair) for pair in sorted(pairs)], key=[])(kernel)
    tuner = next(layer for layer in unwrap(kernel)[0] if isinstance(layer, Autotuner))
    tuner.cache_results = False
    tuner.cache.clear()
    # A pass that times nothing, so that they compile side by side.
    with (
        ThreadPoolExecutor(os.cpu_count()) as threads,
        triton.AsyncCompileMode(threads, ignore_errors=True),
        holding(tuner, "do_bench", lambda launch, quantiles: (launch(), [0.0] * 3)[1]),
    ):
        kernel.run(*args, grid=grid, warmup=True, **kwargs)
    tuner.cache.clear()
    return kernel


def measure(name, folder, seconds):
    # Python must queue a launch while the card clears this, or do_bench times Python. Its own is 256 MiB.
    swept = torch.empty(1 << 29, dtype=torch.int32, device="cuda")
    triton.runtime.driver.active.get_empty_cache_for_benchmark = lambda: swept
    workload, function = KERNELS[name]
    kernel, grid, args, kwargs = launches_of(workload, folder)[function]
    kwargs = dict(kwargs)
    kernel = with_configs_compiled(kernel, grid, args, kwargs)
    kernel[grid](*args, **kwargs)  # It is tuned as usual.

    def launch():
        return kernel[grid](*args, **kwargs)

    def timings(count):
        return [triton.testing.do_bench(launch, 10, 50, return_mode="median") for _ in range(count)]

    start = explorer.explore(kernel, "cuda")[grid](*args, **kwargs)
    began = time.perf_counter()
    found = start.tune(seconds)
    took, stock = time.perf_counter() - began, timings(3)
    with explorer.use(found.best), warnings.catch_warnings(action="error", category=explorer.VariantNotUsed):
        used, compiled = timings(5), launch()
    if found.changes:
        assert compiled.asm["ptx"] == found.best.stages["ptx"]
        assert compiled.metadata.ptx_options == found.best.program.options.get("ptx_options")
    stock += timings(3)
    gain, noise = statistics.median(stock) / statistics.median(used), max(stock) / min(stock) - 1
    print(
        f"{name:20} {1000 * statistics.median(stock):7.1f} µs  tune says {found.speedup:.3f}×  "
        f"do_bench {gain:.3f}× (±{noise:.1%})  {len(found.tries):3} tries in {took:.1f} s  "
        f"{', '.join(found.changes) or 'no change'}  [{found.reference}]",
        *(f"\n    {note}" for note in found.notes if not note.startswith("No independent")),
        flush=True,
    )
    return gain


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tutorials", type=Path)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--only", nargs="+", choices=KERNELS, default=KERNELS)
    arguments = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}, {os.cpu_count()} cores")
    gains = []
    for name in arguments.only:
        # A process each, since a config that faults takes its CUDA context with it.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            try:
                gains.append(process.submit(measure, name, arguments.tutorials, arguments.seconds).result())
            except Exception as error:  # It counts as no gain.
                print(f"{name:20} failed: {type(error).__name__}: {error!s:.600}", flush=True)
                gains.append(1.0)
    print(f"Geometric mean {statistics.geometric_mean(gains):.3f}×, least {min(gains):.3f}×")


if __name__ == "__main__":
    main()
