"""Finds the names that a compiler makes up (values, labels, registers) and which mentions are one value."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from explorer.ir.listing import Listing


class Mention(NamedTuple):
    """A name in a row. Mentions of one value share `value`, even where a name is used again."""

    start: int
    stop: int
    value: int
    defines: bool


class NamedRow(NamedTuple):
    """`shape` is the row with every name blanked, and with no layout or remarks."""

    shape: str
    mentions: tuple[Mention, ...]


def _blank(name: str) -> str:
    """What stays of a register when it is renumbered: its kind and width."""
    if span := re.fullmatch(r"(\w)\[(\d+):(\d+)\]", name):
        return f"{span[1]}[{int(span[3]) - int(span[2])}]"
    if name[0] != "%" or name[1] == "k" or "mm" in name:
        return name.rstrip("0123456789")
    if name[1] == "e" or name[-1] == "d":
        return "%32"
    return "%8" if name[-1] in "lhb" else "%64" if name[1] == "r" and name[-1] != "w" else "%16"


@lru_cache(maxsize=4)  # One pass's result is the next one's input.
def names_in(listing: Listing) -> list[NamedRow]:
    """Every row's shape and mentions."""
    syntax = listing.syntax
    values: dict[str, int] = {}
    defined_in: dict[int, int] = {}  # The block of each value whose definition has been seen.
    count = block = 0
    named = []
    for row in listing.rows:
        if syntax.function.match(row):
            values = {name: value for name, value in values.items() if name[0] in "#!."}
        block += row[:1] in (".", "$")
        parts, found, position = [], [], 0
        for match in syntax.names.finditer(row):
            if kind := match.lastgroup:
                blank = _blank(match[0]) if kind == "register" else "\0" if kind == "name" else ""
                parts += [row[position : match.start()], blank]
                position = match.end()
                if kind != "noise":
                    found.append((syntax.defines(row, *match.span()), match.span(), kind == "register"))
        mentions = []
        for defines, (start, stop), is_register in sorted(found):  # Operands are read before results exist.
            name = syntax.identity(row[start:stop])
            value = values.get(name)
            # A register written in another block may be carrying its old value round a loop.
            reused = defines and value in defined_in and not syntax.reassigns
            if value is None or (reused and (not is_register or defined_in[value] == block)):
                value = values[name] = count = count + 1
            if defines:
                defined_in[value] = block
            mentions.append(Mention(start, stop, value, defines))
        named.append(NamedRow(" ".join("".join([*parts, row[position:]]).split()), tuple(sorted(mentions))))
    return named
