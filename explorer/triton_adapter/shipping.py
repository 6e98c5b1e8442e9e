"""Sends a kernel to another process, even one from a notebook cell, and decorates it again there.

So the same kernel can be interpreted in a process with TRITON_INTERPRET=1, and compiled in one without.
"""

from __future__ import annotations

import importlib
import io
import linecache
import marshal
import pickle
import sys
import types
from typing import Any

import cloudpickle
import triton
from triton.runtime.jit import ConstexprFunction

from explorer.triton_adapter import kernels

_JIT_SETTINGS = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
_FUNCTION_FACTS = ("__qualname__", "__module__", "__defaults__", "__kwdefaults__", "__annotations__")

_files: dict[str, list[str]] = {}  # The source lines of the shipment that is being unpacked.


def pack(value: Any) -> bytes:
    stream = io.BytesIO()
    pickle.dump(sys.path, stream)
    _Packer(stream).dump(value)
    return stream.getvalue()


def unpack(packed: bytes) -> Any:
    stream = io.BytesIO(packed)
    sys.path += [folder for folder in pickle.load(stream) if folder not in sys.path]
    _files.clear()
    return pickle.load(stream)


class _Packer(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is triton.language.dtype:  # Its fields differ between releases.
            return triton.language.dtype, (value.name,)
        if not kernels.is_jitted(value):
            return super().reducer_override(value)
        python = value.fn
        if kernels.is_tritons_own(value) and python.__qualname__ == python.__name__:
            return _imported, (python.__module__, python.__name__)
        line, text = kernels.definition_of(value)
        facts = {name: getattr(python, name) for name in _FUNCTION_FACTS}
        settings = value.kwargs if kernels.is_interpreted(value) else vars(value)
        jit = None if isinstance(value, ConstexprFunction) else {key: settings[key] for key in _JIT_SETTINGS}
        code = marshal.dumps(python.__code__.replace(co_firstlineno=line))  # cloudpickle drops the file name.
        recipe = (code, text, facts, jit, jit is not None and _is_gluon(value))
        # The scope comes second, as state, because it may name this very function.
        return _decorated, recipe, kernels.scope_of(value), None, None, _fill_scope


def _imported(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def _is_gluon(function: Any) -> bool:
    return not kernels.is_interpreted(function) and function.is_gluon()


def _decorated(
    marshalled: bytes, text: str, facts: dict[str, Any], jit: dict[str, Any] | None, is_gluon: bool
) -> Any:
    code = marshal.loads(marshalled)
    lines, own = _files.setdefault(code.co_filename, []), (text.rstrip() + "\n").splitlines(keepends=True)
    start = code.co_firstlineno - 1
    lines += ["\n"] * (start + len(own) - len(lines))
    lines[start : start + len(own)] = own
    linecache.cache[code.co_filename] = (0, None, lines, code.co_filename)

    scope = {"_language": triton.language}  # The interpreter looks for the language among the globals.
    python = types.FunctionType(code, scope, closure=tuple(types.CellType(None) for _ in code.co_freevars))
    for name, fact in facts.items():
        setattr(python, name, fact)
    if jit is None:
        return triton.constexpr_function(python)
    decorator = _imported("triton.experimental.gluon", "jit") if is_gluon else triton.jit
    return decorator(python, **jit)


def _fill_scope(function: Any, scope: dict[str, Any]) -> None:
    python = function.fn
    python.__globals__.update(scope)
    for name, cell in zip(python.__code__.co_freevars, python.__closure__ or (), strict=True):
        cell.cell_contents = scope.get(name)
