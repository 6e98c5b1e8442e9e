"""Reads what a compiled kernel uses out of its stages' texts.

`registers` and `spills` (bytes) are for one thread, `shared_memory` (bytes) and `tensor_memory` (columns) for
one program. `loads` and `stores` count the instructions that touch global memory, by their width in bits.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from explorer.triton_adapter import modules

# @%p1 ld.global.L1::evict_last.v4.b32 { %r1, %r2, %r3, %r4 }, [ %rd1 + 0 ];
_PTX_ACCESS = re.compile(r"\b(ld|st)(?:\.[\w:]+)*?\.global(?:\.[\w:]+)*?(?:\.v(\d))?\.[bfsu](\d+)\b")
# cp.async.cg.shared.global [ %r47 + 0 ], [ %rd8 + 0 ], 0x10, %r48;
_PTX_ASYNC_COPY = re.compile(r"\bcp\.async\.c[ag]\.shared[\w.:]*\s*\[[^]]*\],\s*\[[^]]*\],\s*(\w+)")
# buffer_load_dwordx4 v[0:3], v4, s[0:3], 0 offen      global_store_b128 v[4:5], v[0:3], off
_AMD_ACCESS = re.compile(r"^\s*(?:global|buffer|flat)_(load|store)_(\w+)", re.MULTILINE)
# /*0070*/  @!P0 LDG.E R2, desc[UR4][R2.64] ;
_SASS_INSTRUCTION = re.compile(r"^\s*/\*[0-9a-f]{4,}\*/\s+(?!NOP)\S", re.MULTILINE)
_AMD_WORDS = {"byte": 8, "short": 16, "dword": 32}


def of_sass(stages: Mapping[str, str]) -> dict[str, Any]:
    if "sass" not in stages:
        return {}
    sass = stages["sass"]
    columns = int(modules.attribute(stages.get("llvm-mlir", ""), "ttg.tensor_memory_size") or 0)
    return {
        "registers": _largest(r"Used (\d+) registers", sass),
        "spills": _largest(r"(\d+) bytes spill stores", sass),
        **_shared(stages, _largest(r"(\d+) bytes smem", sass)),
        **({"tensor_memory": columns} if columns else {}),
        "instructions": len(_SASS_INSTRUCTION.findall(sass)),
        **_by_width(ptx_accesses(stages.get("ptx", ""))),
    }


def of_amdgcn(stages: Mapping[str, str]) -> dict[str, Any]:
    if "amdgcn" not in stages:
        return {}
    code = stages["amdgcn"]
    return {
        "registers": _largest(r"\.vgpr_count:\s*(\d+)", code),
        "spills": 4 * _largest(r"\.vgpr_spill_count:\s*(\d+)", code),
        **_shared(stages),
        "instructions": len(re.findall(r"^\t[a-z]", code, re.MULTILINE)),
        **_by_width(amdgcn_accesses(code)),
    }


def ptx_accesses(ptx: str) -> Iterator[tuple[str, int]]:
    """("load" or "store", bits) for each instruction by which a thread touches global memory."""
    for direction, lanes, bits in _PTX_ACCESS.findall(ptx):
        yield "load" if direction == "ld" else "store", int(lanes or 1) * int(bits)
    for size in _PTX_ASYNC_COPY.findall(ptx):
        yield "load", 8 * int(size, 0)


def amdgcn_accesses(code: str) -> Iterator[tuple[str, int]]:
    for direction, kind in _AMD_ACCESS.findall(code):
        if named := re.search(r"(byte|short|dword)(?:x(\d))?", kind):
            yield direction, _AMD_WORDS[named[1]] * int(named[2] or 1)
        elif counted := re.search(r"(?:^|_)[biu](\d+)$", kind):
            yield direction, int(counted[1])


def _by_width(accesses: Iterator[tuple[str, int]]) -> dict[str, dict[int, int]]:
    counts = sorted(Counter(accesses).items(), reverse=True)
    return {
        f"{wanted}s": {bits: count for (direction, bits), count in counts if direction == wanted}
        for wanted in ("load", "store")
    }


def _shared(stages: Mapping[str, str], static: int = 0) -> dict[str, int]:
    """A file of LLVM IR or assembly does not say how much its launch asks for."""
    if "llvm-mlir" not in stages:
        return {}
    return {"shared_memory": int(modules.attribute(stages["llvm-mlir"], "ttg.shared") or 0) + static}


def _largest(pattern: str, text: str) -> int:
    return max(map(int, re.findall(pattern, text)), default=0)
