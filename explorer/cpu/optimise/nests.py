"""A linalg operation seen as a loop nest: which loop runs over which dimension of each operand."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from explorer.cpu import build, mlir
from explorer.cpu.build import Dims
from explorer.cpu.mlir import ir

MATMULS = ("linalg.matmul", "linalg.batch_matmul")
_NOT_NESTS = ("linalg.index", "linalg.yield")


@dataclass(frozen=True)
class Nest:
    op: ir.Operation
    operands: list[ir.Value]
    dims: list[Dims]
    input_count: int
    sizes: dict[int, int]  # Of each loop.

    @classmethod
    def of(cls, op: ir.Operation | None) -> Nest | None:
        """None unless the shapes are static and every index is a loop's or 0."""
        if op is None or not op.name.startswith("linalg.") or op.name in _NOT_NESTS or not len(op.regions):
            return None
        operands, dims, sizes = list(op.operands), [], {}
        for operand, indexing in zip(operands, mlir.indexing_maps(op), strict=True):
            loops = []
            for expression, size in zip(indexing.results, build.shape_of(operand.type), strict=True):
                is_loop = isinstance(expression, ir.AffineDimExpr)
                if size == build.DYNAMIC or not (is_loop or str(expression) == "0"):
                    return None
                loops.append(expression.position if is_loop else None)
                if is_loop:
                    sizes[expression.position] = size
            dims.append(tuple(loops))
        outputs = len(mlir.terminator(mlir.body(op)).operands)
        return cls(op, operands, dims, len(operands) - outputs, sizes)

    @property
    def inputs(self) -> list[ir.Value]:
        return self.operands[: self.input_count]

    @property
    def outputs(self) -> list[ir.Value]:
        return self.operands[self.input_count :]

    @property
    def is_elementwise(self) -> bool:
        """It writes each element of its one output once, and does not read it."""
        covers = None not in self.dims[-1] and len(self.dims[-1]) == len(self.sizes)
        return (
            len(self.outputs) == 1
            and covers
            and not mlir.users(mlir.body(self.op).arguments[self.input_count])
        )

    def compute(
        self,
        elements: Sequence[ir.Value],
        index_of: Callable[[int], ir.Value],
        known: Mapping[ir.Value, bool] | None = None,
    ) -> list[ir.Value]:
        """Copies the body to the insertion point, for these elements, loop indices and results of tests."""
        block = mlir.body(self.op)
        values = dict(zip(block.arguments, elements, strict=False))
        *steps, end = mlir.operations(block)
        for step in steps:
            if step.name == "linalg.index":
                values[step.result] = index_of(step.attributes["dim"].value)
                continue
            if known and step.name == "arith.cmpi" and step.result in known:
                values[step.result] = build.constant(known[step.result], step.result.type)
                continue
            copy = step.clone().operation
            for inner in mlir.with_inner(copy):
                for position, operand in enumerate(inner.operands):
                    if operand in values:
                        inner.operands[position] = values[operand]
            values.update(zip(step.results, copy.results, strict=True))
        return [values.get(operand, operand) for operand in end.operands]
