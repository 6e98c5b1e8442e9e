"""Kernels that leave a multiprocessor too few warps to keep it busy while some of them wait.

A tuned matrix product fills a multiprocessor with one or two programs on purpose, and hides its waits by
pipelining. So a kernel with a product is held to less.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from explorer.investigations.explain.finding import Finding, Text
from explorer.investigations.fit import card_and_needs
from explorer.investigations.shared_memory.allocation import Allocation
from explorer.investigations.shared_memory.buffers import buffers_of
from explorer.targets.gpu.occupancy import Needs, Occupancy, occupancy_of
from explorer.variants.variant import Variant

_PRODUCT = re.compile(r"\btt\.dot|\bttng\.(?:warp_group_dot|tc_gen5_mma)")
_SCHEDULERS = 4  # In a multiprocessor. Each has its own warps, and its own tensor core.
_FEW = 2 * _SCHEDULERS
_REGISTERS_FOR_MORE = 168  # With no more in a thread, a scheduler can hold a third warp.
_DEEP = 4  # Stages.


def findings(variant: Variant) -> Iterator[Finding]:
    if variant.compile().error:  # The report says so.
        return
    card, needs = card_and_needs(variant)
    occupancy, has_product = occupancy_of(needs, card), bool(_PRODUCT.search(variant.ttgir()))
    if not occupancy.programs or not _is_low(occupancy, needs, has_product):
        return
    message, cost = str(occupancy), 1 + 2 / occupancy.warps
    if "shared memory" not in occupancy.limited_by:
        message += f" Each thread has {needs.registers} registers."
        advice = f"Raise num_warps to {4 * needs.warps}, so that a thread holds less, or use smaller blocks."
        advice = advice if 4 * needs.threads <= card.threads_per_block else "Use smaller blocks."
        yield Finding("low-occupancy", None, message, advice, cost)
        return
    allocation = Allocation(variant)
    largest = max(buffers_of(variant, allocation), key=lambda buffer: buffer.bytes, default=None)
    if largest is None or (has_product and occupancy.warps >= _SCHEDULERS and largest.stages < _DEEP):
        return
    message += (
        f" A program takes {needs.shared_memory:,} bytes, {largest.bytes:,} of them for {largest.purpose}."
    )
    advice = "Lower num_stages, or use smaller blocks." if largest.stages > 1 else "Use smaller blocks."
    evidence = (Text(variant, "llvm-mlir", allocation.step).evidence(largest.ir_line),)
    yield Finding("low-occupancy", largest.place, message, advice, cost, evidence)


def _is_low(occupancy: Occupancy, needs: Needs, has_product: bool) -> bool:
    if not has_product:
        # Registers may have room for more warps, though not for another whole program. That is not few.
        is_rounded = occupancy.limited_by == ("registers",) and needs.registers <= _REGISTERS_FOR_MORE
        return occupancy.warps <= _FEW and not is_rounded
    if occupancy.warps < _SCHEDULERS:
        return True
    # One small program alone, although its registers would leave room for several.
    room = occupancy.limits.get("registers", 0)
    return occupancy.programs == 1 and occupancy.warps == _SCHEDULERS and room > 2 and not needs.tensor_memory
