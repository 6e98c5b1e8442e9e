"""The backends that Triton has discovered, their options, and facts about the installed release."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import triton
from triton.backends import Backend, backends
from triton.compiler import make_backend
from triton.runtime import driver
from triton.tools.tensor_descriptor import TensorDescriptor

from explorer.triton_adapter.plugin import CPU, UNCONTESTED_CPU, GPUTarget, HostBackend

__all__ = ["backends", "make_backend"]

TRITON_VERSION: str = triton.__version__
TRITON_FOLDER = str(Path(triton.__file__).parent)
# Triton 3.7 added a second flag to what a tensor descriptor expands to.
DESCRIPTORS_ROUND_TO_TF32 = hasattr(TensorDescriptor, "round_f32_to_tf32")
# For the stages that Triton calls otherwise.
OUR_STAGE_NAMES = {"ttsharedir": "linalg", "llir": "llvm-ir", "cpuasm": "asm"}

frontend_lock = threading.RLock()  # The frontend and the warning filters are process-wide.


@contextmanager
def without_warnings() -> Iterator[None]:
    """Backends warn of defaults that a later Triton will change."""
    with frontend_lock, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def parse_options(backend: Any, options: Mapping[str, Any]) -> Any:
    """The backend's options object. A value that it refuses is a ValueError."""
    try:
        with without_warnings():
            return backend.parse_options(dict(options))
    except (AssertionError, TypeError) as error:
        raise ValueError(f"The target refuses the options {dict(options)}: {error}") from None


def default_options(backend: Any) -> dict[str, Any]:
    return dict(vars(parse_options(backend, {})))


def gpu_target(family: str, arch: str) -> GPUTarget:
    """Triton's target for a name such as "cuda:90" or "hip:gfx942"."""
    warp_size = 64 if family == "hip" and arch.startswith("gfx9") else 32
    return GPUTarget(family, int(arch) if arch.isdecimal() else arch, warp_size)


def active_target() -> GPUTarget:
    return driver.active.get_current_target()


def other_backends() -> dict[str, Any]:
    """Every discovered backend but ours, by the name of its entry point."""
    return {name: each for name, each in backends.items() if not issubclass(each.compiler, HostBackend)}


def other_cpu_backends() -> list[str]:
    """The other backends that claim the target "cpu", as triton-cpu and triton-shared do."""
    target = GPUTarget(CPU, "native", 32)
    return [
        name
        for name, each in other_backends().items()
        if name == CPU or each.compiler.supports_target(target)
    ]


@contextmanager
def active_driver(host_driver: Any, compiler: type[HostBackend]) -> Iterator[None]:
    """Make our driver the active one for a while, without waking a GPU's."""
    with ExitStack() as undo:
        if len(other_backends()) == len(backends):  # Triton skipped entry points, or "cpu" is another's.
            name = UNCONTESTED_CPU if CPU in backends else CPU
            backends[name] = Backend(compiler, type(host_driver))
            undo.callback(backends.pop, name, None)
        undo.callback(driver.set_active, driver._active)
        driver.set_active(host_driver)
        yield


def benchmarker() -> Callable[..., Any]:
    from triton.testing import do_bench

    return do_bench
