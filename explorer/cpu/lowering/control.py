"""Loops, branches, calls, and the program's place in the grid."""

from __future__ import annotations

from explorer.cpu import build, mlir
from explorer.cpu.lowering import externals
from explorer.cpu.lowering.driver import TritonOp, rule
from explorer.cpu.mlir import ir


@rule("scf", "cf")
def same_control_flow(op: TritonOp, *operands: ir.Value) -> list[ir.Value]:
    source = op.source
    successors = [op.function.blocks[block] for block in source.successors]
    copy = ir.Operation.create(
        source.name, op.types, list(operands), op.own_attributes, successors, len(source.regions)
    )
    for region, target in zip(source.regions, copy.regions, strict=True):
        op.function.lower_region(region, target)
    return list(copy.results)


@rule("tt.call")
def call(op: TritonOp, *arguments: ir.Value) -> list[ir.Value]:
    callee = op.source.attributes["callee"]
    with mlir.call_location():
        return list(
            build.create("func.call", [*arguments, *op.function.grid], op.types, callee=callee).results
        )


@rule("tt.return")
def return_(op: TritonOp, *values: ir.Value) -> None:
    build.create("func.return", values)


@rule("tt.reduce.return", "tt.scan.return", "tt.map_elementwise.return")
def leave_region(op: TritonOp, *values: ir.Value) -> None:
    build.create("scf.yield", values)


@rule("tt.get_num_programs")
def program_count(op: TritonOp) -> ir.Value:
    return op.function.grid[op.get("axis")]


@rule("tt.get_program_id")
def program_id(op: TritonOp) -> ir.Value:
    return op.function.grid[3 + op.get("axis")]


@rule("gpu.barrier", "ttg.barrier", "tt.grid_dependency_wait", "tt.grid_dependency_launch_dependents")
def synchronise(op: TritonOp) -> None:
    """A program is one thread, and a launch ends before the next begins: there is nothing to wait for."""


@rule("llvm.intr.assume")
def assume(op: TritonOp, condition: ir.Value) -> None:
    externals.assume(op.function.module, condition)
