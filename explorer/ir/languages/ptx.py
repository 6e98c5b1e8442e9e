"""NVIDIA's PTX."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePath

from explorer.ir.languages import assembly
from explorer.ir.languages.base import Language, names_pattern

# .loc 1 16 13
_LOC = re.compile(r"\s*\.loc\s+(\d+)")


def without_inline_locations(lines: Sequence[str]) -> list[str]:
    """Blanks each `.loc` inside inline assembly, which the `.loc` before it describes.

    Newer LLVMs count a line further for each line of that assembly, as if it were written out in the Python.
    """
    inside = assembly.in_inline_assembly(lines)
    return ["" if inline and _LOC.match(line) else line for line, inline in zip(lines, inside, strict=True)]


def with_callers_locations(lines: Sequence[str], library: str) -> list[str]:
    """Moves each `.loc` in the folder `library` to the line that called it, if only a comment names that.

    Older LLVMs write no `inlined_at`, and ptxas does not read comments.
    """
    paths = assembly.files_in(lines)
    own = {PurePath(path).name: number for number, path in paths.items() if not path.startswith(library)}

    def moved(line: str) -> str:
        if (loc := _LOC.match(line)) and loc[1] not in own.values():
            for file, number in assembly.CALLER_COMMENT.findall(line):
                if PurePath(file).name in own:
                    return f"\t.loc\t{own[PurePath(file).name]} {number} 0"
        return line

    return list(map(moved, lines))


def _defines(row: str, start: int, stop: int) -> bool:
    head = assembly.HEAD.match(row)
    return start == 0 or (head is not None and head.end() == start and not assembly.READS_ONLY.match(row))


PTX = Language(
    "ptx",
    signature=re.compile(r"(?m)^\.version \d"),
    readable=assembly.readable,
    origins=lambda lines: assembly.origins(without_inline_locations(lines)),
    names=names_pattern(r"(?P<name>%[a-z]{1,2}\d+\b|\$L__\w+|%bb\.\d+)"),
    defines=_defines,
    function=re.compile(r".*\.(?:entry|func)\b"),
    reassigns=True,
)
