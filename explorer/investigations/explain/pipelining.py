"""Loops that wait for a load, because Triton's pipeliner did not start it an iteration ahead.

Whether a load is pipelined is read from the stages that the scheduler gave. The reasons are the pipeliner's
own conditions, and are looked for only once it has passed a load over.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from explorer.investigations.accesses import emitted, final_accesses
from explorer.investigations.accesses.instructions import usual_bits
from explorer.investigations.accesses.widths import is_access, is_by_engine
from explorer.investigations.explain.finding import Cause, Finding, Text
from explorer.ir.dataflow import reached
from explorer.ir.operations import Operation, Value, bits_of, layouts_of, read_operations
from explorer.variants.variant import Variant

_PASSES = ("assign-latencies", "schedule-loops", "gpu-pipeline")
_LOADS = ("tt.load", "tt.descriptor_load", "tt.descriptor_gather", "amdg.buffer_load", "amdgpu.buffer_load")
_PRODUCT = re.compile(r"tt\.dot(?:_scaled)?|ttng\.(?:warp_group_dot|tc_gen5_mma(?:_scaled)?)")
_OBSTACLES = {
    "tt.print": ("tl.device_print", "Take it out of the loop."),
    "tt.assert": ("an assertion", "Take it out of the loop, or launch without debug=True."),
    "ttg.barrier": ("tl.debug_barrier", "Take it out of the loop."),
    "gpu.barrier": ("tl.debug_barrier", "Take it out of the loop."),
}
_SMALLEST_TILE = 256  # Elements. Less is a vector of scales or indices.


def findings(variant: Variant) -> Iterator[Finding]:
    trace = variant.compile()
    if "scf." not in trace.stages["ttgir"]:
        return
    steps = [step for step in trace.steps if step.name.endswith(_PASSES) and step.stage == "ttgir"]
    scheduler = next((step for step in steps if step.name.endswith("schedule-loops")), None)
    if scheduler is None:
        loops = (each for each in read_operations(trace.stages["ttgir"]) if each.is_loop)
        is_given = variant.program.stage == "ttgir" or variant.is_as_saved
        if is_given and any(_wanted(loop) for loop in loops):
            raise ValueError("This starts from TTGIR, so the pipeliner's schedule is not there to read.")
        return
    text = Text(variant, "ttgir", scheduler.id)
    off = [step.id for step in steps if not step.enabled]
    # A load that is started ahead has a copy before the loop.
    copies = Counter(each.position for each in read_operations(trace.stages["ttgir"]) if is_access(each))
    for loop in _main_loops(read_operations(text.text)):
        for load, users in _wanted(loop).items():
            if _is_ahead(load, users) and copies[load.position] > 1 and not off:
                continue
            switch = Cause(f"{off[0]} is off.", "Switch it back on.") if off else None
            if cause := switch or _why(variant, text, loop, load, users):
                message = f"This load is not pipelined, so each trip of the loop waits for it. {cause.why}"
                evidence = tuple(text.evidence(line) for line in (load.line, cause.line) if line)
                yield Finding("not-pipelined", text.place(load.line), message, cause.advice, 2, evidence)


def _main_loops(operations: Iterable[Operation]) -> Iterator[Operation]:
    """Unrolling follows a loop with a copy for the trips left over, and gives that one stage on purpose."""
    seen = set()
    for loop in (each for each in operations if each.is_loop):
        if loop.position not in seen or loop.number("tt.num_stages") != 1:
            yield loop
        seen.add(loop.position)


def _wanted(loop: Operation) -> dict[Operation, list[Operation]]:
    """The loads that the pipeliner is for, each with what waits for it.

    Those are the tiles of an innermost loop's products, or all its loads if tl.range asks for stages.
    """
    inside = list(loop.walk())
    if any(each.is_loop for each in inside) or _is_short(loop) or _has_loading_warps(loop):
        return {}
    wanted: dict[Operation, list[Operation]] = {}
    for product in (each for each in inside if _PRODUCT.fullmatch(each.name)):
        factors = product.operands[: 3 if "dot_scaled" in product.name else 2]
        for load in filter(_is_large, _loads_behind(factors, loop)):
            wanted.setdefault(load, []).append(product)
    if not wanted and (loop.number("tt.num_stages") or 0) > 1:
        for load in (each for each in inside if each.name in _LOADS and _is_large(each)):
            wanted[load] = [each for each in inside if load.results[0] in each.operands]
    return wanted


def _is_large(load: Operation) -> bool:
    return bool(load.blocks) and math.prod(load.blocks[-1].shape) >= _SMALLEST_TILE


def _is_short(loop: Operation) -> bool:
    """Two trips leave nothing to overlap."""
    bounds = [bound for value in loop.operands[:3] if (bound := value.constant) is not None]
    return loop.name == "scf.for" and len(bounds) == 3 and bounds[1] - bounds[0] <= 2 * bounds[2]


def _has_loading_warps(loop: Operation) -> bool:
    """Warp specialisation takes the pipeliner's place. Its regions print as `default` and `partition0`."""
    return any(
        "tt.warp_specialize" in each.text or each.name.startswith(("default", "partition"))
        for each in (loop, *loop.ancestors())
    )


