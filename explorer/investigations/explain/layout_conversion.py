"""Tiles that go through shared memory on every trip of a loop, only to change which thread holds what.

One conversion is the price of a transposition, of feeding a product, or of storing in whole lines.
Those are left alone.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from explorer.investigations.explain.finding import Cause, Finding, Text
from explorer.investigations.shared_memory.allocation import Allocation
from explorer.ir.dataflow import reached
from explorer.ir.operations import Operation, Value
from explorer.variants.variant import Variant

_SMALLEST = 1024  # Elements. Less is a vector of sums or scales.
_REMOVER = "tritongpu-remove-layout-conversions"
_STORE = re.compile(r"tt\.(?:store|atomic_\w+)|amdg(?:pu)?\.buffer_(?:store|atomic_\w+)")
_LOAD = re.compile(r"tt\.load|amdg(?:pu)?\.buffer_load|ttg\.local_load")
_PRODUCT = re.compile(r"tt\.dot\w*|ttng\.(?:warp_group_dot\w*|tmem_load)")
# : (tensor<64x64xf16, #mma>) -> !ttg.memdesc<64x64xf16, #shared, #smem>
_FROM_TENSOR_CORES = re.compile(r"\(tensor<\w+, #mma\d*>\)")
_RESHAPE = re.compile(r"tt\.(?:reshape|join|split)")


def findings(variant: Variant) -> Iterator[Finding]:
    if variant.compile().error:  # The report says so.
        return
    allocation = Allocation(variant)
    conversions = [
        each
        for each in allocation.operations
        if each.number("allocation.offset") is not None and _converts(allocation, each)
    ]
    repeated = [
        each
        for each in conversions
        if math.prod(each.blocks[0].shape) >= _SMALLEST and allocation.is_in_every_trip(each)
    ]
    text = Text(variant, "llvm-mlir", allocation.step)
    is_off = any(step.name == _REMOVER and not step.enabled for step in variant.compile().steps)
    if is_off and (needless := repeated + [each for each in conversions if "!tt.ptr" in each.text]):
        message = f"{len(conversions)} layout conversions go through shared memory, with {_REMOVER} off."
        place, evidence = allocation.place(needless[0]), tuple(text.evidence(each.line) for each in needless)
        yield Finding("layout-conversion", place, message, "Switch it back on.", 3, evidence)
        return
    for conversion in repeated:
        if not (cause := _explain(variant, conversion, _consumers(allocation, conversion))):
            continue
        shape, element = conversion.blocks[0]
        message = (
            f"On every trip of the loop, a tile of {'×'.join(map(str, shape))} {element} goes through shared "
            f"memory to change its layout. {cause.why}"
        )
        place, evidence = allocation.place(conversion), (text.evidence(conversion.line),)
        yield Finding("layout-conversion", place, message.strip(), cause.advice, 1.1, evidence)


def _converts(allocation: Allocation, operation: Operation) -> bool:
    """Between two products, Triton writes the conversion out as a buffer and a load from it."""
    if operation.name == "ttg.local_alloc" and _FROM_TENSOR_CORES.search(operation.text):
        is_read_back = any(each.name == "ttg.local_load" for each in allocation.uses(operation))
        return is_read_back and "#ttg.nvidia_mma" in allocation.text
    return operation.name == "ttg.convert_layout"


def _consumers(allocation: Allocation, conversion: Operation) -> list[Operation]:
    """What uses its result, looking past a change of type or shape."""

    def passes_on(operation: Operation) -> bool:
        return len(operation.operands) == len(operation.results) == 1 and not operation.body

    values = reached(
        conversion.results,
        lambda value: (user.results[0] for user in allocation.users[value] if passes_on(user)),
    )
    return [user for value in values for user in allocation.users[value] if not passes_on(user)]


def _explain(variant: Variant, conversion: Operation, consumers: list[Operation]) -> Cause | None:
    """None where the kernel's work calls for the conversion."""
    if all(_STORE.fullmatch(each.name) for each in consumers):
        return None
    if variant.program.language == "gluon":
        return Cause("", "Give both sides one layout, or convert once outside the loop.")

    def onwards(value: Value) -> list[Value]:
        return [] if _LOAD.fullmatch(value.operation.name) else value.sources

    origins = [value.operation.name for value in reached(conversion.operands, onwards)]
    feeds_product = any(_PRODUCT.fullmatch(each.name) for each in consumers)
    if any(map(_PRODUCT.fullmatch, origins)):
        is_chained = feeds_product or conversion.name == "ttg.local_alloc"
        why = "It comes from one tl.dot, and the next divides it among the warps in another way."
        advice = "Give the last product at least as many rows as columns, so that a warp can hold whole rows."
        return Cause(why, advice) if is_chained else None
    if feeds_product or any(map(_RESHAPE.fullmatch, origins)) or not any(map(_LOAD.fullmatch, origins)):
        return None
    return Cause(
        "It is read in one order, and used with values that are held in another. That costs time only if "
        "the loop is not waiting for global memory anyway.",
        "Lay the arrays out so that all are contiguous along the same axis, and equally aligned.",
    )
