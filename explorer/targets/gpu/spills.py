"""The instructions of SASS or AMDGCN that move a spilled register to memory or back."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from explorer.ir.loops import lines_in_loops

# /*00c0*/  STL.64 [R1+0xb8], R2 ;      /*01a0*/  LDL.LU R2, [R1] ;
_SASS = re.compile(r"\b(STL|LDL)((?:\.\w+)*) [^[]*\[R1(?:\+(0x\w+))?\]")
# .64 or .U8
_SASS_BITS = re.compile(r"\.[US]?(8|16|64|128)\b")
# 568 bytes stack frame, 888 bytes spill stores, 1052 bytes spill loads
_SPILLED = re.compile(r"\b[1-9]\d* bytes spill stores")
# .local .align 8 .b8 	__local_depot0[32];
_ARRAYS = re.compile(r"__local_depot\d+\[(\d+)\]")
# scratch_store_dword off, v3, off offset:1144 ; 4-byte Folded Spill
_AMDGCN = re.compile(r"; (\d+)-byte Folded (Spill|Reload)")


class Spill(NamedTuple):
    line: int
    is_store: bool
    bytes: int
    in_loop: bool


def spills_of(stages: Mapping[str, str]) -> list[Spill]:
    lines = (stages.get("sass") or stages["amdgcn"]).split("\n")
    found = list(_of_sass(lines, stages) if "sass" in stages else _of_amdgcn(lines))
    looping = lines_in_loops(lines) if found else set()
    return [Spill(line, is_store, size, line in looping) for line, is_store, size in found]


def _of_sass(lines: list[str], stages: Mapping[str, str]) -> Iterator[tuple[int, bool, int]]:
    if not _SPILLED.search(stages["sass"]):
        return
    # The frame begins with the PTX's own arrays, such as the arguments of a printf. Those are not spills.
    arrays = max(map(int, _ARRAYS.findall(stages.get("ptx", ""))), default=0)
    for number, line in enumerate(lines, 1):
        if "[R1" in line and (found := _SASS.search(line)) and int(found[3] or "0", 0) >= arrays:
            bits = _SASS_BITS.search(found[2])
            yield number, found[1] == "STL", int(bits[1]) // 8 if bits else 4


def _of_amdgcn(lines: list[str]) -> Iterator[tuple[int, bool, int]]:
    for number, line in enumerate(lines, 1):
        if "Folded" in line and (found := _AMDGCN.search(line)):
            yield number, found[2] == "Spill", int(found[1])
