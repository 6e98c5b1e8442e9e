"""Global accesses that move one word or less at a time, where a change to the launch would widen them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from explorer.investigations.accesses import Access, emitted, final_accesses
from explorer.investigations.accesses.instructions import Instruction, usual_bits
from explorer.investigations.accesses.widths import is_by_engine, kind_of
from explorer.investigations.explain.finding import Finding, Text
from explorer.ir.dataflow import reached
from explorer.ir.operations import Operation, bits_of
from explorer.variants.variant import Variant

_NARROW, _SECTOR = 32, 256  # Bits. A sector is the least that memory serves.
_WARP = 32
# Shares of the kernel's memory instructions: that all the cures must save, and that one must.
_WORTH_SAYING, _WORTH_A_LINE = 1 / 3, 1 / 20


def findings(variant: Variant) -> Iterator[Finding]:
    code = emitted(variant)
    by_threads = [operation for operation in code if not is_by_engine(operation)]
    if by_threads and not any(code.values()):
        raise ValueError("It needs the final code, with line information.")
    shares = _shares(code)
    narrow = [each for each in by_threads if each.blocks and 0 < usual_bits(code[each]) <= _NARROW]
    if sum(shares[each] for each in narrow) < _WORTH_SAYING:  # Triton's analysis is then not needed.
        return
    copies = defaultdict(list)
    for operation in narrow:
        copies[operation.position, operation.repeats].append(operation)
    # Of an unrolled loop's copies, the first and the last stand for all.
    found = final_accesses(
        variant, {each.line for group in copies.values() for each in (group[0], group[-1])}
    )
    saved = {}
    for group in copies.values():
        operation = min(group[0], group[-1], key=lambda each: found[each.line].bits)
        access = found[operation.line]
        if access.possible > access.vector and not (access.limit == "mask" and _is_tail(operation, code)):
            saved[operation] = sum(shares[each] for each in group) * (1 - access.vector / access.possible)
        elif _is_scattered(access):
            saved[operation] = sum(shares[each] for each in group) * (1 - access.bits / _SECTOR)
    if sum(saved.values()) < _WORTH_SAYING:
        return
    ttgir, least = Text(variant, "ttgir"), min(_WORTH_A_LINE, max(saved.values()))
    for operation, share in saved.items():
        access = found[operation.line]
        if share >= least and (advice := access.advice or _on_layout(variant)):
            message = _describe(access)
            shown = min(code[operation], key=lambda each: each.bits)
            evidence = ttgir.evidence(access.line), Text(variant, shown.stage).evidence(shown.line)
            cost = 1 + share * (3 if access.contiguity == 1 else 16 / access.bits)
            yield Finding("narrow-access", access.place, message, advice, cost, evidence)


def _is_scattered(access: Access) -> bool:
    """With one element in a thread it can be no wider, but a warp's elements could lie side by side."""
    return access.stride * access.element_bits >= _SECTOR and math.prod(access.shape) >= _WARP


def _describe(access: Access) -> str:
    if access.possible > access.vector:
        wider = access.possible * access.element_bits
        return (
            f"This {access.kind} moves {access.bits} bits at a time, and could move {wider}. {access.cause}"
        )
    return (
        f"This {access.kind} is not coalesced: each thread uses {access.bits} bits of a "
        f"{_SECTOR // 8}-byte piece of memory that no other thread of its warp shares."
    )


def _shares(code: Mapping[Operation, list[Instruction]]) -> dict[Operation, float]:
    """Of the memory instructions that a thread runs."""
    copies = Counter((operation.position, kind_of(operation)) for operation in code)
    issued = {}
    for operation, own in code.items():
        count = len(own) / copies[operation.position, kind_of(operation)]
        if is_by_engine(operation) and operation.blocks:  # As many as four warps would need, at 128 bits.
            shape, element = operation.blocks[-1]
            count = math.prod(shape) * bits_of(element) / 128 / 128
        issued[operation] = count * operation.repeats
    total = sum(issued.values()) or 1
    return {operation: count / total for operation, count in issued.items()}


def _arrays(operation: Operation) -> set[str]:
    """The pointer arguments that its first address is made from."""
    values = reached(
        operation.operands[:2], lambda value: () if "load" in value.operation.name else value.sources
    )
    return {value.name for value in values if (value.declaration or "").startswith("!tt.ptr")}


def _is_tail(own: Operation, code: Mapping[Operation, list[Instruction]]) -> bool:
    """Whether it is for the last block alone, and a wide access in a branch or a loop does the rest."""
    in_branch = any(each.name == "scf.if" for each in own.ancestors())
    return any(
        kind_of(other) == kind_of(own)
        and usual_bits(instructions) > usual_bits(code[own])
        and other.repeats + in_branch > own.repeats
        and _arrays(other) == _arrays(own)
        for other, instructions in code.items()
    )


def _on_layout(variant: Variant) -> str:
    off = [
        step.id for step in variant.compile().steps if step.name == "tritongpu-coalesce" and not step.enabled
    ]
    if off:
        return f"Switch {off[0]} back on."
    if variant.program.language == "gluon":
        return "Give the pointers a layout whose size_per_thread and order run along the contiguous axis."
    return ""
