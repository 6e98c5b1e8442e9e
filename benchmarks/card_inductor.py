"""On an NVIDIA GPU: `capture` of a compiled transformer layer, and of its `output_code.py` with no GPU.

The explorations are compared with the Triton kernels that torch's profiler sees in a later call, and
their PTX with what Inductor compiled. Then a process with no GPU captures the `output_code.py`.
"""

import difflib
import json
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

import explorer


def layer_and_batch():
    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True, device="cuda", dtype=torch.bfloat16)
    return torch.compile(layer), torch.randn(16, 256, 512, device="cuda", dtype=torch.bfloat16)


def kernels_of(found):
    return [(ex.name, ex.stages["ptx"]) for ex in found.explorations]


def on_the_gpu(folder):
    from torch._inductor.utils import run_and_get_code

    layer, batch = layer_and_batch()
    with explorer.capture("cuda") as found:
        _, (code,) = run_and_get_code(layer, batch)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        layer(batch)
        torch.cuda.synchronize()
    ran = {event.name for event in profile.events() if event.name.startswith("triton_")}
    shown = kernels_of(found)
    compiled = {file.read_text() for file in folder.rglob("*.ptx")}
    same_names = sorted(name for name, _ in shown) == sorted(ran)
    print(
        f"On the GPU: {len(shown)} explorations, {len(ran)} kernels in the profile, same names: {same_names}"
    )
    print(f"  {sum(ptx in compiled for _, ptx in shown)} have PTX that Inductor compiled", flush=True)

    script = folder / "output_code.py"
    script.write_text(code)
    command = [sys.executable, "-m", __spec__.name, script, found.explorations[0].target]
    subprocess.run(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, check=True)
    offline = list(map(tuple, json.loads(script.with_suffix(".json").read_text())))
    print(f"With no GPU: {len(offline)} explorations, {len(set(offline) & set(shown))} with the same PTX")
    for name, ptx in set(offline) - set(shown):
        lines = difflib.unified_diff(dict(shown).get(name, "").split("\n"), ptx.split("\n"), n=0, lineterm="")
        print(f"  {name} differs:", *list(lines)[2:8], sep="\n    ")
    return same_names and all(ptx in compiled for _, ptx in shown) and set(offline) == set(shown)


def with_no_gpu(script, target):
    """Inductor's cache still has the configs that it chose on the GPU."""
    sys.argv = [script]
    with explorer.capture(target, run=False) as found:
        runpy.run_path(script, run_name="__main__")
    Path(script).with_suffix(".json").write_text(json.dumps(kernels_of(found)))


if __name__ == "__main__":
    if sys.argv[1:]:
        with_no_gpu(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as temporary:
            kept = os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", temporary)
            os.environ["TRITON_CACHE_DIR"] = os.path.join(kept, "triton")
            sys.exit(not on_the_gpu(Path(kept)))
