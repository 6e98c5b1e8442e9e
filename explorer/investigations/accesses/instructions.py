"""The instructions of PTX or AMDGCN by which a thread touches global memory, by where they were written."""

from __future__ import annotations

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from explorer.ir.languages.ptx import without_inline_locations
from explorer.ir.listing import listing_of
from explorer.ir.operations import Position
from explorer.ir.source_map import origins_of

# .loc 1 16 13
_COLUMN = re.compile(r"\s*\.loc\s+\d+ \d+ (\d+)")
# @%p9 red.global.gpu.relaxed.add.noftz.v4.f16x2 [ %rd7 + 0 ], { %r25, %r26, %r27, %r28 };
_PTX = re.compile(r"\b(ld|st|atom|red)(?:\.[\w:]+)*?\.global\S*?(?:\.v(\d))?\.(?:bf|[bfsu])(\d+)(?:x(2))?\s")
# cp.async.cg.shared.global [ %r12 + 0 ], [ %rd5 + 0 ], 0x10, %r13;
_PTX_COPY = re.compile(r"\bcp\.async\.c[ag]\.shared[\w.:]*\s*\[[^]]*\],\s*\[[^]]*\],\s*(\w+)")
# buffer_load_dwordx4 v[2:5], v14, s[4:7], 0 offen
_AMD = re.compile(r"\s*(?:global|buffer|flat|s)_(load|store|atomic)_(\w+)")
# ubyte_d16_hi, dwordx4, d16_b16, pk_add_bf16 or smax_x2
_AMD_WORDS = re.compile(r"(byte|short|dword)(?:x(\d+))?")
_AMD_BITS = re.compile(r"(?:^|_)(?:bf|[bfiu])(\d+)$")
_KINDS = {"ld": "load", "st": "store", "atom": "atomic", "red": "atomic"}


class Instruction(NamedTuple):
    stage: str
    line: int
    bits: int


def usual_bits(instructions: Iterable[Instruction]) -> int:
    """The width at which they move the most."""
    counts = Counter(each.bits for each in instructions)
    return max(counts, key=lambda bits: bits * counts[bits], default=0)


@functools.lru_cache(maxsize=2)
def read_instructions(stage: str, text: str) -> dict[tuple[Position, str], list[Instruction]]:
    """By position and kind: "load", "store" or "atomic". Code without line information has none."""
    listing = listing_of(text, locations=True)
    lines = without_inline_locations(listing.lines) if stage == "ptx" else listing.lines
    found, column = defaultdict(list), 0
    for number, (line, chain) in enumerate(zip(lines, origins_of(listing), strict=True), 1):
        if located := _COLUMN.match(line):
            column = int(located[1])
        elif chain and (access := _of_ptx(line) if stage == "ptx" else _of_amdgcn(line)):
            found[Position.of(chain, column), access[0]].append(Instruction(stage, number, access[1]))
    # AMD's scalar loads also fetch the kernel's arguments, at the position of whatever needs one first.
    return {
        key: [each for each in own if "s_load" not in lines[each.line - 1]] or own
        for key, own in found.items()
    }


def _of_ptx(line: str) -> tuple[str, int] | None:
    if ".global" not in line:
        return None
    if found := _PTX.search(line):
        return _KINDS[found[1]], int(found[2] or 1) * int(found[3]) * int(found[4] or 1)
    return ("load", 8 * int(copy[1], 0)) if (copy := _PTX_COPY.search(line)) else None


def _of_amdgcn(line: str) -> tuple[str, int] | None:
    if not (found := _AMD.match(line)):
        return None
    kind, name = found.groups()
    if words := _AMD_WORDS.search(name):
        return kind, {"byte": 8, "short": 16, "dword": 32}[words[1]] * int(words[2] or 1)
    if counted := _AMD_BITS.search(name):
        return kind, int(counted[1]) * (2 if name.startswith("pk_") else 1)
    return (kind, 64 if name.endswith("_x2") else 32) if kind == "atomic" else None
