"""Puts an exact check before every memory access."""

from __future__ import annotations

from explorer.cpu import build, mlir
from explorer.cpu.mlir import ir

# For each access, its kind and the position of its mask among the operands.
_ACCESSES = {
    "tt.load": ("load", 1),
    "tt.store": ("store", 2),
    "tt.atomic_rmw": ("atomic", 2),
    "tt.atomic_cas": ("atomic", 3),
    "tt.atomic_load": ("atomic", 1),
    "tt.atomic_store": ("atomic", 2),
    "tt.atomic_poll": ("atomic", 3),
}


def check_memory_accesses(module: ir.Module) -> None:
    for op in mlir.walk(module, *_ACCESSES):
        kind, mask = _ACCESSES[op.name]
        operands = list(op.operands)
        with build.before(op):
            build.create("debug.check", [operands[0], *operands[mask : mask + 1]], kind=kind)
