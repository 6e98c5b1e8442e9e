"""The bank conflicts of a kernel, for each kind of instruction on each Python line."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import ClassVar

from explorer.ir.source_map import kernel_places
from explorer.pipeline import Place
from explorer.targets.gpu.banks import SharedAccess, shared_accesses
from explorer.targets.gpu.occupancy import needs_of
from explorer.variants.variant import Variant

_MOST_WARPS = 32  # That can launch.
_KINDS = {
    "ld": "load",
    "st": "store",
    "ldmatrix": "matrix load",
    "stmatrix": "matrix store",
    "cp.async": "asynchronous copy",
}


@dataclass(frozen=True)
class Conflict:
    """Instructions that are alike. `ways` is their wavefronts over the fewest possible, so 1 is no conflict.

    It is None if their addresses do not follow from the thread's number, as when they depend on data.
    """

    also_in_json: ClassVar[tuple[str, ...]] = ("line",)

    place: Place | None = field(repr=False)
    kind: str
    bits: int
    ways: float | None
    in_loop: bool
    instructions: int
    wavefronts: int  # For one pass of one program over them all.
    ptx_line: int  # Of the first.

    @property
    def line(self) -> int | None:
        return self.place.line if self.place else None

    @property
    def verdict(self) -> str:
        return "not known" if self.ways is None else "none" if self.ways == 1 else f"{self.ways:g}-way"


def conflicts_of(variant: Variant) -> tuple[Conflict, ...]:
    """In the order of the PTX, which the variant must have."""
    stages = variant.compile().stages
    warps = min(needs_of(stages).warps, _MOST_WARPS) or 1
    accesses = shared_accesses(stages["ptx"], warps)
    places = kernel_places(stages["ptx"], variant.program.text) if accesses else []
    groups: dict[tuple[Place | None, str, int, float | None, bool], list[SharedAccess]] = defaultdict(list)
    for each in accesses:
        ways = round(each.wavefronts / each.ideal, 1) if each.wavefronts and each.ideal else None
        groups[places[each.line - 1], _KINDS[each.kind], each.bits, ways, each.in_loop].append(each)
    return tuple(
        Conflict(*key, len(alike), sum(each.wavefronts or 0 for each in alike), alike[0].line)
        for key, alike in groups.items()
    )
