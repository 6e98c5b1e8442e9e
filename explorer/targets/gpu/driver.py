"""The CUDA driver: its errors as ours, and the GPU that is present.

cuda-bindings asks for the newest form of each function, so what must work on any driver goes through ctypes.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from explorer.targets.base import LaunchError
from explorer.triton_adapter.ptxas import cuda_release

_LIBRARY = "libcuda.so.1"
_OLDEST_RELEASE = 12  # Of CUDA, for cuda-bindings and for `cuLaunchKernelEx`.
_FIRST_DRIVERS = {12: 525, 13: 580}
# Of CUdevice_attribute.
_L2_CACHE_SIZE, _CAPABILITY_MAJOR, _CAPABILITY_MINOR, _SHARED_MEMORY_OPT_IN = 38, 75, 76, 97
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
    driver_version: int  # The newest CUDA that its driver supports: 12040 for 12.4.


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
        if _library().cuInit(0):
            return None
        device, name = _read(ctypes.c_int, "cuDeviceGet", 0), ctypes.create_string_buffer(256)
        _library().cuDeviceGetName(name, len(name), device)
        major, minor, shared_memory, l2_cache = (
            _read(ctypes.c_int, "cuDeviceGetAttribute", attribute, device)
            for attribute in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR, _SHARED_MEMORY_OPT_IN, _L2_CACHE_SIZE)
        )
        version = _read(ctypes.c_int, "cuDriverGetVersion")
    except (OSError, AttributeError, LaunchError):  # No library, one that lacks a function, or no card.
        return None
    return Gpu(name.value.decode(), 10 * major + minor, shared_memory, l2_cache, version)


def why_too_old(gpu: Gpu) -> str | None:
    """None if the GPU's driver is of the CUDA release that Triton assembles for, or a later one."""
    release = max(_OLDEST_RELEASE, cuda_release(gpu.capability))
    major, minor = gpu.driver_version // 1000, gpu.driver_version % 1000 // 10
    if major >= release:
        return None
    first = f" (version {_FIRST_DRIVERS[release]} or later)" if release in _FIRST_DRIVERS else ""
    return (
        f"Running this code needs an NVIDIA driver for CUDA {release}{first}, and this machine's is for "
        f"CUDA {major}.{minor}. Update the driver, or run the kernel by with_target('cpu')."
    )


def seconds_between(start: Any, end: Any) -> float:
    """Of two events. cuda-bindings 13 knows only the form of this function that came with CUDA 12.8."""
    return (
        _read(ctypes.c_float, "cuEventElapsedTime", *(ctypes.c_void_p(int(e)) for e in (start, end))) / 1000
    )


def enter_context() -> Gpu:
    gpu = present()
    if gpu is None:
        raise LaunchError("This machine has no NVIDIA GPU.")
    if gpu.driver_version < 1000 * _OLDEST_RELEASE:
        raise LaunchError(why_too_old(gpu))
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
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(_LIBRARY)


def _read(type_: Any, function: str, *arguments: Any) -> Any:
    """What a function of the library stores through its first parameter."""
    result = type_()
    if status := getattr(_library(), function)(ctypes.byref(result), *arguments):
        raise LaunchError(f"{function} failed with CUDA's error {status}.")
    return result.value


@functools.cache
def _context() -> Any:
    return call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", 0))
