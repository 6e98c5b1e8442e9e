"""Cuts a matrix product into tiles that fit the vector registers, then keeps each tile in them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from explorer.cpu import build, codegen, mlir, views
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number
from explorer.cpu.optimise.nests import MATMULS, Nest
from explorer.cpu.views import Window


def _plain_products(module: ir.Module) -> Iterator[Nest]:
    """Products of row-major buffers that hold one type."""
    for op in mlir.walk(module, *MATMULS):
        nest = Nest.of(op)
        if nest and not len(op.results) and len({x.type.element_type for x in nest.operands}) == 1:
            *batch, m, n, k = range(len(nest.sizes))
            row_major = nest.dims == [(*batch, m, k), (*batch, k, n), (*batch, m, n)]
            if row_major and all(views.strides_of(x)[-1] == 1 for x in nest.operands):
                yield nest


def _register_tile(total: ir.Value, arch: str) -> tuple[int, int]:
    """Enough sums to hide an FMA's latency, leaving registers for a row of one operand and a broadcast."""
    machine, columns = codegen.machine(arch), total.type.shape[-1]
    lanes = machine.vector_bytes // build.bytes_of(total.type.element_type)
    sums, across = (16, 4) if machine.vector_registers == 32 else (12, 2)
    width = min(columns, lanes * across)
    return min(sums // -(-width // lanes), 8), width


def _pieces(size: int, tile: int) -> Iterator[tuple[build.Extent, int]]:
    """The start and length of the whole tiles, inside a loop over them, and then of the rest."""
    whole = size - size % tile
    if whole == tile:
        yield 0, tile
    elif whole:
        with build.loop(0, whole, tile) as start:
            yield start, tile
    if size % tile:
        yield whole, size % tile


def tile_matmul(module: ir.Module, arch: str) -> None:
    for nest in _plain_products(module):
        left, right, total = nest.operands
        (*batches, rows, columns), depth = total.type.shape, left.type.shape[-1]
        height, width = _register_tile(total, arch)
        with build.before(nest.op), build.loops(batches) as batch:

            def part(buffer: ir.Value, starts: Sequence[build.Extent], sizes: Sequence[int]) -> ir.Value:
                window = Window.dense([*batch, *starts], [1] * len(batch) + list(sizes))
                return views.subview(buffer, window, drop=len(batch))

            for column, across in _pieces(columns, width):
                for row, down in _pieces(rows, height):
                    build.matmul(
                        part(left, (row, 0), (down, depth)),
                        part(right, (0, column), (depth, across)),
                        part(total, (row, column), (down, across)),
                    )
        nest.op.erase()


def _outer_products(left: ir.Value, right: ir.Value, total: ir.Value) -> None:
    (height, width), zero = total.type.shape, build.as_value(0)
    row_type = ir.VectorType.get([width], total.type.element_type)
    rows = [build.as_value(row) for row in range(height)]

    def step(k: ir.Value, sums: list[ir.Value]) -> list[ir.Value]:
        right_row = build.emit("vector.load", right, k, zero, to=row_type)
        factors = (build.emit("vector.broadcast", build.at(left, [row, k]), to=row_type) for row in rows)
        if build.is_float(row_type.element_type):
            return [build.emit("vector.fma", a, right_row, c) for a, c in zip(factors, sums, strict=True)]
        return [(Number(a) * Number(right_row) + Number(c)).value for a, c in zip(factors, sums, strict=True)]

    initial = [build.emit("vector.load", total, row, zero, to=row_type) for row in rows]
    for row, result in zip(rows, build.carrying_loop(left.type.shape[1], initial, step), strict=True):
        build.create("vector.store", [result, total, row, zero])


def vectorize_matmul(module: ir.Module, arch: str) -> None:
    for nest in _plain_products(module):
        shape = nest.outputs[0].type.shape
        height, width = _register_tile(nest.outputs[0], arch)
        if len(shape) == 2 and shape[0] <= height and shape[1] <= width:
            with build.before(nest.op):
                _outer_products(*nest.operands)
            nest.op.erase()
