"""Draws a diff."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from explorer.ir.diff import Diff, Span
from explorer.render.display import Drawable
from explorer.render.highlight import tokens_of
from explorer.render.markup import Html, code, joined, tag

DIFF_LINES = 400  # In a display. The widget and `str()` have them all.


class DrawableDiff(Diff, Drawable):
    """The diff that users get, which displays in a notebook."""

    def html(self) -> Html:
        title = tag("b", f"{self.before_name} → {self.after_name} ")
        if not self:
            return tag("p", title, "No changes.")
        return joined(tag("p", title, tally(self)), diff_lines(self, DIFF_LINES))


def _marked(line: str, language: str, spans: list[Span]) -> Iterator[Html]:
    """A line's tokens, cut round its changed words."""
    changed = {column for start, stop in spans for column in range(start, stop)}
    letters = enumerate((kind, letter) for kind, text in tokens_of(line, language) for letter in text)
    for (kind, is_changed), run in itertools.groupby(letters, lambda each: (each[1][0], each[0] in changed)):
        piece = code([(kind, "".join(letter for _, (_, letter) in run))])
        yield tag("span.tx-word", piece) if is_changed else piece


def diff_lines(result: Diff, limit: int) -> Html:
    def lines() -> Iterator[Html]:
        for start, stop in result.hunks():
            yield tag("div.tx-gap", "⋯") if start else Html()
            for sign, pair in result.unified(start, stop):
                side = sign != "-"
                listing, row = (result.before, result.after)[side], pair[side] or 0
                text = _marked(listing.rows[row][:1000], listing.language, result.changed_words(pair)[side])
                yield tag({"+": "div.tx-added", "-": "div.tx-removed", " ": "div"}[sign], sign, " ", text)

    shown = list(itertools.islice(lines(), limit + 1))
    more = tag("p.tx-muted", f"These are the first {limit} lines. Print the diff for all.")
    return joined(tag("pre.tx-listing", tag("div.tx-lines", shown[:limit])), len(shown) > limit and more)


def tally(result: Diff) -> Html:
    return joined(tag("span.tx-plus", f"+{result.added}"), " ", tag("span.tx-minus", f"−{result.removed}"))
