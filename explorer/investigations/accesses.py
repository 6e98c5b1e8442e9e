"""How many elements each global load and store moves at once, and what stops it from moving more."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from explorer.investigations.base import STEP, LineNote, Question, Report, investigation
from explorer.investigations.layout.ownership import Layout, describe_layout
from explorer.ir.listing import listing_of
from explorer.ir.source_map import origins_of
from explorer.pipeline import Place
from explorer.render.markup import Html, paragraph, python_line, table, tag
from explorer.running.worker import ask
from explorer.triton_adapter.axis_facts import AxisFacts, Operands, facts_of
from explorer.triton_adapter.ttgir import Definition, Tensor, Ttgir
from explorer.variants.variant import Variant

_BY_THREADS = r"tt\.(?:load|store)|ttg\.async_copy_global_to_local|amdg\w*\.buffer_(?:load|store)\w*"
_BY_ENGINE = r"tt\.descriptor_(?:load|store|gather|scatter)|\w+\.async_t(?:ma|dm)_(?:copy\w*|gather|scatter)"
_ACCESS = re.compile(rf'(?:^|=)\s*"?({_BY_THREADS}|({_BY_ENGINE}))\b')
_WRITES = re.compile(r"store|scatter|local_to_global")
_WIDEST = 128


@dataclass(frozen=True)
class Access:
    """One load or store. The facts are Triton's own, along the `axis` in which a thread's elements run.

    `limit` names what holds `vector` down: "hardware", "contiguity", "alignment", "mask" or "layout".
    It is "scalar" or "descriptor" for an access that has no such facts.
    """

    line: int  # In the TTGIR.
    place: Place | None  # In the Python.
    operation: str
    kind: str  # "load" or "store".
    limit: str
    reason: str
    element_bits: int = 0
    vector: int = 0  # Elements that one thread moves in one instruction.
    shape: tuple[int, ...] = ()
    axis: int = 0
    contiguity: int = 0  # Elements known to lie next to each other.
    alignment: int = 0  # Bytes that the start of each such run is known to be a multiple of.
    mask_constancy: int | None = None  # Elements known to share their mask. None without a mask.
    per_thread: int = 0  # Neighbouring elements that the layout gives to one thread.

    @property
    def bits(self) -> int:
        return self.vector * self.element_bits

    def __str__(self) -> str:
        where = f"{self.place.file}:{self.place.line}" if self.place else f"line {self.line}"
        width = f", {self.vector} × {self.element_bits} bits" if self.vector else ""
        return f"{where}: {self.kind}{width}. {self.reason}"


@dataclass(frozen=True)
class Accesses(Report):
    """A kernel's global loads and stores, in the order of its TTGIR."""

    rows: tuple[Access, ...]
    is_final: bool = field(default=True, repr=False)  # Its lines are those of the last TTGIR.

    def __iter__(self) -> Iterator[Access]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Access:
        return self.rows[index]

    def __str__(self) -> str:
        return "\n".join(map(str, self.rows)) or "The kernel does not touch global memory."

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
                tag("span.tx-wraps", access.reason),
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
            LineNote(
                ("ttgir", each.line), "plain", f"{each.vector} × {each.element_bits} bits. {each.reason}"
            )
            for each in self.rows
            if each.vector and self.is_final
        ]


@investigation("Accesses", Question.SLOW, "Show widths", [STEP], needs_stage="ttgir")
def accesses(variant: Variant, step: str | None = None) -> Accesses:
    """Gives the vector width of each global load and store, and why it is no wider."""
    return replace(ask(accesses_of, variant.ttgir(step)), is_final=step is None)


