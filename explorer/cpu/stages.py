"""The CPU's pass list, cut into the stages that `triton.compile` runs and keeps on disk."""

from __future__ import annotations

import functools
import hashlib
import re
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from explorer.cpu import codegen, passes
from explorer.cpu.options import CpuOptions
from explorer.cpu.plain_launch import NOMINAL
from explorer.cpu.runtime import linking
from explorer.pipeline import Step, StepError
from explorer.triton_adapter.plugin import Language, TritonError

# The names under which other backends keep the same stages.
ALIASES = {"linalg": "ttsharedir", "llvm-ir": "llir", "asm": "cpuasm"}

Stage = Callable[[Any, dict[str, Any]], str | bytes]


class CpuCompilationError(TritonError):
    """The CPU backend cannot compile this kernel."""


@functools.cache
def fingerprint() -> str:
    """All that compiled code depends on, apart from Triton, the kernel and the options."""
    host = codegen.machine("native")
    facts = (host.triple, host.cpu, host.features, version("torch-mlir"), version("llvmlite"))
    digest = hashlib.sha256(repr(facts).encode())
    package = Path(__file__).parents[1]
    for path in sorted([*package.glob("cpu/**/*"), *package.glob("triton_adapter/*")]):
        if path.is_file() and path.parent.name != "__pycache__":
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _refuse_gluon(module: Any, metadata: dict[str, Any]) -> str:
    # #loc = loc("kernels/softmax.py":14:0)
    place = re.search(r'([^"/]*)":(\d+):', str(module))
    kernel = module.get_entry_func_name() + (f" ({place[1]}:{place[2]})" if place else "")
    raise CpuCompilationError(f"{kernel} is a Gluon kernel, in a GPU's layouts, and cannot run on the CPU.")


def triton_stages(options: CpuOptions, language: Language, binary_ext: str) -> dict[str, Stage]:
    """Each stage makes its text from the last one's. The last makes the object file that is loaded."""
    if language is not Language.TRITON:
        return dict.fromkeys(("glir", "ttgir"), _refuse_gluon)  # Its first stage, in newer Tritons and older.
    steps = [step for step in passes.pipeline(options).steps if step.enabled]
    by_stage = {step.stage: tuple(s for s in steps if s.stage == step.stage) for step in steps}

    def compile_stage(name: str, source: Any, metadata: dict[str, Any]) -> str:
        if isinstance(source, str):
            return _run(by_stage[name], source)
        # A module comes from the frontend or from a file. A file may not have been through our TTIR passes.
        metadata.update(name=source.get_entry_func_name(), shared=NOMINAL)
        text = _run(by_stage["ttir"], str(source))
        return text if name == "ttir" else _run(by_stage[name], text)

    stages: dict[str, Stage] = {}
    for name in by_stage:
        stages[name] = functools.partial(compile_stage, name)
        if name in ALIASES:
            stages[ALIASES[name]] = lambda text, metadata: text
    stages[binary_ext] = lambda text, metadata: (
        linking.assemble(text) if codegen.runs_here(options.arch) else b""
    )
    return stages


# Autotuning tries many configurations that differ only in what a CPU ignores, such as `num_warps`.
@functools.lru_cache(maxsize=64)
def _run(steps: tuple[Step, ...], text: str) -> str:
    try:
        with linking.LOCK:
            return passes.compile_stage(steps, text)
    except StepError as error:
        raise CpuCompilationError(error.message) from None
