"""Runs a one-dimensional block's operations over just the lanes that its mask keeps, straight on memory.

A row of 781 in a block of 1024 is then never padded or copied. Where the other lanes' results matter, a
second loop computes them from the load's `other` value, which LLVM evaluates once.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from explorer.cpu import build, mlir, views
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number
from explorer.cpu.optimise import effects
from explorer.cpu.optimise.nests import Nest
from explorer.cpu.views import Window

_SHORTEST_BLOCK = 128  # Below it, a loop of unknown length costs more than the padding does.


@dataclass(frozen=True)
class _Prefix:
    """A copy between memory and `part`, the first `count` elements of `buffer`."""

    copy: ir.Operation
    view: ir.Value
    part: ir.Value
    buffer: ir.Value
    count: ir.Value

    @classmethod
    def find(cls, module: ir.Module, view_operand: int) -> Iterator[_Prefix]:
        for copy in mlir.walk(module, "memref.copy"):
            view, part = copy.operands[view_operand], copy.operands[1 - view_operand]
            subview = mlir.producer(part, "memref.subview")
            if not subview or not mlir.producer(view, effects.VIEW) or views.strides_of(view) != [1]:
                continue
            buffer, window = subview.operands[0], Window.of(subview)
            allocation = mlir.producer(buffer, "memref.alloc")
            is_prefix = (
                isinstance(window.offsets[0], int) and window.offsets[0] == 0 and buffer.type.rank == 1
            )
            is_plain = allocation and allocation.block == copy.block and len(mlir.users(part)) == 1
            if (
                is_prefix
                and is_plain
                and buffer.type.shape[0] >= _SHORTEST_BLOCK
                and not view.type.has_static_shape
            ):
                yield cls(copy, view, part, buffer, window.sizes[0])

    def other_users(self, padding: ir.Operation | None = None) -> list[ir.Operation]:
        own = [op for op in (mlir.producer(self.part), padding) if op]
        return [user for user in mlir.users(self.buffer) if user not in own]


def _is_row(nest: Nest | None) -> bool:
    return nest is not None and len(nest.sizes) == 1 and all(dims in ((), (0,)) for dims in nest.dims)


def _rerun(nest: Nest, start: Number, count: Number, given: dict[ir.Value, ir.Value]) -> None:
    """The nest over `count` lanes from `start`. `given` has what stands for some operands in those lanes."""
    window = Window.dense([start.extent], [count.extent])
    operands = [
        given[operand] if operand in given else views.subview(operand, window) if dims else operand
        for operand, dims in zip(nest.operands, nest.dims, strict=True)
    ]
    dims = [(0,) if build.shape_of(operand.type) else () for operand in operands]

    def index_of(_: int) -> ir.Value:
        return (Number(build.emit("linalg.index", to=build.index(), dim=0)) + start).value

    if any(dims):
        inputs, outputs = operands[: nest.input_count], operands[nest.input_count :]
        build.generic(inputs, outputs, dims, lambda *elements: nest.compute(elements, index_of))
        return
    # A reduction of nothing but padding has no operand to take its length from.
    with build.loop(start.extent, nest.sizes[0]) as lane:
        results = nest.compute([build.at(operand, []) for operand in operands], lambda _: lane)
        for result, output in zip(results, nest.outputs, strict=True):
            build.put(result, output, [])


def _split(nest: Nest, loads: Sequence[tuple[_Prefix, ir.Value]], store: _Prefix | None) -> None:
    count = Number(store.count if store else loads[0][0].count)
    loads = [(load, other) for load, other in loads if load.count == count.value]
    direct = {load.buffer: load.view for load, _ in loads}
    with ir.InsertionPoint(store.copy if store else nest.op), nest.op.location:
        if store:
            apart = effects.is_apart(store.view, [direct.get(x, x) for x in nest.inputs], nest.op)
            direct[store.buffer] = views.either(apart.value, store.view, store.part)
        _rerun(nest, count.like(0), count, direct)
        if store:
            effects.move_under(~apart, store.copy)
        else:
            _rerun(nest, count, nest.sizes[0] - count, {load.buffer: other for load, other in loads})
    nest.op.erase()


def skip_masked_lanes(module: ir.Module) -> None:
    loads: dict[ir.Value, tuple[_Prefix, ir.Operation]] = {}
    for load in _Prefix.find(module, view_operand=0):
        if padding := effects.padding_of(load.copy, load.buffer):
            readers = load.other_users(padding)
            if effects.can_read_directly(load.copy, load.buffer, readers) and all(
                _is_row(Nest.of(r)) for r in readers
            ):
                loads[load.buffer] = load, padding
    stores = {
        store.buffer: store
        for store in _Prefix.find(module, view_operand=1)
        if effects.sole_writer(store.copy, store.buffer, store.other_users())
    }
    for nest in [Nest.of(op) for op in mlir.walk(module)]:
        if nest and _is_row(nest):
            read = [(loads[x][0], loads[x][1].operands[0]) for x in nest.inputs if x in loads]
            if read or nest.outputs[0] in stores:
                _split(nest, read, stores.get(nest.outputs[0]))
    for load, padding in loads.values():
        if not load.other_users(padding):
            padding.erase()
            load.copy.erase()
