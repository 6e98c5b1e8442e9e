"""NVIDIA's machine code, as nvdisasm prints it."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Sequence

from explorer.ir.languages import assembly
from explorer.ir.languages.base import Language, PlaceChain, names_pattern, place_in
from explorer.pipeline import Place

# /*0070*/  @!P0 LDG.E R2, desc[UR4][R2.64] ;
_HEAD = re.compile(r"\s*/\*\w+\*/\s+(?:@!?\w+\s+)?[\w.]+\s+")
# The spaces on each side of /*0070*/
_MARGIN = re.compile(r"^\s+(/\*\w+\*/) {1,13}")
# //## File "add.py", line 14
_PLACE = re.compile(r'\s*//## File "([^"]*)", line (\d+)')
# $__internal_0_$__cuda_sm20_div_s64, as a label or in  CALL.REL.NOINC `($__internal_0_$__cuda_sm20_div_s64) ;
ROUTINE = re.compile(r"\$__internal_\d+_\$(\w+)")
# softmax:  or  $softmax$helper:  but not  .L_x_3:
_FUNCTION = re.compile(r"([\w$][\w.$]*):")


def _origins(lines: Sequence[str]) -> list[PlaceChain]:
    """nvdisasm writes one comment for each frame, above the instructions that they describe."""
    origins: list[PlaceChain] = []
    current: PlaceChain = ()
    frames: list[Place] = []
    routine = ""
    inside: dict[int, str] = {}
    calls: dict[str, list[int]] = defaultdict(list)
    for index, line in enumerate(lines):
        if function := _FUNCTION.match(line):
            routine = function[1] if ROUTINE.match(line) else ""
        if frame := _PLACE.match(line):
            frames.append(place_in(frame[1], frame[2]))
        elif frames:
            current, frames = tuple(frames), []
        is_instruction = assembly.INSTRUCTION.match(line)
        origins.append(current if is_instruction else ())
        if is_instruction and routine:
            inside[index] = routine
        if "CALL" in line and (called := ROUTINE.search(line)):
            calls[called[0]].append(index)

    @functools.cache
    def origin_of(routine: str) -> PlaceChain:
        """ptxas gives its own routines no place. One has that of its calls, if they all agree."""
        # Each call is followed only once, so that a routine that calls itself ends.
        found = {origin_of(inside[at]) if at in inside else origins[at] for at in calls.pop(routine, ())}
        return found.pop() if len(found) == 1 else ()

    return [origin_of(inside[index]) if index in inside else own for index, own in enumerate(origins)]


SASS = Language(
    "sass",
    signature=re.compile(r"(?m)^\s*(?:\.elftype|\.headerflags|/\*[0-9a-f]{4,}\*/)"),
    readable=functools.partial(assembly.readable, debug=re.compile(r"\s*//## ")),
    origins=_origins,
    names=names_pattern(rf"{assembly.LABEL}|(?P<register>\bU?[RPB]\d+\b)|(?P<noise>/\* ?\w+ ?\*/|\.reuse)"),
    defines=functools.partial(assembly.defines, head=_HEAD),
    function=assembly.FUNCTION_LABEL,
    without_location=lambda line: _MARGIN.sub(r"\1 ", line),
)
