"""Tiles that go through shared memory on every trip of a loop, only to change which thread holds what.

One conversion is the price of a transposition, or of storing a product in whole lines. Those are left alone.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from explorer.investigations.explain.finding import Finding, Text
from explorer.investigations.shared_memory.allocation import Allocation
from explorer.ir.dataflow import reached
from explorer.ir.operations import Operation, Value
from explorer.variants.variant import Variant

_SMALLEST = 1024  # Elements. Less is a vector of sums or scales.
_REMOVER = "tritongpu-remove-layout-conversions"
_STORE = re.compile(r"tt\.(?:store|atomic_\w+)|amdg(?:pu)?\.buffer_(?:store|atomic_\w+)")
_LOAD = re.compile(r"tt\.load|amdg(?:pu)?\.buffer_load|ttg\.local_load")
_PRODUCT = re.compile(r"tt\.dot\w*|ttng\.(?:warp_group_dot\w*|tmem_load)")
_RESHAPE = re.compile(r"tt\.(?:reshape|trans|join|split)")


def findings(variant: Variant) -> Iterator[Finding]:
    steps = [step for step in variant.compile().steps if step.name == _REMOVER]
    if "ttg.convert_layout" not in variant.ttgir():
        return
    allocation = Allocation(variant)
    off = [step.id for step in steps if not step.enabled]
    text = Text(variant, "llvm-mlir", allocation.step)
    for operation in allocation.operations:
        if operation.name != "ttg.convert_layout" or operation.number("allocation.offset") is None:
            continue
        (shape, element), repeats = operation.blocks[0], allocation.is_in_every_trip(operation)
        is_address = "!tt.ptr" in operation.text
        if not (is_address and off) and (math.prod(shape) < _SMALLEST or not repeats):
            continue
        if not off and all(_STORE.fullmatch(user.name) for user in _consumers(allocation, operation)):
            continue
        why, advice = _explain(variant, operation, off)
        message = (
            f"{'On every trip of the loop, a' if repeats else 'A'} tile of {'×'.join(map(str, shape))} "
            f"{'pointers' if is_address else element} goes through shared memory to change its layout. {why}"
        )
        evidence = (text.evidence(operation.line),)
        cost = 1.4 if repeats else 1.2
        yield Finding(
            "layout-conversion", allocation.place(operation), message.strip(), advice, cost, evidence
        )


def _consumers(allocation: Allocation, conversion: Operation) -> list[Operation]:
    """What uses its result, looking past a change of type or shape."""

    def passes_on(operation: Operation) -> bool:
        return len(operation.operands) == len(operation.results) == 1 and not operation.body

    values = reached(
        conversion.results,
        lambda value: (user.results[0] for user in allocation.users[value] if passes_on(user)),
    )
    return [user for value in values for user in allocation.users[value] if not passes_on(user)]


def _explain(variant: Variant, conversion: Operation, off: list[str]) -> tuple[str, str]:
    if off:
        return f"{', '.join(off)} {'are' if off[1:] else 'is'} off.", f"Switch {_REMOVER} back on."
    if variant.program.language == "gluon":
        return "", "Give both sides one layout, or convert once outside the loop."

    def onwards(value: Value) -> list[Value]:
        return [] if _LOAD.fullmatch(value.operation.name) else value.sources

    origins = [value.operation.name for value in reached(conversion.operands, onwards)]
    if any(map(_PRODUCT.fullmatch, origins)):
        return (
            "It comes from a tl.dot, and what uses it divides the tile among the warps in another way.",
            "Use fewer warps or more rows, so that each warp has whole rows of every product.",
        )
    if any(map(_RESHAPE.fullmatch, origins)):
        return "It is transposed or reshaped.", "Rearrange the result once, after the loop."
    return (
        "It is read in one order, and used with values that are held in another.",
        "Lay the arrays out so that all are contiguous along the same axis, and equally aligned.",
    )
