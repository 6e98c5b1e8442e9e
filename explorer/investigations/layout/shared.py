"""Which bank of shared memory holds each element of a buffer."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from explorer.investigations.base import Report
from explorer.investigations.layout.picture import bank_picture
from explorer.investigations.layout.swizzles import fields_of, positions
from explorer.ir.operations import bits_of
from explorer.render.markup import Html, joined, tag
from explorer.targets.gpu.banks import BANK_BYTES, BANKS
from explorer.triton_adapter.ttgir import Definition, SharedBuffer

_WITH_MORE_BANKS = {"hip:gfx950": 64, "hip:gfx1250": 64}


@dataclass(frozen=True, eq=False)
class SharedLayout(Report):
    """Of one stage of a buffer. `offsets` has each element's distance from the start, in bytes."""

    name: str
    line: int
    shape: tuple[int, ...]
    element: str
    kind: str  # As in the IR: "swizzled_shared", "nvmma_shared", "padded_shared", ...
    encoding: str
    bank_count: int
    offsets: np.ndarray = field(repr=False)
    corner: tuple[int, int] = field(default=(0, 0), repr=False)  # Of the part that is labelled.

    also_in_json = ("swizzle",)

    @property
    def banks(self) -> np.ndarray:
        """Of each element's first byte, counting from the bank where the buffer starts."""
        return self.offsets // BANK_BYTES % self.bank_count

    @property
    def swizzle(self) -> str:
        fields = fields_of(self.encoding)
        if width := fields.get("swizzlingByteWidth"):
            return f"It is stored in rows of {width} bytes, within which chunks of 16 bytes change places."
        if fields.get("maxPhase", 1) > 1 and len(self.shape) > 1:
            rows = "row" if fields["perPhase"] == 1 else f"{fields['perPhase']} rows"
            return (
                f"Along its contiguous axis, runs of {fields['vec']} change places: their number is XORed "
                f"with one of {fields['maxPhase']} phases, which changes every {rows}."
            )
        others = {"padded_shared": "It is padded.", "shared_linear": "Its bases say where each element lies."}
        return others.get(self.kind, "It is not swizzled.")

    def __str__(self) -> str:
        grid = self.banks.reshape(-1, self.shape[-1])
        across, down = (" ".join(map(str, banks[:16])) for banks in (grid[0], grid[:, 0]))
        heading = f"{self.name}: {'x'.join(map(str, self.shape))} of {self.element}, {self.kind} layout"
        column = [f"The first column begins in banks {down}"] * (len(grid) > 1)
        return "\n".join([heading, self.swizzle, f"The first row begins in banks {across}", *column])

    def html(self) -> Html:
        fields = fields_of(self.encoding)
        run = 16 if "swizzlingByteWidth" in fields else fields.get("vec", 1) * bits_of(self.element) // 8
        shape = f" is {'×'.join(map(str, self.shape))} of {self.element}, with layout {self.kind}."
        return joined(
            tag("p", tag("b", tag("code", self.name)), shape, " ", self.swizzle),
            tag("p.tx-muted", tag("code", self.encoding[:400])),
            bank_picture(self.offsets, self.banks, max(run // BANK_BYTES, 1), self.corner),
            tag(
                "p.tx-muted",
                f"Each element shows its bank, of {self.bank_count}, and under that its offset in bytes. "
                "Lanes that want different words of one bank have to take turns.",
            ),
        )


def describe_shared_layout(definition: Definition, buffer: SharedBuffer, target: str) -> SharedLayout:
    kind = buffer.encoding.partition("<")[0].partition(".")[2]
    try:
        offsets = positions(kind, buffer.encoding, buffer.shape) * bits_of(buffer.element) // 8
    except ValueError as error:
        raise ValueError(f"{definition.name} has no layout to draw: {error}") from None
    header = (definition.name, definition.line, offsets.shape, buffer.element, kind, buffer.encoding)
    return SharedLayout(*header, _WITH_MORE_BANKS.get(target, BANKS), offsets)
