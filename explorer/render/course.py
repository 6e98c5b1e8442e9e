"""Draws what the lessons show: a few lines of IR, and the outcome of an exercise."""

from __future__ import annotations

from typing import Any

from explorer.render.highlight import tokens_of
from explorer.render.markup import Html, code, tag


def excerpt(result: Any) -> Html:
    rows = (
        tag("div.tx-gap", "⋯") if row is None else tag("div", code(tokens_of(row, result.language)) or " ")
        for row in result.rows
    )
    return tag("pre.tx-listing.tx-excerpt", rows, result.note and tag("div.tx-gap", result.note))


def mark(result: Any) -> Html:
    if result.problem is None:
        return tag("p.tx-headline", "✔ Correct.", data_verdict="match")
    return tag("div", tag("p.tx-headline", "✖ Not yet."), tag("p.tx-message", result.problem))
