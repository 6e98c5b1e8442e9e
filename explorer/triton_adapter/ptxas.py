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

from explorer.pipeline import InvalidIR, StepError
from explorer.triton_adapter.actions import Options
from explorer.triton_adapter.recording import run_without_passes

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
            raise (InvalidIR(found[2], int(found[1]), "PTX") if found[1] else StepError(found[2])) from None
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


@functools.cache
def assemblable_targets() -> list[str]:
    """Triton ships more than one ptxas, and picks by the architecture."""
    from triton.backends.nvidia.compiler import get_ptxas

    found = []
    for ptxas in {get_ptxas(capability).path for capability in (80, 100)}:
        usage = subprocess.run([ptxas, "--help"], capture_output=True, text=True).stdout
        found += [
            int(arch) for arch in re.findall(r"'sm_(\d+)'", usage) if get_ptxas(int(arch)).path == ptxas
        ]
    return [f"cuda:{capability}" for capability in sorted(set(found)) if capability >= 70]
