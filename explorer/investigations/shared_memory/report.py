"""A kernel's shared memory as text, and drawn by offset and lifetime."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from explorer.investigations.base import LineNote, Report, Status
from explorer.investigations.shared_memory.buffers import Buffer
from explorer.investigations.shared_memory.conflicts import Conflict
from explorer.render.charts import hue
from explorer.render.markup import Html, ir_line, paragraph, python_line, table, tag, with_code
from explorer.render.text import aligned
from explorer.targets.gpu.occupancy import Occupancy

_WIDTH, _MARGIN, _ROW, _TALLEST = 560, 18, 26, 208  # Pixels.
_CONFLICTS = ("Line", "Shared access", "Bits", "Instructions", "In a loop", "Bank conflict")


@dataclass(frozen=True)
class SharedMemory(Report):
    """Sizes are in bytes, for one program. `limit` is None for a card that is not known.

    `conflicts` is None where they are not counted, as on AMD.
    """

    total: int
    limit: int | None
    buffers: tuple[Buffer, ...]
    occupancy: Occupancy | None
    conflicts: tuple[Conflict, ...] | None
    step: str = field(repr=False)  # That lifetimes are lines after.

    @property
    def fits(self) -> bool:
        return self.limit is None or self.total <= self.limit

    @property
    def status(self) -> Status:
        return Status.OK if self.fits else Status.FAILED

    @property
    def _sentences(self) -> list[str]:
        used = f"A program uses {self.total:,} bytes of shared memory"
        if not self.fits:
            return [f"{used}, and the limit is {self.limit:,}, so it cannot launch."]
        used += f", of at most {self.limit:,}." if self.limit else ". The card's limit is not known."
        return [used, *([str(self.occupancy)] if self.occupancy else [])]

    @property
    def _closing(self) -> list[str]:
        return ["Bank conflicts are counted only in PTX."] * bool(self.conflicts is None and self.buffers)

    def __str__(self) -> str:
        buffers = [
            (f"{each.offset:,}", f"{each.bytes:,}", each.line or "", each.purpose) for each in self.buffers
        ]
        conflicts = [(each.line or "", *_cells(each), each.verdict) for each in self.conflicts or ()]
        tables = (
            buffers and aligned([("offset", "bytes", "line", "purpose"), *buffers]),
            conflicts and aligned([[each.lower() for each in _CONFLICTS], *conflicts]),
        )
        return "\n\n".join([" ".join(self._sentences), *(each for each in tables if each), *self._closing])

    def html(self) -> Html:
        buffers = (
            (
                tag("span.tx-series", f"■ {number}", style=hue(number)),
                f"{each.offset:,}",
                f"{each.bytes:,}",
                each.place and python_line(*each.place),
                with_code(each.purpose),
                ir_line(each.operation, "llvm-mlir", each.ir_line, self.step),
            )
            for number, each in enumerate(self.buffers, 1)
        )
        conflicts = (
            (
                each.place and python_line(*each.place),
                ir_line(each.kind, "ptx", each.ptx_line),
                *_cells(each)[1:],
                tag("b.tx-minus" if (each.ways or 1) > 1 else "span", each.verdict),
            )
            for each in self.conflicts or ()
        )
        listed = table(["", "Offset", "Bytes", "Line", "Purpose", "IR"], buffers)
        return tag(
            "div.tx-stack",
            paragraph(" ".join(self._sentences)),
            tag("div.tx-beside", self._picture(), listed) if self.buffers else None,
            table(_CONFLICTS, conflicts) if self.conflicts else None,
            map(paragraph, self._closing),
        )

    def line_notes(self) -> Iterable[LineNote]:
        notes = (
            LineNote(each.place, "plain", f"{each.bytes:,} bytes of shared memory ({each.purpose})")
            for each in self.buffers
            if each.place
        )
        return list(dict.fromkeys(notes))

    def _picture(self) -> Html:
        """Time has a row for each line at which the set of live buffers changes."""
        moments = sorted({line for each in self.buffers for line in (each.lifetime[0], each.lifetime[1] + 1)})
        moments = [
            at for at in moments if any(each.lifetime[0] <= at <= each.lifetime[1] for each in self.buffers)
        ]
        row, scale = min(_ROW, _TALLEST / len(moments)), _WIDTH / max(self.total, 1)
        height = row * len(moments)

        def box(number: int, buffer: Buffer) -> Iterator[Html]:
            rows = [at for at, line in enumerate(moments) if buffer.lifetime[0] <= line <= buffer.lifetime[1]]
            width = max(buffer.bytes * scale, 3)
            left, top, tall = min(buffer.offset * scale, _WIDTH - width), rows[0] * row, len(rows) * row
            title = tag("title", f"{number}: {buffer.purpose}, {buffer.bytes:,} bytes at {buffer.offset:,}")
            sizes = {"x": left, "y": top, "width": width - 1, "height": max(tall - 1, 1)}
            yield tag("rect.tx-area", title, style=hue(number), **{k: round(v, 1) for k, v in sizes.items()})
            label = f"{number}: {buffer.purpose}".replace("`", "")
            if width > 14 and tall > 11:
                middle = {"x": round(left + width / 2), "y": round(top + tall / 2), "text_anchor": "middle"}
                yield tag(
                    "text",
                    label if width > 6.5 * len(label) else number,
                    title,
                    style="fill: var(--tx-ink)",
                    **middle,
                )

        def axis() -> Iterator[Html]:
            yield tag("text", 0, x=0, y=height + _MARGIN / 2)
            yield tag("text", f"{self.total:,}", x=_WIDTH, y=height + _MARGIN / 2, text_anchor="end")
            if self.limit and not self.fits:
                x = round(self.limit * scale)
                yield tag("line", x1=x, x2=x, y1=0, y2=height + _MARGIN, style="stroke: var(--tx-bad)")
                end = min(max(x - 4, 95), _WIDTH - 60)  # Clear of the other two labels.
                yield tag("text", f"limit: {self.limit:,}", x=end, y=height + _MARGIN / 2, text_anchor="end")

        picture = tag(
            "svg.tx-chart",
            (box(number, buffer) for number, buffer in enumerate(self.buffers, 1)),
            axis(),
            width=_WIDTH,
            height=round(height + _MARGIN),
            role="img",
            aria_label="Buffers by offset and lifetime",
        )
        return tag(
            "figure", tag("figcaption.tx-muted", "Offset runs across, and the program runs down."), picture
        )


def _cells(conflict: Conflict) -> tuple[object, ...]:
    return conflict.kind, conflict.bits, conflict.instructions, "yes" if conflict.in_loop else "no"
