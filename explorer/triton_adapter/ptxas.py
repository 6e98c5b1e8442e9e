"""PTX to a cubin by the backend's own ptxas call, and the cubin to SASS."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import re
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from triton import knobs
from triton.backends.compiler import GPUTarget
from triton.runtime.errors import PTXASError

from explorer.ir.languages.ptx import with_callers_locations, without_inline_locations
from explorer.pipeline import InvalidIR, StepError
from explorer.triton_adapter.actions import Options
from explorer.triton_adapter.backends import TRITON_FOLDER
from explorer.triton_adapter.recording import run_without_passes

_INSTRUCTION_BYTES = 16
# ptxas /tmp/a.ptx, line 49; error   : Not a name of any known instruction: 'bogus'
_COMPLAINT = re.compile(r"^ptxas\S* (?:.*?, line (\d+); )?(?:error|fatal)\s*: (.*)", re.MULTILINE)
# An ELF header's OS and ABI version, in the cubins of CUDA 12 and of 13.
_ABI, _OLD_ABI, _NEW_ABI = slice(7, 9), b"\x33\x07", b"\x41\x08"
# EIATTR_REGCOUNT, its function's symbol, and 255.
_ALL_REGISTERS = re.compile(rb"(\x04\x2f\x08\x00.{4})\xff(?=\x00{3})", re.DOTALL)
# /*0020*/    LDC R28, c[0x0][0x220] ;
_OFFSET = re.compile(r"\s*/\*([0-9a-f]{4,})\*/")
# /*0020*/    LDC R28, c[0x0][0x220] ;    // |   4   |        |   2    |
_LIVE = re.compile(r"^ */\*([0-9a-f]{4,})\*/(?:.*?// \| *(\d*))?", re.MULTILINE)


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
    # Only line information is altered, which is where the SASS gets its Python lines.
    lines = with_callers_locations(without_inline_locations(ptx.split("\n")), TRITON_FOLDER + os.sep)
    ptx = "\n".join(lines).encode("ascii", "replace").decode()  # ptxas refuses the accents of a file's name.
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


def live_registers(cubin: bytes, sass: str) -> dict[int, int]:
    """For each instruction's line in `sass`, the general registers live there, by nvdisasm's analysis."""
    flags, cubin = ("--print-life-ranges", "--life-range-mode", "count"), _with_fewer_registers(cubin)
    done = _nvdisasm(cubin, *flags)
    if done.returncode and cubin[_ABI] == _OLD_ABI:
        done = _nvdisasm(_with_newer_header(cubin), *flags)
    counted = iter(_LIVE.findall(done.stdout.decode(errors="replace")))
    # This listing leaves out the padding at the end.
    live, (offset, count) = {}, next(counted, ("", ""))
    for line, found in enumerate(map(_OFFSET.match, sass.split("\n")), 1):
        if found and found[1] == offset:
            live[line], (offset, count) = int(count or 0), next(counted, ("", ""))
    if done.returncode or offset or not any(live.values()):
        raise ValueError(" ".join(done.stderr.decode(errors="replace").split()) or "nvdisasm gave no counts.")
    return live


def _with_fewer_registers(cubin: bytes) -> bytes:
    """nvdisasm will not analyse a function that declares 255. Two of those are reserved, and never live."""
    copy = bytearray(_ALL_REGISTERS.sub(rb"\g<1>" + bytes([254]), cubin))
    for header in _section_headers(cubin):  # The older format has it in each section's sh_info.
        copy[header + 47] = min(copy[header + 47], 254)
    return bytes(copy)


def _with_newer_header(cubin: bytes) -> bytes:
    """Triton 3.9 pairs CUDA 12's ptxas with 13's nvdisasm, which analyses only files with 13's header."""
    copy = bytearray(cubin)
    copy[_ABI] = _NEW_ABI
    struct.pack_into("<I", copy, 0x30, 0x06000004 | cubin[0x30] << 8)  # e_flags, with the architecture moved.
    return bytes(copy)


def _nvdisasm(cubin: bytes, *flags: str) -> subprocess.CompletedProcess[bytes]:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        Path(file.name).write_bytes(cubin)
        command = [knobs.nvidia.nvdisasm.path, "--print-code", *flags, file.name]
        return subprocess.run(command, capture_output=True)


def _disassembly(cubin: bytes) -> str:
    done = _nvdisasm(cubin, "--print-line-info-inline", "--no-dataflow")
    if not done.returncode:
        return done.stdout.decode(errors="replace")
    # Triton does not disassemble, so the kernel has compiled all the same.
    reason = " ".join(done.stderr.decode(errors="replace").split())
    return f"// The instructions are not decoded, because of: {reason}\n" + "".join(_undecoded(cubin))


def _undecoded(cubin: bytes) -> Iterator[str]:
    """The instructions in each code section of the ELF file, as numbers, without the padding at its end."""
    for start, size in code_sections(cubin):
        words = [cubin[at : at + _INSTRUCTION_BYTES] for at in range(start, start + size, _INSTRUCTION_BYTES)]
        end = max((place for place, word in enumerate(words, 1) if word != words[-1]), default=0)
        for place, word in enumerate(words[:end]):
            yield f"        /*{place * _INSTRUCTION_BYTES:04x}*/ 0x{word[::-1].hex()}\n"


def code_sections(cubin: bytes) -> list[tuple[int, int]]:
    """The offset and the size of each section of instructions."""
    sections = (struct.unpack_from("<4xIQ8xQQ", cubin, header) for header in _section_headers(cubin))
    # SHT_PROGBITS and SHF_EXECINSTR
    return [(start, size) for kind, flags, start, size in sections if kind == 1 and flags & 4]


def _section_headers(cubin: bytes) -> range:
    """Where each is in the ELF file."""
    table, count = struct.unpack_from("<Q12xH", cubin, 0x28)
    return range(table, table + 64 * count, 64)


def _ptxas_for(capability: int) -> knobs.NvidiaTool:
    """Triton ships more than one ptxas, and picks by the architecture."""
    from triton.backends.nvidia.compiler import get_ptxas

    return get_ptxas(capability)


def cuda_release(capability: int) -> int:
    """Of the cubins for such a GPU, such as 13. A driver loads those of its own release and earlier ones."""
    return int(_ptxas_for(capability).version.partition(".")[0])


def assemblable_targets() -> list[str]:
    found = {
        capability
        for path in {_ptxas_for(sample).path for sample in (80, 100)}
        for capability in _capabilities(path)
        if capability >= 70 and _ptxas_for(capability).path == path
    }
    return [f"cuda:{capability}" for capability in sorted(found)]


@functools.cache
def _capabilities(ptxas: str) -> list[int]:
    usage = subprocess.run([ptxas, "--help"], capture_output=True, text=True).stdout
    return [int(arch) for arch in re.findall(r"'sm_(\d+)'", usage)]
