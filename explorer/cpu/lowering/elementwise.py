"""Operations that treat each element alone."""

from __future__ import annotations

from explorer.cpu import build
from explorer.cpu.lowering import externals, floats, types
from explorer.cpu.lowering.driver import TritonOp, rule
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number

_NAMED = {
    **{f"arith.{name}{kind}": f"linalg.{name}" for name in ("add", "sub", "mul") for kind in "fi"},
    **{
        f"math.{name}": f"linalg.{name}"
        for name in ("exp", "log", "ceil", "floor", "sqrt", "rsqrt", "tanh", "erf")
    },
    "arith.divf": "linalg.div",
    "arith.negf": "linalg.negf",
    "arith.select": "linalg.select",
    "math.absf": "linalg.abs",
}
_RENAMED = {"tt.precise_sqrt": "math.sqrt", "tt.precise_divf": "arith.divf", "tt.approx_divf": "arith.divf"}
# libm functions that MLIR and LLVM know, and so can fold and vectorise.
_KNOWN_LIBM = {
    **{name: f"math.{name}" for name in ("exp", "exp2", "log", "log2", "log10", "sin", "cos", "tanh", "erf")},
    **{name: f"math.{name}" for name in ("sqrt", "floor", "ceil", "trunc", "round", "fma", "copysign")},
    **{"fabs": "math.absf", "rint": "math.roundeven", "nearbyint": "math.roundeven"},
    **{"fmax": "arith.maxnumf", "fmin": "arith.minnumf"},
}
_ROUND_TOWARD_ZERO = 0


def _each(op: TritonOp, name: str, *operands: ir.Value, **attributes: ir.Attribute) -> ir.Value:
    # On bools, the named operations mean `or` and `and`.
    can_name = all(build.is_tensor(operand.type) for operand in operands) and op.element != build.integer(1)
    return build.mapped(
        op.element,
        lambda *elements: build.emit(name, *elements, to=op.element, **attributes),
        *operands,
        name=_NAMED.get(name, "linalg.map") if can_name else "linalg.map",
    )


def converted(value: ir.Value, target: ir.Type, source: ir.Type = None) -> ir.Value:
    """With `target` elements. `source` is their type before lowering, which an 8-bit float needs."""
    source = build.element_of(value.type) if source is None else source
    if source == target:
        return value
    if build.is_float(source):
        return build.mapped(target, lambda element: floats.convert(element, source, target), value)
    return build.mapped(target, lambda element: Number(element).to(target).value, value)


@rule("arith", "math", *_RENAMED)
def arithmetic(op: TritonOp, *operands: ir.Value) -> ir.Value:
    return _computed(op, _RENAMED.get(op.source.name, op.source.name), *operands, **op.own_attributes)


def _computed(op: TritonOp, name: str, *operands: ir.Value, **attributes: ir.Attribute) -> ir.Value:
    """`_each`, with 8-bit floats computed in f32. The operands have the types of `op`'s own."""
    before = [build.element_of(value.type) for value in (*op.source.operands, *op.source.results)]
    if name == "arith.select" or not any(str(type_) in floats.SMALL_FLOATS for type_ in before):
        return _each(op, name, *operands, **attributes)

    def in_f32(*elements: ir.Value) -> ir.Value:
        f32 = ir.F32Type.get()
        pairs = zip(elements, before, strict=False)
        wide = [
            floats.convert(value, type_, f32) if build.is_float(type_) else value for value, type_ in pairs
        ]
        if not build.is_float(before[-1]):
            return build.emit(name, *wide, to=op.element, **attributes)
        result = Number(build.emit(name, *wide, to=f32, **attributes))
        return floats.SMALL_FLOATS[str(before[-1])].hold(result).value

    return build.mapped(op.element, in_f32, *operands)


def splat_of(attribute: ir.Attribute) -> ir.Attribute | None:
    """The scalar that a constant is, or that all its elements are."""
    if not isinstance(attribute, ir.DenseElementsAttr):
        return attribute
    return attribute.get_splat_value() if attribute.is_splat else None


@rule("arith.constant")
def constant(op: TritonOp) -> ir.Value:
    attribute = op.source.attributes["value"]
    scalar, element = splat_of(attribute), build.element_of(op.source.result.type)
    if scalar is None:
        return build.emit("arith.constant", to=op.type, value=attribute)
    if element == op.element:
        value = build.emit("arith.constant", to=element, value=scalar)
    else:
        value = floats.SMALL_FLOATS[str(element)].hold(Number(scalar.value, ir.F32Type.get())).value
    return build.filled(value, op.shape) if build.is_tensor(op.type) else value


