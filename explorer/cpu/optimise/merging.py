"""Merges neighbouring loops of a nest where every operand lies contiguously across them.

Short rows then fill a vector, and `tl.sort`'s tensors of a dozen dimensions stop costing LLVM seconds.
"""

from __future__ import annotations

import math
from itertools import groupby, pairwise

from explorer.cpu import build, mlir
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number
from explorer.cpu.optimise.nests import Nest

_LONG_ROW = 16  # From here on a row fills a vector, so an index is not worth recovering by division.


def _groups(nest: Nest) -> list[list[int]]:
    indexed = {op.attributes["dim"].value for op in mlir.walk(nest.op, "linalg.index")}
    groups = [[len(nest.sizes) - 1]]

    def merges(outer: int, operand: ir.Value, dims: build.Dims) -> bool:
        if outer not in dims and outer + 1 not in dims:
            return True
        is_dense = isinstance(operand.type.layout, ir.AffineMapAttr)
        return (
            is_dense
            and (outer, outer + 1) in pairwise(dims)
            and dims.count(outer) == dims.count(outer + 1) == 1
        )

    for outer in reversed(range(len(nest.sizes) - 1)):
        is_long = len(groups) == 1 and math.prod(nest.sizes[loop] for loop in groups[0]) >= _LONG_ROW
        needs_division = is_long and not indexed.isdisjoint([outer, *groups[0]])
        if not needs_division and all(
            merges(outer, *pair) for pair in zip(nest.operands, nest.dims, strict=True)
        ):
            groups[0].insert(0, outer)
        else:
            groups.insert(0, [outer])
    return groups


def _collapsed(operand: ir.Value, dims: build.Dims, group_of: dict[int, int]) -> tuple[ir.Value, build.Dims]:
    def key(dim: int) -> int:
        loop = dims[dim]
        return -1 - dim if loop is None or dims.count(loop) > 1 else group_of[loop]

    runs = [list(run) for _, run in groupby(range(len(dims)), key)]
    merged = tuple(None if (loop := dims[run[0]]) is None else group_of[loop] for run in runs)
    if len(runs) == len(dims):
        return operand, merged
    shape = [math.prod(operand.type.shape[dim] for dim in run) for run in runs]
    type_ = ir.MemRefType.get(shape, operand.type.element_type)
    return build.emit(
        "memref.collapse_shape", operand, to=type_, reassociation=ir.Attribute.parse(str(runs))
    ), merged


def _merge(nest: Nest, groups: list[list[int]]) -> None:
    group_of = {loop: number for number, group in enumerate(groups) for loop in group}
    operands, dims = zip(
        *(_collapsed(*pair, group_of) for pair in zip(nest.operands, nest.dims, strict=True)), strict=True
    )

    def index_of(loop: int) -> ir.Value:
        group = groups[group_of[loop]]
        index = Number(build.loop_index(group_of[loop]))
        if loop != group[-1]:
            index = index.apply(
                "arith.divui", math.prod(nest.sizes[inner] for inner in group if inner > loop)
            )
        return (index if loop == group[0] else index.apply("arith.remui", nest.sizes[loop])).value

    split = nest.input_count
    build.generic(
        operands[:split], operands[split:], dims, lambda *elements: nest.compute(elements, index_of)
    )


def merge_loops(module: ir.Module) -> None:
    for nest in [Nest.of(op) for op in mlir.walk(module)]:
        if nest and not len(nest.op.results) and len(nest.sizes) > 1:
            groups = _groups(nest)
            if len(groups) < len(nest.sizes):
                with build.before(nest.op):
                    _merge(nest, groups)
                nest.op.erase()
