"""Stops LLVM from turning loops that copy or fill a block into calls of the C library.

For a few kilobytes, glibc's memcpy and memset are slower than a plain vector loop.
"""

from __future__ import annotations

from explorer.cpu import mlir
from explorer.cpu.mlir import ir


def keep_copies_inline(module: ir.Module) -> None:
    names = [ir.StringAttr.get(f"no-builtin-{name}") for name in ("memcpy", "memmove", "memset")]
    for function in mlir.walk(module, "llvm.func"):
        if len(function.regions[0].blocks):
            function.attributes["passthrough"] = ir.ArrayAttr.get(names)
