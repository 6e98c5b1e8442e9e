"""Write a pass as a rule on real MLIR operations, for `Exploration.with_pass`."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from explorer.cpu import mlir
from explorer.cpu.mlir import ir
from explorer.pipeline import StepError
from explorer.triton_adapter.generic import from_generic, to_generic

__all__ = ["build", "constant", "number_in", "rewrite"]

Rule = Callable[[Any], Any]

_TRITONS_OWN_SYNTAX = re.compile(r"^\s*tt\.func\b", re.MULTILINE)
_SHAPE_CHANGES = ("tt.splat", "tt.broadcast", "tt.expand_dims", "tensor.splat", "vector.broadcast")


def rewrite(*names: str) -> Callable[[Rule], Callable[[str], str]]:
    """Turn a rule into a pass, which calls it once on each operation with one of these names.

    The rule returns the value that replaces the operation's result, a list of them if there are several,
    or None to keep the operation. What it builds goes just before the operation, at the same Python line.
    """
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError('Name the operations to rewrite, as in @rewrite("arith.mulf").')

    def decorate(rule: Rule) -> Callable[[str], str]:
        def run(text: str) -> str:
            is_tritons = bool(_TRITONS_OWN_SYNTAX.search(text))
            with mlir.opened(to_generic(text) if is_tritons else text) as module:
                changes = [_apply(rule, op) for op in mlir.walk(module, *names)]
                if not any(changes):
                    return text
                module.operation.verify()
                if not is_tritons:
                    return mlir.printed(module)
                generic = module.operation.get_asm(enable_debug_info=True, print_generic_op_form=True)
            return from_generic(generic)

        run.__name__, run.__doc__ = rule.__name__, rule.__doc__
        return run

    return decorate


def _apply(rule: Rule, op: Any) -> bool:
    with ir.InsertionPoint(op), op.location:
        result = rule(op)
    if result is None:
        return False
    if isinstance(result, ir.Operation | ir.OpView):
        result = list(result.results)
    values = list(result) if isinstance(result, Sequence) else [result]
    wanted = [str(old.type) for old in op.results]
    given = [str(new.type) if isinstance(new, ir.Value) else repr(new) for new in values]
    if given != wanted:
        problem = f"has results {wanted}, and {rule.__name__} returned {given} in their place."
        raise mlir.refusal(op, problem)
    builders = [mlir.producer(new) for new in values]
    if any(new in list(op.results) for new in values) or any(user in builders for user in _users(op)):
        raise StepError(f"{rule.__name__} must build from the operands of {op.name}, not from its results.")
    mlir.replace(op, *values)
    return True


def _users(op: Any) -> list[Any]:
    return [user for result in op.results for user in mlir.users(result)]


def build(name: str, *operands: Any, type: Any = None, **attributes: Any) -> Any:
    """The result of a new operation. Its type is the first operand's, unless given. A str is MLIR syntax."""
    if type is None and not operands:
        raise ValueError(f"Give {name} a type, since it has no operand to take one from.")
    result = operands[0].type if type is None else ir.Type.parse(type) if isinstance(type, str) else type
    parsed = {
        key: ir.Attribute.parse(value) if isinstance(value, str) else value
        for key, value in attributes.items()
    }
    return ir.Operation.create(name, [result], list(operands), parsed).result


def constant(number: float, like: Any) -> Any:
    """A constant with the type of the value `like`, which may be a tensor."""
    shaped = isinstance(like.type, ir.ShapedType)
    element = like.type.element_type if shaped else like.type
    value = (
        ir.FloatAttr.get(element, number)
        if isinstance(element, ir.FloatType)
        else ir.IntegerAttr.get(element, number)
    )
    return build(
        "arith.constant",
        type=like.type,
        value=ir.DenseElementsAttr.get_splat(like.type, value) if shaped else value,
    )


def number_in(value: Any) -> int | float | None:
    """The number that a constant, or a tensor filled with one, holds. None for any other value."""
    while source := mlir.producer(value, *_SHAPE_CHANGES):
        value = source.operands[0]
    source = mlir.producer(value, "arith.constant", "llvm.mlir.constant")
    attribute = source.attributes["value"] if source else None
    if isinstance(attribute, ir.DenseElementsAttr):
        attribute = attribute.get_splat_value() if attribute.is_splat else None
    return attribute.value if isinstance(attribute, ir.FloatAttr | ir.IntegerAttr | ir.BoolAttr) else None
