"""Draws a text as highlighted lines."""

from __future__ import annotations

from explorer.render.highlight import tokens_of
from explorer.render.markup import Html, code, tag

SHOWN_LINES = 400


def draw_lines(lines: list[str], language: str) -> Html:
    rows = (tag("div", code(tokens_of(line, language)) or " ") for line in lines[:SHOWN_LINES])
    more = len(lines) > SHOWN_LINES and tag("div.tx-gap", f"⋯ and {len(lines) - SHOWN_LINES} more lines")
    return tag("pre.tx-listing", tag("div.tx-lines", rows, more))


def draw_c_file(title: str, text: str, opened: bool) -> Html:
    listing = draw_lines(text.splitlines(), "c")
    return tag("details", tag("summary", title), listing, open="" if opened else None)
