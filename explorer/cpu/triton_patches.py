"""The few changes that the CPU driver makes to Triton's private parts. None alters a launch on a GPU."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from triton.backends import Backend, backends
from triton.compiler.compiler import CompiledKernel
from triton.runtime import driver, jit
from triton.runtime.autotuner import Autotuner

from explorer.cpu.arguments import array_address
from explorer.cpu.compiler import CpuBackend
from explorer.cpu.plain_launch import Binary

_MAY_HOLD_NUMPY = (tuple, np.generic, np.ndarray)


@functools.cache
def install() -> None:
    """Called when a CPU driver is first made, and so never on a GPU machine unless the user asks."""
    jit.create_function_from_signature = _binding_numpy(jit.create_function_from_signature)
    jit.JITCallable.parse = _one_at_a_time(jit.JITCallable.parse)
    Autotuner.run = _restoring_numpy(Autotuner.run)
    if hasattr(CompiledKernel, "__del__"):
        CompiledKernel.__del__ = _unloading_by_owner(CompiledKernel.__del__)


@contextmanager
def active_driver(cpu: Any) -> Iterator[None]:
    """Make this CPU driver the active one for a while, without waking a GPU's."""
    backends.setdefault("cpu", Backend(CpuBackend, type(cpu)))  # Triton may have skipped entry points.
    previous = driver._active
    driver.set_active(cpu)
    try:
        yield
    finally:
        driver.set_active(previous)


def _one_at_a_time(parse: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Early releases of Python 3.11 and 3.12 raise SystemError if two threads are in `ast.parse` at once."""
    lock = threading.RLock()
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

    def parse_alone(self: Any) -> Any:
        with lock:
            return parse(self)

    return parse_alone


def _binding_numpy(create_binder: Callable[..., Any]) -> Callable[..., Any]:
    def create(signature: Any, parameters: Any, backend: Any) -> Any:
        binder = create_binder(signature, parameters, backend)
        if backend.target.backend == "cpu":
            binder.__globals__["specialize_impl"] = _specialise
        return binder

    return create


def _specialise(backend: Any, value: Any, const: bool, specialise: bool, align: bool) -> tuple[Any, Any]:
    kind = type(value)  # Every argument of every launch comes here, and this is quicker than `isinstance`.
    if kind is np.ndarray:
        return _specialise_array(value.dtype, array_address(value) % 16 == 0, const, specialise, align)
    if issubclass(kind, _MAY_HOLD_NUMPY):
        value = _without_numpy(value)
    return jit.native_specialize_impl(backend, value, const, specialise, align)


@functools.cache
def _specialise_array(dtype: np.dtype, aligned: bool, *flags: bool) -> tuple[Any, Any]:
    return jit.native_specialize_impl(CpuBackend(), _Pointer(dtype, 0 if aligned else 1), *flags)


def _without_numpy(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return _Pointer(value.dtype, array_address(value))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_without_numpy, value))
    return value


class _Pointer:
    """All that Triton's specialisation asks of a tensor."""

    def __init__(self, dtype: np.dtype, address: int) -> None:
        from triton._utils import type_canonicalisation_dict

        if str(dtype) not in type_canonicalisation_dict:
            raise TypeError(f"Triton has no type for an array of {dtype}. Convert it with astype().")
        self.dtype = str(dtype)  # Triton knows a dtype by its hash alone, which NumPy's fp8 types share.
        self.data_ptr = lambda: address


class _Restorable(np.ndarray):
    """An array with the torch methods that `reset_to_zero` and `restore_value` call."""

    def zero_(self) -> None:
        self.fill(0)

    def clone(self) -> np.ndarray:
        return self.copy()

    def copy_(self, other: np.ndarray) -> None:
        self[...] = other


def _restoring_numpy(run: Callable[..., Any]) -> Callable[..., Any]:
    def restorable(value: Any) -> Any:
        return value.view(_Restorable) if isinstance(value, np.ndarray) else value

    @functools.wraps(run)
    def run_with_numpy(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self.reset_to_zero or self.restore_value:
            args = tuple(map(restorable, args))
            kwargs = {name: restorable(value) for name, value in kwargs.items()}
        return run(self, *args, **kwargs)

    return run_with_numpy


def _unloading_by_owner(unload: Callable[[Any], None]) -> Callable[[Any], None]:
    """Triton hands a dying kernel to whichever driver is active, which may not be the one that loaded it."""

    def unload_if_safe(kernel: Any, ours: type = Binary, config: Any = driver) -> None:
        module = getattr(kernel, "module", None)
        if (
            module is not None
            and not isinstance(module, ours)
            and hasattr(config.active.utils, "unload_module")
        ):
            unload(kernel)

    return unload_if_safe
