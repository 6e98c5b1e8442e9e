"""Which lines of Python each line of IR or assembly came from, read from the text's own debug information."""

from __future__ import annotations

from explorer.ir.languages.base import PlaceChain
from explorer.ir.listing import Listing


def origins_of(listing: Listing) -> list[PlaceChain]:
    """The origin of each row. It is empty where the compiler kept none."""
    origins = listing.syntax.origins(listing.lines)
    return [tuple(place for place in origins[index] if place.line) for index in listing.indices]
