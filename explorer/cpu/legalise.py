"""Rewrites that give each operation the meaning it has on a GPU, and a lowering that LLVM can finish."""

from __future__ import annotations

from explorer.cpu import build, mlir
from explorer.cpu.lowering import externals
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number

_DIVISIONS = ("arith.divsi", "arith.remsi", "arith.divui", "arith.remui")
_SHIFTS = ("arith.shli", "arith.shrui", "arith.shrsi")


def copies_to_linalg(module: ir.Module) -> None:
    """A strided `memref.copy` would call a function of MLIR's runtime library, which we do not ship."""
    for op in mlir.walk(module, "memref.copy"):
        with build.before(op):
            build.moved("linalg.copy", *op.operands)
        op.erase()


def _defined_division(name: str, dividend: Number, divisor: Number) -> Number | None:
    if divisor.known not in (None, 0, -1):
        return None
    traps = divisor.equals(0)
    if name.endswith("si"):
        traps |= divisor.equals(-1) & dividend.equals(1 << (build.bits_of(divisor.type) - 1))
    return dividend.apply(name, divisor.like(1).where(traps, divisor))


def _defined_shift(name: str, number: Number, amount: Number) -> Number | None:
    width = build.bits_of(number.type)
    if width == 1 or (amount.known is not None and 0 <= amount.known < width):
        return None
    if name == "arith.shrsi":
        return number.apply(name, amount.apply("arith.minui", width - 1))
    return number.apply(name, amount).where(amount.compare("ult", width), 0)


def _saturated(op: ir.Operation) -> Number:
    """A float that does not fit becomes the nearest integer that does, and NaN becomes 0."""
    number, type_ = Number(op.operands[0]), op.result.type
    if number.type.width < 32:
        number = number.to(ir.F32Type.get())
    signed, width = op.name == "arith.fptosi", type_.width
    low, end = (-(1 << (width - 1)), 1 << (width - 1)) if signed else (0, 1 << width)
    fitted = number.to(type_, signed).where(number > float(low), low).where(number < float(end), end - 1)
    return fitted.where(~number.is_nan(), 0)


def define_edge_cases(module: ir.Module) -> None:
    """A CPU traps on a division by zero, even in a lane that a mask discards. A GPU carries on."""
    for op in mlir.walk(module, *_DIVISIONS, *_SHIFTS, "arith.fptosi", "arith.fptoui"):
        if isinstance(op.result.type, ir.ShapedType):
            continue
        with build.before(op):
            if op.name in _DIVISIONS:
                defined = _defined_division(op.name, *map(Number, op.operands))
            elif op.name in _SHIFTS:
                defined = _defined_shift(op.name, *map(Number, op.operands))
            else:
                defined = _saturated(op)
            if defined is not None:
                mlir.replace(op, defined.value)


def extrema_to_selects(module: ir.Module) -> None:
    """LLVM 22's vectoriser fails an assertion, and ends the process, on a loop that carries a `maxnum`."""
    for op in mlir.walk(module, "arith.maxnumf", "arith.minnumf"):
        if not isinstance(op.result.type, ir.ShapedType):
            with build.before(op):
                a, b = map(Number, op.operands)
                chosen = a.where(a > b if op.name == "arith.maxnumf" else a < b, b)
                mlir.replace(op, a.where(b.is_nan(), chosen).value)


def erf_to_libm(module: ir.Module) -> None:
    """LLVM has an intrinsic for every other function of Triton's."""
    for op in mlir.walk(module, "math.erf"):
        with build.before(op):
            type_ = op.result.type
            wide, symbol = (type_, "erf") if type_.width == 64 else (ir.F32Type.get(), "erff")
            result = externals.call(module, symbol, [Number(op.operands[0]).to(wide).value], wide)
            mlir.replace(op, Number(result).to(type_).value)
