"""The driver half of the Triton plug-in. Every `import triton` loads this, so the rest is imported late."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any

from explorer.cpu.compiler import CpuBackend, host_target
from explorer.triton_adapter.plugin import DriverBase, GPUTarget


class CpuDriver(DriverBase):
    """Runs Triton's launches on this machine's cores. It is active only where no other driver is."""

    def __init__(self, patch_for_good: bool = True) -> None:
        from explorer.cpu import plain_launch
        from explorer.triton_adapter.host_patches import keep_host_patches

        if patch_for_good:
            keep_host_patches()
        self.launcher_cls = plain_launch.Launcher
        self.utils = plain_launch.Loader()
        self._target = host_target()

    @classmethod
    def is_active(cls) -> bool:
        from explorer.triton_adapter.backends import backends

        others = (backend.driver for backend in backends.values() if backend.driver is not cls)
        return os.environ.get("TRITON_DEFAULT_BACKEND") == "cpu" or not any(d.is_active() for d in others)

    def get_current_target(self) -> GPUTarget:
        return self._target

    def get_current_device(self) -> str:
        """Triton keeps compiled kernels by device, so this must differ from every GPU's index."""
        return "cpu"

    def set_current_device(self, device: object) -> None:
        """There is only one."""

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def map_python_to_cpp_type(self, ty: str) -> str:
        from explorer.cpu.arguments import c_type

        return c_type(ty)

    def get_benchmarker(self) -> Callable[..., Any]:
        from explorer.triton_adapter.backends import benchmarker

        return benchmarker()

    def get_device_interface(self) -> SimpleNamespace:
        """The part of `torch.cuda` that `do_bench` uses. A launch has ended when it returns."""
        return SimpleNamespace(Event=_Event, synchronize=lambda device=None: None)

    def get_empty_cache_for_benchmark(self) -> None:
        """Timings are taken with warm caches."""

    def clear_cache(self, cache: None) -> None:
        """Timings are taken with warm caches."""


class _Event:
    def __init__(self, enable_timing: bool = True) -> None:
        self._seconds = 0.0

    def record(self) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end: _Event) -> float:
        return (end._seconds - self._seconds) * 1000


@contextmanager
def use_cpu() -> Iterator[None]:
    """Within the block, every thread's Triton launches run on the CPU, even where there is a GPU."""
    from explorer.triton_adapter.autotuning import tuning_apart
    from explorer.triton_adapter.backends import active_driver
    from explorer.triton_adapter.host_patches import host_patches

    apart = nullcontext() if CpuDriver.is_active() else tuning_apart()
    with host_patches(), apart, active_driver(CpuDriver(patch_for_good=False), CpuBackend):
        yield
