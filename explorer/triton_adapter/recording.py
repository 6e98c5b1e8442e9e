"""Learns a backend's passes by running its own `compiler.py` with the pass manager replaced by a recorder.

A private copy of that module is loaded, so the backend that everyone else uses is never touched.
"""

from __future__ import annotations

import functools
import importlib.util
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from triton._C import libtriton
from triton.backends.compiler import GPUTarget, Language
from triton.compiler import make_backend

Stage = Callable[[Any, dict[str, Any]], Any]


@dataclass(frozen=True)
class NativeCall:
    """A function of libtriton, such as "passes.common.add_cse", and its arguments after the first."""

    path: str
    arguments: tuple[Any, ...] = ()

    def apply(self, first: Any) -> Any:
        return functools.reduce(getattr, self.path.split("."), libtriton)(first, *self.arguments)


@dataclass(frozen=True)
class Assignment:
    """The backend sets a module attribute from Python. `value` is a call on an `ir.builder`."""

    name: str
    value: NativeCall


@dataclass
class Recording:
    """Stands in for the module that a stage is given, and notes what is done to it."""

    events: list[NativeCall | Assignment] = field(default_factory=list)

    @property
    def context(self) -> Recording:
        return self

    def set_attr(self, name: str, value: NativeCall) -> None:
        self.events.append(Assignment(name, value))

    def get_tensordesc_metadata(self) -> None:
        return None

    def str_nodebug(self) -> str:
        return ""


class _LeftMlir(Exception):
    pass


class _PassManager:
    """Runs nothing: a recording is told the passes, and a real module has been through them already."""

    def __init__(self, context: Any) -> None:
        self.calls: list[NativeCall] = []

    def enable_debug(self) -> bool:
        return False

    def run(self, module: Any, *label: str) -> None:
        if isinstance(module, Recording):
            module.events += self.calls


class _Builder:
    def __init__(self, context: Any) -> None:
        pass

    def __getattr__(self, method: str) -> Callable[..., NativeCall]:
        return lambda *arguments: NativeCall(f"ir.builder.{method}", arguments)


def _to_module(module: Any, context: Any) -> Any:
    if isinstance(module, Recording):
        raise _LeftMlir
    return libtriton.llvm.to_module(module, context)


_REPLACED = {"ir.pass_manager": _PassManager, "ir.builder": _Builder, "llvm.to_module": _to_module}


class _Namespace:
    """One of libtriton's modules, in which adding a pass only notes the call."""

    def __init__(self, real: ModuleType) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._real, name)
        path = f"{self._real.__name__}.{name}".removeprefix(f"{libtriton.__name__}.")
        if isinstance(member, ModuleType):
            return _Namespace(member)
        if "passes" in path.split("."):
            return lambda manager, *arguments: manager.calls.append(NativeCall(path, arguments))
        return _REPLACED.get(path, member)


@functools.cache
def private_backend(target: GPUTarget) -> Any:
    backend_class = type(make_backend(target))
    return getattr(_private_module(backend_class.__module__), backend_class.__name__)(target)


@functools.cache
def _private_module(name: str) -> ModuleType:
    spec = importlib.util.find_spec(name)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    for key, value in list(vars(module).items()):
        if isinstance(value, ModuleType) and value.__name__.startswith(libtriton.__name__):
            setattr(module, key, _Namespace(value))
    return module


def stages_of(backend: Any, options: Mapping[str, Any], language: str) -> tuple[dict[str, Stage], dict]:
    """A backend's stage functions, and the metadata that `triton.compile` would start them with."""
    parsed = backend.parse_options(dict(options))
    stages: dict[str, Stage] = {}
    backend.add_stages(stages, parsed, Language[language.upper()])
    return stages, {"target": backend.target, **vars(parsed)}


def record(
    target: GPUTarget, options: Mapping[str, Any], language: str
) -> dict[str, list[NativeCall | Assignment]]:
    """What each stage does to a module, up to the stage that leaves MLIR. No pass runs."""
    stages, metadata = stages_of(private_backend(target), options, language)
    recordings = {}
    for name, stage in stages.items():
        recording = Recording()
        recordings[name] = recording.events
        try:
            stage(recording, metadata)
        except _LeftMlir:
            break
        except RuntimeError:  # As for a knob that it refuses. The step that leaves MLIR will fail so too.
            if name != "llir":
                raise
            break
    return recordings


def run_without_passes(target: GPUTarget, options: Mapping[str, Any], stage: str, source: Any) -> Any:
    """What is left of a stage without its MLIR passes: the backend's own code for LLVM and below."""
    stages, metadata = stages_of(private_backend(target), options, "triton")
    return stages[stage](source, metadata)


def hip_backend(target: GPUTarget) -> Any:
    """Triton's own test of an array's size imports torch first, which a user need not have."""
    backend = private_backend(target)
    type(backend).is_within_2gb = staticmethod(lambda array: array.ptr_range() < 2**31)
    return backend
