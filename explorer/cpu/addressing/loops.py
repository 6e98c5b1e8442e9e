"""Makes a loop that advances a whole tensor of pointers or offsets by one step carry just the distance."""

from __future__ import annotations

from explorer.cpu import build, mlir
from explorer.cpu.addressing.linear import UNDESCRIBED, Analysis, Irregular
from explorer.cpu.addressing.unused import erase_unused
from explorer.cpu.lowering.types import is_pointer
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number, all_of


def _distance(value: ir.Value, origin: ir.Value, type_: ir.Type) -> Number:
    """How far every element of `value` is from the same element of `origin`."""
    if value == origin:
        return Number(0, type_)
    op = mlir.producer(value, "tt.addptr", "arith.addi", "arith.subi")
    if op is None:
        raise Irregular
    rest, step = op.operands
    if op.name == "arith.addi" and step == origin:
        rest, step = step, rest
    analysis = Analysis()
    offset = analysis.uniform(step).to(type_)
    if not all_of(analysis.guards).known:
        raise Irregular
    so_far = _distance(rest, origin, type_)
    return so_far - offset if op.name == "arith.subi" else so_far + offset


def _rebuild(holder: ir.Value, initial: ir.Value, distance_type: ir.Type) -> None:
    """`holder` now holds a distance. Its users get the tensor, made from that."""
    uses = [(use.owner, use.operand_number) for use in holder.uses]
    holder.set_type(distance_type)
    spread = build.emit("tt.splat", holder, to=build.tensor_type(initial.type.shape, distance_type))
    tensor = build.emit("tt.addptr" if is_pointer(initial.type) else "arith.addi", initial, spread)
    for user, position in uses:
        user.operands[position] = tensor


def _carry_distance(loop: ir.Operation, slot: int) -> None:
    block, initial = mlir.body(loop), loop.operands[3 + slot]
    carried, end = block.arguments[1 + slot], mlir.terminator(block)
    type_ = build.integer(64) if is_pointer(initial.type) else initial.type.element_type
    with build.before(end):
        step = _distance(end.operands[slot], carried, type_).value
    with ir.InsertionPoint.at_block_begin(block), loop.location:
        _rebuild(carried, initial, type_)
    with ir.InsertionPoint.after(loop), loop.location:
        _rebuild(loop.results[slot], initial, type_)
    with build.before(end):
        end.operands[slot] = (Number(carried) + Number(step)).value
    with build.before(loop):
        loop.operands[3 + slot] = build.constant(0, type_)


def carry_scalar_offsets(module: ir.Module) -> None:
    for loop in mlir.walk(module, "scf.for"):
        for slot, result in enumerate(loop.results):
            if build.is_tensor(result.type) and not build.is_float(result.type.element_type):
                try:
                    _carry_distance(loop, slot)
                except UNDESCRIBED:
                    continue
    erase_unused(module)
