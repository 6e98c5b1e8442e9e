"""Makes a kernel's Python mean in the interpreter what it means to the compiler.

The interpreter runs it as Python, with `triton.language` patched. That misses libdevice, and any function
known by another name, as after `exp = tl.exp`. `and`, `or`, `not`, `min` and `max` take a block to be true,
and a loop's counter is Python's integer. So the syntax tree is rewritten to go through the functions here.
"""

from __future__ import annotations

import ast
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import BuiltinFunctionType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.interpreter import interpreter_semantic as semantic

from explorer.triton_adapter.interpreter import combining, libdevice, numbers
from explorer.triton_adapter.patching import holding

_THIS_MODULE = "_explorer_language"  # Its name among a jit function's globals.
_replacements: dict[Any, Callable[..., Any]] = {}


class _Transformer(interpreter.ASTTransformer):
    @staticmethod
    def _call(name: str, *arguments: ast.expr) -> ast.expr:
        function = ast.Attribute(ast.Name(_THIS_MODULE, ast.Load()), name, ast.Load())
        return ast.copy_location(ast.Call(function, list(arguments), []), arguments[-1])

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.body = list(map(self.visit, node.body))  # Its defaults and annotations are plain Python.
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        return interpreter.ASTTransformer().visit_Assign(self.generic_visit(node))  # 3.6's skips the value.

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.func = self._call("callee", node.func)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        no_parameters = ast.arguments([], [], None, [], [], None, [])
        operands = [ast.copy_location(ast.Lambda(no_parameters, value), value) for value in node.values]
        return self._call("boolean", ast.Constant(isinstance(node.op, ast.Or)), *operands)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return self._call("negation", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_If(self, node: ast.If | ast.IfExp | ast.While) -> ast.AST:
        self.generic_visit(node)
        node.test = self._call("scalar", node.test)
        return node

    visit_IfExp = visit_While = visit_If


def callee(function: Any) -> Any:
    """What to call in place of `function`."""
    if isinstance(function, tl.constexpr):
        function = function.value
    if isinstance(function, FunctionType) and function not in _replacements:
        _replacements[function] = _replacement(function)
    is_plain = isinstance(function, FunctionType | BuiltinFunctionType | type)  # Others may have no hash.
    return _replacements.get(function, function) if is_plain else function


def _replacement(function: FunctionType) -> Callable[..., Any]:
    package, _, module = (function.__module__ or "").rpartition(".")
    if module == "libdevice" and package.startswith("triton.language.extra"):
        return functools.partial(_call_libdevice, function.__name__)
    return functools.partial(_call_builtin, function) if tl.core.is_builtin(function) else function


def _call_builtin(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """One from outside `triton.language`, such as Inductor's."""

    def constant(value: Any) -> Any:
        return tl.constexpr(value) if value is None or isinstance(value, int | float) else value

    keywords = {name: constant(value) for name, value in keywords.items()}
    return tl.core._unwrap_if_constexpr(function(*map(constant, arguments), **keywords, _semantic=semantic))


def _call_libdevice(name: str, *arguments: Any, **keywords: Any) -> tl.tensor:
    """Floats of under 32 bits are computed in fp32. A float constant takes the type of the other floats."""
    if name not in libdevice.FUNCTIONS:
        raise NotImplementedError(f"it has no libdevice.{name}")
    values = tl.core._unwrap_if_constexpr([*arguments, *map(keywords.get, sorted(keywords))])  # arg0, arg1, …
    floats = [value.dtype for value in values if isinstance(value, tl.tensor) and value.dtype.is_floating()]
    widest = max(floats, key=lambda dtype: dtype.primitive_bitwidth, default=tl.float32)
    working = tl.float64 if widest.is_fp64() else tl.float32
    tensors = [
        semantic.scalar_constant(value, working) if isinstance(value, float) else semantic.to_tensor(value)
        for value in values
    ]
    arrays = [(semantic.cast(t, working) if t.dtype.is_floating() else t).handle.data for t in tensors]
    data = libdevice.FUNCTIONS[name](*np.broadcast_arrays(*arrays))
    dtype = tl.int1 if data.dtype == bool else getattr(tl, data.dtype.name)
    result = combining.as_tensor(data if any(t.type.is_block() for t in tensors) else data[0], dtype)
    return semantic.cast(result, widest) if dtype == working else result


def boolean(is_or: bool, *operands: Callable[[], Any]) -> Any:
    """Only a constant cuts `and` or `or` short."""
    tensors = []
    for operand in operands:
        value = operand()
        if isinstance(value, tl.tensor):
            tensors.append(value)
        elif bool(value) == is_or:
            return value
    join = semantic.logical_or if is_or else semantic.logical_and
    return functools.reduce(join, tensors) if tensors else value


def negation(value: Any) -> Any:
    return semantic.not_(value) if isinstance(value, tl.tensor) else not value


def scalar(value: Any) -> Any:
    """What a branch or a loop depends on, as a Python value."""
    if isinstance(value, tl.condition):
        value = value.condition
    if not isinstance(value, tl.tensor):
        return value
    if value.handle.data.size > 1:
        raise combining.BranchOnBlock
    return value.handle.data.item()


def _counters(arg1: Any, arg2: Any = None, step: Any = None, *hints: Any, **more_hints: Any) -> Iterator[Any]:
    """`range` and `tl.range`, whose parameters these are."""
    start, stop = (0, arg1) if arg2 is None else (arg1, arg2)
    bounds = [semantic.to_tensor(bound) for bound in (start, stop, 1 if step is None else step)]
    dtype = functools.reduce(semantic.integer_promote_impl, (bound.dtype for bound in bounds))
    for count in range(*map(scalar, bounds)):
        yield tl.tensor(interpreter.TensorHandle(np.array([count], numbers.held_as(dtype)), dtype), dtype)


def _extreme(plain: Callable[..., Any], name: str, *values: Any, **keywords: Any) -> Any:
    if not any(isinstance(value, tl.tensor) for value in values):
        return plain(*values, **keywords)
    return functools.reduce(functools.partial(getattr(tl, name), **keywords), values)


def _patch_more(scope: Any) -> None:
    """Adds to the interpreter's own patches, and notes what has replaced each function."""
    patched = [change for change in scope._changes if isinstance(change[2], FunctionType | type)]
    for language in (tl, tl.core):
        scope.set_attr(language, "range", _counters)
        scope.set_attr(language, "map_elementwise", combining.map_elementwise)
    scope.set_attr(tl.dtype, "to_ir", lambda dtype, builder: dtype)  # 3.6's lacks two kinds of fp8.
    scope.set_attr(tl.tensor, "__index__", lambda tensor: int(scalar(tensor)))
    for owner, name, original in patched:
        if original.__module__ != interpreter.__name__:  # Some are patched twice.
            _replacements[original] = getattr(owner, name)
    _replacements[range] = _counters
    _replacements[min] = functools.partial(_extreme, min, "minimum")
    _replacements[max] = functools.partial(_extreme, max, "maximum")


def _introduce(function: Any) -> Any:
    """All that is left to do before each jit function is called."""
    function.__globals__[_THIS_MODULE] = sys.modules[__name__]
    return interpreter._LangPatchScope()


@contextmanager
def installed() -> Iterator[None]:
    """Patches the language once. The interpreter would do it at each call, which is most of its time."""
    scope = interpreter._patch_lang(SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
    try:
        _patch_more(scope)
        with (
            holding(interpreter, "_patch_lang", _introduce),
            holding(interpreter.FunctionRewriter, "ast_transformer", _Transformer()),
        ):
            yield
    finally:
        scope.restore()
        _replacements.clear()
