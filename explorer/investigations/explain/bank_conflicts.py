"""Accesses to shared memory whose lanes crowd into a few banks, and so are served one after another."""

from __future__ import annotations

from collections.abc import Iterator

from explorer.investigations.explain.finding import Finding, Text
from explorer.investigations.shared_memory.conflicts import Conflict, conflicts_of
from explorer.ir.operations import read_operations
from explorer.variants.variant import Variant

_PRODUCTS = ("tt.dot", "ttng.warp_group_dot", "ttng.tc_gen5_mma")
_TRIPS = 16  # What a loop is taken to multiply its body by.
_WAYS = {True: 4, False: 8}  # In a loop, and outside. Triton's own layouts accept 2 to gain a wider access.
_SHARE = 1 / 4  # Of the wavefronts that are counted, those that a line's conflicts must add.
_NOTICEABLE = 64  # Wavefronts added.


def findings(variant: Variant) -> Iterator[Finding]:
    conflicts = conflicts_of(variant)
    everything = sum(map(_weight, conflicts))
    serious = (each for each in conflicts if (each.ways or 1) >= _WAYS[each.in_loop])
    worst = {each.place: each for each in sorted(serious, key=_added)}
    for conflict in worst.values():
        if _added(conflict) < max(_NOTICEABLE, _SHARE * everything) or not (
            cause := _explain(variant, conflict)
        ):
            continue
        message = (
            f"{'On every trip of a loop, this' if conflict.in_loop else 'This'} line's {conflict.kind} has "
            f"{conflict.verdict} bank conflicts, so shared memory serves it in {conflict.ways:g} times as "
            f"many turns as it could. {cause[0]}"
        )
        cost = 1 + _added(conflict) / everything * (1 if conflict.in_loop else 0.3)
        evidence = (Text(variant, "ptx").evidence(conflict.ptx_line),)
        yield Finding("bank-conflicts", conflict.place, message.strip(), cause[1], cost, evidence)


def _weight(conflict: Conflict) -> int:
    return conflict.wavefronts * (_TRIPS if conflict.in_loop else 1)


def _added(conflict: Conflict) -> float:
    return _weight(conflict) * (1 - 1 / (conflict.ways or 1))


def _explain(variant: Variant, conflict: Conflict) -> tuple[str, str] | None:
    """Why, and what to do. None where Triton chose the addresses, and nothing is known to change them."""
    if variant.program.language == "gluon":
        return (
            "",
            "Swizzle the buffer, so that each row starts in another bank: raise the max_phase of its "
            "SwizzledSharedLayout, up to 128 bytes over the bytes of a vector. layout() draws the banks.",
        )
    ttgir = variant.compile().stages.get("ttgir", "")
    here = [each for each in read_operations(ttgir) if conflict.place in each.position.ends]
    if any(each.name == "tt.gather" for each in here):
        return (
            "The indices that neighbouring threads gather lie in the same banks.",
            "If the tile was only loaded, load it with those indices instead of gathering from it.",
        )
    products = [each for each in read_operations(ttgir) if each.name.startswith(_PRODUCTS)]
    is_operand = any(each.name in ("ttg.local_alloc", "ttg.local_load", "ttg.memdesc_index") for each in here)
    if not (products and is_operand):
        return None
    if conflict.kind in ("store", "asynchronous copy"):
        return (
            "The tile is transposed on its way into shared memory, one element at a time.",
            "Lay this operand out so that it is contiguous along the axis that tl.dot sums over.",
        )
    if "parent = #blocked" in ttgir:
        return (
            "Without tensor cores, the operands of tl.dot are not swizzled.",
            "Make this operand contiguous along its last axis, or let tl.dot use tensor cores.",
        )
    return None
