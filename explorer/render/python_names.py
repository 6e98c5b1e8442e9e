"""The words of a kernel's Python that have a value to show: its variables, loads, stores and atomics."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from itertools import pairwise

from explorer.ir.names import Mention
from explorer.render.highlight import Token


def mentions_in(function: str, first_value: int) -> list[list[Mention]]:
    """For each line of a function's text. Its values are numbered from `first_value`."""
    lines = function.split("\n")
    rows: list[list[Mention]] = [[] for _ in lines]
    try:
        tree = ast.parse(("if 1:\n" if function[:1].isspace() else "\n") + function)
    except (SyntaxError, ValueError):  # A file may hold a part of one.
        return rows
    values: dict[object, int] = {}
    for key, word, line, end, defines in _words(tree):
        stop = len(lines[line - 2].encode()[:end].decode())  # Python counts bytes.
        value = values.setdefault(key, first_value + len(values))
        rows[line - 2].append(Mention(stop - len(word), stop, value, defines))
    return [sorted(row) for row in rows]


def _words(tree: ast.AST) -> Iterator[tuple[object, str, int, int, bool]]:
    """Each with what it stands for, its line, where it ends, and whether it is given its value there."""
    nodes = list(ast.walk(tree))
    parameters = [node for node in nodes if isinstance(node, ast.arg) and node.arg.isascii()]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = {node.arg for node in parameters} | {node.id for node in names if isinstance(node.ctx, ast.Store)}
    for parameter in parameters:
        yield parameter.arg, parameter.arg, parameter.lineno, parameter.col_offset + len(parameter.arg), True
    for name in (name for name in names if name.id in own):
        yield name.id, name.id, name.lineno, name.end_col_offset or 0, isinstance(name.ctx, ast.Store)
    for node in (node for node in nodes if isinstance(node, ast.Attribute)):
        if node.attr in ("load", "store") or node.attr.startswith("atomic_"):
            yield node, node.attr, node.end_lineno or node.lineno, node.end_col_offset or 0, False


def with_mentions_apart(tokens: Sequence[Token], mentions: Sequence[Mention]) -> list[Token]:
    """The page can tell where a click was only by the token that it hit."""
    cuts = {edge for mention in mentions for edge in mention[:2]}
    starts, parts, column = {mention.start for mention in mentions}, [], 0
    for kind, text in tokens:
        edges = [
            column,
            *sorted(cut for cut in cuts if column < cut < column + len(text)),
            column + len(text),
        ]
        for start, stop in pairwise(edges):
            parts.append((kind or "variable" * (start in starts), text[start - column : stop - column]))
        column += len(text)
    return parts
