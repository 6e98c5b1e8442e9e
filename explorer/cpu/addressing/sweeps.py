"""Computes a block a run at a time, where `//` and `%` break its loads into contiguous runs.

A *sweep* is a loop over a block's runs, round a loop over a run's lanes. It does the loads and all the
elementwise work that leads to one tensor. What is the same for a whole run is done once, and nothing is
stored before the sweep ends, so it reads just what the loads would have. The pass works on generic TTIR.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from explorer.cpu import build, mlir
from explorer.cpu.addressing.linear import REARRANGING, UNDESCRIBED, Analysis
from explorer.cpu.addressing.runs import DIVISIONS, Element, Run, Runs, longest_run
from explorer.cpu.addressing.scalars import is_elementwise, is_plain_load
from explorer.cpu.addressing.unused import erase_unused
from explorer.cpu.lowering.types import is_pointer
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number

_NOT_WRITING = (*REARRANGING, "tt.splat", "tt.make_range", "arith.constant", "tt.assert", "tt.get_")
_SHORTEST_ROW = 32
_SHORT_RUN = 128  # Up to here, finding where a run ends takes longer than computing it.


def _stretches(block: ir.Block) -> Iterator[list[ir.Operation]]:
    """The lists of neighbouring operations in which none can change memory."""
    ops: list[ir.Operation] = []
    for op in mlir.operations(block):
        if is_elementwise(op) or is_plain_load(op) or op.name.startswith(_NOT_WRITING):
            ops.append(op)
        else:
            yield ops
            ops = []


def _is_broken_into_runs(load: ir.Operation, stretch: set[ir.Value]) -> bool:
    pointers = load.operands[0]
    shape = build.shape_of(pointers.type)
    if not shape or shape[-1] < _SHORTEST_ROW or is_pointer(load.result.type):
        return False
    element = Runs(shape, lambda op, _: op.name != "tt.load" or op.result in stretch).describe(load.result)
    if not any(part.splits for part in element.reached()):
        return False
    if len(shape) > 1:  # As with a product's `% N`, one guarded copy is better than a run for each row.
        with build.before(load), suppress(*UNDESCRIBED):
            Analysis().pointers(pointers)
            return False
    return True


def _ends(steps: Sequence[ir.Operation]) -> dict[ir.Value, set[ir.Value]]:
    """For each step's result, the tensors that it goes into and that are needed whole."""
    ends: dict[ir.Value, set[ir.Value]] = {}
    for op in reversed(steps):
        value = op.result
        later = [ends.get(user.results[0]) if len(user.results) else None for user in mlir.users(value)]
        found = {end for each in later for end in each or ()}
        is_shared = len(found) > 1 and build.is_float(value.type.element_type)
        if None not in later and not is_shared:
            ends[value] = found
        elif not is_pointer(value.type):
            ends[value] = {value}
    return ends


def _sweep_run(root: Element, buffer: ir.Value, row: Sequence[ir.Value], start: Number) -> ir.Value:
    """Computes the run from `start` into `buffer`, and gives the start of the next."""
    length, usual = buffer.type.shape[-1], longest_run(root)
    run = Run(root, [*row, start.value], length)

    def fill(count: Number) -> ir.Value:
        with build.loop(0, count.value) as lane:
            element = Number(run.at(root, Number(lane))).to(buffer.type.element_type, signed=False)
            build.put(element.value, buffer, [*row, (start + Number(lane)).value])
        return (start + count).value

    if not (usual and usual <= _SHORT_RUN and 2 * usual <= length):
        return fill(run.length)
    # By predicting the branch, the processor begins the next run before this one's end is known.
    is_whole = (run.length >= usual).value
    return build.branch(is_whole, lambda: fill(start.like(usual)), lambda: fill(run.length), to=build.index())


def _sweep(root: Element) -> ir.Value:
    type_ = root.source.type
    *rows, length = type_.shape
    is_mask = type_.element_type == build.integer(1)  # LLVM does not vectorise a store of those.
    buffer = build.allocated(type_.shape, build.integer(8) if is_mask else type_.element_type)
    with build.loops(rows) as row:
        loop = build.create("scf.while", [build.as_value(0)], [build.index()], regions=2)
        with build.inside(loop, [build.index()]) as (start,):
            build.create("scf.condition", [(Number(start) < length).value, start])
        with build.inside(loop, [build.index()], region=1) as (start,):
            build.create("scf.yield", [_sweep_run(root, buffer, row, Number(start))])
    block = build.as_tensor(buffer)
    return build.emit("arith.trunci", block, to=type_) if is_mask else block


def _sweep_stretch(ops: Sequence[ir.Operation]) -> None:
    steps = [
        op for op in ops if (is_elementwise(op) or op.name == "tt.load") and build.shape_of(op.result.type)
    ]
    here = {op.result for op in steps}
    broken = [op.result for op in steps if op.name == "tt.load" and _is_broken_into_runs(op, here)]
    if not broken:
        return
    ends = _ends(steps)
    roots = {end for value in broken for end in ends[value]}
    for tensor in (op.result for op in steps if op.result in roots):

        def computes(op: ir.Operation, is_steady: bool, tensor: ir.Value = tensor) -> bool:
            if op.name == "tt.load" and op.result not in here:
                return False
            is_cheap = op.name != "tt.load" and not build.is_float(op.result.type.element_type)
            return is_steady or is_cheap or tensor in ends.get(op.result, ())

        root = Runs(tensor.type.shape, computes).describe(tensor)
        if any(part.splits for part in root.reached()):
            with build.before(mlir.producer(tensor)):
                tensor.replace_all_uses_with(_sweep(root))
    for op in reversed(ops):
        if len(op.results) and mlir.is_unused(op):
            op.erase()


def sweep_contiguous_runs(module: ir.Module) -> None:
    if not any(build.shape_of(op.result.type) for op in mlir.walk(module, *DIVISIONS)):
        return
    blocks = dict.fromkeys(op.block for op in mlir.walk(module, "tt.load"))
    for ops in [ops for block in blocks for ops in _stretches(block)]:
        _sweep_stretch(ops)
    erase_unused(module)
