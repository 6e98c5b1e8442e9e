"""The NumPy type of each of Triton's, and the conversions and roundings that NumPy alone gets wrong."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

_SMALL_FLOATS = {
    "bf16": "bfloat16",
    "fp8e4nv": "float8_e4m3fn",
    "fp8e4b8": "float8_e4m3fnuz",
    "fp8e5": "float8_e5m2",
    "fp8e5b16": "float8_e5m2fnuz",
    "fp4": "float4_e2m1fn",
    "fp8e8m0": "float8_e8m0fnu",
}
# No library has fp8e4b15, and Triton only converts it.
_RENAMED = {"fp16": "float16", "fp32": "float32", "fp64": "float64", "int1": "bool", "fp8e4b15": "uint8"}


def _ml_dtypes() -> Any:
    import ml_dtypes  # It takes longer to load than Triton does.

    return ml_dtypes


@functools.cache
def named(name: str) -> np.dtype:
    """NumPy's type for one that Triton calls this."""
    if name in _SMALL_FLOATS:
        return np.dtype(getattr(_ml_dtypes(), _SMALL_FLOATS[name]))
    return np.dtype(_RENAMED.get(name, name))


def held_as(type_: Any) -> np.dtype:
    """The type of the array behind a tensor. Triton's interpreter would hold bf16 and fp8 as integers."""
    scalar = type_.scalar
    return named("uint64" if scalar.is_ptr() else scalar.name)


def is_float(dtype: np.dtype) -> bool:
    return dtype.kind not in "biu"


def widened(values: np.ndarray) -> np.ndarray:
    """Floats of under 32 bits as fp32, which holds them exactly."""
    return values.astype(np.float32) if values.itemsize < 4 and is_float(values.dtype) else values


def cast(values: np.ndarray, dtype: Any, toward_zero: bool = False) -> np.ndarray:
    """As `.to` does it: a float rounds once, and saturates if it becomes fp8 or an integer."""
    dtype, values = np.dtype(dtype), widened(values)
    if not is_float(dtype):
        return _saturated(values, dtype) if is_float(values.dtype) else values.astype(dtype)
    if dtype.itemsize == 1:
        largest = float(_ml_dtypes().finfo(dtype).max)
        values = np.clip(values, -largest, largest)
    if dtype.itemsize < 4 and values.dtype == np.float64:
        # ml_dtypes goes by way of fp32. An odd last bit there keeps that from rounding twice.
        single = _rounded_toward_zero(values, np.dtype(np.float32))
        values = (single.view(np.uint32) | (single != values)).view(np.float32)
    return _rounded_toward_zero(values, dtype) if toward_zero else values.astype(dtype)


def _rounded_toward_zero(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    nearest = values.astype(dtype)
    too_far = np.abs(nearest.astype(values.dtype)) > np.abs(values)
    return np.where(too_far, np.nextafter(nearest, np.zeros_like(nearest)), nearest)


def _saturated(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    limits = np.iinfo(dtype)
    too_large = values >= float(limits.max + 1)
    fitting = np.where(too_large | np.isnan(values), 0, np.maximum(values, float(limits.min))).astype(dtype)
    return np.where(too_large, dtype.type(limits.max), fitting)


@functools.cache
def from_c(name: str, *parameters: Any) -> Callable[..., np.ndarray]:
    """A function of the C library that returns a double, on arrays. By default it takes one double."""
    prototype = ctypes.CFUNCTYPE(ctypes.c_double, *(parameters or [ctypes.c_double]))
    return np.vectorize(prototype((name, ctypes.CDLL("libm.so.6"))), otypes=[np.float64])


def fma(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """fp64 holds the product of narrower floats exactly."""
    if z.dtype == np.float64:
        return from_c("fma", *[ctypes.c_double] * 3)(x, y, z)
    return cast(x.astype(np.float64) * y.astype(np.float64) + z.astype(np.float64), z.dtype)
