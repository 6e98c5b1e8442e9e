"""A profile's shares of the time, as the gutters of the panes need them."""

from __future__ import annotations

from collections import defaultdict

from explorer.investigations.base import Heat
from explorer.ir.listing import listing_of
from explorer.ir.source_map import origins_of
from explorer.render.markup import place_name
from explorer.widgets.messages import HeatState

_SMALLEST = 0.0005  # Less would be shown as 0.0%.


def describe_heat(heat: Heat, key: str, text: str) -> HeatState:
    """`text` is the one that was sampled. A line of Python counts the functions that it calls."""
    places: dict[str, float] = defaultdict(float)
    origins = origins_of(listing_of(text, locations=True))
    for line, share in heat.shares.items():
        for place in set(origins[line - 1]):
            places[place_name(*place)] += share
    rows = {
        name: {
            str(row): round(share, 4)
            for row, index in enumerate(listing_of(text, locations).indices)
            if (share := heat.shares.get(index + 1, 0)) >= _SMALLEST
        }
        for name, locations in ((key, False), (f"{key}+", True))
    }
    return {
        "places": {name: round(each, 4) for name, each in places.items() if each >= _SMALLEST},
        "rows": rows,
    }
