"""Which warp, thread and register holds each element of a value, according to Triton's layout code."""

from __future__ import annotations

import functools
import itertools
import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from explorer.investigations.base import Report
from explorer.investigations.layout.picture import layout_picture
from explorer.investigations.layout.shared import SharedLayout, describe_shared_layout
from explorer.pipeline import unknown_name
from explorer.render.markup import Html, joined, tag
from explorer.triton_adapter.ttgir import Bases, Definition, SharedBuffer, Tensor, Ttgir


class Holder(NamedTuple):
    """`block` counts within a cluster, and `lane` is the thread within its warp."""

    block: int
    warp: int
    lane: int
    register: int


@dataclass(frozen=True)
class Layout(Report):
    """A linear layout: each set bit of a holder's numbers XORs one basis into the element's index."""

    name: str
    line: int
    shape: tuple[int, ...]
    element: str
    kind: str  # As in the IR: "blocked", "nvidia_mma", "amd_mfma", "dot_op", "slice", "linear", ...
    encoding: str
    block_bases: Bases
    warp_bases: Bases
    lane_bases: Bases
    register_bases: Bases
    corner: tuple[int, int] = field(default=(0, 0), repr=False, compare=False)  # Of the labelled part.

    also_in_json = ("counts", "copies")

    @property
    def counts(self) -> Holder:
        """How many blocks, warps in a block, lanes in a warp and registers in a thread."""
        return Holder(*(1 << len(bases) for bases in self._levels))

    @property
    def copies(self) -> int:
        """How many registers hold each element."""
        return self._elements.size // int(np.prod(self.shape))

    def holders(self, *index: int) -> list[Holder]:
        """Every register that holds the element at `index`."""
        _check_within("The index", index, self.shape)
        places = np.flatnonzero(self._elements == np.ravel_multi_index(index, self.shape))
        return [
            Holder(*map(int, place)) for place in zip(*np.unravel_index(places, self.counts), strict=True)
        ]

    def first_holders(self) -> np.ndarray:
        """The lowest holder of each element: an array of this shape, whose extra last axis is a Holder."""
        places = np.unique(self._elements, return_index=True)[1]
        return np.stack(np.unravel_index(places, self.counts), axis=-1).reshape(
            *self.shape, len(Holder._fields)
        )

    def elements(self, warp: int, lane: int, block: int = 0) -> list[tuple[int, ...]]:
        """The index of the element in each of one thread's registers."""
        _check_within("The block, warp and lane", (block, warp, lane), self.counts[:3])
        held = self._elements.reshape(self.counts)[block, warp, lane]
        return [tuple(map(int, index)) for index in zip(*np.unravel_index(held, self.shape), strict=True)]

    def __str__(self) -> str:
        counts, held = self.counts, self.elements(0, 0)
        blocks = f"{counts.block} blocks of " if counts.block > 1 else ""
        copies = f" Each element is held {self.copies} times." if self.copies > 1 else ""
        first = ", ".join(str(list(index)) for index in held[:8]) + (", …" if held[8:] else "")
        return (
            f"{self.name}: {'x'.join(map(str, self.shape))} of {self.element}, {self.kind} layout\n"
            f"{blocks}{counts.warp} warps of {counts.lane} threads, {counts.register} elements in each."
            f"{copies}\nThread 0 holds {first}"
        )

    @property
    def _levels(self) -> tuple[Bases, ...]:
        return self.block_bases, self.warp_bases, self.lane_bases, self.register_bases

    @functools.cached_property
    def _elements(self) -> np.ndarray:
        """Every register's element as a flat index. Sizes are powers of two, so XOR works on those too."""
        elements = np.zeros(1, np.int64)
        for basis in itertools.chain(*reversed(self._levels)):
            elements = np.concatenate([elements, elements ^ np.ravel_multi_index(basis, self.shape)])
        return elements

    def html(self) -> Html:
        counts = self.counts
        copies = f" Each element is held {self.copies} times: its first holder is shown." * (self.copies > 1)
        shape = f" is {'×'.join(map(str, self.shape))} of {self.element}, with layout {self.kind}: "
        return joined(
            tag(
                "p",
                tag("b", tag("code", self.name)),
                shape,
                f"{counts.warp} warps of {counts.lane} threads, with {counts.register} registers each.",
                copies,
            ),
            tag("p.tx-muted", tag("code", self.encoding[:400])),
            layout_picture(self.first_holders(), counts, self.corner),
            tag("p.tx-muted", "Each element shows its warp:thread, and under that its register."),
        )


def layout_of(text: str, value: str, line: int | None = None) -> Layout | SharedLayout:
    """The layout of `value`: a name such as "%rows", or an operation such as "tt.load" for its first result.

    A name may be defined in several regions. `line` is then any line where the wanted one appears.
    """
    ttgir = Ttgir(text)
    matches = [
        definition
        for definition in ttgir.definitions
        if value in (definition.name, definition.name.partition("#")[0], definition.operation)
    ]
    if not matches:
        tensors = [definition for definition in ttgir.definitions if _has_layout(definition)]
        known = [each.name if value.startswith("%") else each.operation for each in tensors]
        raise unknown_name("value", value, filter(None, known))
    if line is not None:
        nearest = max((match.line for match in matches if match.line <= line), default=matches[0].line)
        matches = [match for match in matches if match.line == nearest]
    chosen = next((match for match in matches if _has_layout(match)), matches[0])
    if buffer := SharedBuffer.of(chosen.value):
        return describe_shared_layout(chosen, buffer, f"{ttgir.target.backend}:{ttgir.target.arch}")
    return describe_layout(ttgir, chosen)


def _has_layout(definition: Definition) -> bool:
    return bool(Tensor.of(definition.value) or SharedBuffer.of(definition.value))


def describe_layout(ttgir: Ttgir, definition: Definition) -> Layout:
    tensor = Tensor.of(definition.value)
    if tensor is None:
        raise ValueError(f"{definition.name} has no layout to draw: {_why_not(definition.type)}")
    kind = re.match(r"#\w+\.(\w+)", tensor.encoding)
    if not tensor.encoding.startswith("#ttg.") or not kind:
        raise ValueError(f"The layout of {definition.name} is not decided yet. Look after a later pass.")
    header = (definition.name, definition.line, tensor.shape, tensor.element, kind[1], tensor.encoding)
    blocks, warps, lanes, registers = ttgir.linear_layout(definition.value, tensor.shape)
    return Layout(*header, blocks, warps, lanes, registers)


def _why_not(kind: str) -> str:
    if "memdesc" in kind:
        return "it is a buffer in tensor memory, and no thread's registers hold it."
    return f"it is one {kind}, of which every thread has a copy."


def _check_within(what: str, place: tuple[int, ...], sizes: tuple[int, ...]) -> None:
    if len(place) != len(sizes) or not all(0 <= at < size for at, size in zip(place, sizes, strict=True)):
        raise ValueError(f"{what} must lie within {sizes}, and {place} does not.")
