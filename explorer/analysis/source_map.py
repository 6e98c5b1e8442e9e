"""Which lines of Python each line of IR or assembly came from, read from the text's own debug information."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from explorer.analysis.listing import Listing, mlir_locations


class Place(NamedTuple):
    """A line of Python. `file` has no folder, since each format spells folders its own way."""

    file: str
    line: int


# Innermost first: a line of an inlined function, then the line that called it.
Origin = tuple[Place, ...]

_MLIR_ALIAS = re.compile(r"(#loc\d*) = (.*)")
_MLIR_PLACE = re.compile(r'"((?:[^"\\]|\\.)*)"(?::(\d+))?|(#loc\d*)\b')
_MLIR_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2})")
_OCTAL_ESCAPE = re.compile(rb"\\([0-7]{3})")
_LLVM_NODE = re.compile(r"(!\d+) = (?:distinct )?!DI\w+\((.*)\)")
_LLVM_FIELD = re.compile(r'\b(line|scope|inlinedAt|file|filename): ("[^"]*"|!?\d+)')
_LLVM_ATTACHMENT = re.compile(r"!dbg (!\d+)")
_FILE_DIRECTIVE = re.compile(r'\s*\.file\s+(\d+)\s+(?:"[^"]*"\s+)?"([^"]*)"')
_LOC_DIRECTIVE = re.compile(r"\s*\.loc\s+(\d+) (\d+) (\d+)(?:.*inlined_at (\d+) (\d+) (\d+))?")
_CALLER_COMMENT = re.compile(r"@\[ (.+?):(\d+)")
_SASS_PLACE = re.compile(r'\s*//## File "([^"]*)", line (\d+)')
_INSTRUCTION = re.compile(r"\s+(?:[A-Za-z@{]|/\*)")


def origins_of(listing: Listing) -> list[Origin]:
    """The origin of each row. It is empty where the compiler kept none."""
    reader = {"mlir": _mlir, "llvm": _llvm, "sass": _sass}.get(listing.language, _assembly)
    origins = reader(listing.lines)
    return [tuple(place for place in origins[index] if place.line) for index in listing.indices]


def _place(path: str, line: str | int) -> Place:
    return Place(PurePath(path).name, int(line))


def _unescaped(path: str, escape: re.Pattern[bytes] = _MLIR_ESCAPE, base: int = 16) -> str:
    """Compilers write each byte of an accented file name as a number."""
    return escape.sub(lambda byte: bytes([int(byte[1], base) & 255]), path.encode()).decode(errors="replace")


def _mlir(lines: Sequence[str]) -> list[Origin]:
    aliases: dict[str, Origin] = {}

    def resolved(location: str) -> Origin:
        places: list[Place] = []
        for path, line, alias in _MLIR_PLACE.findall(location):
            places += [_place(_unescaped(path), line)] if line else aliases.get(alias, ())
        return tuple(dict.fromkeys(places))

    for line in lines:  # An alias is defined before any other alias uses it.
        if alias := _MLIR_ALIAS.match(line):
            aliases[alias[1]] = resolved(alias[2])

    origins: list[Origin] = []
    open_regions: list[list[int]] = []  # An operation's location follows its last region.
    for index, line in enumerate(lines):
        spans = [] if line.startswith("#") else mlir_locations(line)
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


def _llvm(lines: Sequence[str]) -> list[Origin]:
    nodes = {node[1]: dict(_LLVM_FIELD.findall(node[2])) for node in map(_LLVM_NODE.match, lines) if node}

    def resolved(name: str) -> Origin:
        places: dict[str, Place] = {}
        while name in nodes and name not in places:
            node = nodes[name]
            scope = node if "file" in node else nodes.get(node.get("scope", ""), {})
            path = nodes.get(scope.get("file", ""), {}).get("filename", "").strip('"')
            places[name] = _place(_unescaped(path), node.get("line", 0))
            name = node.get("inlinedAt", "")
        return tuple(places.values())

    known = {name: resolved(name) for name in nodes}
    return [known.get(found[1], ()) if found else () for found in map(_LLVM_ATTACHMENT.search, lines)]


def _assembly(lines: Sequence[str]) -> list[Origin]:
    """A `.loc` holds until the next. PTX names its caller by position; other targets do so in a comment."""
    directives = filter(None, map(_FILE_DIRECTIVE.match, lines))
    files = {file[1]: _unescaped(file[2], _OCTAL_ESCAPE, 8) for file in directives}
    by_position: dict[tuple[str, ...], Origin] = {}
    origins: list[Origin] = []
    current: Origin = ()
    for line in lines:
        if loc := _LOC_DIRECTIVE.match(line):
            callers = tuple(_place(*caller) for caller in _CALLER_COMMENT.findall(line))
            if loc[4]:
                callers = by_position.get(loc.groups()[3:], (_place(files.get(loc[4], ""), loc[5]),))
            current = by_position[loc.groups()[:3]] = (_place(files.get(loc[1], ""), loc[2]), *callers)
        elif "func_end" in line:
            current = ()
        origins.append(current if _INSTRUCTION.match(line) else ())
    return origins


def _sass(lines: Sequence[str]) -> list[Origin]:
    """nvdisasm writes one comment for each frame, above the instructions that they describe."""
    origins: list[Origin] = []
    current: Origin = ()
    frames: list[Place] = []
    for line in lines:
        if frame := _SASS_PLACE.match(line):
            frames.append(_place(frame[1], frame[2]))
        elif frames:
            current, frames = tuple(frames), []
        origins.append(current if _INSTRUCTION.match(line) else ())
    return origins
