"""Operations that make or rearrange tensors without computing on their elements."""

from __future__ import annotations

import math
from collections.abc import Sequence

from explorer.cpu import build, views
from explorer.cpu.lowering.driver import TritonOp, rule
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number
from explorer.cpu.views import Window


def _grouping(fine: Sequence[int], coarse: Sequence[int]) -> ir.Attribute | None:
    """Which neighbouring dimensions of `fine` make up each of `coarse`, if they can."""
    groups: list[list[int]] = []
    dim = 0
    for size in coarse:
        groups.append([])
        while dim < len(fine) and (not groups[-1] or math.prod(fine[d] for d in groups[-1]) < size):
            groups[-1].append(dim)
            dim += 1
        if not groups[-1] or math.prod(fine[d] for d in groups[-1]) != size:
            return None
    if groups:
        groups[-1] += range(dim, len(fine))
    return ir.Attribute.parse(str(groups))


def reshaped(source: ir.Value, shape: Sequence[int]) -> ir.Value:
    before, type_ = build.shape_of(source.type), build.tensor_type(shape, source.type.element_type)
    if before == tuple(shape):
        return source
    if len(before) > len(shape) and (groups := _grouping(before, shape)) is not None:
        return build.emit("tensor.collapse_shape", source, to=type_, reassociation=groups)
    if len(before) < len(shape) and (groups := _grouping(shape, before)) is not None:
        sizes = build.i64s(shape)
        return build.emit(
            "tensor.expand_shape", source, to=type_, reassociation=groups, static_output_shape=sizes
        )
    return reshaped(reshaped(source, [math.prod(shape)]), shape)


def transposed(source: ir.Value, order: Sequence[int]) -> ir.Value:
    target = build.empty([source.type.shape[dim] for dim in order], source.type.element_type)
    return build.moved("linalg.transpose", source, target, permutation=build.i64s(order))


@rule("tt.make_range")
def make_range(op: TritonOp) -> ir.Value:
    return build.tabulated(op.type, lambda at: (Number(at[0]).to(op.element) + op.get("start")).value)


@rule("tt.splat")
def splat(op: TritonOp, scalar: ir.Value) -> ir.Value:
    return build.filled(scalar, op.shape)


@rule("tt.unsplat")
def unsplat(op: TritonOp, source: ir.Value) -> ir.Value:
    return build.at(source, [build.as_value(0)] * source.type.rank)


@rule("tt.reshape", "tt.expand_dims")
def reshape(op: TritonOp, source: ir.Value) -> ir.Value:
    return reshaped(source, op.shape)


@rule("tt.broadcast")
def broadcast(op: TritonOp, source: ir.Value) -> ir.Value:
    added = [dim for dim, size in enumerate(source.type.shape) if size != op.shape[dim]]
    if not added:
        return source
    kept = reshaped(source, [size for dim, size in enumerate(op.shape) if dim not in added])
    return build.moved(
        "linalg.broadcast", kept, build.empty(op.shape, op.element), dimensions=build.i64s(added)
    )


@rule("tt.trans")
def transpose(op: TritonOp, source: ir.Value) -> ir.Value:
    return transposed(source, op.ints("order"))


@rule("tt.cat")
def concatenate(op: TritonOp, *parts: ir.Value) -> ir.Value:
    whole, start = build.empty(op.shape, op.element), 0
    for part in parts:
        shape = part.type.shape
        whole = views.inserted(part, whole, Window.dense([start] + [0] * (len(shape) - 1), shape))
        start += shape[0]
    return whole


def _side(shape: Sequence[int], side: int) -> Window:
    return Window.dense([0] * len(shape) + [side], [*shape, 1])


@rule("tt.join")
def join(op: TritonOp, *sides: ir.Value) -> ir.Value:
    whole = build.empty(op.shape, op.element)
    for side, part in enumerate(sides):
        whole = views.inserted(part, whole, _side(op.shape[:-1], side))
    return whole


@rule("tt.split")
def split(op: TritonOp, source: ir.Value) -> list[ir.Value]:
    # Copied, so that every buffer that a loop carries or a call takes is contiguous.
    sides = (views.sliced(source, _side(op.shape, side), op.shape) for side in (0, 1))
    return [build.moved("linalg.copy", side, build.empty(op.shape, op.element)) for side in sides]


@rule("tt.gather")
def gather(op: TritonOp, source: ir.Value, choices: ir.Value) -> ir.Value:
    axis = op.get("axis")

    def chosen(at: list[ir.Value]) -> ir.Value:
        # An index out of range is undefined on a GPU. Here it must not read the stack.
        choice = Number(build.at(choices, at)).to(build.index(), signed=False)
        at[axis] = choice.apply("arith.minui", source.type.shape[axis] - 1).value
        return build.at(source, at)

    return build.tabulated(op.type, chosen)
