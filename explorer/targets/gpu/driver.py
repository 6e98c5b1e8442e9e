"""The CUDA driver through cuda-bindings: its errors as ours, and the GPU that is present."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from explorer.targets.base import LaunchError

_ADVICE = {
    "CUDA_ERROR_ILLEGAL_ADDRESS": "The kernel read or wrote an illegal address. "
    "Check its masks: with_target('cpu').with_options(debug=True) names the line.",
    "CUDA_ERROR_MISALIGNED_ADDRESS": "The kernel used a misaligned address. Check its tl.multiple_of hints.",
    "CUDA_ERROR_ASSERT": "A device_assert failed.",
    "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES": "The kernel needs too many registers. Lower num_warps.",
    "CUDA_ERROR_OUT_OF_MEMORY": "The GPU has too little free memory for the arguments.",
}


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: int
    shared_memory: int  # The most that one program may ask for, in bytes.
    l2_cache: int


def api() -> Any:
    from cuda.bindings import driver

    return driver


def call(function: str, *arguments: Any) -> Any:
    """A driver function's result, if it has one. Raises LaunchError."""
    status, *results = getattr(api(), function)(*arguments)
    if status:
        words = api().cuGetErrorString(status)[1].decode()
        advice = _ADVICE.get(status.name, f"{function} failed: {words}.")
        raise LaunchError(f"{advice} ({status.name})")
    return results[0] if results else None


@functools.cache
def present() -> Gpu | None:
    """The first visible NVIDIA GPU. Makes no context."""
    try:
        ctypes.CDLL("libcuda.so.1")  # Far quicker than letting cuda-bindings find out.
        call("cuInit", 0)
        device = call("cuDeviceGet", 0)
    except (OSError, LaunchError):
        return None

    def attribute(name: str) -> int:
        key = getattr(api().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return call("cuDeviceGetAttribute", key, device)

    return Gpu(
        call("cuDeviceGetName", 256, device).split(b"\0")[0].decode(),
        10 * attribute("COMPUTE_CAPABILITY_MAJOR") + attribute("COMPUTE_CAPABILITY_MINOR"),
        attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        attribute("L2_CACHE_SIZE"),
    )


def enter_context() -> Gpu:
    gpu = present()
    if gpu is None:
        raise LaunchError("This machine has no NVIDIA GPU.")
    call("cuCtxSetCurrent", _context())
    return gpu


@contextlib.contextmanager
def memory(size: int) -> Iterator[int]:
    address = call("cuMemAlloc", size)
    try:
        yield int(address)
    finally:
        api().cuMemFree(address)  # Unchecked: after a fault it fails too, and the fault is the news.


@functools.cache
def _context() -> Any:
    return call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", 0))
