"""Cuts a very long function into short ones. LLVM's time grows with the square of a function's loops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from explorer.cpu import build, mlir
from explorer.cpu.mlir import ir
from explorer.cpu.optimise.nests import Nest

_MOST_LOOPS = 96  # In a function that is left whole.
_LOOPS_PER_PART = 12


def _loops(op: ir.Operation) -> int:
    return sum(len(x.regions) > 0 and x.name.startswith(("linalg.", "scf.for")) for x in mlir.with_inner(op))


def _parts(block: ir.Block) -> Iterator[list[ir.Operation]]:
    """Each ends with a loop. What is left over stays."""
    part, loops = [], 0
    for op in mlir.operations(block)[:-1]:
        if op.name not in ("arith.constant", "memref.alloca"):
            part.append(op)
            loops += _loops(op)
        if loops >= _LOOPS_PER_PART:
            yield part
            part, loops = [], 0


def _is_scratch(buffer: ir.Value, inside: set[ir.Operation]) -> bool:
    """Whether only these operations can reach a buffer."""
    for user in mlir.users(buffer):
        if user not in inside or user.name.startswith(("scf.", "memref.extract_", "func.")):
            return False
        if not all(_is_scratch(x, inside) for x in user.results if isinstance(x.type, ir.MemRefType)):
            return False
    return True


def _starts_afresh(buffer: ir.Value, ops: Sequence[ir.Operation]) -> bool:
    """Whether they fill it before they read it, so that it holds nothing from the last time they ran."""
    users = (op for op in ops if any(buffer in x.operands for x in mlir.with_inner(op)))
    first = Nest.of(next(users, None))
    return bool(first and first.is_elementwise and buffer not in first.inputs and first.outputs == [buffer])


def _outline(ops: Sequence[ir.Operation], function: ir.Operation, name: str) -> None:
    everything = [inner for op in ops for inner in mlir.with_inner(op)]
    inside = set(everything)
    runs_once = ops[0].block == mlir.body(function) and len(function.regions[0].blocks) == 1
    made = {x for op in everything for x in (*op.results, *mlir.region_arguments(op))}
    needed = dict.fromkeys(x for op in everything for x in op.operands if x not in made)
    # On its own stack, LLVM can see that a buffer overlaps nothing.
    own = [
        x
        for x in needed
        if mlir.producer(x, "arith.constant")
        or (
            mlir.producer(x, "memref.alloca")
            and _is_scratch(x, inside)
            and (runs_once or _starts_afresh(x, ops))
        )
    ]
    inputs = [x for x in needed if x not in own]
    outputs = [x for op in ops for x in op.results if not inside.issuperset(mlir.users(x))]
    later = [
        [(use.owner, use.operand_number) for use in x.uses if use.owner.operation not in inside]
        for x in outputs
    ]
    types = [x.type for x in inputs], [x.type for x in outputs]
    with build.before(ops[-1]), mlir.call_location():  # After the buffers that are made among them.
        call = build.create("func.call", inputs, types[1], callee=ir.FlatSymbolRefAttr.get(name))
    for uses, result in zip(later, call.results, strict=True):
        for user, position in uses:
            user.operands[position] = result
    linkage = {"llvm.linkage": ir.Attribute.parse("#llvm.linkage<internal>"), "llvm.no_inline": True}
    with ir.InsertionPoint.after(function), call.location:
        type_ = ir.FunctionType.get(*types)
        part = build.create(
            "func.func", (), (), 1, sym_name=name, sym_visibility="private", function_type=type_, **linkage
        )
        with build.inside(part, types[0]) as arguments:
            given = dict(zip(inputs, arguments, strict=True))
            given |= {x: x.owner.clone().operation.result for x in own}
            end = build.create("func.return", outputs)
    for op in ops:
        op.move_before(end)
    for op in everything:
        for position, operand in enumerate(op.operands):
            if operand in given:
                op.operands[position] = given[operand]
    for value in own:
        if mlir.is_unused(original := value.owner.operation):
            original.erase()


def outline_long_functions(module: ir.Module) -> None:
    for function in mlir.walk(module, "func.func"):
        if _loops(function) <= _MOST_LOOPS:
            continue
        count, name = 0, function.attributes["sym_name"].value
        for owner in [*mlir.walk(function, "scf.for", "scf.if", "scf.while"), function]:
            if _loops(owner) > 2 * _LOOPS_PER_PART:
                for ops in [ops for block in mlir.blocks(owner) for ops in _parts(block)]:
                    count += 1
                    _outline(ops, function, f"{name}.part{count}")
