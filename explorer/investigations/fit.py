"""Whether a variant can launch on its target's card, compiling no further than it takes to know."""

from __future__ import annotations

from explorer.pipeline import Step, StepResult, Trace
from explorer.targets.gpu import cards
from explorer.targets.gpu.occupancy import Needs, Shortfall, needs_of, shortfalls_of
from explorer.triton_adapter import modules
from explorer.variants.variant import Variant

_ALLOCATING = (
    "allocate-shared-memory",
    "allocate-shared-memory-nv",
    "allocate-amdgpu-shared-memory",
    "triton-tensor-memory-allocation",
    "set-minimum-shared-memory",
)


def shortfalls(variant: Variant) -> tuple[Shortfall, ...]:
    """Why the card would refuse the launch. Empty too if the card is unknown or compiling fails early."""
    card = cards.find(variant.target.name)
    if card is None or variant.specialisation.failure:
        return ()
    # A change may come after the allocation, and alter it.
    trace = variant.compile() if variant.changes else variant.compile_through(allocates)
    if "llvm-mlir" not in trace.stages:
        return ()
    # ptxas keeps a kernel's registers within the card's, unless it is given a limit of its own.
    allowed = int(modules.attribute(trace.stages["llvm-mlir"], "ttg.maxnreg") or 0)
    if allowed * needs_of(trace.stages).threads > card.registers_per_multiprocessor:
        trace = variant.compile()
    return shortfalls_of(needs_of(trace.stages), card)


def notes_on_fit(variant: Variant) -> tuple[str, ...]:
    try:
        return tuple(map(str, shortfalls(variant)))
    except ValueError:  # Options that make no pipeline, which compiling reports.
        return ()


def card_and_needs(variant: Variant) -> tuple[cards.Card, Needs]:
    """Of the final code. Raises ValueError if either is not known."""
    card, trace = card_of(variant), compiled(variant)
    if "llvm-mlir" not in trace.stages:
        raise ValueError("The file's own texts do not say how much shared memory a program takes.")
    return card, needs_of(trace.stages)


def card_of(variant: Variant) -> cards.Card:
    if card := cards.find(variant.target.name):
        return card
    raise ValueError(f"The limits of {variant.target.name} are not known.")


def compiled(variant: Variant) -> Trace:
    trace = variant.compile()
    if trace.error:
        raise ValueError(f"There is no final code, because {trace.error}")
    return trace


def allocates(step: Step | StepResult) -> bool:
    return step.name in _ALLOCATING
