"""Kernels that the card would refuse to launch, at the line that takes the most of what is lacking."""

from __future__ import annotations

import math
from collections.abc import Iterator

from explorer.investigations.explain.finding import Finding, Text
from explorer.investigations.fit import card_of, shortfalls
from explorer.investigations.shared_memory.allocation import Allocation
from explorer.investigations.shared_memory.buffers import Buffer, buffers_of
from explorer.ir.operations import read_operations
from explorer.targets.gpu.occupancy import Shortfall
from explorer.variants.variant import Variant

_KIND = "does-not-fit"
_NAMED = 3  # Buffers.


def findings(variant: Variant) -> Iterator[Finding]:
    card_of(variant)  # With no card to go by, finding nothing would mean nothing.
    for shortfall in shortfalls(variant):
        try:
            located = (
                _LOCATORS[shortfall.resource](variant, shortfall) if shortfall.resource in _LOCATORS else None
            )
        except ValueError:  # It does not fit, even if the line cannot be told.
            located = None
        yield located or Finding(_KIND, None, shortfall.message, shortfall.advice, math.inf)


def _in_shared_memory(variant: Variant, shortfall: Shortfall) -> Finding | None:
    allocation = Allocation(variant)
    buffers = sorted(buffers_of(variant, allocation), key=lambda buffer: -buffer.bytes)
    if max((each.offset + each.bytes for each in buffers), default=0) <= shortfall.limit:
        return None  # An option or an edit asks for it.
    fullest = max(_moments(buffers), key=lambda live: sum(each.bytes for each in live))
    named = [each for each in fullest[:_NAMED] if each.bytes * 8 > fullest[0].bytes]
    sizes = " and ".join(f"{each.bytes:,} for {each.purpose}" for each in named)
    text = Text(variant, "llvm-mlir", allocation.step)
    evidence = tuple(text.evidence(each.ir_line) for each in named)
    advice = _advise(variant, buffers, shortfall.limit)
    return Finding(
        _KIND,
        named[0].place,
        f"{shortfall.message} It uses {sizes}.",
        advice,
        math.inf,
        evidence,
    )


def _advise(variant: Variant, buffers: list[Buffer], limit: int) -> str:
    """Stages are dropped on paper until what is live together fits."""
    drops = range(1, max(each.stages for each in buffers))
    dropped = next((count for count in drops if _peak(buffers, count) <= limit), None)
    if dropped is None:
        return "Use smaller blocks."
    if variant.program.stage == "ttgir":  # The option is not the one that this text was compiled with.
        return f"Compile it again with num_stages lower by {dropped}, or with smaller blocks."
    if "tt.num_stages" in variant.program.text:
        return f"Lower the num_stages of the loop's tl.range by {dropped}, or use smaller blocks."
    stages = max(variant.option_values["num_stages"] - dropped, 1)
    return f"Lower num_stages to {stages}, or use smaller blocks."


def _peak(buffers: list[Buffer], dropped: int) -> int:
    def size(buffer: Buffer) -> int:
        return buffer.bytes // buffer.stages * max(buffer.stages - dropped, 1)

    return max(sum(map(size, live)) for live in _moments(buffers))


def _moments(buffers: list[Buffer]) -> Iterator[list[Buffer]]:
    """What is live each time that a buffer is made."""
    for line in sorted({each.lifetime[0] for each in buffers}):
        yield [each for each in buffers if each.lifetime[0] <= line <= each.lifetime[1]]


def _in_tensor_memory(variant: Variant, shortfall: Shortfall) -> Finding | None:
    ttgir = Text(variant, "ttgir")
    buffers = [each for each in read_operations(ttgir.text) if each.name == "ttng.tmem_alloc" and each.blocks]
    largest = max(buffers, key=lambda each: math.prod(each.blocks[-1].shape), default=None)
    if largest is None:
        return None
    shape, element = largest.blocks[-1]
    message = f"{shortfall.message} Its largest buffer there is {'×'.join(map(str, shape))} of {element}."
    evidence = (ttgir.evidence(largest.line),)
    return Finding(_KIND, ttgir.place(largest.line), message, shortfall.advice, math.inf, evidence)


_LOCATORS = {"shared memory": _in_shared_memory, "tensor memory": _in_tensor_memory}
