"""A text of IR or assembly as people read it: its language, and its lines without debug information."""

from __future__ import annotations

from functools import cached_property, lru_cache

from explorer.ir.languages import LANGUAGES, language_of


class Listing:
    """The rows of a text. Nothing is done to a row until it is asked for, so a huge text opens at once."""

    def __init__(self, text: str, locations: bool = False) -> None:
        self.language = language_of(text)
        self.syntax = LANGUAGES[self.language]
        self.locations = locations
        self.lines = text.replace("\r\n", "\n").rstrip("\n").split("\n") if text else []
        self.indices = list(range(len(self.lines))) if locations else self.syntax.readable(self.lines)

    def __len__(self) -> int:
        return len(self.indices)

    def row(self, row: int) -> str:
        line = self.lines[self.indices[row]]
        return line if self.locations else self.syntax.without_location(line)

    @cached_property
    def rows(self) -> list[str]:
        return [self.row(row) for row in range(len(self))]


_remembered = lru_cache(maxsize=16)(Listing)


def listing_of(text: str, locations: bool = False) -> Listing:
    return _remembered(text, locations)
