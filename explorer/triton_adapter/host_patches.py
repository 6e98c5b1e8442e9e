"""The patches that let Triton launch on NumPy arrays, and beside a GPU. None alters a launch on a GPU."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from triton._utils import type_canonicalisation_dict
from triton.compiler.compiler import CompiledKernel
from triton.runtime import jit
from triton.runtime.autotuner import Autotuner

from explorer.system.arrays import array_address
from explorer.triton_adapter.patching import wrapping
from explorer.triton_adapter.plugin import HostBackend

_MAY_HOLD_NUMPY = (tuple, np.generic, np.ndarray)
_for_the_process = ExitStack()
_parse_lock = threading.RLock()
os.register_at_fork(
    before=_parse_lock.acquire, after_in_parent=_parse_lock.release, after_in_child=_parse_lock.release
)


@contextmanager
def host_patches() -> Iterator[None]:
    with (
        wrapping(jit, "create_function_from_signature", _bind_numpy),
        wrapping(jit.JITCallable, "parse", _parse_alone),
        wrapping(Autotuner, "run", _tune_on_numpy),
        wrapping(CompiledKernel, "_init_handles", _load_kernel),
    ):
        yield


@functools.cache
def keep_host_patches() -> None:
    """For a CPU driver that no block bounds, such as Triton's default where there is no GPU."""
    _for_the_process.enter_context(host_patches())


def _parse_alone(parse: Callable[[Any], Any], function: Any) -> Any:
    """Early releases of Python 3.11 and 3.12 raise SystemError if two threads are in `ast.parse` at once."""
    with _parse_lock:
        return parse(function)


def _bind_numpy(create_binder: Callable[..., Any], signature: Any, parameters: Any, backend: Any) -> Any:
    binder = create_binder(signature, parameters, backend)
    if isinstance(backend, HostBackend):
        binder.__globals__["specialize_impl"] = _specialise
    return binder


def _without_numpy(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return _Pointer(value.dtype, array_address(value))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_without_numpy, value))
    return value


def _specialise(backend: Any, value: Any, const: bool, specialise: bool, align: bool) -> tuple[Any, Any]:
    kind = type(value)  # Every argument of every launch comes here, and this is quicker than `isinstance`.
    if kind is np.ndarray:
        return _specialise_array(
            backend.__class__, value.dtype, array_address(value) % 16 == 0, const, specialise, align
        )
    if issubclass(kind, _MAY_HOLD_NUMPY):
        value = _without_numpy(value)
    return jit.native_specialize_impl(backend, value, const, specialise, align)


@functools.cache
def _specialise_array(backend: type, dtype: np.dtype, aligned: bool, *flags: bool) -> tuple[Any, Any]:
    return jit.native_specialize_impl(backend(), _Pointer(dtype, 0 if aligned else 1), *flags)


class _Pointer:
    """All that Triton's specialisation asks of a tensor."""

    def __init__(self, dtype: np.dtype, address: int) -> None:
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


def _tune_on_numpy(run: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    def restorable(value: Any) -> Any:
        return value.view(_Restorable) if isinstance(value, np.ndarray) else value

    if tuner.reset_to_zero or tuner.restore_value:
        args = tuple(map(restorable, args))
        kwargs = {name: restorable(value) for name, value in kwargs.items()}
    return run(tuner, *args, **kwargs)


class HostKernel(CompiledKernel):
    def __del__(self) -> None:
        """Triton would hand it to the active driver to unload, which by then may be a GPU's."""


def _load_kernel(load: Callable[[Any], None], kernel: Any) -> None:
    load(kernel)
    if getattr(kernel.module, "frees_itself", False):
        kernel.__class__ = HostKernel
