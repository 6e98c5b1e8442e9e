"""Draws ahead-of-time builds: variants side by side, the dispatcher, and the branch that a call takes."""

from __future__ import annotations

from typing import Any

from explorer.analysis.listing import listing_of
from explorer.render.highlight import tokens_of
from explorer.render.markup import Html, code, joined, table, tag

SHOWN_LINES = 400


def _listing(lines: list[str], language: str) -> Html:
    rows = (tag("div", code(tokens_of(line, language)) or " ") for line in lines[:SHOWN_LINES])
    more = len(lines) > SHOWN_LINES and tag("div.tx-gap", f"⋯ and {len(lines) - SHOWN_LINES} more lines")
    return tag("pre.tx-listing", tag("div.tx-lines", rows, more))


def _c_file(title: str, text: str, opened: bool) -> Html:
    listing = _listing(text.splitlines(), "c")
    return tag("details", tag("summary", title), listing, open="" if opened else None)


def build(result: Any) -> Html:
    title = tag("p", tag("b", result.variant.function), " for ", tag("code", result.signature))
    return joined(title, _c_file("Header", result.texts[".h"], opened=True))


def comparison(result: Any) -> Html:
    def column(signature: str, text: str) -> Html:
        listing = listing_of(text)
        title = tag("p", tag("b", result.stage), " for ", tag("code", signature))
        return tag("div.tx-stack", title, _listing(listing.rows, listing.language))

    return tag("div.tx-beside", (column(*each) for each in result.columns))


def library(result: Any) -> Html:
    def variants(kernel: Any) -> Html:
        hints = {16: "% 16 == 0", 1: "== 1", None: tag("span.tx-muted", "any")}
        rows = (
            (algo_id, tag("code", variant.function), *(hints[each.hint] for each in variant.parameters))
            for algo_id, algorithm in enumerate(kernel.algorithms)
            for variant in algorithm.variants
        )
        headings = ["algo_id", "Variant", *(parameter.name for parameter in kernel.parameters)]
        return joined(tag("p", tag("b", kernel.name), " tries these in order"), table(headings, rows))

    files = _c_file("Dispatcher", result.source, opened=True), _c_file("Header", result.header, opened=False)
    return joined(map(variants, result.kernels), files)


def branch(result: Any) -> Html:
    def row(function: str, conditions: dict[str, bool]) -> tuple[object, ...]:
        tests = [tag("div", "✔ " if holds else "✖ ", tag("code", test)) for test, holds in conditions.items()]
        outcome = tag("b", "taken") if function == result.taken else "skipped"
        return tag("code", function), tests or "none", outcome

    return joined(
        tag("p", tag("code", result.call)),
        table(["Variant", "Conditions", ""], (row(*tried) for tried in result.tried)),
        not result.taken and tag("p.tx-headline", "✖ No variant fits, so the call returns an error."),
    )
