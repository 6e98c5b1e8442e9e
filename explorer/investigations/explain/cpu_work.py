"""A CPU kernel's operations once its accesses are described, and which of them are large enough to matter."""

from __future__ import annotations

import math
from collections.abc import Iterable

from explorer.investigations.explain.finding import Text
from explorer.ir.dataflow import reached
from explorer.ir.operations import Operation, Value, read_operations
from explorer.variants.variant import Variant

DESCRIBING = "find-strided-accesses"
_FEWEST = 16  # Elements.
_LEAST_SHARE = 1 / 16  # Of the largest operation's work.


class Work:
    """`operations` leaves out what is only computed for a fallback that a guard keeps for odd sizes."""

    def __init__(self, variant: Variant) -> None:
        steps = [step for step in variant.compile().steps if step.name == DESCRIBING and step.text]
        if not steps:
            raise ValueError("It needs the kernel's TTIR, which this did not start from.")
        self.step = steps[-1]
        self.text = Text(variant, self.step.stage, self.step.id)
        everything = read_operations(self.text.text)
        effects = (each for each in everything if not each.results or "atomic" in each.name)
        needed = set(reached(effects, _needs))
        self.operations = [each for each in everything if each in needed]
        self._largest = max(map(_amount, self.operations), default=1)

    def share(self, operation: Operation) -> float:
        """Of the largest operation's work. 0 if it is too small to matter."""
        share = _amount(operation) / self._largest
        return share if _elements(operation) >= _FEWEST and share >= _LEAST_SHARE else 0

    def at(self, lines: Iterable[int | None]) -> list[Operation]:
        """Those of these lines of Python."""
        wanted = set(lines)
        places = ((each, self.text.place(each.line)) for each in self.operations)
        return [each for each, place in places if place and place.line in wanted]


def fallback_of(operation: Operation) -> list[Value]:
    """A guarded block access's guard, pointers and mask. Nothing, for any other operation."""
    is_block = operation.name in ("strided.load", "strided.store")
    return operation.operands[2 + 3 * len(operation.blocks[0].shape) :] if is_block else []


def _needs(operation: Operation) -> Iterable[Operation]:
    operands = operation.operands[: len(operation.operands) - len(fallback_of(operation))]
    return [*(value.operation for value in operands), *operation.ancestors()]


def _elements(operation: Operation) -> int:
    return max((math.prod(block.shape) for block in operation.blocks), default=1)


def _amount(operation: Operation) -> int:
    if operation.name in ("memref.store", "tensor.extract"):  # One lane of a sweep, with its block's type.
        return operation.repeats
    return _elements(operation) * operation.repeats
