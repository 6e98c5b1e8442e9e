"""Global accesses that move one word or less at a time, where a change to the launch would widen them."""

from __future__ import annotations

import math
from collections.abc import Iterator

from explorer.investigations.accesses import Access, final_accesses
from explorer.investigations.explain.finding import Finding, Text
from explorer.ir.dataflow import reached
from explorer.ir.operations import Operation, read_operations
from explorer.variants.variant import Variant

_NARROW = 32  # Bits.
# Shares of the kernel's memory instructions: that all the cures must save, and that one must.
_WORTH_SAYING, _WORTH_A_LINE = 1 / 3, 1 / 20


def findings(variant: Variant) -> Iterator[Finding]:
    ttgir = Text(variant, "ttgir")
    operations = {operation.line: operation for operation in read_operations(ttgir.text)}
    emitted = dict(final_accesses(variant))
    everything = {access: operations[access.line] for access in emitted}
    issued = {access: _instructions(access) * each.repeats for access, each in everything.items()}
    saved = {
        access: issued[access] * (1 - access.vector / access.possible) / sum(issued.values())
        for access in everything
        if 0 < access.bits <= _NARROW and access.possible > access.vector and not _is_tail(access, everything)
    }
    if sum(saved.values()) < _WORTH_SAYING:
        return
    code = {stage: Text(variant, stage) for stage in {each.stage for own in emitted.values() for each in own}}
    least = min(_WORTH_A_LINE, max(saved.values()))
    for access, share in saved.items():
        if share < least or not (advice := access.advice or _on_layout(variant)):
            continue
        message = (
            f"This {access.kind} moves {access.bits} bits at a time, and could move "
            f"{access.possible * access.element_bits}. {access.cause}"
        )
        evidence = [code[each.stage].evidence(each.line) for each in emitted[access][:1]]
        cost = 1 + share * (3 if access.contiguity == 1 else 16 / access.bits)
        yield Finding(
            "narrow-access", access.place, message, advice, cost, (ttgir.evidence(access.line), *evidence)
        )


def _instructions(access: Access) -> float:
    if access.limit == "descriptor":  # As many as four warps would need, at 128 bits each.
        return math.prod(access.shape) * access.element_bits / 128 / 128
    return max(1, access.elements / access.vector)


def _arrays(operation: Operation) -> set[str]:
    """The pointer arguments that its first address is made from."""
    values = reached(
        operation.operands[:2], lambda value: () if "load" in value.operation.name else value.sources
    )
    return {value.name for value in values if (value.declaration or "").startswith("!tt.ptr")}


def _is_tail(access: Access, everything: dict[Access, Operation]) -> bool:
    """Whether it is for the last block alone, and a wide access in a branch or a loop does the rest."""
    own = everything[access]
    in_branch = any(each.name == "scf.if" for each in own.ancestors())
    return access.limit == "mask" and any(
        other.kind == access.kind
        and other.bits > access.bits
        and operation.repeats + in_branch > own.repeats
        and _arrays(operation) == _arrays(own)
        for other, operation in everything.items()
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
