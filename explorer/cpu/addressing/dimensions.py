"""Gives all of a function's blocks the shape that suits a CPU, whose vectors run along the last dimension.

Both passes work on TTIR in generic form, and leave alone a function with an operation that they do not know.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

from explorer.cpu import build, mlir
from explorer.cpu.addressing.linear import UNDESCRIBED, Analysis
from explorer.cpu.addressing.scalars import is_elementwise
from explorer.cpu.addressing.strided import transposed
from explorer.cpu.addressing.unused import erase_unused
from explorer.cpu.lowering.elementwise import splat_of
from explorer.cpu.mlir import ir

_OF_ANY_SHAPE = ("scf.", "tt.load", "tt.store", "tt.splat", "tt.broadcast", "tt.expand_dims", "tt.trans")
_KNOWN = (*_OF_ANY_SHAPE, "tt.make_range", "tt.reduce", "tt.assert")
_LOOP_WEIGHT = 8  # An access in a loop counts as this many outside it.


def _tensors(function: ir.Operation) -> list[ir.Value]:
    """All that a function has, or none if some cannot be given another shape."""
    found = []
    for op in mlir.with_inner(function):
        own = [value for value in (*op.results, *mlir.region_arguments(op)) if build.is_tensor(value.type)]
        if own or any(build.is_tensor(operand.type) for operand in op.operands):
            is_uniform = op.name == "arith.constant" and splat_of(op.attributes["value"]) is not None
            is_known = is_uniform or is_elementwise(op) or op.name.startswith(_KNOWN)
            if not is_known or any(value.type.encoding is not None for value in own):
                return []
        found += own
    return found


def _reshape_all(tensors: Sequence[ir.Value], change: Callable[[list[int]], list[int]]) -> None:
    """An empty shape makes a scalar."""
    for tensor in tensors:
        shape, element = change(tensor.type.shape), tensor.type.element_type
        tensor.set_type(build.tensor_type(shape, element) if shape else element)
        if op := mlir.producer(tensor, "arith.constant"):
            scalar = splat_of(op.attributes["value"])
            op.attributes["value"] = ir.DenseElementsAttr.get_splat(tensor.type, scalar) if shape else scalar


def _long(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size > 1]


def _set_axis(op: ir.Operation, axis: int) -> None:
    op.attributes["axis"] = ir.IntegerAttr.get(build.integer(32), axis)


def _spread(value: ir.Value, type_: ir.Type) -> ir.Value:
    if value.type == type_:
        return value
    return build.emit("tt.reshape" if build.is_tensor(value.type) else "tt.splat", value, to=type_)


def drop_unit_dimensions(module: ir.Module) -> None:
    """Where no block has two long dimensions, a 1×N block becomes a row, and a 1×1 block a scalar."""
    for function in mlir.walk(module, "tt.func"):
        tensors = _tensors(function)
        shapes = [tensor.type.shape for tensor in tensors]
        if all(len(shape) < 2 for shape in shapes) or any(len(_long(shape)) > 1 for shape in shapes):
            continue
        assertions = mlir.walk(function, "tt.assert")  # One in a combiner may be erased with its reduction.
        asserted = [(op, op.operands[0].type) for op in assertions if build.is_tensor(op.operands[0].type)]
        _reshape_all(tensors, _long)
        for op in mlir.walk(function):
            with build.before(op):
                if op.name in ("tt.splat", "tt.broadcast", "tt.expand_dims", "tt.trans"):
                    if op.name != "tt.splat" or not build.is_tensor(op.result.type):
                        mlir.replace(op, _spread(op.operands[0], op.result.type))
                elif op.name == "tt.make_range" and not build.is_tensor(op.result.type):
                    mlir.replace(op, build.constant(op.attributes["start"].value, op.result.type))
                elif op.name == "tt.reduce" and op.operands[0].type == op.results[0].type:
                    mlir.replace(op, *op.operands)
                elif op.name == "tt.reduce":
                    _set_axis(op, 0)
        for op, type_ in asserted:  # A failure names the element by the indices that the kernel gave it.
            with build.before(op):
                op.operands[0] = _spread(op.operands[0], type_)


def _gain_by_transposing(access: ir.Operation) -> int:
    pointers, weight, outer = access.operands[0], 1, access.parent
    if len(_long(build.shape_of(pointers.type))) != 2:
        return 0
    while outer.name != "tt.func":
        weight *= _LOOP_WEIGHT if outer.name in ("scf.for", "scf.while") else 1
        outer = outer.parent
    with build.before(access), suppress(*UNDESCRIBED):
        down, across = Analysis().pointers(pointers).strides
        if down.known == 1 and across.known != 1:
            return weight
    return -weight


def follow_memory_order(module: ir.Module) -> None:
    """Where most accesses run down the columns, transposes every block, so that they run along its rows."""
    for function in mlir.walk(module, "tt.func"):
        tensors = _tensors(function)
        if max((tensor.type.rank for tensor in tensors), default=0) != 2:
            continue
        if sum(map(_gain_by_transposing, mlir.walk(function, "tt.load", "tt.store"))) <= 0:
            continue
        _reshape_all(tensors, lambda shape: shape[::-1])
        for op in mlir.walk(function, "tt.reduce", "tt.expand_dims", "tt.assert"):
            source = op.result if op.name == "tt.expand_dims" else op.operands[0]
            if len(build.shape_of(source.type)) != 2:
                continue
            if op.name != "tt.assert":
                _set_axis(op, 1 - op.attributes["axis"].value)
                continue
            with build.before(op):
                op.operands[0] = transposed(source, [1, 0])
    erase_unused(module)
