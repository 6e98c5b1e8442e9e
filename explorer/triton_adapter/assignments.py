"""Has Triton's frontend mark each assignment to a Python name, since locations tell only of some."""

from __future__ import annotations

import ast
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import triton.language as tl
from triton.compiler.code_generator import CodeGenerator

from explorer.triton_adapter import kernels
from explorer.triton_adapter.backends import frontend_lock
from explorer.triton_adapter.patching import wrapping

# A mark is a `tt.print`, which every pass keeps in its place. Its prefix is "MARK KIND FUNCTION NAME".
MARK = "explorer.mark"
ASSIGNED, PASSED, COUNTED = "variable", "parameter", "counter"


@contextmanager
def marking_assignments() -> Iterator[None]:
    marker = _Marker()
    with (
        frontend_lock,
        wrapping(CodeGenerator, "assignTarget", marker.assign),
        wrapping(CodeGenerator, "visit_compound_statement", marker.enter_body),
        wrapping(CodeGenerator, "call_Function", marker.call),
    ):
        yield


class _Marker:
    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._in_builtin = 0  # A function that a built-in calls combines single elements, and must stay pure.

    def assign(self, original: Callable[..., Any], generator: Any, target: ast.expr, value: Any) -> Any:
        result = original(generator, target, value)
        if isinstance(target, ast.Name) and hasattr(target, "lineno"):  # A parameter's default has no line.
            self._mark(generator, ASSIGNED, target.id, value)
        return result

    def enter_body(self, original: Callable[..., Any], generator: Any, body: Any) -> Any:
        owner = generator.cur_node
        if isinstance(owner, ast.FunctionDef):
            for name in generator.jit_fn.arg_names:
                self._mark(generator, PASSED, name, generator.lscope.get(name))
        elif isinstance(owner, ast.For) and isinstance(owner.target, ast.Name):
            self._mark(generator, COUNTED, owner.target.id, generator.lscope.get(owner.target.id))
        return original(generator, body)

    def call(self, original: Callable[..., Any], generator: Any, node: Any, function: Any, *rest: Any) -> Any:
        is_builtin = threading.get_ident() == self._thread and tl.core.is_builtin(function)
        self._in_builtin += is_builtin
        try:
            return original(generator, node, function, *rest)
        finally:
            self._in_builtin -= is_builtin

    def _mark(self, generator: Any, kind: str, name: str, value: Any) -> None:
        if threading.get_ident() != self._thread or self._in_builtin:
            return
        if kernels.is_tritons_own(generator.jit_fn):
            return
        if isinstance(value, tl.tuple):
            for index, item in enumerate(value.values):
                self._mark(generator, kind, f"{name}[{index}]", item)
            return
        number = value.value if isinstance(value, tl.constexpr) else value
        if isinstance(number, float) or (isinstance(number, int) and -(2**63) <= number < 2**64):
            value = generator.semantic.to_tensor(number)
        if isinstance(value, tl.tensor) and value.handle is not None and _holds_numbers(value.dtype):
            prefix = f"{MARK} {kind} {generator.jit_fn.__name__} {name}"
            generator.builder.create_print(prefix, False, [value.handle], [not value.dtype.is_int_unsigned()])


def _holds_numbers(dtype: Any) -> bool:
    """A block pointer does not."""
    return not dtype.element_ty.is_block() if dtype.is_ptr() else dtype.is_int() or dtype.is_floating()
