"""The width of each access in TTGIR, by the rule of Triton's lowering: the smallest of five limits."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from explorer.investigations.accesses.access import Access
from explorer.investigations.accesses.advice import Suspects, advise, suspects_of
from explorer.investigations.layout.ownership import Layout, describe_layout
from explorer.ir.operations import Operation, bits_of, read_operations
from explorer.targets.gpu import cards
from explorer.triton_adapter.axis_facts import AxisFacts, Operands, facts_of
from explorer.triton_adapter.ttgir import Definition, Tensor, Ttgir

_BY_THREADS = re.compile(
    r"tt\.(?:load|store|atomic_\w+)|ttg\.async_copy_global_to_local"
    r"|amdg\w*\.(?:buffer_(?:load|store|atomic)\w*|async_copy_local_to_global)"
)
_BY_ENGINE = re.compile(
    r"tt\.descriptor_(?:load|store|gather|scatter|reduce)|\w+\.async_t(?:ma|dm)_(?:copy\w*|gather|scatter|reduce)"
)
_USUAL_WIDEST = 128


def is_access(operation: Operation) -> bool:
    return bool(_BY_THREADS.fullmatch(operation.name)) or is_by_engine(operation)


def is_by_engine(operation: Operation) -> bool:
    return bool(_BY_ENGINE.fullmatch(operation.name))


def read_accesses(text: str, arguments: Mapping[str, int], only: Collection[int]) -> list[Access]:
    """In the worker. `arguments` are the launch's integers, by name, and `only` the lines wanted."""
    ttgir = Ttgir(text)
    target = f"{ttgir.target.backend}:{ttgir.target.arch}"
    operations = read_operations("\n".join(ttgir.lines))  # Quicker, with no locations.
    found = [each for each in operations if each.line in only]
    operands = {each.line: _operands(ttgir, each) for each in found if _BY_THREADS.fullmatch(each.name)}
    facts = facts_of(ttgir, operations, {line: each for line, each in operands.items() if each.addresses})
    rows: dict[int, Access] = {}
    suspects: dict[int, Suspects] = {}
    for operation in found:
        line = operation.line
        if line not in operands:
            rows[line] = _by_engine(operation)
            continue
        element = operands[line].pointer.type.partition("!tt.ptr<")[2]
        rows[line] = Access(
            line, None, operation.name, kind_of(operation), "scalar", "It is one value.", bits_of(element), 1
        )
        if addresses := operands[line].addresses:
            layout = describe_layout(ttgir, addresses)
            rows[line] = _measure(rows[line], operation, layout, facts[line], target)
            if rows[line].limit in ("contiguity", "alignment", "mask"):
                suspects[line] = suspects_of(rows[line], operation, operands[line], arguments)

    # Advice that names an argument is tried first, on Triton's own analysis.
    promises = {value: what for each in suspects.values() for value, what in each.promises.items()}
    tried = {line: operands[line] for line, each in suspects.items() if each.promises}
    promised = facts_of(ttgir, operations, tried, promises)
    for line, each in suspects.items():
        allowed = _allowed(promised[line], rows[line].element_bits) if line in promised else 0
        rows[line] = advise(rows[line], each, allowed, arguments)
    return list(rows.values())


def kind_of(operation: Operation) -> str:
    if re.search(r"store|scatter|local_to_global", operation.name):
        return "store"
    return "atomic" if re.search(r"atomic_(?:rmw|cas)|reduce", operation.name) else "load"


def _by_engine(operation: Operation) -> Access:
    shape, element = operation.blocks[-1] if operation.blocks else ((), "")
    size = f" of {math.prod(shape) * bits_of(element) // 8:,} bytes" if shape else ""
    cause = f"The copy engine moves the whole block{size}, not the threads."
    bits = bits_of(element) if shape else 0
    return Access(
        operation.line, None, operation.name, kind_of(operation), "descriptor", cause, bits, 0, shape
    )


def _operands(ttgir: Ttgir, operation: Operation) -> Operands:
    in_scope = {each.name: each for each in ttgir.definitions if each.line < operation.line}
    values = [in_scope[each.name] for each in operation.operands if each.name in in_scope]
    pointer = next(each for each in values if "!tt.ptr<" in each.type)
    addresses = pointer if Tensor.of(pointer.value) else _first_of(values[values.index(pointer) :], "i32")
    return Operands(pointer, addresses, _first_of(values, "i1"))


