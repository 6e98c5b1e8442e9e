"""Whether evenly spaced integers can wrap partway through a block, and the tests that they do not."""

from __future__ import annotations

import math
from functools import partial

from explorer.cpu import build, mlir
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number

_ANY_POWER = 1 << 64
_DEPTH = 6  # How many operations back a fact about an integer is sought.


def _start_and_step(argument: ir.Value) -> list[ir.Value]:
    """Those of a loop's counter, or of a sum that it carries. Empty for any other argument of a block."""
    block = argument.owner
    loop, position = block.owner.operation, list(block.arguments).index(argument)
    if loop.name != "scf.for":
        return []
    if position == 0:
        return [loop.operands[0], loop.operands[2]]
    update = mlir.producer(mlir.terminator(block).operands[position - 1], "arith.addi")
    return (
        [loop.operands[2 + position], update.operands[1]] if update and update.operands[0] == argument else []
    )


def _alignment(scalar: ir.Value, depth: int = _DEPTH) -> int:
    """A power of two that is sure to divide an integer."""
    if (known := build.known_integer(scalar)) is not None:
        return known & -known or _ANY_POWER
    if not depth:
        return 1
    op, deeper = mlir.producer(scalar), partial(_alignment, depth=depth - 1)
    if op is None:
        return min(map(deeper, _start_and_step(scalar)), default=1)
    if op.name == "arith.muli":
        return math.prod(map(deeper, op.operands))
    return min(map(deeper, op.operands)) if op.name in ("arith.addi", "arith.subi", "arith.extsi") else 1


def _magnitude(scalar: ir.Value, depth: int = _DEPTH) -> int:
    """A number that an integer's absolute value is sure not to exceed."""
    if (known := build.known_integer(scalar)) is not None:
        return abs(known)
    op, deeper = mlir.producer(scalar), partial(_magnitude, depth=depth - 1)
    if op and op.name in ("arith.extsi", "arith.extui"):
        return 1 << (op.operands[0].type.width - (op.name == "arith.extsi"))
    if op and depth and op.name in ("arith.addi", "arith.subi", "arith.muli"):
        return (math.prod if op.name == "arith.muli" else sum)(map(deeper, op.operands))
    return 1 << (scalar.type.width - 1)


def stays_in_range(first: Number, down: int, up: int) -> list[Number]:
    """Tests that the integers from `first - down` to `first + up` fit its type, less those sure to hold."""
    end, size = 1 << (first.type.width - 1), _magnitude(first.value)
    tests = []
    if down and size + down > end:
        tests.append(first >= down - end)
    if up >= min(_alignment(first.value), end) and size + up >= end:
        tests.append(first < end - up)
    return tests
