"""Calls out of a kernel: to libm, libc and the launcher's runtime."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from explorer.cpu import build, mlir
from explorer.cpu.lowering.pointers import llvm_pointer_type
from explorer.cpu.mlir import ir


def _lacks(module: ir.Module, symbol: str) -> bool:
    names = (op.attributes["sym_name"].value for op in module.body.operations if "sym_name" in op.attributes)
    return symbol not in names


def call(module: ir.Module, symbol: str, arguments: Sequence[ir.Value], to: ir.Type = None) -> ir.Value:
    results = [] if to is None else [to]
    if _lacks(module, symbol):
        signature = ir.FunctionType.get([argument.type for argument in arguments], results)
        with ir.InsertionPoint.at_block_begin(module.body), ir.Location.unknown():
            build.create(
                "func.func", (), (), 1, sym_name=symbol, sym_visibility="private", function_type=signature
            )
    op = build.create("func.call", arguments, results, callee=ir.FlatSymbolRefAttr.get(symbol))
    return None if to is None else op.result


def _define(module: ir.Module, symbol: str, definition: str) -> ir.Attribute:
    if _lacks(module, symbol):
        parsed = ir.Module.parse(f"{definition} loc(unknown)")
        mlir.operations(parsed.body)[0].move_before(module.body.operations[0])
    return ir.FlatSymbolRefAttr.get(symbol)


def c_string(module: ir.Module, text: str) -> ir.Value:
    data = text.encode() + b"\0"
    symbol = f"text_{hashlib.sha256(data).hexdigest()[:10]}"
    escaped = "".join(f"\\{byte:02X}" for byte in data)
    name = _define(module, symbol, f'llvm.mlir.global private constant @{symbol}("{escaped}")')
    return build.emit("llvm.mlir.addressof", to=llvm_pointer_type(), global_name=name)


def snprintf(
    module: ir.Module, target: ir.Value, size: int, pattern: str, values: Sequence[ir.Value]
) -> None:
    callee = _define(module, "snprintf", "llvm.func @snprintf(!llvm.ptr, i64, !llvm.ptr, ...) -> i32")
    operands = [target, build.constant(size, build.integer(64)), c_string(module, pattern), *values]
    signature = ir.Type.parse("!llvm.func<i32 (ptr, i64, ptr, ...)>")
    _call_llvm(callee, operands, [build.integer(32)], var_callee_type=signature)


# The next two wrap an operation in a function, because the deallocation pass refuses to work beside it.
def assume(module: ir.Module, condition: ir.Value) -> None:
    definition = """llvm.func internal @triton_assume(%fact: i1) {
      llvm.intr.assume %fact : i1 loc(unknown)
      llvm.return loc(unknown)
    }"""
    _call_llvm(_define(module, "triton_assume", definition), [condition], [])


def compare_and_swap(module: ir.Module, pointer: ir.Value, old: ir.Value, new: ir.Value) -> ir.Value:
    type_, symbol = old.type, f"compare_and_swap_{old.type}"
    definition = f"""llvm.func internal @{symbol}(%at: !llvm.ptr, %old: {type_}, %new: {type_}) -> {type_} {{
      %outcome = llvm.cmpxchg %at, %old, %new acq_rel acquire : !llvm.ptr, {type_} loc(unknown)
      %found = llvm.extractvalue %outcome[0] : !llvm.struct<({type_}, i1)> loc(unknown)
      llvm.return %found : {type_} loc(unknown)
    }}"""
    return _call_llvm(_define(module, symbol, definition), [pointer, old, new], [type_]).result


def _call_llvm(
    callee: ir.Attribute, operands: Sequence[ir.Value], types: list[ir.Type], **extra: ir.Type
) -> ir.Operation:
    layout = {"operandSegmentSizes": build.segments(operands, ()), "op_bundle_sizes": build.segments()}
    with mlir.call_location():
        return build.create("llvm.call", operands, types, callee=callee, **layout, **extra)
