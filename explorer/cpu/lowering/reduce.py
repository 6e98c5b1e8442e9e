"""Reductions, scans and histograms."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from explorer.cpu import build, mlir, views
from explorer.cpu.lowering.driver import TritonOp, rule
from explorer.cpu.lowering.elementwise import converted
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number

Combiner = Callable[[list[ir.Value]], list[ir.Value]]

_IDENTITIES = {
    **{
        "addf": -0.0,
        "addi": 0,
        "mulf": 1.0,
        "muli": 1,
        "ori": 0,
        "xori": 0,
        "andi": -1,
        "maxui": 0,
        "minui": -1,
    },
    **{"maximumf": -math.inf, "minimumf": math.inf},
    **{"maxnumf": math.nan, "minnumf": math.nan},  # These skip a NaN. An infinity would beat a row of them.
}


def _identity(combiner: str, element: ir.Type) -> float | None:
    if combiner in ("maxsi", "minsi"):
        return (1 << (build.bits_of(element) - 1)) - (combiner == "minsi")
    return _IDENTITIES.get(combiner)


def _first(source: ir.Value, axis: int) -> ir.Value:
    shape = [size for dim, size in enumerate(source.type.shape) if dim != axis]
    dims = tuple(range(len(shape)))
    target = build.empty(shape, source.type.element_type)
    return build.generic([source], [target], [(*dims[:axis], None, *dims[axis:]), dims], lambda x, _: [x])[0]


def _rest(source: ir.Value, axis: int) -> ir.Value:
    offsets = [int(dim == axis) for dim in range(source.type.rank)]
    sizes = [size - offset for size, offset in zip(source.type.shape, offsets, strict=True)]
    return views.sliced(source, views.Window.dense(offsets, sizes))


def _is_half(element: ir.Type) -> bool:
    """Such sums are kept in f32. A GPU adds in a tree; adding in order would lose too much."""
    return build.is_float(element) and element.width == 16


def _reduce_plainly(op: TritonOp, source: ir.Value, combiner: str, identity: float) -> ir.Value:
    if _is_half(op.element):
        source = converted(source, ir.F32Type.get())
    axis, initial = op.get("axis"), build.filled(build.constant(identity, source.type.element_type), op.shape)

    def combine(element: ir.Value, total: ir.Value) -> list[ir.Value]:
        return [build.emit(f"arith.{combiner}", total, element)]

    (total,) = build.structured("linalg.reduce", [source], [initial], combine, dimensions=build.i64s([axis]))
    return converted(total if op.shape else build.at(total, []), op.element)


@rule("tt.reduce")
def reduce(op: TritonOp, *sources: ir.Value) -> ir.Value | list[ir.Value]:
    combiner = (mlir.sole_operation(mlir.body(op.source)) or "").removeprefix("arith.")
    axis, count = op.get("axis"), len(sources)
    is_fp8 = op.element != build.element_of(op.source.results[0].type)
    if not is_fp8 and (identity := _identity(combiner, op.element)) is not None:
        return _reduce_plainly(op, sources[0], combiner, identity)
    totals = [_first(source, axis) for source in sources]
    if sources[0].type.shape[axis] > 1:
        totals = build.structured(
            "linalg.reduce",
            [_rest(source, axis) for source in sources],
            totals,
            lambda *elements: op.call_region([*elements[count:], *elements[:count]]),
            dimensions=build.i64s([axis]),
        )
    return totals if op.shape else [build.at(total, []) for total in totals]


def _scan(op: TritonOp, sources: Sequence[ir.Value], combine: Combiner) -> list[ir.Value]:
    axis, shape = op.get("axis"), op.shape
    results = [build.allocated(shape, source.type.element_type) for source in sources]

    def along(indices: list[ir.Value], step: Number) -> list[ir.Value]:
        position = shape[axis] - 1 - step if op.get("reverse") else step
        return [*indices[:axis], position.value, *indices[axis + 1 :]]

    with build.loops([1 if dim == axis else size for dim, size in enumerate(shape)]) as indices:
        first = along(indices, Number.index(0))
        for source, result in zip(sources, results, strict=True):
            build.put(build.at(source, first), result, first)
    with build.loops(shape, starts=[int(dim == axis) for dim in range(len(shape))]) as indices:
        step = Number(indices[axis])
        previous, here = along(indices, step - 1), along(indices, step)
        so_far = [build.at(result, previous) for result in results]
        combined = combine(so_far + [build.at(source, here) for source in sources])
        for value, result in zip(combined, results, strict=True):
            build.put(value, result, here)
    return [build.as_tensor(result) for result in results]


@rule("tt.scan")
def scan(op: TritonOp, *sources: ir.Value) -> list[ir.Value]:
    combiner = mlir.sole_operation(mlir.body(op.source))
    if combiner not in ("arith.addf", "arith.mulf") or not _is_half(op.element):
        return _scan(op, sources, op.call_region)
    (wide,) = _scan(op, [converted(sources[0], ir.F32Type.get())], lambda pair: [build.emit(combiner, *pair)])
    return [converted(wide, op.element)]


@rule("tt.histogram")
def histogram(op: TritonOp, source: ir.Value, mask: ir.Value = None) -> ir.Value:
    counts = build.allocated(op.shape, op.element)
    build.moved("linalg.fill", build.constant(0, op.element), counts)
    with build.loops(source.type.shape) as indices:
        bin_ = Number(build.at(source, indices)).to(build.index(), signed=False)
        counted = bin_.compare("ult", op.shape[0])
        if mask is not None:
            counted &= Number(build.at(mask, indices))
        place = [bin_.value]
        build.branch(
            counted.value, lambda: build.put((Number(build.at(counts, place)) + 1).value, counts, place)
        )
    return build.as_tensor(counts)
