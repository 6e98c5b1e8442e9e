"""Transposes a square of elements at a time, in vector registers."""

from __future__ import annotations

import math

from explorer.cpu import build, codegen, mlir, views
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number

_SMALLEST_SQUARE, _LARGEST_SQUARE = 4, 16


def _transposed(rows: list[ir.Value]) -> list[ir.Value]:
    """Interleaving the two halves of the rows, once for each bit of their number, transposes them."""
    side = len(rows)
    halves = [[lane // 2 + start + lane % 2 * side for lane in range(side)] for start in (0, side // 2)]
    for _ in range(side.bit_length() - 1):
        pairs = zip(rows[: side // 2], rows[side // 2 :], strict=True)
        rows = [
            build.emit("vector.shuffle", *pair, mask=build.i64s(half)) for pair in pairs for half in halves
        ]
    return rows


def vectorize_transpose(module: ir.Module, arch: str) -> None:
    for op in mlir.walk(module, "linalg.transpose"):
        source, target = op.operands
        if (
            len(op.results)
            or list(op.attributes["permutation"]) != [1, 0]
            or not source.type.has_static_shape
        ):
            continue
        element, (height, width) = source.type.element_type, source.type.shape
        lanes = codegen.machine(arch).vector_bytes // build.bytes_of(element)
        side = math.gcd(height, width, lanes, _LARGEST_SQUARE)
        is_row_major = all(views.strides_of(buffer)[1] == 1 for buffer in op.operands)
        if side < _SMALLEST_SQUARE or build.bits_of(element) < 8 or not is_row_major:
            continue
        # Along the target's rows: scattered stores cost more than scattered loads.
        with build.before(op), build.loop(0, width, side) as left, build.loop(0, height, side) as top:
            type_ = ir.VectorType.get([side], element)
            rows = [
                build.emit("vector.load", source, (Number(top) + i).value, left, to=type_)
                for i in range(side)
            ]
            for i, column in enumerate(_transposed(rows)):
                build.create("vector.store", [column, target, (Number(left) + i).value, top])
        op.erase()
