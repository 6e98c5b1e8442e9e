"""The instructions in a SASS text, and which loads each can be waiting for."""

from __future__ import annotations

import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from explorer.triton_adapter.ptxas import code_sections

# /*0070*/  @!P0 LDG.E R2, desc[UR4][R2.64] ;
_INSTRUCTION = re.compile(r"\s*/\*([0-9a-f]{4,})\*/\s*((?:@\S+\s+)?(\w+).*)")
# .section .text.softmax,"ax",@progbits
_SECTION = re.compile(r"\s*\.section\s+\.text\.([^,]+),")
# .L_x_3:  or  $__internal_0_$__cuda_sm20_div_s64:
_LABEL = re.compile(r"([\w.$]+):")
# BRA `(.L_x_3) ;  or  CALL.REL.NOINC `($__internal_0_$__cuda_sm20_div_s64) ;
_MENTION = re.compile(r"\.L_x_\d+|\$[\w$]+")
# BRA `(.L_x_3) ;  but neither  @P0 BRA `(.L_x_3) ;  nor  BRA.DIV UR4, `(.L_x_3) ;
_LEAVES = re.compile(r"BRA\s+`|EXIT\s*;|RET\b|BRX\b")
_GLOBAL_READS = ("LDG", "LDL", "LD", "ATOMG", "ATOM")


class SassInstruction(NamedTuple):
    line: int
    kernel: str  # Its section's.
    offset: int
    function: str  # The kernel, or a function inside its section.
    labels: tuple[str, ...]
    opcode: str
    text: str

    @property
    def targets(self) -> list[str]:
        return _MENTION.findall(self.text) if self.opcode in ("BRA", "BRX", "CALL") else []


def instructions_in(sass: str) -> list[SassInstruction]:
    found, kernel, function, labels = [], "", "", list[str]()
    for number, line in enumerate(sass.split("\n"), 1):
        if section := _SECTION.match(line):
            kernel = function = section[1]
        elif label := _LABEL.match(line):
            labels.append(label[1])
            function = function if line.startswith(".") else label[1]
        elif parts := _INSTRUCTION.match(line):
            offset = int(parts[1], 16)
            found.append(SassInstruction(number, kernel, offset, function, tuple(labels), parts[3], parts[2]))
            labels = []
    return found


def awaited_loads(
    code: Sequence[SassInstruction], cubin: bytes, lines: Iterable[int]
) -> dict[int, tuple[int, ...]]:
    """For some lines, those of the reads of global or local memory that they wait for.

    A load raises one of a warp's six scoreboards until its value comes, and an instruction names those that
    it waits for. nvdisasm prints neither, so they are read from the cubin.
    """
    starts = [start for start, _ in code_sections(cubin)]
    if len(starts) != 1:
        return {}
    # Bits 110 to 112 are the scoreboard of its result, and 116 to 121 a mask of those waited for.
    high = [struct.unpack_from("<Q", cubin, starts[0] + each.offset + 8)[0] for each in code]
    raises, waits = [word >> 46 & 7 for word in high], [word >> 52 & 63 for word in high]
    before = _predecessors(code)

    def loads_raising(board: int, waiter: int) -> Iterable[int]:
        seen, ahead = set(), list(before[waiter])
        while ahead:
            if (index := ahead.pop()) not in seen:
                seen.add(index)
                if raises[index] == board and code[index].opcode in _GLOBAL_READS:
                    yield code[index].line
                if not waits[index] >> board & 1:  # All that is earlier than a wait has come by then.
                    ahead += before[index]

    wanted = set(lines)
    return {
        each.line: tuple(
            sorted(
                {
                    load
                    for board in range(6)
                    if waits[index] >> board & 1
                    for load in loads_raising(board, index)
                }
            )
        )
        for index, each in enumerate(code)
        if each.line in wanted
    }


def _predecessors(code: Sequence[SassInstruction]) -> dict[int, list[int]]:
    labelled = {label: index for index, each in enumerate(code) for label in each.labels}
    before = defaultdict(list)
    for index, each in enumerate(code):
        if not _LEAVES.match(each.text):
            before[index + 1].append(index)
        for target in labelled.keys() & each.targets:
            before[labelled[target]].append(index)
    return before
