"""What the lessons share: ways to pick a few lines out of some IR, and to check an exercise."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePath

from explorer.exploration import Exploration
from explorer.ir.listing import listing_of
from explorer.ir.source_map import origins_of
from explorer.pipeline import Place
from explorer.render.display import Drawable
from explorer.render.highlight import tokens_of
from explorer.render.markup import Html, code, tag

__all__ = ["checking", "count", "lines", "lines_from", "operations"]

_OPERATION = re.compile(r'\s*(?:%[^=]*= )?"?([a-z_]+\.[\w.]+)')


@dataclass(frozen=True, repr=False)
class Excerpt(Drawable):
    """Some rows of a text. None stands where rows were passed over, and `more` counts those cut off."""

    language: str
    rows: tuple[str | None, ...]
    more: int

    @property
    def note(self) -> str:
        return f"⋯ and {self.more} more" if self.more else "" if self.rows else "No line matches."

    def __repr__(self) -> str:
        return "\n".join([*("⋯" if row is None else row for row in self.rows), self.note]).rstrip()

    def html(self) -> Html:
        rows = (
            tag("div.tx-gap", "⋯") if row is None else tag("div", code(tokens_of(row, self.language)) or " ")
            for row in self.rows
        )
        return tag("pre.tx-listing.tx-excerpt", rows, self.note and tag("div.tx-gap", self.note))


@dataclass(frozen=True, repr=False)
class Mark(Drawable):
    """The outcome of an exercise's checks. `problem` is None if they all held."""

    problem: str | None

    def __repr__(self) -> str:
        return "✔ Correct." if self.problem is None else f"✖ Not yet. {self.problem}".rstrip()

    def html(self) -> Html:
        if self.problem is None:
            return tag("p.tx-headline", "✔ Correct.", data_verdict="match")
        return tag("div", tag("p.tx-headline", "✖ Not yet."), tag("p.tx-message", self.problem))


def lines(text: str, pattern: str = "", *, before: int = 0, after: int = 0, limit: int = 24) -> Excerpt:
    """The lines in which a regular expression is found, with some lines before and after each."""
    rows = listing_of(text).rows
    found = [number for number, row in enumerate(rows) if re.search(pattern, row)]
    shown = {near for number in found for near in range(number - before, number + after + 1)}
    return _excerpt(text, sorted(shown.intersection(range(len(rows)))), limit)


def lines_from(exploration: Exploration, stage: str, python: str, *, limit: int = 24) -> Excerpt:
    """The lines of a stage that came from the lines of the kernel which contain the text `python`."""
    places = {
        Place(PurePath(source.file).name, number)
        for source in exploration.sources
        for number, line in enumerate(source.text.split("\n"), source.first_line)
        if python in line
    }
    text = exploration.stages[stage]
    origins = origins_of(listing_of(text))
    return _excerpt(text, [row for row, origin in enumerate(origins) if places.intersection(origin)], limit)


def count(text: str, pattern: str) -> int:
    """In how many lines a regular expression is found, locations aside."""
    return sum(bool(re.search(pattern, row)) for row in listing_of(text).rows)


def operations(text: str) -> Counter[str]:
    """How often each operation, such as "tt.load", occurs in MLIR text."""
    return Counter(found[1] for row in listing_of(text).rows if (found := _OPERATION.match(row)))


@contextmanager
def checking() -> Iterator[None]:
    """Shows whether the block's assertions hold. It raises nothing, so "Run All" passes an unsolved one."""
    from IPython.display import display

    try:
        yield
    except AssertionError as error:
        display(Mark(str(error)))
    except Exception as error:
        display(Mark(f"{type(error).__name__}: {error}"))
    else:
        display(Mark(None))


def _excerpt(text: str, numbers: Sequence[int], limit: int) -> Excerpt:
    listing, shown = listing_of(text), numbers[:limit]
    picked = textwrap.dedent("\n".join(map(listing.row, shown))).split("\n")
    rows: list[str | None] = []
    for number, row in zip(shown, picked, strict=False):
        rows += [None, row] if rows and number - 1 not in shown else [row]
    return Excerpt(listing.language, tuple(rows), len(numbers) - len(shown))
