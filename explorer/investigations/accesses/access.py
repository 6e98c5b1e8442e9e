"""One global load, store or atomic, and the report that lists them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar

from explorer.investigations.base import LineNote, Report
from explorer.pipeline import Place
from explorer.pipeline.places import with_cell_lines
from explorer.render.markup import Html, paragraph, python_line, table, tag, with_code


@dataclass(frozen=True)
class Access:
    """The facts are Triton's own, along the `axis` in which a thread's elements run.

    `limit` names what holds `vector` down: "hardware", "contiguity", "alignment", "mask" or "layout".
    It is "scalar" or "descriptor" for an access that has no such facts.
    """

    also_in_json: ClassVar[tuple[str, ...]] = ("reason",)

    line: int  # In the TTGIR.
    place: Place | None  # In the Python.
    operation: str
    kind: str  # "load", "store" or "atomic".
    limit: str
    cause: str
    element_bits: int = 0
    vector: int = 0  # Elements that one thread moves in one instruction of the final code.
    shape: tuple[int, ...] = ()
    axis: int = 0
    contiguity: int = 0  # Elements known to lie next to each other.
    alignment: int = 0  # Bytes that the start of each such run is known to be a multiple of.
    mask_constancy: int | None = None  # Elements known to share their mask. None without a mask.
    per_thread: int = 0  # Neighbouring elements that the layout gives to one thread.
    elements: int = 0  # All that the layout gives to one thread.
    stride: int = 0  # Elements between neighbours, if no axis is contiguous and they are evenly spaced.
    arguments: tuple[str, ...] = ()  # The sizes and strides that are not known to be multiples of 16.
    advice: str = ""  # Empty if nothing is known that would widen it.
    possible: int = 0  # What `vector` can be once the advice is followed.

    @property
    def bits(self) -> int:
        return self.vector * self.element_bits

    @property
    def reason(self) -> str:
        return f"{self.cause} {self.advice}".strip()

    def __str__(self) -> str:
        where = f"{self.place.file}:{self.place.line}" if self.place else f"TTGIR line {self.line}"
        width = f", {self.vector} × {self.element_bits} bits" if self.vector else ""
        return f"{where}: {self.kind}{width}. {self.reason}"


@dataclass(frozen=True)
class Accesses(Report):
    """A kernel's global loads, stores and atomics, in the order of its TTGIR."""

    rows: tuple[Access, ...]
    is_final: bool = field(default=True, repr=False)  # Its lines are those of the last TTGIR.

    def __iter__(self) -> Iterator[Access]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Access:
        return self.rows[index]

    def __str__(self) -> str:
        return with_cell_lines("\n".join(map(str, self.rows))) or "The kernel has no load, store or atomic."

    def html(self) -> Html:
        rows = [
            (
                python_line(*access.place) if access.place else f"TTGIR {access.line}",
                access.kind,
                tag("b", f"{access.vector} × {access.element_bits} bits") if access.vector else "–",
                access.contiguity or "–",
                f"{access.alignment} B" if access.alignment else "–",
                access.mask_constancy or "–",
                access.per_thread or "–",
                tag("span.tx-wraps", with_code(access.reason)),
            )
            for access in self
        ]
        headings = [
            "Python",
            "Access",
            "Width",
            "Contiguous",
            "Aligned",
            "Same mask",
            "Per thread",
            "Why no wider",
        ]
        return table(headings, rows) if rows else paragraph(str(self))

    def line_notes(self) -> Iterable[LineNote]:
        return [
            LineNote(("ttgir", each.line), "plain", f"{each.vector} × {each.element_bits} bits. {each.cause}")
            for each in self.rows
            if each.vector and self.is_final
        ]
