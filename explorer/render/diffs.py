"""Draws a diff."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from explorer.ir.diff import Diff, Span
from explorer.render.display import Drawable
from explorer.render.highlight import Token, tokens_of
from explorer.render.markup import Html, code, joined, tag

DIFF_LINES = 400  # In a display. The widget and `str()` have them all.
LONG_LINE = 200  # Characters.
_KEPT = 40  # On each side of a change in a long line.
_CHANGES_SHOWN = 50
_LONGEST_UNMARKED = 1000


class DrawableDiff(Diff, Drawable):
    """The diff that users get, which displays in a notebook."""

    def html(self) -> Html:
        title = tag("b", f"{self.before_name} → {self.after_name} ")
        if not self:
            return tag("p", title, "No changes.")
        return joined(tag("p", title, tally(self)), diff_lines(self, DIFF_LINES))


def abridged(line: str, language: str, changes: Sequence[Span]) -> Iterator[tuple[int, Token]]:
    """A line's tokens, each with its column. A long line gives up what is far from its changed words."""
    gaps: list[Span] = []
    if len(line) > LONG_LINE:
        kept = [
            (0, _KEPT),
            *((start - _KEPT, min(stop, start + LONG_LINE) + _KEPT) for start, stop in changes),
        ]
        kept = [(0, _LONGEST_UNMARKED)] if not changes else kept[: _CHANGES_SHOWN + 1]
        ends = zip((stop for _, stop in kept), [*(start for start, _ in kept[1:]), len(line)], strict=True)
        gaps = [(start, stop) for start, stop in ends if stop - start > _KEPT]
    column = 0
    for kind, text in tokens_of(line, language):
        start, column = column, column + len(text)
        for low, high in (gap for gap in gaps if gap[0] < column and start < gap[1]):
            if start < low:
                yield start, (kind, line[start:low])
            if start <= low:
                yield low, ("elided", f"⋯{high - low:,} characters⋯")
            start = high
        if start < column:
            yield start, (kind, line[start:column])


def _marked(line: str, language: str, spans: list[Span]) -> Iterator[Html]:
    """A line's tokens, cut round its changed words."""
    for column, (kind, text) in abridged(line, language, spans):
        end = column + len(text)
        cuts = {cut for span in spans for cut in span if column < cut < end and kind != "elided"}
        for start, stop in itertools.pairwise(sorted({column, end, *cuts})):
            piece = code([(kind, text[start - column : stop - column])])
            is_changed = any(low <= start < high for low, high in spans)
            yield tag("span.tx-word", piece) if is_changed else piece


def diff_lines(result: Diff, limit: int) -> Html:
    def lines() -> Iterator[Html]:
        for start, stop in result.hunks():
            yield tag("div.tx-gap", "⋯") if start else Html()
            for sign, pair in result.unified(start, stop):
                side = sign != "-"
                listing, row = (result.before, result.after)[side], pair[side] or 0
                text = _marked(listing.rows[row], listing.language, result.changed_words(pair)[side])
                yield tag({"+": "div.tx-added", "-": "div.tx-removed", " ": "div"}[sign], sign, " ", text)

    shown = list(itertools.islice(lines(), limit + 1))
    more = tag("p.tx-muted", f"These are the first {limit} lines. Print the diff for all.")
    return joined(tag("pre.tx-listing.tx-diff", shown[:limit]), len(shown) > limit and more)


def tally(result: Diff) -> Html:
    return joined(tag("span.tx-plus", f"+{result.added}"), " ", tag("span.tx-minus", f"−{result.removed}"))
