"""Saves the copies between a kernel's arguments and its buffers, for blocks that the mask leaves whole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from explorer.cpu import build, mlir, views
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number, all_of
from explorer.cpu.optimise.nests import MATMULS, Nest
from explorer.cpu.views import Window

_VIEW = "memref.reinterpret_cast"
_ALIASES = ("memref.subview", "memref.cast", "memref.expand_shape", "memref.collapse_shape")
_WITHOUT_EFFECTS = ("arith.", "math.", "memref.alloc", "memref.extract_", "scf.yield", _VIEW, *_ALIASES)
_NOT_WRITING = (*_WITHOUT_EFFECTS, "scf.", "memref.load", "linalg.index", "linalg.yield")
_NOT_WRITING += ("llvm.inttoptr", "llvm.insertvalue", "llvm.mlir.", "builtin.unrealized_conversion_cast")


def _padding_before(copy: ir.Operation, buffer: ir.Value) -> ir.Operation | None:
    """The fill of `buffer` that comes just before `copy`."""
    earlier = mlir.operations(copy.block)
    for op in reversed(earlier[: earlier.index(copy)]):
        if not op.name.startswith(_WITHOUT_EFFECTS):
            return op if op.name == "linalg.fill" and op.operands[1] == buffer else None
    return None


def split_whole_blocks(module: ir.Module) -> None:
    """Gives a masked copy a second version, of known size and with no padding, for when nothing is masked."""
    for copy in mlir.walk(module, "memref.copy"):
        is_load = mlir.producer(copy.operands[0], _VIEW) is not None
        memory, local = list(copy.operands)[:: 1 if is_load else -1]
        view, part = mlir.producer(memory, _VIEW), mlir.producer(local, "memref.subview")
        if view is None or part is None or memory.type.has_static_shape:
            continue
        buffer, window = part.operands[0], Window.of(view)
        if not buffer.type.has_static_shape or buffer.type.rank != memory.type.rank:
            continue
        padding = _padding_before(copy, buffer) if is_load else None
        with build.before(copy):
            sizes = zip(window.sizes, buffer.type.shape, strict=True)
            is_whole = all_of(Number.index(count).equals(size) for count, size in sizes)
            choice = build.create("scf.if", [is_whole.value], regions=2)
            with build.inside(choice):
                whole = views.reinterpreted(view.operands[0], window._replace(sizes=buffer.type.shape))
                build.create("memref.copy", [whole, buffer][:: 1 if is_load else -1])
                build.create("scf.yield")
            with build.inside(choice, region=1):
                end = build.create("scf.yield")
        own = [op for op in (view, part) if len(mlir.users(op.result)) == 1]
        for op in filter(None, (padding, *own, copy)):
            op.move_before(end)


@dataclass(frozen=True)
class _Transfer:
    """A copy between a whole buffer and memory. `outer` is the copy, or the `scf.if`s that choose it."""

    copy: ir.Operation
    outer: ir.Operation
    view: ir.Value
    buffer: ir.Value

    @classmethod
    def find(cls, module: ir.Module, view_operand: int) -> Iterator[_Transfer]:
        for copy in mlir.walk(module, "memref.copy"):
            view, buffer = copy.operands[view_operand], copy.operands[1 - view_operand]
            allocation = mlir.producer(buffer, "memref.alloc")
            if allocation and mlir.producer(view, _VIEW) and views.strides_of(view)[-1:] == [1]:
                outer = copy
                while outer.block != allocation.block and _is_all_of_a_then(outer):
                    outer = outer.parent
                if outer.block == allocation.block and view.type.has_static_shape:
                    yield cls(copy, outer, view, buffer)

    def other_users(self) -> list[ir.Operation]:
        own = [self.outer, *mlir.walk(self.outer)]
        return [user for user in mlir.users(self.buffer) if user not in own]

    def hoist_condition(self) -> Number:
        """Whether the copy runs. Moves that, and the view, to where they can be used before `outer`."""
        conditions, op = [], self.copy
        while op != self.outer:
            earlier = mlir.operations(op.block)
            for scalar in earlier[: earlier.index(op)]:
                scalar.move_before(op.parent)
            op = op.parent
            conditions.append(Number(op.operands[0]))
        return all_of(conditions)

    def choose(self, condition: Number) -> ir.Value:
        """The memory itself if `condition` holds, else the buffer."""
        if condition.known:
            return self.view
        pairs = zip(views.strides_of(self.view), views.strides_of(self.buffer), strict=True)
        strides = [a if a == b else build.DYNAMIC for a, b in pairs]
        type_ = views.strided_type(self.buffer.type.shape, strides, self.buffer.type.element_type)
        options = (build.emit("memref.cast", value, to=type_) for value in (self.view, self.buffer))
        return build.emit("arith.select", condition.value, *options, to=type_)


def _is_all_of_a_then(op: ir.Operation) -> bool:
    in_then = op.parent.name == "scf.if" and op.block == mlir.body(op.parent)
    return in_then and all(other == op or other.name.startswith(_WITHOUT_EFFECTS) for other in mlir.operations(op.block))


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


def _can_read_in_place(load: _Transfer, reader: ir.Operation) -> bool:
    if reader.name in MATMULS and reader.operands[1] == load.buffer:
        # It is read once for every few rows. Rows far apart in memory would evict one another meanwhile.
        if views.strides_of(load.view) != views.strides_of(load.buffer):
            return False
    is_reader = reader.name == "memref.load" or reader.name.startswith("linalg.")
    return is_reader and load.buffer not in (_written(reader) or ())


def load_in_place(module: ir.Module) -> None:
    """Reads a block straight from the argument, if nothing can change it before its last use."""
    for load in _Transfer.find(module, view_operand=0):
        readers, ops = load.other_users(), mlir.operations(load.outer.block)
        places = [mlir.ancestor_in(load.outer.block, reader) for reader in readers]
        if not readers or not all(places) or not all(_can_read_in_place(load, reader) for reader in readers):
            continue
        start, positions = ops.index(load.outer), [ops.index(place) for place in places]
        if min(positions) < start or any(map(_may_change_arguments, ops[start + 1 : max(positions) + 1])):
            continue
        with build.before(load.outer):
            source = load.choose(load.hoist_condition())
        for reader in readers:
            reader.replace_uses_of_with(load.buffer, source)
        load.copy.erase()


def _view_behind(buffer: ir.Value) -> ir.Operation | None:
    while op := mlir.producer(buffer, "arith.select", "memref.cast"):
        buffer = op.operands[op.name == "arith.select"]
    return mlir.producer(buffer, _VIEW)


def _span(view: ir.Operation) -> tuple[Number, Number]:
    """The addresses from a view's lowest byte to just past its highest."""
    window, size = Window.of(view), build.bytes_of(view.result.type.element_type)
    low = high = Number(views.address_of(view.operands[0])) + Number.index(window.offsets[0]) * size
    for count, stride in zip(window.sizes, window.strides, strict=True):
        reach = (Number.index(count) - 1) * Number.index(stride) * size
        low, high = low + reach.min(0), high + reach.max(0)
    return low, high + size


