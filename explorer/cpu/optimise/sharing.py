"""Does the work of two loop nests in one, where they run over the same elements.

A sum is then taken while its terms are computed, and two sums of one block read it once.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from explorer.cpu import build, mlir
from explorer.cpu.mlir import ir
from explorer.cpu.optimise.nests import MATMULS, Nest

_PURE = ("arith.", "math.", "linalg.", "tensor.")
_FEWEST_ELEMENTS = 128
_MOST_OPERATIONS = 60  # In one body. More would run out of registers.
_MOST_BETWEEN = 40  # Operations between the two nests.


def _is_pure(op: ir.Operation) -> bool:
    return len(op.results) > 0 and all(part.name.startswith(_PURE) for part in mlir.with_inner(op))


def _sweep(op: ir.Operation) -> Nest | None:
    """A nest on tensors that runs along its operands' rows, and gives an element or a total for each."""
    is_special = op.name in (*MATMULS, "linalg.transpose", "linalg.fill", "linalg.broadcast", "linalg.copy")
    nest = None if is_special or not len(op.results) else Nest.of(op)
    if nest is None or math.prod(nest.sizes.values()) < _FEWEST_ELEMENTS or not _is_pure(op):
        return None
    loops = tuple(range(len(nest.sizes)))
    is_simple = all(dims in (loops, loops[:-1]) for dims in nest.dims[nest.input_count :])
    # LLVM vectorises a total only if one operation makes it.
    totals = zip(
        nest.dims[nest.input_count :], list(mlir.body(op).arguments)[nest.input_count :], strict=True
    )
    return nest if is_simple and all(d == loops or len(mlir.users(x)) == 1 for d, x in totals) else None


def _reads(op: ir.Operation) -> set[ir.Value]:
    return {operand for part in mlir.with_inner(op) for operand in part.operands}


def _is_stored(nest: Nest) -> bool:
    """Such a nest must stay alone, to be computed straight into memory."""
    storing = ("bufferization.materialize_in_destination", "tensor.extract_slice")
    whole = (result for result in nest.op.results if result.type.rank == len(nest.sizes))
    return any(user.name in storing for result in whole for user in mlir.users(result))


def _waiting(first: Nest, second: Nest, between: Sequence[ir.Operation]) -> list[ir.Operation] | None:
    """What must follow the two once they are one nest, in the second's place. None if they cannot be."""
    loops, made = tuple(range(len(first.sizes))), set(first.op.results)
    late, waiting = set(made), []
    for op in between:
        if not _reads(op).isdisjoint(late):
            late.update(op.results)
            waiting.append(op)
    passed = {x for x, dims in zip(second.inputs, second.dims, strict=False) if x in made and dims == loops}
    otherwise = {x for inner in mlir.walk(second.op) for x in inner.operands}
    otherwise |= {x for x, dims in zip(second.inputs, second.dims, strict=False) if dims != loops}
    needs = otherwise | set(second.outputs) | (set(second.inputs) - passed)
    shared = passed or {
        x for x in first.inputs if x in second.inputs and len(build.shape_of(x.type)) == len(loops)
    }
    size = sum(len(mlir.body(nest.op).operations) for nest in (first, second))
    is_free = needs.isdisjoint(late) and set(first.outputs).isdisjoint(second.outputs)
    return waiting if shared and is_free and size <= _MOST_OPERATIONS else None


def _merged(first: Nest, second: Nest) -> ir.Operation:
    made = list(first.op.results)
    pairs = [*zip(first.inputs, first.dims, strict=False), *zip(second.inputs, second.dims, strict=False)]
    reads = list(dict.fromkeys(pair for pair in pairs if pair[0] not in made))
    writes = [*first.outputs, *second.outputs]
    dims = [
        *(dims for _, dims in reads),
        *first.dims[first.input_count :],
        *second.dims[second.input_count :],
    ]

    def compute(*elements: ir.Value) -> list[ir.Value]:
        given, outputs = dict(zip(reads, elements, strict=False)), elements[len(reads) :]
        own = [given[pair] for pair in pairs[: first.input_count]]
        results = first.compute([*own, *outputs[: len(made)]], build.loop_index)
        own = [given.get(pair) or results[made.index(pair[0])] for pair in pairs[first.input_count :]]
        return [*results, *second.compute([*own, *outputs[len(made) :]], build.loop_index)]

    with build.before(second.op):
        results = build.generic([source for source, _ in reads], writes, dims, compute)
    mlir.replace(second.op, *results[len(made) :])
    mlir.replace(first.op, *results[: len(made)])
    return results[0].owner.operation


def _share_in(block: ir.Block) -> None:
    recent: list[tuple[ir.Operation, Nest | None]] = []  # The operations since the last one with an effect.
    for op in mlir.operations(block):
        if not _is_pure(op):
            recent = []
            continue
        second = _sweep(op)
        second = None if second is None or _is_stored(second) else second
        for position in reversed(range(len(recent))) if second else ():
            first, between = recent[position][1], recent[position + 1 :]
            if not (first and second and first.sizes == second.sizes):
                continue
            if (waiting := _waiting(first, second, [each for each, _ in between])) is not None:
                later = [(each, None) for each, _ in between if each in waiting]
                earlier = [pair for pair in between if pair[0] not in waiting]
                for each in reversed(waiting):
                    each.move_after(op)
                op = _merged(first, second)
                recent = [*recent[:position], *earlier, (op, Nest.of(op)), *later]
                break
        else:
            recent = [*recent[-_MOST_BETWEEN:], (op, second)]


def share_sweeps(module: ir.Module) -> None:
    for op in mlir.walk(module, "func.func", "scf.for", "scf.if", "scf.while"):
        for block in mlir.blocks(op):
            _share_in(block)
