"""A text of IR or assembly as people read it: its language, and its lines without debug information."""

from __future__ import annotations

import re
from functools import cached_property, lru_cache

STRING = r'"(?:[^"\\]|\\.)*"'

# The first pattern found near the top of a text names its language.
_SIGNATURES = {
    language: re.compile(pattern, re.MULTILINE)
    for language, pattern in {
        "ptx": r"^\.version \d",
        "sass": r"^\s*(?:\.elftype|\.headerflags|/\*[0-9a-f]{4,}\*/)",
        "amdgcn": r"^\s*\.amdgcn_target",
        "llvm": r"^(?:; ModuleID|source_filename|target (?:triple|datalayout)|define |declare )",
        "asm": r"^\s*\.(?:text|file|globl|section|attribute)\b",
    }.items()
}
_DEBUG_LINE = {
    "mlir": re.compile(r"#(?:loc\d*|di_\w+) = "),
    "llvm": re.compile(r"!\d+ = (?:distinct )?!DI|!llvm\.dbg\.|\s+#dbg_"),
    "sass": re.compile(r"\s*//## "),
}
_DEBUG_DIRECTIVE = re.compile(r"\s*\.(?:loc|file|cfi_\w+)\b|(?:\.L|\$L__)(?:tmp|func_begin)\d+:")
_SECTION = re.compile(r"\s*\.(?:section\s+\"?(\.(?:nv_)?debug)?|text\b|data\b|amdgpu_metadata)")
_LOCATION_START = re.compile(rf"{STRING}|(?P<start> loc\()")
_PARENTHESIS = re.compile(rf"{STRING}|[()]")
_SASS_MARGIN = re.compile(r"^\s+(/\*\w+\*/) {1,13}")
_LLVM_LOCATION = re.compile(rf"({STRING})|,? !dbg !\d+")


def language_of(text: str) -> str:
    """One of mlir, llvm, asm, ptx, sass and amdgcn."""
    top = text[:4000]
    return next((language for language, sign in _SIGNATURES.items() if sign.search(top)), "mlir")


def mlir_locations(line: str) -> list[tuple[int, int]]:
    """The span of each ` loc(...)` in a line of MLIR."""
    spans, position = [], 0
    while found := _LOCATION_START.search(line, position):
        position = found.end()
        if found["start"]:
            depth = 1
            for mark in _PARENTHESIS.finditer(line, position):
                depth += (mark[0] == "(") - (mark[0] == ")")
                if depth == 0:
                    position = mark.end()
                    spans.append((found.start(), position))
                    break
    return spans


class Listing:
    """The rows of a text. Nothing is done to a row until it is asked for, so a huge text opens at once."""

    def __init__(self, text: str, locations: bool = False) -> None:
        self.language = language_of(text)
        self.locations = locations
        self.lines = text.replace("\r\n", "\n").rstrip("\n").split("\n") if text else []
        self.indices = list(range(len(self.lines))) if locations else self._readable_indices()

    def __len__(self) -> int:
        return len(self.indices)

    def row(self, row: int) -> str:
        line = self.lines[self.indices[row]]
        if self.locations:
            return line
        if self.language == "llvm":
            return _LLVM_LOCATION.sub(r"\1", line)
        if self.language == "sass":
            return _SASS_MARGIN.sub(r"\1 ", line)
        if self.language == "mlir":
            for start, stop in reversed(mlir_locations(line)):
                line = line[:start] + line[stop:]
        return line

    @cached_property
    def rows(self) -> list[str]:
        return [self.row(row) for row in range(len(self))]

    def _readable_indices(self) -> list[int]:
        is_debug = _DEBUG_LINE.get(self.language, _DEBUG_DIRECTIVE).match
        if self.language in ("mlir", "llvm"):
            return [index for index, line in enumerate(self.lines) if not is_debug(line)]
        indices, in_debug_section = [], False
        for index, line in enumerate(self.lines):
            if section := _SECTION.match(line):
                in_debug_section = bool(section[1])
            if not in_debug_section and not is_debug(line):
                indices.append(index)
        return indices


_remembered = lru_cache(maxsize=16)(Listing)


def listing_of(text: str, locations: bool = False) -> Listing:
    return _remembered(text, locations)
