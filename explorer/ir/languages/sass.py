"""NVIDIA's machine code, as nvdisasm prints it."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from explorer.ir.languages import assembly
from explorer.ir.languages.base import Language, PlaceChain, names_pattern, place_in
from explorer.pipeline import Place

# /*0070*/  @!P0 LDG.E R2, desc[UR4][R2.64] ;
_HEAD = re.compile(r"\s*/\*\w+\*/\s+(?:@!?\w+\s+)?[\w.]+\s+")
_MARGIN = re.compile(r"^\s+(/\*\w+\*/) {1,13}")
# //## File "add.py", line 14
_PLACE = re.compile(r'\s*//## File "([^"]*)", line (\d+)')


def _origins(lines: Sequence[str]) -> list[PlaceChain]:
    """nvdisasm writes one comment for each frame, above the instructions that they describe."""
    origins: list[PlaceChain] = []
    current: PlaceChain = ()
    frames: list[Place] = []
    for line in lines:
        if frame := _PLACE.match(line):
            frames.append(place_in(frame[1], frame[2]))
        elif frames:
            current, frames = tuple(frames), []
        origins.append(current if assembly.INSTRUCTION.match(line) else ())
    return origins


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
