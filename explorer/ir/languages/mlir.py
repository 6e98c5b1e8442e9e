"""MLIR, in any dialect."""

from __future__ import annotations

import re
from collections.abc import Sequence

from explorer.ir.languages.base import (
    STRING,
    Language,
    PlaceChain,
    lines_without,
    names_pattern,
    place_in,
    unescape,
)
from explorer.pipeline import Place

_LOCATION_START = re.compile(rf"{STRING}|(?P<start> loc\()")
_PARENTHESIS = re.compile(rf"{STRING}|[()]")
# #loc7 = loc("add.py":12:4)
_ALIAS = re.compile(r"(#loc\d*) = (.*)")
# Inside a loc(...): "add.py":12, a value's name such as "sum", or #loc7
_PLACE = re.compile(r'"((?:[^"\\]|\\.)*)"(?::(\d+))?|(#loc\d*)\b')
# What follows the %sum of `%sum, %count = ...` or of `^bb0(%sum: f32)`.
_DEFINITION = re.compile(r": |(?::\d+)?(?:, %[\w$.-]+(?::\d+)?)* = ")


def location_spans(line: str) -> list[tuple[int, int]]:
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


def without_locations(line: str) -> str:
    for start, stop in reversed(location_spans(line)):
        line = line[:start] + line[stop:]
    return line


def _defines(row: str, start: int, stop: int) -> bool:
    if row[start] == "%":
        return bool(_DEFINITION.match(row, stop))
    return not row[:start].strip()


def _origins(lines: Sequence[str]) -> list[PlaceChain]:
    aliases: dict[str, PlaceChain] = {}

    def resolved(location: str) -> PlaceChain:
        places: list[Place] = []
        for path, line, alias in _PLACE.findall(location):
            places += [place_in(unescape(path), line)] if line else aliases.get(alias, ())
        return tuple(dict.fromkeys(places))

    for line in lines:  # An alias is defined before any other alias uses it.
        if alias := _ALIAS.match(line):
            aliases[alias[1]] = resolved(alias[2])

    origins: list[PlaceChain] = []
    open_regions: list[list[int]] = []  # An operation's location follows its last region.
    for index, line in enumerate(lines):
        spans = [] if line.startswith("#") else location_spans(line)
        origins.append(resolved(line[slice(*spans[-1])]) if spans else ())
        code = line.strip()
        heads = open_regions.pop() if code.startswith("}") and open_regions else []
        if code.endswith("{"):
            continues_above = code.startswith("(") and index > 0  # As linalg.reduce prints its arguments.
            open_regions.append([*heads, index - 1, index] if continues_above else [*heads, index])
        else:
            for head in heads:
                origins[head] = origins[index]
    return origins


MLIR = Language(
    "mlir",
    signature=re.compile(""),
    readable=lines_without(re.compile(r"#(?:loc\d*|di_\w+) = ")),
    origins=_origins,
    names=names_pattern(r"(?P<name>[%^][\w$.-]+|#[A-Za-z_]\w*(?![\w.<]))|(?P<noise>//.*)"),
    defines=_defines,
    function=re.compile(r'\s*"?\w+\.func\b'),
    without_location=without_locations,
)
