"""LLVM IR."""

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

# !12 = !DILocation(line: 14, column: 8, scope: !5, inlinedAt: !9)
_NODE = re.compile(r"(!\d+) = (?:distinct )?!DI\w+\((.*)\)")
# line: 14, scope: !5, or filename: "add.py"
_FIELD = re.compile(r'\b(line|scope|inlinedAt|file|filename): ("[^"]*"|!?\d+)')
# %3 = fadd float %1, %2, !dbg !12
_ATTACHMENT = re.compile(r"!dbg (!\d+)")
_LOCATION = re.compile(rf"({STRING})|,? !dbg !\d+")


def _defines(row: str, start: int, stop: int) -> bool:
    return row.startswith((" = ", ":"), stop) or (row.startswith("define") and row[start] == "%")


def _origins(lines: Sequence[str]) -> list[PlaceChain]:
    nodes = {node[1]: dict(_FIELD.findall(node[2])) for node in map(_NODE.match, lines) if node}

    def resolved(name: str) -> PlaceChain:
        places: dict[str, Place] = {}
        while name in nodes and name not in places:
            node = nodes[name]
            scope = node if "file" in node else nodes.get(node.get("scope", ""), {})
            path = nodes.get(scope.get("file", ""), {}).get("filename", "").strip('"')
            places[name] = place_in(unescape(path), node.get("line", 0))
            name = node.get("inlinedAt", "")
        return tuple(places.values())

    known = {name: resolved(name) for name in nodes}
    return [known.get(found[1], ()) if found else () for found in map(_ATTACHMENT.search, lines)]


LLVM = Language(
    "llvm",
    signature=re.compile(
        r"(?m)^(?:; ModuleID|source_filename|target (?:triple|datalayout)|define |declare )"
    ),
    readable=lines_without(re.compile(r"!\d+ = (?:distinct )?!DI|!llvm\.dbg\.|\s+#dbg_")),
    origins=_origins,
    names=names_pattern(r"(?P<name>%[\w$.-]+|^[\w$.-]+(?=:)|[!#]\d+)|(?P<noise>; .*)"),
    defines=_defines,
    function=re.compile("define "),
    without_location=lambda line: _LOCATION.sub(r"\1", line),
    identity=lambda name: name if name[0] in "%!#" else f"%{name}",  # A label is defined without its %.
)
