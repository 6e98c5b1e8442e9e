"""Calls of tl.multiple_of on a kernel's arguments. They leave no trace in the IR, so the Python is read."""

from __future__ import annotations

import ast
import textwrap
from collections.abc import Iterator, Mapping

from explorer.variants.variant import Variant


def idle_hints(variant: Variant) -> dict[str, int]:
    """The line of the first such call, by the name that it is given before anything is assigned to it."""
    kernel = next((each for each in variant.origin.sources if each.name == variant.program.name), None)
    if kernel is None:
        return {}
    try:
        tree = ast.parse(textwrap.dedent(kernel.text))
    except SyntaxError:  # A string inside it may be indented less than the function.
        return {}
    lines: dict[str, int] = {}
    assigned = set()
    for node in _compiled_nodes(tree, variant.specialisation.constexprs):
        match node:
            case ast.Name(id=name, ctx=ast.Store()):
                assigned.add(name)
            case ast.Call(
                func=ast.Attribute(attr="multiple_of") | ast.Name(id="multiple_of"),
                args=[ast.Name(id=name), *_],
            ) if name not in assigned:
                lines.setdefault(name, kernel.first_line + node.lineno - 1)
    return lines


def _compiled_nodes(node: ast.AST, constexprs: Mapping[str, object]) -> Iterator[ast.AST]:
    """A value comes before its target. A branch that a constexpr plainly rules out is left out."""
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
        children.reverse()
    elif isinstance(node, ast.If) and (is_taken := _decide(node.test, constexprs)) is not None:
        children = [*(node.body if is_taken else node.orelse)]
    for child in children:
        yield from _compiled_nodes(child, constexprs)
    yield node


def _decide(test: ast.expr, constexprs: Mapping[str, object]) -> bool | None:
    match test:
        case ast.Name(id=name) if name in constexprs:
            return bool(constexprs[name])
        case ast.Compare(ast.Name(id=name), [ast.Eq()], [ast.Constant(value)]) if name in constexprs:
            return bool(constexprs[name] == value)
    return None
