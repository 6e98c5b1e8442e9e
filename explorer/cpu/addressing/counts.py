"""Rewrites the mask of a `tl.where` as `lane < count` for each dimension, where the mask is such a box.

A load under the same mask copies just that many lanes, so later passes can tell that the mask holds in those
and fails in the rest. The pass works on TTIR in generic form.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial, reduce

from explorer.cpu import build, mlir
from explorer.cpu.addressing.linear import UNDESCRIBED, Analysis, Irregular
from explorer.cpu.addressing.scalars import is_elementwise
from explorer.cpu.addressing.unused import erase_unused
from explorer.cpu.mlir import ir
from explorer.cpu.number import INTEGER_PREDICATES, Number, all_of

_MOST_STEPS = 40  # Operations searched for a load.


def _is_below(count: Number, dim: int, shape: Sequence[int]) -> ir.Value:
    int32 = build.integer(32)
    attribute, type_ = partial(ir.IntegerAttr.get, int32), build.tensor_type(shape, int32)
    row = build.tensor_type([shape[dim]], int32)
    lanes = build.emit("tt.make_range", to=row, start=attribute(0), end=attribute(shape[dim]))
    for axis in (axis for axis in range(len(shape)) if axis != dim):
        wider = build.tensor_type([*lanes.type.shape[:axis], 1, *lanes.type.shape[axis:]], int32)
        lanes = build.emit("tt.expand_dims", lanes, to=wider, axis=attribute(axis))
    if lanes.type != type_:
        lanes = build.emit("tt.broadcast", lanes, to=type_)
    limit, less = build.emit("tt.splat", count.to(int32).value, to=type_), INTEGER_PREDICATES.index("slt")
    return build.emit(
        "arith.cmpi", lanes, limit, to=build.tensor_type(shape, build.integer(1)), predicate=less
    )


def _counted(mask: ir.Value) -> ir.Value:
    analysis, shape = Analysis(), mask.type.shape
    box = analysis.mask(mask)
    lows, highs = zip(*box.ranges, strict=True)
    if set(lows) != {None} or set(highs) == {None} or not all_of(analysis.guards).known:
        raise Irregular
    _, counts = box.within(shape)
    bounds = [_is_below(count, dim, shape) for dim, count in enumerate(counts) if count.known != shape[dim]]
    if not bounds:
        raise Irregular
    return reduce(partial(build.emit, "arith.andi"), bounds)


def _updates_a_total(choice: ir.Operation) -> bool:
    is_carried = mlir.producer(choice.operands[2]) is None
    return is_carried and any(user.name == "scf.yield" for user in mlir.users(choice.result))


def _follows_a_masked_load(choice: ir.Operation) -> bool:
    """Whether it takes a row that is computed from a load under the same mask."""
    mask, *pending = choice.operands
    if mask.type.rank != 1:
        return False
    for _ in range(_MOST_STEPS):
        if pending and (op := mlir.producer(pending.pop(0))):
            if op.name == "tt.load" and mask in list(op.operands):
                return True
            pending += op.operands if is_elementwise(op) else ()
    return False


def masks_to_counts(module: ir.Module) -> None:
    choices: dict[ir.Value, list[ir.Operation]] = {}
    for op in mlir.walk(module, "arith.select"):
        is_block = build.shape_of(op.operands[0].type) and op.result.type.encoding is None
        # Anywhere else no pass would remove `lane < count`, and LLVM would make it in 64 bits.
        if is_block and (_updates_a_total(op) or _follows_a_masked_load(op)):
            choices.setdefault(op.operands[0], []).append(op)
    for mask, ops in choices.items():
        if maker := mlir.producer(mask):
            with ir.InsertionPoint.after(maker), maker.location, suppress(*UNDESCRIBED):
                counted = _counted(mask)
                for op in ops:
                    op.operands[0] = counted
    erase_unused(module)
