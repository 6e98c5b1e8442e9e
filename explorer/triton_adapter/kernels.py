"""Looks inside a kernel object: its decorators, its source, and the functions that it calls."""

from __future__ import annotations

import ast
import copy
import functools
import inspect
import sys
import textwrap
from collections import ChainMap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.jit import JITCallable, KernelParam


@dataclass(frozen=True)
class Source:
    """The Python text of one function, decorators included."""

    name: str
    file: str
    first_line: int
    text: str = field(repr=False)


def is_interpreted(value: object) -> bool:
    """Whether `@triton.jit` made it under TRITON_INTERPRET=1."""
    interpreter = sys.modules.get("triton.runtime.interpreter")
    return interpreter is not None and isinstance(value, interpreter.InterpretedFunction)


def is_jitted(value: object) -> bool:
    return isinstance(value, JITCallable) or is_interpreted(value)


def is_tritons_own(function: Any) -> bool:
    return str(function.fn.__module__).startswith("triton.")


def unwrap(kernel: Any) -> tuple[list[Any], Any]:
    """The autotuners and heuristics round a kernel, outermost first, and the jit function inside."""
    layers = []
    while isinstance(kernel, Autotuner | Heuristics):
        layers.append(kernel)
        kernel = kernel.fn
    if not is_jitted(kernel) or not hasattr(kernel, "run"):
        raise ValueError(f"Expected a function decorated with @triton.jit, and got {kernel!r}.")
    return layers, kernel


def source_of(function: Any) -> Source:
    if is_interpreted(function):
        lines, first = inspect.getsourcelines(function.fn)
    else:
        lines, first = function.raw_src, function.starting_line_number
    return Source(function.fn.__name__, function.fn.__code__.co_filename, first, "".join(lines))


def definition_of(function: Any) -> tuple[int, str]:
    """The line of the `def`, and the text from there on that Triton compiles."""
    source = source_of(function)
    lines = source.text.splitlines(keepends=True)
    skipped = next(index for index, line in enumerate(lines) if line.lstrip().startswith("def "))
    return source.first_line + skipped, "".join(lines[skipped:]) if is_interpreted(function) else function.src


def scope_of(function: Any) -> dict[str, Any]:
    """The global and enclosed values that a jit function's text names."""
    if hasattr(function, "frozen_scope"):
        return function.frozen_scope
    python = function.fn
    cells = zip(python.__code__.co_freevars, python.__closure__ or (), strict=True)
    visible = ChainMap({name: cell.cell_contents for name, cell in cells}, python.__globals__)
    in_head, in_body, _ = _mentions(definition_of(function)[1])
    names = in_head | in_body - {*python.__code__.co_varnames, *python.__code__.co_cellvars}
    return {name: visible[name] for name in sorted(names) if name in visible}


def freeze(function: Any, copies: dict[int, Any] | None = None) -> Any:
    """A copy of a jit function that goes on seeing today's values of the names in it, as its callees do."""
    copies = {} if copies is None else copies
    if id(function) not in copies:
        copies[id(function)] = twin = copy.copy(function)
        twin.frozen_scope = scope = {
            name: freeze(value, copies) if is_jitted(value) and not is_tritons_own(value) else value
            for name, value in scope_of(function).items()
        }
        if not is_interpreted(function):
            twin.get_capture_scope = lambda: function.get_capture_scope() | scope
    return copies[id(function)]


@functools.lru_cache(maxsize=256)
def _mentions(text: str) -> tuple[set[str], set[str], list[tuple[str, str]]]:
    """The names in a function's head, those in its body, and each `name.attribute` in either."""
    definition: Any = ast.parse(textwrap.dedent(text)).body[0]
    dotted = [
        (node.value.id, node.attr)
        for node in ast.walk(definition)
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
    ]
    return _names(filter(None, [definition.args, definition.returns])), _names(definition.body), dotted


def _names(nodes: Iterable[ast.AST]) -> set[str]:
    return {part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)}


def called_by(function: Any, constants: Iterable[Any] = ()) -> list[Any]:
    """The function, then the user's jit functions that it names or is passed, and those that they name."""
    found = [function]
    for caller in found:
        for callee in (*_named(caller), *constants):
            if is_jitted(callee) and not is_tritons_own(callee) and all(callee is not old for old in found):
                found.append(callee)
    return found


def _named(function: Any) -> Iterator[Any]:
    scope = scope_of(function)
    yield from scope.values()
    for name, attribute in _mentions(definition_of(function)[1])[2]:
        if inspect.ismodule(scope.get(name)):
            yield vars(scope[name]).get(attribute)


def constexpr_names(function: Any) -> list[str]:
    parameters = enumerate(inspect.signature(function.fn).parameters.values())
    return [param.name for index, param in parameters if KernelParam(index, param, False, False).is_constexpr]
