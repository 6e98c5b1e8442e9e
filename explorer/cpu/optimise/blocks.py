"""Saves the copies between a kernel's arguments and its buffers, for blocks that the mask leaves whole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from explorer.cpu import build, mlir, views
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number, all_of
from explorer.cpu.optimise import effects
from explorer.cpu.optimise.nests import MATMULS
from explorer.cpu.views import Window


def split_whole_blocks(module: ir.Module) -> None:
    """Gives a masked copy a second version, of known size and with no padding, for when nothing is masked."""
    for copy in mlir.walk(module, "memref.copy"):
        is_load = mlir.producer(copy.operands[0], effects.VIEW) is not None
        memory, local = list(copy.operands)[:: 1 if is_load else -1]
        view, part = mlir.producer(memory, effects.VIEW), mlir.producer(local, "memref.subview")
        if view is None or part is None or memory.type.has_static_shape:
            continue
        buffer, window = part.operands[0], Window.of(view)
        is_shared = len(mlir.users(local)) > 1
        if not buffer.type.has_static_shape or buffer.type.rank != memory.type.rank or is_shared:
            continue
        padding = effects.padding_of(copy, buffer) if is_load else None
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
            if allocation and mlir.producer(view, effects.VIEW) and views.strides_of(view)[-1:] == [1]:
                outer = copy
                while outer.block != allocation.block and _is_all_of_a_then(outer):
                    outer = outer.parent
                if outer.block == allocation.block and view.type.has_static_shape:
                    yield cls(copy, outer, view, buffer)

    def other_users(self) -> list[ir.Operation]:
        own = mlir.with_inner(self.outer)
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


def _is_all_of_a_then(op: ir.Operation) -> bool:
    """An `scf.if` with results is no mere choice of a copy: it could not be skipped."""
    choice = op.parent
    in_then = choice.name == "scf.if" and not len(choice.results) and op.block == mlir.body(choice)
    return in_then and all(other == op or effects.has_no_effect(other) for other in mlir.operations(op.block))


def _is_better_copied(load: _Transfer, reader: ir.Operation) -> bool:
    """A product reads its right operand again for every few rows. Rows far apart would evict each other."""
    is_right_operand = reader.name in MATMULS and reader.operands[1] == load.buffer
    return is_right_operand and views.strides_of(load.view) != views.strides_of(load.buffer)


def load_in_place(module: ir.Module) -> None:
    """Reads a block straight from the argument, if nothing can change it before its last use."""
    for load in _Transfer.find(module, view_operand=0):
        readers = load.other_users()
        if any(_is_better_copied(load, reader) for reader in readers):
            continue
        if test := effects.stays_unchanged(load.outer, load.view, load.buffer, readers):
            with build.before(load.outer):
                is_whole, unchanged = load.hoist_condition(), test()
                source = views.either((is_whole & unchanged).value, load.view, load.buffer)
                effects.move_under(~unchanged, load.copy)
            for reader in readers:
                reader.replace_uses_of_with(load.buffer, source)


def store_in_place(module: ir.Module) -> None:
    """Computes a block straight into the argument, unless that overlaps what the computation reads."""
    for store in _Transfer.find(module, view_operand=1):
        if nest := effects.sole_writer(store.outer, store.buffer, store.other_users()):
            with build.before(store.outer):
                direct = store.hoist_condition() & effects.is_apart(store.view, nest.inputs, nest.op)
                nest.op.operands[nest.input_count] = views.either(direct.value, store.view, store.buffer)
                nest.op.move_before(store.outer)
                effects.move_under(~direct, store.outer)
