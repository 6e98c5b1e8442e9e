"""Where a kernel's shared memory goes, how it limits occupancy, and its bank conflicts."""

from __future__ import annotations

from explorer.investigations.base import Question, investigation
from explorer.investigations.shared_memory.allocation import Allocation
from explorer.investigations.shared_memory.buffers import Buffer, buffers_of
from explorer.investigations.shared_memory.conflicts import Conflict, conflicts_of
from explorer.investigations.shared_memory.report import SharedMemory
from explorer.targets.gpu import cards
from explorer.targets.gpu.occupancy import needs_of, occupancy_of
from explorer.variants.variant import Variant

__all__ = ["Buffer", "Conflict", "SharedMemory", "shared_memory"]


@investigation("Shared memory", Question.SLOW, "Show the buffers", needs_stage="ttgir")
def shared_memory(variant: Variant) -> SharedMemory:
    """Draws the buffers in shared memory, and counts the bank conflicts of each access."""
    trace, card = variant.compile(), cards.find(variant.target.name)
    allocation = Allocation(variant)
    needs = needs_of(trace.stages)
    return SharedMemory(
        needs.shared_memory,
        card.shared_per_block if card else None,
        buffers_of(variant, allocation),
        occupancy_of(needs, card) if card and needs.registers and not trace.error else None,
        conflicts_of(variant) if "ptx" in trace.stages else None,
        allocation.step,
    )
