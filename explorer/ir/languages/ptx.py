"""NVIDIA's PTX."""

from __future__ import annotations

import re

from explorer.ir.languages import assembly
from explorer.ir.languages.base import Language, names_pattern


def _defines(row: str, start: int, stop: int) -> bool:
    head = assembly.HEAD.match(row)
    return start == 0 or (head is not None and head.end() == start and not assembly.READS_ONLY.match(row))


PTX = Language(
    "ptx",
    signature=re.compile(r"(?m)^\.version \d"),
    readable=assembly.readable,
    origins=assembly.origins,
    names=names_pattern(r"(?P<name>%[a-z]{1,2}\d+\b|\$L__\w+|%bb\.\d+)"),
    defines=_defines,
    function=re.compile(r".*\.(?:entry|func)\b"),
    reassigns=True,
)
