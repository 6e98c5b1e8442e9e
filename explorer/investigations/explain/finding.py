"""One cause of slowness: its Python line, the IR that shows it, and what to do."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from explorer.ir.listing import listing_of
from explorer.ir.source_map import kernel_places
from explorer.pipeline import Place
from explorer.variants.variant import Variant


@dataclass(frozen=True)
class Evidence:
    """A line of IR, counted from 1 in a stage's last text, or in the text after `step`."""

    stage: str
    line: int
    text: str
    step: str | None = None


@dataclass(frozen=True)
class Finding:
    """`cost` only orders findings. It is a rough factor by which such a cause slows a kernel:

    infinite if it cannot launch, 8 for no tensor cores, 2 for a loop that waits for loads, 1.1 for little.
    """

    also_in_json: ClassVar[tuple[str, ...]] = ("file", "line")

    kind: str
    place: Place | None = field(repr=False)  # None if it is about the whole kernel.
    message: str
    advice: str
    cost: float = field(repr=False)
    evidence: tuple[Evidence, ...] = ()

    @property
    def file(self) -> str | None:
        return self.place.file if self.place else None

    @property
    def line(self) -> int | None:
        return self.place.line if self.place else None

    def __str__(self) -> str:
        where = f"{self.file}:{self.line}: " if self.place else ""
        return f"{where}{self.kind}\n  {self.message}\n  {self.advice}"


class Cause(NamedTuple):
    """A sentence on why, one on what to do, and the line of IR that shows it, if one does."""

    why: str
    advice: str
    line: int | None = None


class Text:
    """A stage's last text, or the one after a step, as detectors cite it. Lines count from 1."""

    def __init__(self, variant: Variant, stage: str, step: str | None = None) -> None:
        self.stage, self.step = stage, step
        self.text = variant.through(step)[1].text if step else variant.compile().stages[stage]
        self._source = variant.program.text
        self._places: list[Place | None] | None = None

    @property
    def lines(self) -> list[str]:
        return listing_of(self.text).lines

    def place(self, line: int) -> Place | None:
        """The line of the kernel's file that it came from."""
        if self._places is None:
            self._places = kernel_places(self.text, self._source)
        return self._places[line - 1]

    def evidence(self, line: int) -> Evidence:
        row = listing_of(self.text).syntax.without_location(self.lines[line - 1])
        return Evidence(self.stage, line, " ".join(row.split()), self.step)
