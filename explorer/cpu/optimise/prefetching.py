"""While a loop multiplies one pair of tiles, asks the cache for the next.

A tile's rows lie in different pages, and the processor's own prefetcher does not cross from one to another.
A prefetch cannot fault, so the last iteration may ask for tiles that do not exist.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from explorer.cpu import build, mlir, views
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number
from explorer.cpu.optimise import effects

_LINE = 64  # Bytes.
_LONGEST_ROW = 16  # Lines. The processor follows a longer one by itself.
_MOST_AT_ONCE = 32  # Lines of one tile. More would wait for one another.


def _trips(loop: ir.Operation) -> int | None:
    """Of a loop over register tiles. A kernel's own loops never count in `index`."""
    if loop.name != "scf.for" or loop.operands[0].type != build.index():
        return None
    start, stop, step = map(build.known_integer, list(loop.operands)[:3])
    return stop // step if start == 0 and stop and step else None


def _tiles_read(loop: ir.Operation) -> list[ir.Value]:
    written = {copy.operands[1] for copy in mlir.walk(loop, "memref.copy")}
    return [
        tile
        for tile in (view.result for view in mlir.walk(loop, effects.VIEW))
        if tile not in written
        and tile.type.rank == 2
        and tile.type.has_static_shape
        and views.strides_of(tile)[1] == 1
        and tile.type.shape[1] * build.bytes_of(tile.type.element_type) <= _LINE * _LONGEST_ROW
    ]


def _in_next_iteration(tile: ir.Value, loop: ir.Operation) -> ir.Value | None:
    """Emits the view that `tile` will be. None if it does not move, or if a load decides where to."""
    block = mlir.body(loop)
    start, steps = block.operations[0].operation, effects.Recipe()
    if not steps.add(tile, start):
        return None
    used = {operand for op in steps.operations for operand in op.operands}
    counter, *carried = block.arguments
    moving = {x: y for x, y in zip(carried, mlir.terminator(block).operands, strict=True) if x in used}
    updates = effects.Recipe()
    if not (moving or counter in used) or not all(updates.add(y, start) for y in moving.values()):
        return None
    updated = updates.emit({})
    following = {x: updated.get(y, y) for x, y in moving.items()}
    return steps.emit(following | {counter: (Number(counter) + Number(loop.operands[2])).value})[tile]


def _ask_for_share(tile: ir.Value, tiling: Sequence[ir.Operation]) -> None:
    """Each register tile asks for a few rows, so that the requests are spread over the whole product."""
    number, trips = Number.index(0), [_trips(loop) or 1 for loop in tiling]
    for loop, count in zip(tiling, trips, strict=True):
        number = number * count + Number(mlir.body(loop).arguments[0]).apply(
            "arith.divui", Number(loop.operands[2])
        )
    (rows, columns), size = tile.type.shape, build.bytes_of(tile.type.element_type)
    share = -(-rows // math.prod(trips))
    hints = {"isWrite": ir.BoolAttr.get(False), "isDataCache": ir.BoolAttr.get(True)}
    hints["localityHint"] = ir.IntegerAttr.get(build.integer(32), 2)
    starts = range(0, columns, _LINE // size)
    for step in range(min(share, _MOST_AT_ONCE // len(starts))):
        row = (number * share + step).min(rows - 1).value
        for column in starts:
            build.create("memref.prefetch", [tile, row, build.as_value(column)], **hints)


def prefetch_next_tiles(module: ir.Module) -> None:
    done = set()
    for product in dict.fromkeys(op.parent for op in mlir.walk(module, "vector.fma")):
        tiling: list[ir.Operation] = []
        loop = product.parent
        while loop is not None and _trips(loop):
            tiling, loop = [loop, *tiling], loop.parent
        if not tiling or loop.name != "scf.for" or loop in done:
            continue
        done.add(loop)
        with build.before(tiling[0]):
            tiles = [_in_next_iteration(tile, loop) for tile in _tiles_read(loop)]
        with build.before(product):
            for tile in (tile for tile in tiles if tile is not None):
                _ask_for_share(tile, tiling)