def store_in_place(module: ir.Module) -> None:
    """Computes a block straight into the argument, unless that overlaps what the computation reads."""
    for store in _Transfer.find(module, view_operand=1):
        others, ops = store.other_users(), mlir.operations(store.outer.block)
        nest = Nest.of(others[0]) if len(others) == 1 and others[0] in ops else None
        if nest is None or not nest.is_elementwise or nest.outputs != [store.buffer]:
            continue
        start, stop = ops.index(nest.op), ops.index(store.outer)
        used = [*nest.inputs, *(operand for op in mlir.walk(nest.op) for operand in op.operands)]
        read = [_view_behind(x) for x in used if isinstance(x.type, ir.MemRefType) and not _is_local(x)]
        is_next = start < stop and all(op.name.startswith(_WITHOUT_EFFECTS) for op in ops[start + 1 : stop])
        if not is_next or not all(read) or _may_change_arguments(nest.op):
            continue
        with build.before(store.outer):
            direct = store.hoist_condition()
            low, high = _span(mlir.producer(store.view))
            for other_low, other_high in map(_span, dict.fromkeys(read)):
                direct &= (high <= other_low) | (other_high <= low)
            nest.op.operands[nest.input_count] = store.choose(direct)
            fallback = build.create("scf.if", [(~direct).value], regions=2)
            with build.inside(fallback):
                end = build.create("scf.yield")
        nest.op.move_before(fallback)
        store.outer.move_before(end)
