"""Finds the kernel argument that each pointer derives from.

A pointer with such a root is lowered to an offset, in elements, from that argument. Any other is lowered
to an address in bytes. Pointers that can flow into one another must agree, so they are grouped.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from explorer.cpu import build, mlir
from explorer.cpu.lowering.types import is_pointer, stored
from explorer.cpu.mlir import ir

_REARRANGING = {
    *("arith.select", "tt.addptr", "tt.broadcast", "tt.cat", "tt.expand_dims", "tt.gather", "tt.join"),
    *("tt.reshape", "tt.splat", "tt.split", "tt.trans", "tt.unsplat", "ub.poison", "tensor.extract"),
}
# These use a pointer in either form, and so does an access, except for the value that it moves.
_READING = {"tt.bitcast", "tt.ptr_to_int", "debug.check", "scf.yield", "scf.condition"}
_ACCESSES = ("tt.load", "tt.store", "tt.atomic_", "strided.")


def _flows(op: ir.Operation) -> Iterator[Sequence[ir.Value]] | None:
    """Groups of values that hold the same pointers, if `op` only passes pointers along."""
    operands, results = list(op.operands), list(op.results)

    def yielded(region: int) -> list[ir.Value]:
        return list(mlir.terminator(mlir.body(op, region)).operands)

    def arguments(region: int) -> list[ir.Value]:
        return list(mlir.body(op, region).arguments)

    if op.name in _REARRANGING:
        return iter([operands + results])
    if op.name == "tt.bitcast" and is_pointer(results[0].type):
        return iter([operands + results]) if stored(operands[0].type) == stored(results[0].type) else None
    if op.name == "scf.for":
        return zip(operands[3:], arguments(0)[1:], yielded(0), results, strict=True)
    if op.name == "scf.if":
        return zip(results, yielded(0), yielded(1), strict=True) if results else iter(())
    if op.name == "scf.while":
        entering = zip(operands, arguments(0), yielded(1), strict=True)
        return iter([*entering, *zip(yielded(0)[1:], arguments(1), results, strict=True)])
    if op.name in ("cf.br", "cf.cond_br"):
        received = [argument for block in op.successors for argument in block.arguments]
        return zip(operands[len(operands) - len(received) :], received, strict=True)
    return None


def _escaping(op: ir.Operation) -> list[ir.Value]:
    """The values of an operation that must be addresses, if they are pointers."""
    operands = list(op.operands)
    if op.name in _READING:
        operands = []
    elif op.name.startswith(_ACCESSES):
        holds_pointers = stored(operands[0].type) == build.index()
        operands = operands if holds_pointers else []
    return [*operands, *op.results, *mlir.region_arguments(op)]


class Roots:
    def __init__(self, function: ir.Operation, is_kernel: bool) -> None:
        self._parent: dict[ir.Value, ir.Value] = {}
        escaping: list[ir.Value] = []
        for op in mlir.walk(function):
            flows = _flows(op)
            if flows is None:
                escaping += _escaping(op)
            for group in flows or ():
                self._unite(value for value in group if is_pointer(value.type))
        self._root: dict[ir.Value, ir.Value | None] = {}
        for argument in mlir.body(function).arguments:
            if is_kernel and is_pointer(argument.type):
                leader = self._leader(argument)
                self._root[leader] = None if leader in self._root else argument
        for value in escaping:
            self._root.pop(self._leader(value), None)

    def of(self, pointer: ir.Value) -> ir.Value | None:
        return self._root.get(self._leader(pointer))

    def _leader(self, value: ir.Value) -> ir.Value:
        while value in self._parent:
            value = self._parent[value]
        return value

    def _unite(self, values: Iterable[ir.Value]) -> None:
        leaders = list(dict.fromkeys(self._leader(value) for value in values))
        for other in leaders[1:]:
            self._parent[other] = leaders[0]
