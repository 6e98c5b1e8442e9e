"""Looks ahead from running Python code for what a CPU cannot run: Gluon, inline assembly or CUDA's own."""

from __future__ import annotations

import ast
import functools
import linecache
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from triton.runtime.jit import JITCallable, KernelInterface

from explorer.triton_adapter.inline_ptx import is_elementary

_ASSEMBLY = "inline_asm_elementwise"
_OF_A_GPU = {
    "gluon",
    "cublas",
    "hipblas",
    "cudart",
    "cupy",
    "pynvml",
    "CUDAGraph",
    "do_bench_cudagraph",
    "proton",
}
_NO_GPU_ERRORS = ("AssertionError", "RuntimeError", "Exception", "BaseException")
WITHOUT_KERNELS = {*sys.stdlib_module_names, "torch", "numpy", "explorer", "IPython", "pytest", "triton"}
_TRITONS_ASSEMBLY = "triton.language.extra."  # Such as `cuda.gdc_wait` and `cuda.globaltimer`.


def within_reach(frame: FrameType) -> str | None:
    """The name of a function or package that has such a thing, and that the frame's code may come to."""
    if frame.f_code.co_name == "<module>" and (package := _being_imported(frame)):
        return package.__name__ if _package_has_one(*package.__path__) else None
    pending: list[tuple[CodeType, Mapping[str, Any]]] = [
        (frame.f_code, ChainMap(frame.f_locals, frame.f_globals))
    ]
    seen = {frame.f_code}
    for code, scope in pending:
        names = set()
        for inner in _nested(code):
            if _needs_gpu(inner):
                return inner.co_name if inner.co_name != "<module>" else Path(inner.co_filename).name
            names |= {*inner.co_names, *inner.co_freevars}
        for value in _named(names | set(code.co_varnames), scope, names):
            if isinstance(value, JITCallable) and getattr(value, "is_gluon", bool)():
                return value.fn.__name__
            if isinstance(value, FunctionType) and value.__code__ not in seen and _is_followed(value):
                seen.add(value.__code__)
                pending.append((value.__code__, ChainMap(_enclosed(value), value.__globals__)))
    return None


def has_cpu_branch(frame: FrameType) -> bool:
    """Whether the frame's code compares something with "cpu", other than to assert it."""
    code = frame.f_code
    if not any(
        each == "cpu" or (type(each) in (tuple, frozenset) and "cpu" in each) for each in code.co_consts
    ):
        return False
    tree, lines = _tree_of(frame), {line for _, _, line in code.co_lines()}
    lines -= {line for node in ast.walk(tree) if isinstance(node, ast.Assert) for line in _lines_of(node)}
    comparisons = (node for node in ast.walk(tree) if isinstance(node, ast.Compare) and node.lineno in lines)
    return any(getattr(part, "value", None) == "cpu" for node in comparisons for part in ast.walk(node))


def is_in_try(frame: FrameType) -> bool:
    """Whether the frame's present line has an `except` round it that takes torch's error for no GPU."""
    return frame.f_lineno in _lines_in_try(_tree_of(frame))


@functools.lru_cache(maxsize=32)
def _lines_in_try(tree: ast.AST) -> set[int]:
    tries = (node for node in ast.walk(tree) if isinstance(node, ast.Try))
    bodies = (node.body for node in tries if any(map(_takes_torchs_error, node.handlers)))
    return {line for body in bodies for statement in body for line in _lines_of(statement)}


def _takes_torchs_error(handler: ast.ExceptHandler) -> bool:
    return not handler.type or any(
        getattr(part, "id", None) in _NO_GPU_ERRORS for part in ast.walk(handler.type)
    )


def _tree_of(frame: FrameType) -> ast.AST:
    return _parsed("".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals)))


@functools.lru_cache(maxsize=32)
def _parsed(source: str) -> ast.AST:
    try:
        return ast.parse(source)
    except SyntaxError:  # The file has changed since.
        return ast.parse("")


def _lines_of(node: ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _being_imported(frame: FrameType) -> ModuleType | None:
    """A library decides at import for kernels that are anywhere in it, and may not exist yet."""
    package = sys.modules.get(str(frame.f_globals.get("__name__")).partition(".")[0])
    return package if hasattr(package, "__path__") else None


@functools.cache
def _package_has_one(*folders: str) -> bool:
    texts = (file.read_bytes() for folder in folders for file in Path(folder).rglob("*.py") if file.is_file())
    return any(_ASSEMBLY.encode() in text or b"@gluon.jit" in text for text in texts)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _needs_gpu(code: CodeType) -> bool:
    if _OF_A_GPU & {*code.co_names, *code.co_freevars}:
        return True
    if _ASSEMBLY not in code.co_names:
        return False
    texts = [each for each in code.co_consts if isinstance(each, str) and "$0" in each]
    return not texts or not all(map(is_elementary, texts))


def _named(names: set[str], scope: Mapping[str, Any], attributes: set[str]) -> Iterator[Any]:
    """The values of some names, and whatever can be reached from those by some attributes."""
    values, seen = [scope[name] for name in names if name in scope], set()
    for value in values:
        if id(value) in seen:
            continue
        seen.add(id(value))
        yield value
        kind = type(value)
        if issubclass(kind, JITCallable | KernelInterface):
            values.append(getattr(value, "fn", None))
        elif issubclass(kind, staticmethod | classmethod):
            values.append(value.__func__)
        elif kind in (dict, list, tuple):
            values += filter(callable, value.values() if kind is dict else value)
        elif issubclass(kind, ModuleType):
            values += [vars(value)[name] for name in attributes if name in vars(value)]
        elif issubclass(kind, type):
            values += [each for base in value.__mro__ if _is_followed(base) for each in vars(base).values()]
        elif kind is FunctionType:
            values.append(getattr(value, "__wrapped__", None))
        elif _is_followed(kind):
            values.append(kind)


def _is_followed(value: Any) -> bool:
    module = str(value.__module__)
    is_assembly = module.startswith(_TRITONS_ASSEMBLY) and not module.endswith("libdevice")
    return is_assembly or module.partition(".")[0] not in WITHOUT_KERNELS


def _enclosed(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            values[name] = cell.cell_contents
        except ValueError:  # It is not assigned yet.
            continue
    return values
