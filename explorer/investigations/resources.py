"""What the final code uses: instructions, and on a GPU registers, spills and shared memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from explorer.investigations.base import Question, Report, Status, investigation
from explorer.render.markup import Html, paragraph, tag
from explorer.render.text import aligned, duration
from explorer.variants.variant import Variant

_UNITS = {
    "registers": "registers per thread",
    "spills": "bytes spilled",
    "shared_memory": "bytes of shared memory",
}
_FIGURES = ("instructions", "registers", "spills", "shared_memory")


@dataclass(frozen=True)
class Resources(Report):
    figures: Mapping[str, Any]

    @property
    def status(self) -> Status:
        return Status.OK if self.figures else Status.UNCHECKED

    def __str__(self) -> str:
        return aligned(self._rows()) or "There is no finished code to measure."

    def html(self) -> Html:
        cells = (tag("div", tag("b", value), tag("span.tx-muted", unit)) for value, unit in self._rows())
        return tag("div.tx-figures", cells) if self.figures else paragraph(str(self))

    def _rows(self) -> Iterator[tuple[str, str]]:
        for name, value in self.figures.items():
            if isinstance(value, Mapping):  # Widths in bits, and how many there are of each.
                value = ", ".join(
                    f"{count} × {bits}-bit" for bits, count in sorted(value.items(), reverse=True)
                )
            yield (
                f"{value:,}" if isinstance(value, int) else value or "none",
                _UNITS.get(name, name.replace("_", " ")),
            )


@investigation("Resources", Question.SLOW, automatic=True)
def resources(variant: Variant) -> Resources:
    """Counts what the final code uses."""
    return Resources(variant.specialisation.resources(variant.compile()))


def figures_in(resources: Iterable[Mapping[str, Any]], besides: str) -> list[str]:
    present = {name for each in resources for name in each}
    return [name for name in _FIGURES if name in present and name != besides]


def format_amount(metric: str, value: float) -> str:
    return duration(value) if metric == "seconds" else f"{value:,.0f}"
