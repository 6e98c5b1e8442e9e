"""After bufferisation: when a kernel's arguments may be read or written directly, instead of by a copy."""

from __future__ import annotations

from collections.abc import Sequence

from explorer.cpu import build, mlir, views
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number, all_of
from explorer.cpu.optimise.nests import Nest
from explorer.cpu.views import Window

VIEW = "memref.reinterpret_cast"  # All that the lowering reads or writes of an argument is through one.
_ALIASES = ("memref.subview", "memref.cast", "memref.expand_shape", "memref.collapse_shape")
_WITHOUT_EFFECTS = ("arith.", "math.", "memref.alloc", "memref.extract_", "scf.yield", VIEW, *_ALIASES)
_MAKING_POINTERS = ("llvm.inttoptr", "llvm.insertvalue", "llvm.mlir.", "builtin.unrealized_conversion_cast")
_NOT_WRITING = (*_WITHOUT_EFFECTS, *_MAKING_POINTERS, "scf.", "memref.load", "linalg.index", "linalg.yield")


def has_no_effect(op: ir.Operation) -> bool:
    return bool(op.name.startswith(_WITHOUT_EFFECTS))


def effect_before(op: ir.Operation) -> ir.Operation | None:
    """The last operation before `op`, in its block, that may touch memory."""
    ops = mlir.operations(op.block)
    return next((earlier for earlier in reversed(ops[: ops.index(op)]) if not has_no_effect(earlier)), None)


def padding_of(copy: ir.Operation, buffer: ir.Value) -> ir.Operation | None:
    """The fill of `buffer` that comes just before a masked load's copy."""
    op = effect_before(copy)
    return op if op and op.name == "linalg.fill" and op.operands[1] == buffer else None


def _is_local(buffer: ir.Value) -> bool:
    while alias := mlir.producer(buffer, *_ALIASES):
        buffer = alias.operands[0]
    return mlir.producer(buffer, "memref.alloc") is not None


def _written(op: ir.Operation) -> list[ir.Value] | None:
    """The buffers that `op` itself writes, or None if that is not known."""
    if op.name in ("memref.copy", "memref.store"):
        return [op.operands[1]]
    if op.name.startswith(_NOT_WRITING):
        return []
    if op.name.startswith("linalg.") and len(op.regions):
        return list(op.operands)[-len(mlir.terminator(mlir.body(op)).operands) :]
    return None


def _may_change_arguments(op: ir.Operation) -> bool:
    writes = map(_written, [op, *mlir.walk(op)] if len(op.regions) else [op])
    return any(buffers is None or not all(map(_is_local, buffers)) for buffers in writes)


def can_read_directly(load: ir.Operation, buffer: ir.Value, readers: Sequence[ir.Operation]) -> bool:
    """Whether memory still holds what `load` copied into `buffer` when the last of `readers` is done."""
    for reader in readers:
        is_reader = reader.name == "memref.load" or reader.name.startswith("linalg.")
        if not is_reader or buffer in (_written(reader) or ()):
            return False
    places = [mlir.ancestor_in(load.block, reader) for reader in readers]
    if not places or not all(place and load.is_before_in_block(place) for place in places):
        return False
    ops = mlir.operations(load.block)
    return not any(map(_may_change_arguments, ops[ops.index(load) + 1 : max(map(ops.index, places)) + 1]))


def sole_writer(store: ir.Operation, buffer: ir.Value, others: Sequence[ir.Operation]) -> Nest | None:
    """The elementwise operation that fills `buffer` just before `store`, if nothing else uses it."""
    last = effect_before(store)
    nest = Nest.of(last) if last and list(others) == [last] else None
    if nest and nest.is_elementwise and nest.outputs == [buffer] and not _may_change_arguments(nest.op):
        return nest
    return None


def _view_behind(buffer: ir.Value) -> ir.Operation | None:
    while op := mlir.producer(buffer, "arith.select", "memref.cast"):
        buffer = op.operands[op.name == "arith.select"]
    return mlir.producer(buffer, VIEW)


def _span(view: ir.Operation) -> tuple[Number, Number]:
    """The addresses from a view's lowest byte to just past its highest."""
    window, size = Window.of(view), build.bytes_of(view.result.type.element_type)
    low = high = Number(views.address_of(view.operands[0])) + Number.index(window.offsets[0]) * size
    for count, stride in zip(window.sizes, window.strides, strict=True):
        reach = (Number.index(count) - 1) * Number.index(stride) * size
        low, high = low + reach.min(0), high + reach.max(0)
    return low, high + size


def is_apart(target: ir.Value, inputs: Sequence[ir.Value], op: ir.Operation) -> Number:
    """A test, at run time, that the view `target` overlaps neither `inputs` nor what `op`'s body reads."""
    used = dict.fromkeys([*inputs, *(operand for inner in mlir.walk(op) for operand in inner.operands)])
    read = [_view_behind(x) for x in used if isinstance(x.type, ir.MemRefType) and not _is_local(x)]
    if not all(read):
        return Number(False, build.integer(1))
    low, high = _span(mlir.producer(target))
    return all_of((high <= other_low) | (other_high <= low) for other_low, other_high in map(_span, read))


def move_under(condition: Number, op: ir.Operation) -> None:
    """Makes `op` run only if `condition` holds."""
    with build.before(op), build.inside(build.create("scf.if", [condition.value], regions=2)):
        op.move_before(build.create("scf.yield"))
