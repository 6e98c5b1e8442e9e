"""Has LLVM compute several vectors side by side in a loop with a long body, such as an exponential's.

Each step of such a body waits for the one before, and the processor cannot see far enough ahead to start the
next iteration. LLVM interleaves only short loops by itself.
"""

from __future__ import annotations

from explorer.cpu import build, codegen, mlir
from explorer.cpu.mlir import ir

_SHORTEST_BODY, _LONGEST_BODY = 10, 200  # Floating-point operations.


def _float_operations(block: ir.Block) -> int:
    """0 unless the body is one straight run of scalar operations."""
    ops = mlir.operations(block)
    types = [
        op.result.type
        for op in ops
        if op.name.startswith(("arith.", "math.")) and op.name != "arith.constant" and len(op.results) == 1
    ]
    is_straight = not any(len(op.regions) or "call" in op.name or op.name.startswith("vector.") for op in ops)
    return sum(map(build.is_float, types)) if is_straight else 0


def interleave_long_loops(module: ir.Module, arch: str) -> None:
    machine = codegen.machine(arch)
    for loop in mlir.walk(module, "scf.for"):
        start, stop, _ = map(build.known_integer, list(loop.operands)[:3])
        count = machine.vector_registers // 8
        if stop is not None:
            count = min(count, (stop - (start or 0)) // (machine.vector_bytes // 4))
        is_over_lanes = loop.operands[0].type == build.index()
        if (
            is_over_lanes
            and count > 1
            and _SHORTEST_BODY <= _float_operations(mlir.body(loop)) <= _LONGEST_BODY
        ):
            hint = f"#llvm.loop_annotation<interleave = <count = {count & ~1} : i32>>"
            loop.attributes["loop_annotation"] = ir.Attribute.parse(hint)
