"""Which lines of Python each line of IR or assembly came from, read from the text's own debug information."""

from __future__ import annotations

from explorer.ir.languages.base import PlaceChain
from explorer.ir.listing import Listing, listing_of
from explorer.pipeline import Place


def origins_of(listing: Listing) -> list[PlaceChain]:
    """The origin of each row. It is empty where the compiler kept none."""
    origins = listing.syntax.origins(listing.lines)
    return [tuple(place for place in origins[index] if place.line) for index in listing.indices]


def kernel_file(source: str) -> str | None:
    """The file that defines the kernel of this IR. The first place named is the kernel's own."""
    return next((chain[-1].file for chain in origins_of(listing_of(source, locations=True)) if chain), None)


def kernel_places(text: str, source: str) -> list[Place | None]:
    """For each line of a text made from `source`, its innermost place in the kernel's file.

    So code from another file, such as Triton's `tl.sum`, has the line that called it.
    """
    file = kernel_file(source)
    places = [
        next((place for place in chain if place.file == file), None)
        for chain in origins_of(listing_of(text, locations=True))
    ]
    return places + [None] * (len(text.splitlines()) - len(places))  # A listing drops blank last lines.
