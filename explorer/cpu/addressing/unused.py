"""Erases TTIR that nothing uses. Upstream's passes cannot: they do not know Triton's operations are pure."""

from __future__ import annotations

from explorer.cpu import mlir
from explorer.cpu.mlir import ir

_SHAPING = ("tt.broadcast", "tt.expand_dims", "tt.make_range", "tt.reshape", "tt.splat", "tt.trans")
_PURE = ("arith.", "tt.addptr", "tt.bitcast", *_SHAPING)


def erase_unused(module: ir.Module) -> None:
    for op in reversed(mlir.walk(module)):
        if op.name.startswith(_PURE) and mlir.is_unused(op):
            op.erase()
