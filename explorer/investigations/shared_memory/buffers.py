"""Each buffer in shared memory: where it lies, how long it lasts, and what it is for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

from explorer.investigations.shared_memory.allocation import Allocation
from explorer.ir.operations import Operation, Value
from explorer.pipeline import Place
from explorer.running.worker import ask
from explorer.triton_adapter.allocation import PARTITION_WARPS, allocated_bytes
from explorer.variants.variant import Variant

_SCRATCH = {
    "ttg.convert_layout": "layout conversion",
    "tt.reduce": "reduction across warps",
    "tt.scan": "scan across warps",
    "tt.gather": "source of tl.gather",
    "tt.histogram": "bins of tl.histogram",
    "tt.atomic_rmw": "result of an atomic, for all threads",
    "tt.atomic_cas": "result of an atomic, for all threads",
    "ttng.tensormap_create": "tensor descriptor being built",
    "ttg.warp_specialize": "values handed to specialised warps",
    "tt.func": "state of specialised warps",
}
# Operations whose result is their first operand's array, or a part of it.
_SAME_ARRAY = re.compile(
    r"tt\.(?:splat|broadcast|addptr|expand_dims|trans|reshape|bitcast|load|descriptor_load|descriptor_gather)"
    r"|ttg\.convert_layout|ttng\.reinterpret_tensor_descriptor|amdg(?:pu)?\.(?:buffer_load|in_thread_transpose)"
)
_FILLS = re.compile(r"ttg\.local_store|.*(?:global_to_local|load_to_local|tma_gather)")
_STORES = re.compile(r".*(?:local_to_global|tma_scatter|tma_reduce)")
_PRODUCTS = re.compile(r"ttng\.(?:warp_group_dot|tc_gen5_mma\w*)")
# allocation.offset = 128 : i32, or allocation.offset = [0 : i32, 65536 : i32] for a partitioned one
_PARTITIONED = re.compile(r"allocation\.offset = \[")
# tt.call @store_total(%x, %out), or tt.func private @"kernels.sum"(...)
_CALLEE = re.compile(r'@("[^"]*"|[\w$.]+)')


@dataclass(frozen=True)
class Buffer:
    """`lifetime` is its first and last line in the IR after the allocation. Then its bytes may be reused."""

    also_in_json: ClassVar[tuple[str, ...]] = ("line",)

    offset: int
    bytes: int
    purpose: str
    place: Place | None = field(repr=False)
    operation: str
    lifetime: tuple[int, int]
    ir_line: int
    stages: int = 1

    @property
    def line(self) -> int | None:
        return self.place.line if self.place else None


def buffers_of(variant: Variant, allocation: Allocation) -> tuple[Buffer, ...]:
    """By offset, and then in the order of their use."""
    if _PARTITIONED.search(allocation.text):
        raise ValueError("Buffers that are split between partitions of shared memory are not supported.")
    placed = [each for each in allocation.operations if each.number("allocation.offset") is not None]
    sizes = {each: size for each in placed if (size := _printed_size(each)) is not None}
    if unsized := [each for each in placed if each not in sizes]:
        step, lines = variant.step(allocation.step), [each.line for each in unsized]
        found = ask(allocated_bytes, step.action, allocation.text, lines, knobs=step.knobs)
        sizes.update(zip(unsized, found, strict=True))
    functions = {_callee(each): each for each in allocation.operations if each.name == "tt.func"}
    called = {_callee(each) for each in allocation.operations if each.name == "tt.call"}

    def within(function: Operation) -> Iterator[Buffer]:
        for operation in (each for each in (function, *function.walk()) if each in sizes):
            own = _describe(variant, allocation, operation, sizes)
            if operation.name != "tt.call":
                yield own
                continue
            for inner in within(functions[_callee(operation)]):  # Its offsets count from the call's.
                yield replace(inner, offset=own.offset + inner.offset, lifetime=own.lifetime)

    buffers = (
        each for name, function in functions.items() if name not in called for each in within(function)
    )
    return tuple(sorted(buffers, key=lambda buffer: (buffer.offset, buffer.lifetime)))


def _printed_size(operation: Operation) -> int | None:
    if operation.name == "tt.func":  # A byte for each specialised warp.
        warps: dict[int, int] = {}
        latest = 0
        for each in operation.walk():
            latest = each.line if each.name == "ttg.warp_specialize" else latest
            if each.name.startswith("partition") and (count := PARTITION_WARPS.search(each.text)):
                warps[latest] = warps.get(latest, 0) + int(count[1])
        return max(warps.values(), default=0)
    return 0 if operation.name == "tt.call" else operation.number("allocation.size")


def _callee(operation: Operation) -> str:
    return found[1] if (found := _CALLEE.search(operation.text)) else ""


def _describe(
    variant: Variant, allocation: Allocation, operation: Operation, sizes: Mapping[Operation, int]
) -> Buffer:
    if operation.name == "ttg.local_alloc":
        stages, purpose = _purpose(allocation, operation, variant.program.language == "gluon")
        last = allocation.last_use(operation)
    else:
        stages, purpose = 1, _SCRATCH.get(operation.name, f"scratch for {operation.name}")
        # Specialised warps read what they are handed at once, and its bytes are then free.
        last = operation.line if operation.name == "ttg.warp_specialize" else allocation.end_of(operation)
    offset, place = operation.number("allocation.offset") or 0, allocation.place(operation)
    lifetime = (operation.line, last)
    return Buffer(offset, sizes[operation], purpose, place, operation.name, lifetime, operation.line, stages)


def _purpose(allocation: Allocation, buffer: Operation, is_users: bool) -> tuple[int, str]:
    uses, (shape, element) = allocation.uses(buffer), buffer.blocks[-1]
    if any("init_barrier" in each.name for each in uses):
        return 1, "barriers"
    if is_users:
        return 1, f"buffer of {'×'.join(map(str, shape))} {element}"
    sources = buffer.operands or [
        each.operands[0] for each in uses if _FILLS.fullmatch(each.name) and each.operands
    ]
    array = next(filter(None, (_array_behind(allocation, each) for each in sources)), None)
    what = f"`{array}`" if array else "a computed tile" if buffer.operands else "a tile"
    if any(_STORES.fullmatch(each.name) for each in uses):
        return 1, "tile for a descriptor store"
    if any(each.name == "ttg.memdesc_index" for each in uses):
        return shape[0], f"{shape[0]} stage{'s' * (shape[0] > 1)} of {what}"
    if any(_PRODUCTS.fullmatch(each.name) or "dot_op" in each.text for each in uses):
        return 1, f"operand of tl.dot: {what}"
    return 1, f"copy of {what}"


def _array_behind(allocation: Allocation, value: Value) -> str | None:
    """The kernel's argument that it was loaded from. Triton's names for values are only the line's."""
    seen = set()
    while value not in seen:
        seen.add(value)
        made = [each for each in allocation.users[value] if each.name == "ttng.tensormap_create"]
        if allocation.incoming.get(value):
            value = allocation.incoming[value][0]
        elif value.operation.name == "tt.func":
            return value.name[1:]
        elif made and made[0].operands[0] is value:
            value = made[0].operands[1]
        elif _SAME_ARRAY.fullmatch(value.operation.name) and value.operation.operands:
            value = value.operation.operands[0]
    return None