def _loads_behind(values: Iterable[Value], loop: Operation) -> list[Operation]:
    """The nearest loads that they are computed from in the same trip, short of other products."""

    def onwards(value: Value) -> Iterable[Value]:
        definer = value.operation
        stops = definer.name in _LOADS or _PRODUCT.fullmatch(definer.name) or loop not in definer.ancestors()
        return () if stops else value.sources

    definers = (value.operation for value in reached(values, onwards))
    return [each for each in definers if each.name in _LOADS and loop in each.ancestors()]


def _stage(operation: Operation) -> int | None:
    stages = (each.number("loop.stage") for each in (operation, *operation.ancestors()) if not each.is_loop)
    return next((stage for stage in stages if stage is not None), None)


def _is_ahead(load: Operation, users: Iterable[Operation]) -> bool:
    own = _stage(load)
    return own is not None and any(own < (_stage(user) or 0) for user in users)


def _why(
    variant: Variant, text: Text, loop: Operation, load: Operation, users: list[Operation]
) -> Cause | None:
    """None where the loop is best left as it is."""
    is_amd, inside = variant.target.name.startswith("hip"), list(loop.walk())
    asked = loop.number("tt.num_stages")
    stages = variant.option_values["num_stages"] if asked is None else asked
    if stages <= 1:
        if is_amd and sum(bool(_PRODUCT.fullmatch(each.name)) for each in inside) > 1:
            return None  # AMD's own advice for attention.
        whose = "num_stages" if asked is None else "The num_stages of its tl.range"
        return Cause(
            f"{whose} is {stages}.", f"Raise it to {2 if is_amd else '2 or 3'}, if shared memory allows."
        )
    if loop.name == "scf.while":
        return Cause("Only a for loop can be.", "Write the loop with range or tl.range.", loop.line)
    if load.parent and load.parent is not loop:
        advice = "Load on every trip, with the condition as a mask."
        return Cause("It is inside an if.", advice, load.parent.line)
    if users and all(user.parent is not loop for user in users):
        advice = "Compute it on every trip, and let a mask or tl.where discard the result."
        return Cause("What uses it is inside an if.", advice, users[0].line)
    if any(value.declaration is not None for value in loop.body[-1].operands):
        return Cause(
            "The loop hands a value on unchanged, as `previous = current` does.",
            "Compute that value afresh on each trip, from the loop's counter.",
            loop.body[-1].line,
        )
    if narrow := _too_narrow(variant, load):
        return narrow
    if obstacle := next((each for each in inside if each.name in _OBSTACLES), None):
        what, advice = _OBSTACLES[obstacle.name]
        return Cause(f"The loop holds {what}.", advice, obstacle.line)
    if buffer := next((each for each in inside if _transposes_bytes(each, load, text)), None):
        return Cause(
            "The tensor cores take an 8-bit tile along the summed axis, and this one lies along the other.",
            "Store the array with the summed axis contiguous: for the right operand, column by column.",
            buffer.line,
        )
    if len(users) > 1:
        return Cause(
            f"It goes into {len(users)} products, and they must agree on its layout in shared memory.",
            'Load it once for each. Give one load eviction_policy="evict_first", or the two are merged.',
            users[-1].line,
        )
    return Cause(
        "The pipeliner passed it over, for no reason that the IR shows.",
        "Load it by hand one trip ahead: before the loop, and then at the end of each trip.",
    )


def _transposes_bytes(buffer: Operation, load: Operation, text: Text) -> bool:
    """Whether it takes the loaded tile into shared memory the other way round, a byte at a time."""
    if (
        buffer.name != "ttg.local_alloc"
        or buffer.operands != load.results
        or bits_of(buffer.blocks[0].element) > 8
    ):
        return False
    registers, shared = layouts_of(buffer, text.text)[:2]
    return "transposed" in shared and ("transposed = true" in shared) == ("order = [1, 0]" in registers)


def _too_narrow(variant: Variant, load: Operation) -> Cause | None:
    for operation, own in emitted(variant).items():
        if operation.position == load.position and not is_by_engine(operation) and usual_bits(own) < 32:
            (access,) = final_accesses(variant, [operation.line]).values()
            if access.bits < 32:
                why = f"It moves {access.bits} bits at a time, and the pipeliner takes none under 32."
                return Cause(
                    f"{why} {access.cause}", access.advice or "Load a larger tile, or use fewer warps."
                )
    return None
