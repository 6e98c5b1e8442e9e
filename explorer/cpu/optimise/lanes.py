"""Runs a one-dimensional block's operations over just the lanes that its mask keeps, straight on memory.

A row of 781 in a block of 1024 is then never padded or copied. Where the other lanes' results matter, a
second loop computes them from the load's `other` value, which LLVM evaluates once.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

from explorer.cpu import build, mlir, views
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number
from explorer.cpu.optimise import effects
from explorer.cpu.optimise.bounds import bounds_of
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
    count: build.Extent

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
            if is_prefix and is_plain and buffer.type.shape[0] >= _SHORTEST_BLOCK:
                yield cls(copy, view, part, buffer, window.sizes[0])

    def other_users(self, padding: ir.Operation | None = None) -> list[ir.Operation]:
        own = [op for op in (mlir.producer(self.part), padding) if op]
        return [user for user in mlir.users(self.buffer) if user not in own]


@dataclass(frozen=True)
class _Load:
    """`source` holds the first `count` elements, and the rest are `other`."""

    source: ir.Value
    count: build.Extent
    other: ir.Value


def _is_row(nest: Nest | None) -> bool:
    return nest is not None and len(nest.sizes) == 1 and all(dims in ((), (0,)) for dims in nest.dims)


def _rerun(
    nest: Nest, start: Number, count: Number, given: dict[ir.Value, ir.Value], known: dict[ir.Value, bool]
) -> None:
    """The nest over `count` lanes from `start`.

    `given` has what stands for some operands in those lanes, and `known` the results of some tests.
    """
    window = Window.dense([start.extent], [count.extent])
    operands = [
        given[operand] if operand in given else views.subview(operand, window) if dims else operand
        for operand, dims in zip(nest.operands, nest.dims, strict=True)
    ]
    dims = [(0,) if build.shape_of(operand.type) else () for operand in operands]

    def index_of(_: int) -> ir.Value:
        return (Number(build.loop_index(0)) + start).value

    if any(dims):
        inputs, outputs = operands[: nest.input_count], operands[nest.input_count :]
        build.generic(inputs, outputs, dims, lambda *elements: nest.compute(elements, index_of, known))
        return
    # A reduction of nothing but padding has no operand to take its length from.
    with build.loop(start.extent, nest.sizes[0]) as lane:
        results = nest.compute([build.at(operand, []) for operand in operands], lambda _: lane, known)
        for result, output in zip(results, nest.outputs, strict=True):
            build.put(result, output, [])


def _rerun_masked(
    nest: Nest, start: Number, stop: Number, loads: dict[ir.Value, _Load], target: ir.Value
) -> None:
    """The nest over the lanes that only some of its loads keep. `target` may stand for its output."""
    with build.loop(start.extent, stop.extent) as lane:

        def element(operand: ir.Value) -> ir.Value:
            if not (load := loads.get(operand)):
                return build.at(operand, [lane] * len(build.shape_of(operand.type)))
            is_kept = (Number(lane) < Number.index(load.count)).value
            return build.branch(
                is_kept, lambda: build.at(load.source, [lane]), lambda: load.other, to=load.other.type
            )

        results = nest.compute([element(operand) for operand in nest.operands], lambda _: lane)
        for result, output in zip(results, nest.outputs if target is None else [target], strict=True):
            build.put(result, output, [lane] * output.type.rank)


def _is_at_least(count: build.Extent, other: build.Extent) -> bool:
    """True only if that is plain to see. A copy's count is never negative.

    A mask's scalar part chooses between a count and 0.
    """
    if isinstance(count, int) != isinstance(other, int) or count != other:
        if isinstance(other, int):
            return other == 0 or (isinstance(count, int) and count >= other)
        choice = mlir.producer(other, "arith.select")
        return choice is not None and all(
            _is_at_least(count, build.as_extent(x)) for x in list(choice.operands)[1:]
        )
    return True


def _split(nest: Nest, loads: dict[ir.Value, _Load], store: _Prefix | None) -> None:
    counts = list(
        dict.fromkeys([*([store.count] if store else []), *(load.count for load in loads.values())])
    )
    with ir.InsertionPoint(store.copy if store else nest.op), nest.op.location:
        least = next((a for a in counts if all(_is_at_least(b, a) for b in counts)), None)
        low = reduce(Number.min, map(Number.index, counts)) if least is None else Number.index(least)
        high = reduce(Number.max, map(Number.index, counts[:1] if store else counts))

        def first_lanes(buffer: ir.Value, count: build.Extent) -> ir.Value:
            is_least = least is not None and _is_at_least(least, count) and type(least) is type(count)
            return buffer if is_least else views.subview(buffer, Window.dense([0], [low.extent]))

        direct, target = {buffer: first_lanes(x.source, x.count) for buffer, x in loads.items()}, None
        if store:
            inputs = [loads[x].source if x in loads else x for x in nest.inputs]
            apart = effects.is_apart(store.view, inputs, nest.op)
            target = views.either(apart.value, store.view, store.part)
            direct[store.buffer] = first_lanes(target, store.count)
        bounds = bounds_of(nest)
        holding = {x.test: True for x in bounds if any(_is_at_least(x.count, count) for count in counts)}
        _rerun(nest, low.like(0), low, direct, holding)
        if len(counts) > 1 and not (store and all(_is_at_least(count, store.count) for count in counts)):
            _rerun_masked(nest, low, high, loads, target)
        if store:
            effects.move_under(~apart, store.copy)
        else:
            failing = {x.test: False for x in bounds if any(_is_at_least(count, x.count) for count in counts)}
            paddings = {buffer: x.other for buffer, x in loads.items()}
            _rerun(nest, high, nest.sizes[0] - high, paddings, failing)
    nest.op.erase()


def skip_masked_lanes(module: ir.Module) -> None:
    loads: dict[ir.Value, _Load] = {}
    copies: list[tuple[Number, ir.Operation, ir.Operation]] = []
    for load in _Prefix.find(module, view_operand=0):
        if padding := effects.padding_of(load.copy, load.buffer):
            readers = load.other_users(padding)
            test = effects.stays_unchanged(load.copy, load.view, load.buffer, readers)
            if test and all(_is_row(Nest.of(reader)) for reader in readers):
                with build.before(load.copy):
                    unchanged = test()
                    source = views.either(unchanged.value, load.view, load.part)
                    copies.append((~unchanged, load.copy, padding))
                loads[load.buffer] = _Load(source, load.count, padding.operands[0])
    stores = {
        store.buffer: store
        for store in _Prefix.find(module, view_operand=1)
        if effects.sole_writer(store.copy, store.buffer, store.other_users())
    }
    paddings = {padding for *_, padding in copies}
    for nest in [Nest.of(op) for op in mlir.walk(module) if op not in paddings]:
        if nest and _is_row(nest):
            read = {x: loads[x] for x in nest.inputs if x in loads}
            if read or nest.outputs[0] in stores:
                _split(nest, read, stores.get(nest.outputs[0]))
    for is_needed, copy, padding in copies:
        padding.erase()
        effects.move_under(is_needed, copy)
