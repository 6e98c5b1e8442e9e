"""Keeps bf16 away from LLVM, which holds one in an f32 between blocks of code.

On the way back, x86's conversion flushes a subnormal, and the library's changes a signalling NaN. Nor does
LLVM vectorise a loop that only copies bf16, unless the processor has instructions for it.
"""

from __future__ import annotations

from explorer.cpu import build, mlir, views
from explorer.cpu.lowering import externals, floats
from explorer.cpu.lowering.pointers import llvm_pointer
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number

_MOVING_BITS = ("arith.constant", "arith.select", "arith.bitcast")
_MAKING_BITS = ("llvm.load", "llvm.select", "llvm.bitcast")
_TAKING_BITS = ("llvm.store", "llvm.select", "llvm.bitcast", "llvm.br", "llvm.cond_br", "llvm.switch")
_ADD = 0  # In arith's AtomicRMWKind.


def _widened(value: ir.Value) -> Number:
    return (Number(value).bits().to(build.integer(32), signed=False) << 16).bitcast(ir.F32Type.get())


def _rounded(number: Number) -> Number:
    bits = floats.as_f32(number).bits()
    rounded = (bits + ((bits >> 16) & 1) + 0x7FFF).where(~number.is_nan(), bits | 0x400000)
    return (rounded >> 16).to(build.integer(16)).bitcast(ir.BF16Type.get())


def _added_atomically(module: ir.Module, term: ir.Value, cell: ir.Value) -> ir.Value:
    """Gives the old value. LLVM's own loop would wait for ever on a value that its conversions change."""
    address, _, _ = views.placement(cell)
    pointer, bits = llvm_pointer(address.value), build.integer(16)
    loop = build.create("scf.while", [Number(build.at(cell, [])).bits().value], [bits], regions=2)
    with build.inside(loop, [bits]) as (expected,):
        total = _rounded(_widened(expected) + _widened(term)).bits()
        found = externals.compare_and_swap(module, pointer, expected, total.value)
        build.create("scf.condition", [Number(found).compare("ne", Number(expected)).value, found])
    with build.inside(loop, [bits], region=1) as (found,):
        build.create("scf.yield", [found])
    return Number(loop.result).bitcast(term.type).value


def expand_bf16(module: ir.Module) -> None:
    """Computes bf16 in f32, converting with integer operations."""
    bf16, f32 = ir.BF16Type.get(), ir.F32Type.get()
    for op in mlir.walk(module, "memref.atomic_rmw"):
        if op.result.type == bf16 and op.attributes["kind"].value == _ADD and len(op.operands) == 2:
            with build.before(op):
                mlir.replace(op, _added_atomically(module, *op.operands))
    for op in mlir.walk(module):
        if not op.name.startswith(("arith.", "math.")) or op.name in _MOVING_BITS:
            continue
        if not any(value.type == bf16 for value in (*op.operands, *op.results)):
            continue
        with build.before(op):
            type_ = op.result.type
            operands = [_widened(x).value if x.type == bf16 else x for x in op.operands]
            if op.name in ("arith.extf", "arith.truncf"):
                result = Number(operands[0])
            else:
                wide = f32 if type_ == bf16 else type_
                result = Number(build.emit(op.name, *operands, to=wide, **build.attributes_of(op)))
            mlir.replace(op, (_rounded(result) if type_ == bf16 else result.to(type_)).value)


def _move_as_bits(value: ir.Value, is_made_as_bits: bool) -> None:
    """Gives each use the bf16 or its bits, whichever it takes. The cast stands beside the definition."""
    op, bits = mlir.producer(value), build.integer(16)
    uses = [(use.owner.operation, use.operand_number) for use in value.uses]
    others = [(user, at) for user, at in uses if (user.name in _TAKING_BITS) != is_made_as_bits]
    if others:
        place = ir.InsertionPoint.after(op) if op else ir.InsertionPoint.at_block_begin(value.owner)
        with place, value.location:
            cast = build.emit("llvm.bitcast", value, to=value.type if is_made_as_bits else bits)
        for user, at in others:
            user.operands[at] = cast
    if is_made_as_bits:
        value.set_type(bits)


def bf16_to_integers(module: ir.Module) -> None:
    """In the LLVM dialect, loads, stores, chooses and carries bf16 as 16-bit integers."""
    bf16 = ir.BF16Type.get()
    for function in mlir.walk(module, "llvm.func"):
        values = [(x, op.name in _MAKING_BITS) for op in mlir.walk(function) for x in op.results]
        for number, block in enumerate(mlir.blocks(function)):  # The first block's are the parameters.
            values += ((argument, number > 0) for argument in block.arguments)
        for value, is_made_as_bits in values:
            if value.type == bf16:
                _move_as_bits(value, is_made_as_bits)
