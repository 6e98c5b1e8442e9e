"""Moves buffers from the heap to the stack, as far as the stack's budget goes."""

from __future__ import annotations

import math

from explorer.cpu import abi, build, mlir
from explorer.cpu.mlir import ir

_LEAVING = ("scf.yield", "scf.condition", "func.return", "cf.br", "cf.cond_br", "memref.dealloc")


def _bytes(op: ir.Operation) -> int:
    type_ = op.result.type
    return 64 * math.ceil(math.prod(type_.shape) * build.bytes_of(type_.element_type) / 64)


def _outlives_its_block(buffer: ir.Value) -> bool:
    for user in mlir.users(buffer):
        aliases = (result for result in user.results if isinstance(result.type, ir.MemRefType))
        if user.name in _LEAVING or any(map(_outlives_its_block, aliases)):
            return True
    return False


def buffers_to_stack(module: ir.Module) -> None:
    # Upstream's promote-buffers-to-stack limits each buffer, not their sum, and can allocate inside a loop.
    plain = [
        op
        for op in mlir.walk(module, "memref.alloc")
        if op.result.type.has_static_shape and not len(op.operands) and not _outlives_its_block(op.result)
    ]
    left = abi.STACK_BYTES
    for op in sorted(plain, key=_bytes):
        function = op.parent
        while function.name != "func.func":
            function = function.parent
        # Inlined at several calls, a function's buffers would count several times.
        if "sym_visibility" not in function.attributes and _bytes(op) <= left:
            left -= _bytes(op)
            with ir.InsertionPoint.at_block_begin(mlir.body(function)), op.location:
                attributes = build.attributes_of(op)
                mlir.replace(op, build.emit("memref.alloca", to=op.result.type, **attributes))
