"""On an NVIDIA GPU: is the PTX that `capture` shows with no GPU that of a real launch?

    pip install --no-deps --target DIR liger-kernel fla-core cut-cross-entropy gemlite \\
        conch-triton-kernels einops
    PYTHONPATH=DIR python -m benchmarks.card_libraries [LIBRARY ...]

mamba_ssm is the folder of that name in github.com/state-spaces/mamba, and needs transformers.

Each library's calls are made in two processes. In one the GPU is hidden, and `capture(run=False)` collects
them. The other launches them with stock Triton and no capture. There an autotuner takes the first config
that the card loads. With no GPU, only the first process is started, for cuda:90.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import triton

from benchmarks.library_calls import CALLS


def captured(call, target):
    import explorer

    assert not torch.cuda.is_available()
    with explorer.capture(target, run=False) as found:
        call()
    print(*found.notes, sep="\n", file=sys.stderr)
    return [(ex.name, ex.stages["ptx"]) for ex in found.explorations]


def launched(call, target):
    from triton.compiler import CompiledKernel
    from triton.compiler.errors import CompileTimeAssertionFailure
    from triton.runtime import Autotuner, OutOfResources

    kernels, describe, prune = set(), CompiledKernel.launch_metadata, Autotuner.prune_configs

    def record(kernel, *args):
        kernels.add((kernel.name, kernel.asm["ptx"]))
        return describe(kernel, *args)

    def first_that_loads(tuner, kwargs):
        for config in prune(tuner, kwargs):
            arguments = {**tuner.nargs, **kwargs, **config.all_kwargs()}
            if config.pre_hook:
                config.pre_hook(arguments)
            try:
                tuner.fn.run(**(arguments | {"warmup": True}))._init_handles()
            except (OutOfResources, CompileTimeAssertionFailure):
                continue
            return [config]
        raise RuntimeError("No config fits.")

    CompiledKernel.launch_metadata, Autotuner.prune_configs = record, first_that_loads
    Autotuner._bench = lambda *args, **kwargs: [0.0] * 3  # Triton 3.6 times even a single config.
    call()
    torch.cuda.synchronize()
    return sorted(kernels)


def in_a_process(side, library, target, folder):
    """The distinct kernels, or None if the calls failed."""
    result = Path(folder, f"{library}-{side}.json")
    environment = os.environ | {"TRITON_CACHE_DIR": str(result.with_suffix(""))}
    if side == "captured":
        environment["CUDA_VISIBLE_DEVICES"] = ""
    command = [sys.executable, "-m", __spec__.name, side, library, target, result]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        print(f"{library} was not {side}:\n{done.stderr[-1500:]}", flush=True)
        return None
    return set(map(tuple, json.loads(result.read_text())))


def compare(library, target, folder):
    sides = ["captured", "launched"] if torch.cuda.is_available() else ["captured"]
    with ThreadPoolExecutor() as pool:
        ours, *rest = pool.map(lambda side: in_a_process(side, library, target, folder), sides)
    if ours is None or None in rest:
        return False
    row = f"{library:18} captured {len(ours):2}"
    if rest:
        differing = sorted({name for name, _ in ours ^ rest[0]})
        row += f"  launched {len(rest[0]):2}  same PTX {len(ours & rest[0]):2}  {' '.join(differing)}"
    print(row, flush=True)
    return bool(ours) and all(ours == theirs for theirs in rest)


def main(libraries):
    has_gpu = torch.cuda.is_available()
    target = "cuda:{}{}".format(*torch.cuda.get_device_capability()) if has_gpu else "cuda:90"
    print(torch.cuda.get_device_name() if has_gpu else "No GPU", target, "Triton", triton.__version__)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(max(1, os.cpu_count() // 2)) as pool:
        return not all(list(pool.map(lambda library: compare(library, target, folder), libraries)))


if __name__ == "__main__":
    if sys.argv[1:2] in (["captured"], ["launched"]):
        side, library, target, result = sys.argv[1:]
        Path(result).write_text(json.dumps(globals()[side](CALLS[library], target)))
    else:
        sys.exit(main(sys.argv[1:] or CALLS))
