"""The two liberties that LLVM may take with floating point. A GPU takes both."""

from __future__ import annotations

from explorer.cpu import mlir
from explorer.cpu.mlir import ir


def _allow(op: ir.Operation, flag: str) -> None:
    present = str(op.attributes["fastmath"]).partition("<")[2].rstrip(">")
    flags = flag if present == "none" else f"{present},{flag}"
    op.attributes["fastmath"] = ir.Attribute.parse(f"#arith.fastmath<{flags}>")


def reassociate_sums(module: ir.Module) -> None:
    """A sum that must be added in order cannot be vectorised."""
    for reduction in mlir.walk(module, "linalg.reduce"):
        combiner = mlir.body(reduction)
        if mlir.sole_operation(combiner) in ("arith.addf", "arith.mulf"):
            _allow(mlir.operations(combiner)[0], "reassoc")


def contract_fma(module: ir.Module) -> None:
    """Lets `a * b + c` be one instruction, with one rounding."""
    for op in mlir.walk(module, "arith.addf", "arith.subf", "arith.mulf"):
        _allow(op, "contract")
