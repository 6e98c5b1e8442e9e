"""On the CPU: loads and stores that go one element at a time, and the operation that made them irregular."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from explorer.investigations.accesses import integer_arguments
from explorer.investigations.explain.cpu_work import Work, fallback_of
from explorer.investigations.explain.finding import Cause, Finding
from explorer.ir.dataflow import reached
from explorer.ir.operations import Operation, read_operations
from explorer.running.worker import ask
from explorer.variants.variant import Variant

if TYPE_CHECKING:
    from explorer.cpu.mlir import ir

_ACCESSES = ("tt.load", "tt.store")
_ROWS = "Give each axis a tl.arange of its own, as in `base + rows[:, None] * stride + columns[None, :]`"
_GATHER = Cause(
    "Its offsets come from memory.",
    "If they pick whole rows, use `base + ids[:, None] * stride + columns[None, :]`, with 8 columns or more.",
)
_WRAPPED = Cause("A `%` or `//` may break its offsets into pieces.", f"{_ROWS}, and mask what is left over.")
_CLAMPED = Cause(
    "Its offsets are clamped or selected.", "Leave them as they are, and mask those out of range."
)
_BY_OPERATION = {
    **dict.fromkeys(("tt.load", "strided.load", "strided.load_rows"), _GATHER),
    **dict.fromkeys(("arith.remsi", "arith.remui", "arith.divsi", "arith.divui"), _WRAPPED),
    **dict.fromkeys(("arith.select", "arith.minsi", "arith.maxsi"), _CLAMPED),
    "carried": Cause(
        "A loop or a branch hands on its pointers, and does not move them all by one scalar.",
        "Compute them afresh where they are used, from the loop's counter.",
    ),
    "narrow": Cause("Its offsets have fewer than 32 bits, so they may wrap.", "Compute them as tl.int32."),
    "volatile": Cause(
        "It is volatile.", "Leave out volatile=True, unless another program writes this memory."
    ),
    "pointers": Cause("Its elements are pointers.", "Load them as integers, and cast those."),
}
_MASK = Cause(
    "Its mask is not a box.",
    "Mask it with bounds alone, such as `(rows < M)[:, None] & (columns < N)[None, :]`, "
    "and apply any other condition with tl.where.",
)
_ATOMIC = Cause(
    "Each is a locked instruction of its own.",
    "Let each program store to a part of its own, and combine the parts in a second launch.",
)


def findings(variant: Variant) -> Iterator[Finding]:
    work = Work(variant)
    left = [each for each in work.operations if each.name in _ACCESSES and work.share(each)]
    causes = dict.fromkeys(left, Cause(f"{work.step.id} is off.", "Switch it back on."))
    if left and work.step.enabled:
        accesses = [each for each in read_operations(work.text.text) if each.name in _ACCESSES]
        found = dict(zip(accesses, ask(why_irregular, work.text.text), strict=True))
        causes = {each: found[each] for each in left}
    causes |= {each: _ATOMIC for each in work.operations if "atomic" in each.name and work.share(each)}
    causes |= dict(_failing_guards(work, integer_arguments(variant)))
    for access, cause in causes.items():
        noun = "atomic" if "atomic" in access.name else access.name.partition(".")[2]
        message = f"This {noun} goes one element at a time, not as a block. {cause.why}"
        evidence, cost = (work.text.evidence(access.line),), 1 + 3 * work.share(access)
        yield Finding("scalar-access", work.text.place(access.line), message, cause.advice, cost, evidence)


def _failing_guards(work: Work, arguments: Mapping[str, int]) -> Iterator[tuple[Operation, Cause]]:
    """Block accesses that hold only while `offsets % n` does not wrap, where this launch's n is too small."""
    for access in (each for each in work.operations if "by_rows" not in each.text and work.share(each)):
        behind = reached(fallback_of(access), lambda value: value.sources)
        for division in (
            value.operation for value in behind if _BY_OPERATION.get(value.operation.name) is _WRAPPED
        ):
            if division.blocks and (divisor := division.operands[1].repeated).operation.name == "tt.func":
                name, span = divisor.name[1:], max(division.blocks[0].shape)
                if arguments.get(name, span) < span:
                    why = f"`{name}` is {arguments[name]:,}, so dividing by it breaks up a block of {span:,}."
                    yield access, Cause(why, _WRAPPED.advice)


def why_irregular(text: str) -> list[Cause]:
    """In the worker: for each load and store, where the pass's own analysis gives up."""
    from explorer.cpu import build, mlir

    causes = []
    with mlir.opened(text) as module:
        for op in mlir.walk(module, *_ACCESSES):
            with build.before(op):
                culprit = _culprit(op)
            other = Cause(f"Its offsets are not evenly spaced, after {culprit}.", f"{_ROWS}.")
            causes.append(_MASK if culprit is None else _BY_OPERATION.get(culprit, other))
    return causes


def _culprit(op: ir.Operation) -> str | None:
    """A key of `_BY_OPERATION`, or another operation's name. None if the addresses are regular."""
    from explorer.cpu import build, mlir
    from explorer.cpu.addressing.linear import UNDESCRIBED, Analysis
    from explorer.cpu.addressing.rows import row_stride
    from explorer.cpu.lowering.types import is_pointer

    analysis, tensor = Analysis(), op.operands[0]

    def is_irregular(value: ir.Value, by_rows: bool = False) -> bool:
        try:
            if by_rows:
                row_stride(analysis, value)
            elif build.shape_of(value.type):
                (analysis.pointers if is_pointer(value.type) else analysis.integers)(value)
        except UNDESCRIBED:
            return True
        return False

    if "isVolatile" in op.attributes and op.attributes["isVolatile"].value:
        return "volatile"
    if is_pointer((op.result if op.name == "tt.load" else op.operands[1]).type):
        return "pointers"
    shape = build.shape_of(tensor.type)
    has_rows = len(shape) > 1 and shape[-1] >= 8
    if not is_irregular(tensor) or (has_rows and not is_irregular(tensor, by_rows=True)):
        return None
    while (producer := mlir.producer(tensor)) and not producer.name.startswith("scf."):
        if producer.name in _BY_OPERATION:
            return producer.name
        same = (each for each in producer.operands if not build.is_float(build.element_of(each.type)))
        deeper = sorted(filter(is_irregular, same), key=lambda each: not is_irregular(each, has_rows))
        if not deeper:
            is_narrow = not is_pointer(tensor.type) and build.bits_of(tensor.type.element_type) < 32
            return "narrow" if is_narrow else producer.name
        tensor = deeper[0]
    return "carried"
