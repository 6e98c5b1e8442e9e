"""Makes a kernel's plain launches compile through our steps, into a cache entry of their own."""

from __future__ import annotations

import copy
import gc
import hashlib
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import triton
from triton.compiler import make_backend
from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.jit import JITFunction

from explorer.triton_adapter import modules
from explorer.triton_adapter.backends import OUR_STAGE_NAMES
from explorer.triton_adapter.patching import holding, wrapping
from explorer.triton_adapter.plugin import GPUTarget
from explorer.triton_adapter.recording import private_backend, stages_of

Compile = Callable[..., Any]  # As `triton.compile`.
Config = triton.Config
stock_compile: Compile = triton.compile

_patching = threading.RLock()
# A kernel that is freed is unloaded, and a CUDA graph may still hold it.
_kept_loaded: list[Any] = []


def existing_kernels() -> list[Any]:
    """Every jit function and autotuner in the process. Triton keeps no full list."""
    kinds, objects = (JITFunction, Autotuner, Heuristics), gc.get_objects()
    if gc.get_freeze_count():  # As servers do. It hides all that was imported before.
        loaded = (each for each in list(sys.modules.values()) if issubclass(type(each), ModuleType))
        objects += [each for module in loaded for each in list(vars(module).values())]
    found = [each for each in objects if issubclass(type(each), kinds)]
    for kernel in found:
        found += [inner for inner in [vars(kernel).get("fn")] if isinstance(inner, kinds)]
    return list({id(each): each for each in found if not isinstance(each, Heuristics)}.values())


@contextmanager
def hearing_of_kernels(on_kernel: Callable[[Any], None]) -> Iterator[None]:
    """Calls back with each jit function and autotuner that is made, as by a library imported later."""

    def construct(initialise: Callable[..., None], kernel: Any, /, *args: Any, **kwargs: Any) -> None:
        initialise(kernel, *args, **kwargs)
        on_kernel(kernel)

    with wrapping(JITFunction, "__init__", construct), wrapping(Autotuner, "__init__", construct):
        yield


def function_in(kernel: Any) -> Any:
    """The jit function under any decorators, a library's own included. None if there is none."""
    while kernel is not None and not isinstance(kernel, JITFunction):
        kernel = vars(kernel).get("fn")
    return kernel


@contextmanager
def _shadowing(kernel: Any, name: str, value: Any) -> Iterator[None]:
    """Like `holding`, for an attribute that the object may have only through its class, or not yet."""
    own = vars(kernel)
    previous = {name: own[name]} if name in own else {}
    own[name] = value
    try:
        yield
    finally:
        del own[name]
        own.update(previous)


@contextmanager
def compiling_with(function: Any, compile_: Compile) -> Iterator[None]:
    """The function gets fresh caches in memory, so a launch that hits them costs just what it did."""

    def new_device() -> Any:
        caches = function.create_binder()
        function.compile = compile_
        return caches

    caches: dict[Any, Any] = defaultdict(new_device)
    try:
        with holding(function, "device_caches", caches), _shadowing(function, "compile", compile_):
            yield
    finally:
        _kept_loaded.extend(each for compiled, *_ in caches.values() for each in compiled.values())


@contextmanager
def tuning_aside(tuner: Any) -> Iterator[None]:
    """What an autotuner learns by timing our code must not be taken for the truth about Triton's."""
    if type(getattr(tuner, "cache", None)) is not dict:  # A library's own tuner may keep a database.
        yield
        return
    with holding(tuner, "cache", dict(tuner.cache)), _shadowing(tuner, "cache_results", False):
        yield


@contextmanager
def launching_through(kernel: Any, run: Callable[..., Any]) -> Iterator[None]:
    """`run` takes the place of this kernel's own, which stays as `type(kernel).run`."""
    with _shadowing(kernel, "run", run):
        yield


def compile_to_texts(
    source: Any,
    target: GPUTarget,
    options: Mapping[str, Any],
    key: str,
    texts: Callable[[], Mapping[str, str]],
    facts: Callable[[], Mapping[str, Any]],
) -> Any:
    """A `CompiledKernel` whose stages are `texts`, and whose metadata has `facts`.

    Triton makes only the binary. `key` is all that they depend on besides what Triton's own key has.
    They are not asked for if its cache has the kernel.
    """
    keyed, thread = copy.copy(source), threading.get_ident()
    keyed.hash = lambda: hashlib.sha256(f"{source.hash()}-explorer-{key}".encode()).hexdigest()

    def stage_for(name: str) -> Callable[[Any, dict[str, Any]], Any]:
        def stage(previous: Any, metadata: dict[str, Any]) -> Any:
            metadata.update(facts())
            return texts().get(OUR_STAGE_NAMES.get(name, name), previous)

        return stage

    def add_stages(add: Callable[..., None], backend: Any, stages: dict[str, Any], *rest: Any) -> None:
        add(backend, stages, *rest)
        if threading.get_ident() == thread:
            stages.update({name: stage_for(name) for name in list(stages)[:-1]})

    with _patching, wrapping(type(make_backend(target)), "add_stages", add_stages):
        return triton.compile(keyed, target=target, options=dict(options))


def launch_facts(target: GPUTarget, options: Mapping[str, Any], texts: Mapping[str, str]) -> dict[str, Any]:
    """What a GPU backend's own stages add to the metadata for these texts, such as the shared memory."""
    stages, metadata = stages_of(private_backend(target), options, "triton")
    given = dict(metadata)
    stages["llir"](modules.parse(target, texts["llvm-mlir"]), metadata)
    metadata["tensordesc_meta"] = modules.tensor_maps(target, texts["ttgir"])
    return {name: value for name, value in metadata.items() if name not in given or given[name] != value}
