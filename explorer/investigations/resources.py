"""What the final code uses: instructions, and on a GPU registers, spills, memory and occupancy."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from explorer.investigations.base import Question, Report, Status, investigation
from explorer.investigations.fit import shortfalls
from explorer.render.markup import Html, paragraph, tag
from explorer.render.text import aligned, duration
from explorer.targets.gpu import cards
from explorer.targets.gpu.occupancy import Shortfall, needs_of, occupancy_of
from explorer.variants.variant import Variant

_UNITS = {
    "registers": "registers per thread",
    "spills": "bytes spilled",
    "shared_memory": "bytes of shared memory",
    "tensor_memory": "columns of tensor memory",
    "occupancy": "programs per multiprocessor",
    "occupancy_limit": "limits occupancy",
}
_FIGURES = ("instructions", "registers", "spills", "shared_memory", "tensor_memory", "occupancy")
_OF_THE_CODE = ("instructions", "registers", "spills", "loads", "stores")


@dataclass(frozen=True)
class Resources(Report):
    """`cannot_launch` has a sentence for each limit of the card that the kernel is over."""

    figures: Mapping[str, Any]
    shortfalls: tuple[Shortfall, ...] = field(default=(), repr=False)

    also_in_json = ("cannot_launch",)

    @property
    def cannot_launch(self) -> tuple[str, ...]:
        return tuple(map(str, self.shortfalls))

    @property
    def meaningful(self) -> dict[str, Any]:
        """The figures, without those of a trap that stands in for the kernel."""
        is_trap = any(each.is_trap for each in self.shortfalls)
        return {name: value for name, value in self.figures.items() if not (is_trap and name in _OF_THE_CODE)}

    @property
    def status(self) -> Status:
        return Status.FAILED if self.shortfalls else Status.OK if self.figures else Status.UNCHECKED

    def __str__(self) -> str:
        figures = aligned(self._rows()) or "There is no finished code to measure."
        return "\n".join([*self.cannot_launch, figures])

    def html(self) -> Html:
        if not self.figures:
            return paragraph(str(self))
        cells = (tag("div", tag("b", value), tag("span.tx-muted", unit)) for value, unit in self._rows())
        return tag("div.tx-stack", map(paragraph, self.cannot_launch), tag("div.tx-figures", cells))

    def _rows(self) -> Iterator[tuple[str, str]]:
        for name, value in self.meaningful.items():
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
    trace, card = variant.compile(), cards.find(variant.target.name)
    figures = variant.specialisation.resources(trace)
    if "shared_memory" in figures and card:
        occupancy = occupancy_of(needs_of(trace.stages), card)
        figures |= {"occupancy": occupancy.programs, "occupancy_limit": " and ".join(occupancy.limited_by)}
    return Resources(figures, shortfalls(variant))


def figures_in(resources: Iterable[Mapping[str, Any]], besides: str) -> list[str]:
    present = {name for each in resources for name in each}
    return [name for name in _FIGURES if name in present and name != besides]


def format_amount(metric: str, value: float) -> str:
    return duration(value) if metric == "seconds" else f"{value:,.0f}"
