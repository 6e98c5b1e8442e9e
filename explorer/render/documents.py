"""Answers the front end's questions about texts: pages of highlighted rows, origins, names and diffs."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from explorer.ir.diff import Diff, Pair
from explorer.ir.listing import listing_of
from explorer.ir.names import Mention, names_in
from explorer.ir.source_map import origins_of
from explorer.render.diffs import LONG_LINE, abridged
from explorer.render.help import all_help
from explorer.render.highlight import python_tokens, tokens_of
from explorer.render.markup import place_name
from explorer.render.python_names import mentions_in, with_mentions_apart
from explorer.triton_adapter.kernels import Source

PAGE = 100  # Rows in a page, as in widgets/library.js.
_LONGEST_ROW = 20_000


@lru_cache(maxsize=8)
def diff_of(before: str, after: str) -> Diff:
    return Diff(before, after)


def _origins(chains: Iterable[tuple[str, ...]]) -> dict[str, Any]:
    numbered: dict[tuple[str, ...], int] = {}
    origins = [numbered.setdefault(chain, len(numbered)) for chain in chains]
    return {"origins": origins, "chains": list(numbered)}


class _IR:
    def __init__(self, text: str, locations: bool) -> None:
        self.text, self.listing = text, listing_of(text, locations)

    def page(self, page: int) -> dict[str, Any]:
        listing = self.listing
        rows = [
            (listing.indices[row] + 1, tokens_of(_clipped(listing.row(row)), listing.language))
            for row in range(len(listing))[page * PAGE : (page + 1) * PAGE]
        ]
        return {"count": len(listing), "language": listing.language, "rows": rows}

    def lines(self) -> list[str]:
        return self.listing.rows

    def origins(self) -> dict[str, Any]:
        return _origins(
            tuple(f"{file}:{line}" for file, line in origin) for origin in origins_of(self.listing)
        )

    def names(self) -> list[Any]:
        return [row.mentions for row in names_in(self.listing)]


class _Python:
    """A kernel and the functions that it calls, with their own line numbers."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.text = "\n".join(source.text.rstrip("\n") + "\n" for source in sources)
        self.mentions: list[list[Mention]] = []
        self.places: list[tuple[str, int] | None] = []
        for source in sources:
            numbers = range(source.first_line, source.first_line + source.text.rstrip("\n").count("\n") + 1)
            self.places += [*((source.file, number) for number in numbers), None]
            counted = sum(map(len, self.mentions))
            self.mentions += mentions_in(source.text.rstrip("\n") + "\n", counted + 1)
        del self.places[-1:]

    def page(self, page: int) -> dict[str, Any]:
        numbers = [place[1] if place else "" for place in self.places]
        tokens = map(with_mentions_apart, python_tokens(self.text), self.mentions)
        rows = list(zip(numbers, tokens, strict=False))
        return {"count": len(rows), "language": "python", "rows": rows[page * PAGE : (page + 1) * PAGE]}

    def lines(self) -> list[str]:
        return self.text.split("\n")[: len(self.places)]

    def origins(self) -> dict[str, Any]:
        return _origins((place_name(*place),) if place else () for place in self.places)

    def names(self) -> list[Any]:
        return self.mentions[: len(self.places)]


class Documents:
    """The texts on show, by key. A key comes from the content, so an answer never goes out of date."""

    def __init__(self) -> None:
        self._contents: dict[str, str | Sequence[Source]] = {}
        self._keys: dict[str, str] = {}

    def add(self, text: str) -> str | None:
        if text and text not in self._keys:
            self._keys[text] = key = _digest(text)
            self._contents[key] = text
        return self._keys.get(text)

    def add_python(self, sources: Sequence[Source]) -> str | None:
        key = _digest(repr([(source.file, source.first_line, source.text) for source in sources]))
        self._contents[key] = sources
        return key if sources else None

    def keep_only(self, keys: set[str]) -> None:
        self._contents = {key: content for key, content in self._contents.items() if key in keys}
        self._keys = {text: key for text, key in self._keys.items() if key in keys}

    def text(self, key: str) -> str:
        return self._document(key).text

    def answer(self, query: str) -> Any:
        """See `queries` for their forms. None if the text is no longer on show."""
        try:
            return self._answer(*query.split("/"))
        except _Gone:
            return None

    def queries(self, keys: Iterable[str], diffs: Iterable[tuple[str, str]]) -> Iterator[str]:
        """Every question that can be asked about some texts and some pairs of them."""
        yield "help"
        for key in keys:
            yield from (f"{kind}/{key}" for kind in ("text", "lines", "origins", "names"))
            yield from (f"page/{key}/{page}" for page in range(len(self._document(key).lines()) // PAGE + 1))
        for before, after in diffs:
            yield from (f"{kind}/{before}/{after}" for kind in ("diff", "patch"))
            pages = len(diff_of(self.text(before), self.text(after)).pairs) // PAGE + 1
            yield from (f"words/{before}/{after}/{page}" for page in range(pages))

    def _document(self, key: str) -> _IR | _Python:
        """A key that ends in + shows its text's locations."""
        content = self._contents.get(key.rstrip("+"))
        if content is None:
            raise _Gone
        return _IR(content, key.endswith("+")) if isinstance(content, str) else _Python(content)

    def _answer(self, *query: str) -> Any:
        match query:
            case ("help",):
                return all_help()
            case "text", key:
                return self.text(key)
            case "page", key, page:
                return self._document(key).page(int(page))
            case "lines" | "origins" | "names" as kind, key:
                return getattr(self._document(key), kind)()
            case "patch", before, after:
                return str(diff_of(self.text(before), self.text(after)))
            case "diff", before, after:
                diff = diff_of(self.text(before), self.text(after))
                return {"pairs": diff.pairs, "added": diff.added, "removed": diff.removed}
            case "words", before, after, page:
                diff = diff_of(self.text(before), self.text(after))
                indices = range(len(diff.pairs))[int(page) * PAGE : (int(page) + 1) * PAGE]
                return {
                    str(i): _changed_words(diff, diff.pairs[i]) for i in indices if not diff.pairs[i].same
                }
        raise ValueError(f"Unknown query {'/'.join(query)!r}.")


def _changed_words(diff: Diff, pair: Pair) -> list[dict[str, Any]]:
    """For each side, its changed `spans`. A long row also has `tokens` that keep those in view."""
    sides: list[dict[str, Any]] = []
    for listing, row, spans in zip(
        (diff.before, diff.after), pair[:2], diff.changed_words(pair), strict=True
    ):
        sides.append({"spans": spans})
        if row is not None and spans and len(line := listing.rows[row]) > LONG_LINE:
            sides[-1]["tokens"] = [
                (*token, column) for column, token in abridged(line, listing.language, spans)
            ]
    return sides


class _Gone(Exception):
    pass


def _clipped(line: str) -> str:
    """A constant can make a line too long for a browser to lay out. A download still has all of it."""
    return line if len(line) <= _LONGEST_ROW else line[:_LONGEST_ROW] + " …"


def _digest(text: str) -> str:
    return hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()[:16]
