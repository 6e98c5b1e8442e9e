"""PTX to a cubin by the backend's own ptxas call, and the cubin to SASS."""

from __future__ import annotations

import contextlib
import functools
import io
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from triton import knobs
from triton.backends.compiler import GPUTarget
from triton.runtime.errors import PTXASError

from explorer.pipeline import StepError
from explorer.targets.gpu.actions import Options
from explorer.targets.gpu.recording import run_without_passes

_COMPLAINT = re.compile(r"^ptxas\S* (?:.*?, line (\d+); )?(?:error|fatal)\s*: (.*)", re.MULTILINE)


@dataclass(frozen=True)
class Ptxas:
    """The SASS of some PTX, under ptxas's report of registers and spills."""

    target: GPUTarget
    options: Options

    def __call__(self, ptx: str) -> str:
        cubin, report = assemble(self, ptx)
        return report + _disassembly(cubin)


@functools.lru_cache(maxsize=64)
def assemble(ptxas: Ptxas, ptx: str) -> tuple[bytes, str]:
    """The cubin, and what ptxas said of it. It is kept so that a launch need not assemble it again."""
    ptx = ptx.encode("ascii", "replace").decode()  # Comments name the Python file, and ptxas refuses accents.
    with knobs.nvidia.scope(), contextlib.redirect_stdout(io.StringIO()) as log:
        knobs.nvidia.dump_ptxas_log = True
        try:
            cubin = run_without_passes(ptxas.target, dict(ptxas.options), "cubin", ptx)
        except PTXASError as error:
            found = _COMPLAINT.search(str(error))
            if not found:
                raise StepError(str(error)) from None
            raise StepError(f"line {found[1]} of the PTX: {found[2]}" if found[1] else found[2]) from None
    report = [line.strip() for line in log.getvalue().splitlines() if line and "Compile time" not in line]
    return cubin, "".join(f"// {line}\n" for line in report)


def _disassembly(cubin: bytes) -> str:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        Path(file.name).write_bytes(cubin)
        flags = ["--print-code", "--print-line-info-inline", "--no-dataflow"]
        done = subprocess.run([knobs.nvidia.nvdisasm.path, *flags, file.name], capture_output=True)
    if done.returncode:
        raise StepError(done.stderr.decode(errors="replace").strip())
    return done.stdout.decode(errors="replace")
