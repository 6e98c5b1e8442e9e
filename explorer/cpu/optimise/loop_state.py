"""Makes a loop update the tensors that it carries where they lie, instead of making new ones each time."""

from __future__ import annotations

from explorer.cpu import build, mlir
from explorer.cpu.mlir import ir
from explorer.cpu.optimise.nests import Nest


def _first_write(value: ir.Value, block: ir.Block) -> tuple[ir.Value, ir.Operation | None, int]:
    """Follows outputs back: the tensor that `value` overwrites, who first does so, and as which operand."""
    writer, position = None, 0
    while (op := mlir.producer(value)) and op.block == block and (op.name == "scf.for" or Nest.of(op)):
        writer, position = op, len(op.operands) - len(op.results) + list(op.results).index(value)
        value = op.operands[position]
    return value, writer, position


def _is_last_reader(op: ir.Operation, value: ir.Value) -> bool:
    readers = (mlir.ancestor_in(op.block, user) for user in mlir.users(value))
    return not any(reader is None or op.is_before_in_block(reader) for reader in readers)


def update_loop_state_in_place(module: ir.Module) -> None:
    # These are only wishes: where one would lose a value, one-shot-bufferize uses a new buffer after all.
    for loop in mlir.walk(module, "scf.for"):
        block = mlir.body(loop)
        end = mlir.terminator(block)
        for slot, carried in enumerate(list(block.arguments)[1:]):
            origin, writer, position = _first_write(end.operands[slot], block)
            if not build.is_tensor(carried.type) or origin == carried:
                continue
            if writer and mlir.producer(origin, "tensor.empty") and _is_last_reader(writer, carried):
                writer.operands[position] = carried
            else:
                with build.before(end):
                    end.operands[slot] = build.moved("linalg.copy", end.operands[slot], carried)
