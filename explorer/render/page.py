"""What is shown with no kernel: the offline page, and the static copy that a saved notebook keeps."""

from __future__ import annotations

import base64
import gzip
import json
from collections.abc import Mapping
from typing import Any

from explorer.ir.listing import listing_of
from explorer.render import assets
from explorer.render.highlight import tokens_of
from explorer.render.markup import Html, code, joined, tag

STATIC_LINES = 200  # Of each stage, so that a saved notebook stays small.


def offline_page(title: str, state: Mapping[str, Any], answers: Mapping[str, Any]) -> str:
    """The whole front end, with the answer to every question that it can ask."""
    data = json.dumps({"state": state, "answers": answers}, separators=(",", ":")).encode()
    head = tag(
        "head",
        Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width">'),
        Html('<link rel="icon" href="data:,">'),
        tag("title", title),
        tag("style", Html(assets.styles())),
        tag(
            "script",
            base64.b64encode(gzip.compress(data, 6, mtime=0)).decode(),
            id="tx-data",
            type="text/plain",
        ),
        tag("script", Html(assets.script("offline.js")), type="module"),
    )
    body = tag("body.tx-page", tag("noscript", "This page needs JavaScript."))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def static_copy(name: str, title: str, stages: Mapping[str, str], failure: str | None) -> str:
    """The stages, with no script. The live widget called `name` hides it."""
    sections = [_stage(stage, text, first=index == 0) for index, (stage, text) in enumerate(stages.items())]
    heading = tag("p", tag("b", title))
    caveat = tag(
        "p.tx-muted",
        "A static copy, as it was when the cell ran. Changes made in the explorer since are not in it. "
        "Run the cell to explore it.",
    )
    body = [heading, caveat, failure and tag("pre.tx-minus", failure), sections]
    return tag(
        "div.tx.tx-static", tag("style", Html(assets.styles(interactive=False))), body, data_copy_of=name
    )


def _stage(stage: str, text: str, first: bool) -> Html:
    listing = listing_of(text)
    shown = range(min(len(listing), STATIC_LINES))
    lines = (joined(code(tokens_of(listing.row(row)[:400], listing.language)), "\n") for row in shown)
    size = (
        f"{len(listing):,} lines"
        if len(shown) == len(listing)
        else f"the first {len(shown)} of {len(listing):,} lines"
    )
    summary = tag("summary", tag("b", stage), tag("span.tx-muted", f" {size}"))
    return tag("details", summary, tag("pre.tx-listing", lines), open="" if first else None)
