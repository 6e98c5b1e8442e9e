"""Quotes the user's Python. A notebook's cells have no names, and usually show no line numbers."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import PurePath

from explorer.pipeline import Place
from explorer.pipeline.places import with_cell_lines
from explorer.variants.variant import Variant


def python_lines(variant: Variant) -> dict[Place, str]:
    """The text of each line of the kernel, and of the user's functions that it calls."""
    return {
        Place(PurePath(source.file).name, number): line.strip()
        for source in variant.origin.sources
        for number, line in enumerate(source.text.split("\n"), source.first_line)
    }


def quote_cell_lines(variant: Variant, places: Iterable[Place | None]) -> list[str]:
    """A sentence for each place that messages call a "cell line"."""
    texts, quotes = python_lines(variant), []
    for place in dict.fromkeys(place for place in places if place and place in texts):
        named = f"{place.file}:{place.line}"
        if with_cell_lines(named) != named:
            quotes.append(f"Line {place.line} is: {texts[place]}")
    return quotes
