"""Upstream MLIR: reading, walking and printing modules. The one place that imports the bindings."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from torch_mlir import ir
from torch_mlir._mlir_libs._mlirDialectsLinalg import get_indexing_maps
from torch_mlir.passmanager import PassManager

from explorer.ir.languages.base import unescape
from explorer.pipeline import InvalidIR, Place, StepError

__all__ = ["ir"]

# A context takes 20 ms to make, so it is reused. It never frees an attribute, so not for ever.
_USES_PER_CONTEXT = 500
# loc("kernels/softmax.py":14:8)
_FILE_AND_LINE = re.compile(r'"([^"]*)":(\d+):\d+')
_PARSED_TEXT = "-"
_HIDING_LOCATIONS = ("linalg.", "scf.", "affine.")


class _Shared:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.context: ir.Context = None
        self.uses = 0

    def take(self) -> ir.Context:
        if self.uses % _USES_PER_CONTEXT == 0:
            self.context = ir.Context()
            self.context.allow_unregistered_dialects = True
            self.context.enable_multithreading(False)  # A thread pool would not survive a fork.
        self.uses += 1
        return self.context


_shared = _Shared()
os.register_at_fork(
    before=_shared.lock.acquire,
    after_in_parent=_shared.lock.release,
    after_in_child=_shared.__init__,  # type: ignore[misc]
)


@contextmanager
def opened(text: str) -> Iterator[ir.Module]:
    """The parsed module, with its context entered. MLIR's errors become StepErrors."""
    with _shared.lock, _shared.take(), ir.Location.unknown():
        try:
            module = ir.Module.parse(text)
            if any(dialect in text for dialect in _HIDING_LOCATIONS):
                _locate_unprinted(module)
            yield module
        except ir.MLIRError as error:
            raise _readable(error) from None


def _locate_unprinted(module: ir.Module) -> None:
    """A loop's counter, a bare `yield` and `linalg.add`'s body print no location, so take their owner's."""
    owners = (op for op in walk(module) if len(op.regions) and op.name.startswith(_HIDING_LOCATIONS))
    for op in owners:
        for block in blocks(op):
            for argument in block.arguments:
                argument.set_location(op.location)
            end = terminator(block)
            if _place(end.location)[0] in ("", _PARSED_TEXT):
                for inner in operations(block) if op.name.startswith("linalg.") else [end]:
                    inner.location = op.location


def _readable(error: ir.MLIRError) -> StepError:
    if not error.error_diagnostics:
        return StepError(error.message)
    first = error.error_diagnostics[0]
    file, line = _place(first.location)
    message = first.message[:600]
    if file == _PARSED_TEXT:
        return InvalidIR(message, line or 1)
    return StepError(f"{message} ({where(first.location)})" if line else message, line)


def printed(module: ir.Module) -> str:
    return str(module.operation.get_asm(enable_debug_info=True, use_name_loc_as_prefix=True))


def pass_manager(pipeline: str) -> PassManager:
    """Like `mlir-opt`, this takes a pass that runs on functions as it is, without `func.func(…)`."""
    if pipeline.startswith("builtin.module("):
        return PassManager.parse(pipeline)
    try:
        return PassManager.parse(f"builtin.module({pipeline})")
    except ValueError as error:
        if "restricted to 'func.func'" not in str(error):
            raise
        return PassManager.parse(f"builtin.module(func.func({pipeline}))")


def translated(module: ir.Module) -> str:
    """LLVM IR. This crashes unless every operation is in the LLVM dialect."""
    from torch_mlir.dialects.llvm import translate_module_to_llvmir

    return str(translate_module_to_llvmir(module.operation))


def indexing_maps(op: ir.Operation) -> list[ir.AffineMap]:
    """For any linalg operation, named ones too."""
    return [attribute.value for attribute in get_indexing_maps(op)]


def walk(root: ir.Module | ir.Operation, *names: str) -> list[ir.Operation]:
    """The operations inside `root`, inner before outer; with `names`, only those."""
    found = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        if not names or op.name in names:
            found.append(op)
        return ir.WalkResult.ADVANCE

    root.operation.walk(visit)
    return found[:-1] if not names or root.operation.name in names else found


def with_inner(op: ir.Operation) -> list[ir.Operation]:
    """The operation, and then those inside it."""
    return [op, *walk(op)] if len(op.regions) else [op]


def blocks(op: ir.Operation) -> list[ir.Block]:
    return [block for region in op.regions for block in region.blocks]


def region_arguments(op: ir.Operation) -> list[ir.Value]:
    return [argument for block in blocks(op) for argument in block.arguments]


def operations(block: ir.Block) -> list[ir.Operation]:
    return [view.operation for view in block.operations]


def between(first: ir.Operation, last: ir.Operation) -> Iterator[ir.Operation]:
    """The operations of a block after `first`, up to and with `last`."""
    while first != last:
        first = ir.InsertionPoint.after(first).ref_operation.operation
        yield first


def body(op: ir.Operation, region: int = 0) -> ir.Block:
    return op.regions[region].blocks[0]


def terminator(block: ir.Block) -> ir.Operation:
    return block.operations[len(block.operations) - 1].operation


def sole_operation(block: ir.Block) -> str | None:
    """The name of the one operation by which a block combines its two arguments, if it does only that."""
    *steps, end = operations(block)
    if len(steps) == 1 and len(block.arguments) == 2 and list(end.operands) == list(steps[0].results):
        return steps[0].name if set(steps[0].operands) == set(block.arguments) else None
    return None


def producer(value: ir.Value, *names: str) -> ir.Operation | None:
    """The operation that defines `value`; with `names`, only if it is one of them."""
    owner = value.owner
    if isinstance(owner, ir.Block) or (names and owner.operation.name not in names):
        return None
    return owner.operation


def users(value: ir.Value) -> list[ir.Operation]:
    return [use.owner.operation for use in value.uses]


def is_unused(op: ir.Operation) -> bool:
    return not any(True for result in op.results for _ in result.uses)


def ancestor_in(block: ir.Block, op: ir.Operation | None) -> ir.Operation | None:
    """The operation of `block` that is, or holds, `op`."""
    while op is not None and op.parent is not None:
        if op.block == block:
            return op
        op = op.parent
    return None


def replace(op: ir.Operation, *values: ir.Value) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def _place(location: ir.Location) -> tuple[str, int | None]:
    # A call site lists the callee first. Triton's own library is no place that a user can change.
    places = _FILE_AND_LINE.findall(str(location))
    own = [place for place in places if "/triton/language/" not in place[0]] or places
    return (own[0][0], int(own[0][1])) if own else ("", None)


def line_of(location: ir.Location) -> int | None:
    file, line = _place(location)
    return None if file == _PARSED_TEXT else line


def python_place(location: ir.Location) -> Place | None:
    file, line = _place(location)
    return Place(os.path.basename(unescape(file)), line) if line and file != _PARSED_TEXT else None


def where(location: ir.Location) -> str:
    """Such as `softmax.py:14`."""
    if place := python_place(location):
        return f"{place.file}:{place.line}"
    file, line = _place(location)
    return f"line {line} of the IR" if file == _PARSED_TEXT else "no Python line"


def call_location() -> ir.Location:
    """The current location, or line 0 if it has no line: LLVM refuses a call that has none."""
    has_line = _place(ir.Location.current)[1] is not None
    return ir.Location.current if has_line else ir.Location.file("", 0, 0)


def refusal(op: ir.Operation, reason: str) -> StepError:
    return StepError(f"{op.name} ({where(op.location)}) {reason}", line_of(op.location))
