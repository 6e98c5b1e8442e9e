"""Files that stock Triton wrote, in a process that has no explorer in it."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

SCRIPT = """
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def total(x, out, n):
    lanes, sums = tl.arange(0, 512), tl.zeros((512,), tl.float32)
    for start in range(0, n, 512):
        sums += tl.load(x + start + lanes) * 3
    tl.store(out + lanes, sums)


@triton.jit
def widen(x, out):
    tl.store(out + tl.arange(0, 128), tl.load(x + tl.arange(0, 128)).to(tl.float64))


hints = {(0,): [["tt.divisibility", 16]], (1,): [["tt.divisibility", 16]]}
source = ASTSource(total, {"x": "*fp32", "out": "*fp32", "n": "i32"}, attrs=hints)
options = {"num_warps": 8, "num_stages": 2, "enable_fp_fusion": False}
triton.compile(source, GPUTarget("cuda", 80, 32), options)
triton.compile(source, GPUTarget("hip", "gfx942", 64), {"num_warps": 2})
triton.compile(ASTSource(widen, {"x": "*fp8e5", "out": "*fp64"}), GPUTarget("cuda", 80, 32), {"num_warps": 2})
"""


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    """A cache and a log of three compiles. The last fails, and so the log ends in a reproducer."""
    folder = tmp_path_factory.mktemp("stock")
    (folder / "kernels.py").write_text(SCRIPT)
    knobs = {
        "TRITON_CACHE_DIR": str(folder / "cache"),
        "MLIR_ENABLE_DUMP": "1",
        "TRITON_BACKENDS_IN_TREE": "1",
    }
    with open(folder / "dump.log", "w") as log:
        subprocess.run([sys.executable, folder / "kernels.py"], env=os.environ | knobs, stderr=log)

    def entry(extension) -> Path:
        return next(folder.glob(f"cache/*/total.{extension}")).parent

    output = (folder / "dump.log").read_text().rpartition("\n\n\n")[2]
    return SimpleNamespace(
        cache=folder / "cache", cuda=entry("ptx"), hip=entry("amdgcn"), log=folder / "dump.log", output=output
    )
