"""Write a pass as a rule on real MLIR operations, for `Exploration.with_pass`."""

from __future__ import annotations

import numbers
import re
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from explorer.cpu import mlir
from explorer.cpu.mlir import ir
from explorer.ir.languages import language_of
from explorer.pipeline import StepError
from explorer.triton_adapter.generic import from_generic, to_generic

__all__ = ["build", "constant", "number_in", "rewrite"]

Rule = Callable[[Any], Any]

# tt.func public @add(, where generic syntax has "tt.func"(
_TRITONS_OWN_SYNTAX = re.compile(r"^\s*tt\.func\b", re.MULTILINE)
# arith.addf or llvm.intr.fmuladd
_OPERATION = re.compile(r"\w+(\.[\w$-]+)+")
_SHAPE_CHANGES = ("tt.splat", "tt.broadcast", "tt.expand_dims", "tensor.splat", "vector.broadcast")


class ArgumentError(ValueError):
    """A function of this module was given the wrong kind of thing."""


def rewrite(*names: str) -> Callable[[Rule], Callable[[str], str]]:
    """Turn a rule into a pass, which calls it once on each operation with one of these names.

    The rule returns the value that replaces the operation's result, a list of them if there are several,
    or None to keep the operation. What it builds goes just before the operation, at the same Python line.
    """
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError('Name the operations to rewrite, as in @rewrite("arith.mulf").')
    for name in (name for name in names if not _OPERATION.fullmatch(name)):
        warnings.warn(
            f'The rule will never meet "{name}". Name each operation by itself, with its dialect, '
            'as in @rewrite("arith.addf", "tt.load").',
            stacklevel=2,
        )

    def decorate(rule: Rule) -> Callable[[str], str]:
        def run(text: str) -> str:
            if language_of(text) != "mlir":
                raise StepError(
                    "A rule rewrites MLIR operations, and the text here is no longer MLIR. "
                    f"Insert it after a step whose IR still has {' or '.join(names)}."
                )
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

        run.__name__, run.__qualname__, run.__doc__ = rule.__name__, rule.__name__, rule.__doc__
        return run

    return decorate


def _apply(rule: Rule, op: Any) -> bool:
    try:
        with ir.InsertionPoint(op), op.location:
            result = rule(op)
    except (StepError, ir.MLIRError):
        raise
    except Exception as error:
        raise StepError(_in_the_rule(error, op), mlir.line_of(op.location)) from None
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


def _in_the_rule(error: Exception, op: Any) -> str:
    """The error, the operation that the rule was given, and the rule's own lines."""
    words = str(error) if isinstance(error, ArgumentError) else f"{type(error).__name__}: {error}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    return "\n".join(
        [
            words,
            *(f"    {frame.line}" for frame in frames if frame.line),
            f"The rule was looking at {op.name} ({mlir.where(op.location)}).",
        ]
    )


def _users(op: Any) -> list[Any]:
    return [user for result in op.results for user in mlir.users(result)]


def _check_value(value: object, role: str) -> None:
    if isinstance(value, ir.Value):
        return
    if isinstance(value, numbers.Real):
        given = f"the number {value}. constant({value}, like=op.result) makes a value of it"
    elif isinstance(value, ir.Operation | ir.OpView):
        given = "an operation. Its values are op.operands[0], op.result and the like"
    elif isinstance(value, list | tuple | ir.OpOperandList | ir.OpResultList):
        given = "a list. Pass each value by itself"
    else:
        given = f"{value!r:.60}"
    raise ArgumentError(f"{role} must be a value of the IR, and is {given}.")


def _parsed(kind: Any, given: object, role: str, example: str) -> Any:
    """`kind` is ir.Type or ir.Attribute."""
    if isinstance(given, kind):
        return given
    problem = ArgumentError(f'{role} is text in MLIR\'s syntax, such as "{example}", and {given!r} is not.')
    if not isinstance(given, str):
        raise problem
    try:
        return kind.parse(given)
    except ir.MLIRError:
        raise problem from None


def build(name: str, *operands: Any, type: Any = None, **attributes: Any) -> Any:
    """The result of a new operation. Its type is the first operand's, unless given. A str is MLIR syntax."""
    if not isinstance(name, str):
        raise ArgumentError('build takes an operation\'s name first, as in build("arith.addf", x, y).')
    for place, operand in enumerate(operands, 1):
        _check_value(operand, f"Operand {place} of {name}")
    if type is None and not operands:
        raise ArgumentError(f"Give {name} a type, since it has no operand to take one from.")
    result = operands[0].type if type is None else _parsed(ir.Type, type, "A type", "tensor<64xf32>")
    parsed = {
        key: _parsed(ir.Attribute, value, f"The attribute {key}", "2 : i64")
        for key, value in attributes.items()
    }
    return ir.Operation.create(name, [result], list(operands), parsed).result


def _attribute(number: Any, element: Any) -> Any:
    if not isinstance(number, numbers.Real):
        given = "a value of the IR" if isinstance(number, ir.Value) else f"{number!r:.60}"
        raise ArgumentError(f"constant takes a Python number first, and was given {given}.")
    if isinstance(element, ir.FloatType):
        return ir.FloatAttr.get(element, float(number))
    if not isinstance(element, ir.IntegerType | ir.IndexType):
        raise ArgumentError(f"A constant is an integer or a float, and `like` is of type {element}.")
    if not isinstance(number, numbers.Integral):
        raise ArgumentError(f"A constant of type {element} needs an int, and {number} is a float.")
    width = element.width if isinstance(element, ir.IntegerType) else 64
    if not -(2 ** (width - 1)) <= int(number) < 2**width:
        raise ArgumentError(f"{number} does not fit in a constant of type {element}.")
    return ir.Attribute.parse(f"{int(number)} : {element}")


def constant(number: float, like: Any) -> Any:
    """A constant with the type of the value `like`, which may be a tensor."""
    _check_value(like, "`like`")
    shaped = isinstance(like.type, ir.ShapedType)
    value = _attribute(number, like.type.element_type if shaped else like.type)
    return build(
        "arith.constant",
        type=like.type,
        value=ir.DenseElementsAttr.get_splat(like.type, value) if shaped else value,
    )


def number_in(value: Any) -> int | float | None:
    """The number that a constant, or a tensor filled with one, holds. None for any other value."""
    _check_value(value, "The argument of number_in")
    while source := mlir.producer(value, *_SHAPE_CHANGES):
        value = source.operands[0]
    source = mlir.producer(value, "arith.constant", "llvm.mlir.constant")
    attribute = source.attributes["value"] if source else None
    if isinstance(attribute, ir.DenseElementsAttr):
        attribute = attribute.get_splat_value() if attribute.is_splat else None
    return attribute.value if isinstance(attribute, ir.FloatAttr | ir.IntegerAttr | ir.BoolAttr) else None