@rule("ub.poison")
def poison(op: TritonOp) -> ir.Value:
    zero = build.constant(0, op.element)
    return build.filled(zero, op.shape) if build.is_tensor(op.type) else zero


@rule("tt.fp_to_fp", "arith.extf", "arith.truncf")
def convert_float(op: TritonOp, value: ir.Value) -> ir.Value:
    source, target = (build.element_of(v.type) for v in (op.source.operands[0], op.source.result))
    toward_zero = op.get("rounding") == _ROUND_TOWARD_ZERO
    return build.mapped(
        op.element, lambda element: floats.convert(element, source, target, toward_zero), value
    )


@rule("tt.bitcast", "arith.bitcast")
def bitcast(op: TritonOp, value: ir.Value) -> ir.Value:
    if types.is_pointer(op.source.result.type) and op.function.roots.of(op.source.result) is None:
        return op.pointer().address()
    return value if value.type == op.type else _each(op, "arith.bitcast", value)


@rule("tt.clampf")
def clamp(op: TritonOp, value: ir.Value, low: ir.Value, high: ir.Value) -> ir.Value:
    kind = "imumf" if op.get("propagateNan") else "numf"
    return _computed(op, f"arith.min{kind}", _computed(op, f"arith.max{kind}", value, low), high)


@rule("tt.mulhiui")
def multiply_high(op: TritonOp, left: ir.Value, right: ir.Value) -> ir.Value:
    def high(*factors: ir.Value) -> ir.Value:
        a, b = (Number(factor).to(build.integer(2 * op.element.width), signed=False) for factor in factors)
        return ((a * b) >> op.element.width).to(op.element).value

    return build.mapped(op.element, high, left, right)


@rule("tt.extern_elementwise")
def call_library(op: TritonOp, *operands: ir.Value) -> ir.Value:
    symbol = op.get("symbol")
    if symbol.startswith(("__nv_", "__ocml_", "__triton_hip_")):
        raise op.refuse(f"calls {symbol}, which only a GPU has. Use triton.language.extra.libdevice.")
    known = _KNOWN_LIBM.get(symbol) or _KNOWN_LIBM.get(symbol.removesuffix("f"))
    if symbol.startswith("math.") or known:
        return _each(op, known or symbol, *operands)
    module = op.function.module
    return build.mapped(
        op.element, lambda *values: externals.call(module, symbol, values, op.element), *operands
    )


@rule("tt.map_elementwise")
def map_elementwise(op: TritonOp, *operands: ir.Value) -> list[ir.Value]:
    pack, shape = op.get("pack"), op.shape
    outputs = [build.allocated(shape, build.element_of(type_)) for type_ in op.types]
    if shape[-1] % pack:
        raise op.refuse(f"packs {pack} elements, which does not divide its last dimension, {shape[-1]}.")
    with build.loops((*shape[:-1], shape[-1] // pack)) as (*outer, group):
        places = [[*outer, (Number(group) * pack + lane).value] for lane in range(pack)]
        results = iter(op.call_region([build.at(operand, place) for operand in operands for place in places]))
        for output in outputs:
            for place in places:
                build.put(next(results), output, place)
    return [build.as_tensor(output) for output in outputs]


@rule("tt.addptr")
def add_to_pointer(op: TritonOp, position: ir.Value, offset: ir.Value) -> ir.Value:
    pointer = op.pointer()
    scale = build.bytes_of(pointer.element) if pointer.base is None else 1
    signed = build.element_of(offset.type) != build.integer(1)

    def advance(start: ir.Value, step: ir.Value) -> ir.Value:
        return (Number(start) + Number(step).to(build.index(), signed) * scale).value

    return build.mapped(op.element, advance, position, offset)


@rule("tt.ptr_to_int")
def pointer_to_integer(op: TritonOp, _: ir.Value) -> ir.Value:
    return _each(op, "arith.index_cast", op.pointer().address())


@rule("tt.int_to_ptr")
def integer_to_pointer(op: TritonOp, address: ir.Value) -> ir.Value:
    return _each(op, "arith.index_cast", address)
