"""Splits lines of IR, assembly and Python into the few kinds of token that we colour."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache

Token = tuple[str, str]  # A kind, which is also a CSS class, and its text. The kind "" is plain.
LONGEST_LEXED = 2000  # A constant can fill a line with megabytes. The rest of such a line is plain.


def _merged(tokens: Iterable[Token]) -> tuple[Token, ...]:
    merged: list[Token] = []
    for kind, text in tokens:
        if merged and merged[-1][0] == kind:
            merged[-1] = (kind, merged[-1][1] + text)
        elif text:
            merged.append((kind, text))
    return tuple(merged)


@lru_cache(maxsize=20_000)
def tokens_of(line: str, language: str) -> tuple[Token, ...]:
    """One line of IR or assembly, which never needs the lines round it. The texts add up to the line."""
    lexed = _lex(line[:LONGEST_LEXED] + "\n", language)
    tokens = [(kind, text.rstrip("\n")) for kind, text in lexed]
    return _merged([*tokens, ("", line[LONGEST_LEXED:])])


def python_tokens(text: str) -> list[tuple[Token, ...]]:
    """Each line of some Python, lexed together since a string may span lines."""
    lines: list[list[Token]] = [[]]
    for kind, part in _lex(text, "python"):
        first, *rest = part.split("\n")
        lines[-1].append((kind, first))
        lines += [[(kind, piece)] for piece in rest]
    return [_merged(line) for line in lines]


def _lex(text: str, language: str) -> Iterator[Token]:
    from explorer.render.lexers import lex  # Compiling and running must not need Pygments.

    return lex(text, language)