def accesses_of(text: str) -> Accesses:
    ttgir = Ttgir(text)
    origins = origins_of(listing_of(text, locations=True))
    found = {number: match for number, line in enumerate(ttgir.lines, 1) if (match := _ACCESS.search(line))}
    operands = {line: _operands(ttgir, line, match.end()) for line, match in found.items() if not match[2]}
    facts = facts_of(ttgir, {line: each for line, each in operands.items() if each.addresses})
    rows = []
    for line, match in found.items():
        place = next(iter(origins[line - 1]), None)
        header = (line, place, match[1], "store" if _WRITES.search(match[1]) else "load")
        if match[2]:
            rows.append(
                Access(*header, "descriptor", "The copy engine moves the whole block, not the threads.")
            )
        elif addresses := operands[line].addresses:
            hint = re.search(r"\bcontiguity = (\d+)", ttgir.lines[line - 1])
            bits, layout = _pointee_bits(operands[line].pointer), describe_layout(ttgir, addresses)
            rows.append(_describe_access(header, bits, layout, facts[line], int(hint[1]) if hint else 1))
        else:
            rows.append(
                Access(*header, "scalar", "It is one value.", _pointee_bits(operands[line].pointer), 1)
            )
    return Accesses(tuple(rows))


def _operands(ttgir: Ttgir, line: int, start: int) -> Operands:
    in_scope = {each.name: each for each in ttgir.definitions if each.line < line}
    names = re.findall(r"%[\w$.#-]+", ttgir.lines[line - 1][start:])
    values = [in_scope[name] for name in names if name in in_scope]
    pointers = [each for each in values if "!tt.ptr<" in each.type]
    pointer = pointers[0]
    addresses = pointer if Tensor.of(pointer.value) else _first_of(values[values.index(pointer) :], "i32")
    return Operands(pointer, addresses, _first_of(values, "i1"))


def _first_of(values: Sequence[Definition], element: str) -> Definition | None:
    return next(
        (each for each in values if (tensor := Tensor.of(each.value)) and tensor.element == element), None
    )


def _pointee_bits(pointer: Definition) -> int:
    found = re.search(r"!tt\.ptr<(?:i|f|bf)(\d+)", pointer.type)
    return max(8, int(found[1])) if found else 64


def _describe_access(
    header: tuple[Any, ...], bits: int, layout: Layout, facts: AxisFacts, hint: int
) -> Access:
    """The rule of Triton's lowering of loads and stores: the smallest of five limits."""
    axis, per_thread = _run_of(layout)
    contiguity, alignment = facts.contiguity[axis], facts.divisibility[axis]
    constancy = facts.mask_constancy[axis] if facts.mask_constancy else None
    limits = {
        "hardware": _WIDEST // bits,
        "contiguity": max(contiguity, hint),
        "alignment": max(alignment * 8 // bits, hint),
        "mask": max(constancy, hint) if constancy else _WIDEST,
        "layout": per_thread,
    }
    limit = min(limits, key=lambda name: limits[name])
    reasons = {
        "hardware": f"{_WIDEST} bits is the widest access.",
        "contiguity": f"Addresses along axis {axis} are known to be adjacent only in runs of {contiguity}. "
        "A stride that is not the constant 1, a % or a gather hides that; tl.max_contiguous can promise it.",
        "alignment": f"Addresses are known only to be {alignment}-byte aligned. "
        "Make pointers, sizes and strides multiples of 16, or promise it with tl.multiple_of.",
        "mask": f"The mask is uniform only in runs of {constancy}. Make its bound a multiple of 16.",
        "layout": f"The layout gives a thread runs of only {per_thread} along axis {axis}. "
        "A larger block or fewer warps gives it more, if tritongpu-coalesce has run.",
    }
    if limit == "contiguity" and max(facts.contiguity) > contiguity:
        limit, along = "layout", facts.contiguity.index(max(facts.contiguity))
        reasons[limit] = f"Memory is contiguous along axis {along}, but the layout runs along axis {axis}."
    vector = min(limits.values())
    return Access(
        header[0], header[1], header[2], header[3], limit, reasons[limit],
        bits, vector, layout.shape, axis, contiguity, alignment, constancy, per_thread,
    )  # fmt: skip


def _run_of(layout: Layout) -> tuple[int, int]:
    """The axis along which a thread's first registers lie, and how many of them are neighbours."""
    registers = [basis for basis in layout.register_bases if any(basis)]
    # A thread whose registers are scattered is describe_layout by the way its neighbours in the warp run.
    steps = [basis for basis in (*registers[:1], *layout.lane_bases) if sum(basis) == 1]
    axis = steps[0].index(1) if steps else len(layout.shape) - 1
    run = 1
    for basis in registers:
        if basis[axis] != run or sum(basis) != run:
            break
        run *= 2
    return axis, run
