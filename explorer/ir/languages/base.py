"""What must be known of a language to list it, diff it and link it to Python."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from explorer.pipeline import Place

STRING = r'"(?:[^"\\]|\\.)*"'
# Innermost first: a line of an inlined function, then the line that called it.
PlaceChain = tuple[Place, ...]


def _unchanged(line: str) -> str:
    return line


@dataclass(frozen=True)
class Language:
    name: str
    signature: re.Pattern[str]  # Found near the top of its texts.
    readable: Callable[[Sequence[str]], list[int]]  # The indices of the lines that are no debug information.
    origins: Callable[[Sequence[str]], list[PlaceChain]]  # One for each line.
    names: re.Pattern[str]  # Its groups: `name`, a `register`, or `noise` that a diff ignores.
    defines: Callable[[str, int, int], bool]  # Whether the name at this span of a row is being defined.
    function: re.Pattern[str]  # Local names end where this matches.
    without_location: Callable[[str], str] = _unchanged
    identity: Callable[[str], str] = _unchanged  # One spelling for all the mentions of a name or register.
    reassigns: bool = False  # Defining a name again writes the same value, as with PTX's registers.


def names_pattern(groups: str) -> re.Pattern[str]:
    """A pattern for `Language.names`, which skips strings."""
    return re.compile(f"{STRING}|{groups}")


def lines_without(debug: re.Pattern[str]) -> Callable[[Sequence[str]], list[int]]:
    return lambda lines: [index for index, line in enumerate(lines) if not debug.match(line)]


def place_in(path: str, line: str | int) -> Place:
    return Place(PurePath(path).name, int(line))


def unescape(path: str, base: int = 16) -> str:
    r"""Compilers write each byte of an accented file name as a number: \C3\A9, or \303\251 in octal."""
    escape = rb"\\([0-9A-Fa-f]{2})" if base == 16 else rb"\\([0-7]{3})"
    return re.sub(escape, lambda byte: bytes([int(byte[1], base) & 255]), path.encode()).decode(
        errors="replace"
    )