def _first_of(values: Sequence[Definition], element: str) -> Definition | None:
    return next(
        (each for each in values if (tensor := Tensor.of(each.value)) and tensor.element == element), None
    )


def _widest(access: Access, operation: Operation, target: str) -> int:
    """In bits. Only an atomic addition of floats can take several elements."""
    card = cards.find(target)
    if access.kind != "atomic":
        return card.widest_access_bits if card else _USUAL_WIDEST
    if not operation.text.lstrip().startswith("fadd") or access.element_bits > 32:
        return access.element_bits
    return _USUAL_WIDEST if card and card.backend == "cuda" and card.capability >= (9, 0) else 32


def _measure(access: Access, operation: Operation, layout: Layout, facts: AxisFacts, target: str) -> Access:
    bits, hint = access.element_bits, operation.number("contiguity") or 1
    axis, per_thread = _run_of(layout)
    contiguity, alignment = facts.contiguity[axis], facts.divisibility[axis]
    constancy = facts.mask_constancy[axis] if facts.mask_constancy else None
    widest = _widest(access, operation, target)
    if "copy" in operation.name or "to_local" in operation.name:
        widest = _USUAL_WIDEST
    limits = {
        "hardware": widest // bits,
        "contiguity": max(contiguity, hint),
        "alignment": max(alignment * 8 // bits, hint),
        "mask": max(constancy, hint) if constancy else widest,
        "layout": per_thread,
    }
    limit = min(limits, key=lambda name: limits[name])
    vector, noun = limits[limit], "atomic of this kind" if access.kind == "atomic" else "access"
    causes = {
        "hardware": f"{widest} bits is the widest {noun}.",
        "contiguity": f"Addresses along axis {axis} are known to be adjacent only in runs of {contiguity}.",
        "alignment": f"Addresses are known only to be {alignment}-byte aligned.",
        "mask": f"The mask is uniform only in runs of {constancy}.",
        "layout": f"The layout gives a thread runs of only {per_thread} along axis {axis}.",
    }
    if max(facts.contiguity) == 1:
        causes["contiguity"] = "No two of its addresses are known to be adjacent."
    elements = 2 ** sum(map(any, layout.register_bases))
    possible = max(vector, min(min(widest, _USUAL_WIDEST) // bits, elements))
    advice = ""
    if widest > _USUAL_WIDEST == vector * bits:
        limit = "hardware"
        causes[limit] = (
            f"{_USUAL_WIDEST} bits is the usual widest. The card has {widest}-bit accesses, which need "
            f"{widest // 8}-byte alignment, a layout with such runs and a Triton that emits them."
        )
    elif limit == "contiguity" and max(facts.contiguity) > contiguity:
        limit, along = "layout", facts.contiguity.index(max(facts.contiguity))
        causes[limit] = f"Memory is contiguous along axis {along}, but the layout runs along axis {axis}."
    if limit == "layout":
        possible = max(vector, min(possible, _allowed(facts, bits)))
        advice = "A larger block or fewer warps gives a thread more." if vector == elements else ""
    return replace(
        access, limit=limit, cause=causes[limit], vector=vector, shape=layout.shape, axis=axis,
        contiguity=contiguity, alignment=alignment, mask_constancy=constancy, per_thread=per_thread,
        elements=elements, advice=advice, possible=possible,
    )  # fmt: skip


def _allowed(facts: AxisFacts, bits: int) -> int:
    """The widest vector that the addresses and the mask allow, along any axis."""
    axes = zip(facts.contiguity, facts.divisibility, facts.mask_constancy or facts.contiguity, strict=True)
    return max(min(adjacent, max(1, aligned * 8 // bits), masked) for adjacent, aligned, masked in axes)


def _run_of(layout: Layout) -> tuple[int, int]:
    """The axis along which a thread's first registers lie, and how many of them are neighbours."""
    registers = [basis for basis in layout.register_bases if any(basis)]
    # A thread whose registers are scattered is described by the way its neighbours in the warp run.
    steps = [basis for basis in (*registers[:1], *layout.lane_bases) if sum(basis) == 1]
    axis = steps[0].index(1) if steps else len(layout.shape) - 1
    run = 1
    for basis in registers:
        if basis[axis] != run or sum(basis) != run:
            break
        run *= 2
    return axis, run
