"""Reductions, scans and maps by a jit function, which Triton's interpreter calls once for each element.

Here it is called on whole blocks, in a tree that keeps the elements' order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from explorer.triton_adapter.interpreter.numbers import held_as, widened
from explorer.triton_adapter.patching import holding

Arrays = list[np.ndarray]


class BranchOnBlock(BaseException):
    """A function that is written for scalars has met a block in an `if` or a loop's bounds.

    Triton's interpreter wraps every `Exception` that leaves a function.
    """


def as_tensor(data: np.ndarray, dtype: Any) -> tl.tensor:
    """The interpreter holds a scalar as an array of one element."""
    handle = interpreter.TensorHandle(np.ascontiguousarray(data, held_as(dtype)), dtype)
    return tl.tensor(handle, tl.block_type(dtype, list(data.shape)) if data.shape else dtype)


def _results(function: Any, arguments: Sequence[tl.tensor]) -> list[tl.tensor]:
    results = function(*arguments)
    several = isinstance(results, tuple | tl.tuple)
    return [interpreter.interpreter_semantic.to_tensor(one) for one in (results if several else [results])]


def _each(function: Any, arrays: Arrays, dtypes: Sequence[Any]) -> tuple[Arrays, list[Any]]:
    """A function of scalars on arrays of one shape: its results, and their types."""
    shape = arrays[0].shape

    def call(index: Any) -> list[tl.tensor]:
        return _results(
            function, [as_tensor(a[index], dtype) for a, dtype in zip(arrays, dtypes, strict=True)]
        )

    try:
        results = call(...)
        data = [np.broadcast_to(result.handle.data, shape) for result in results]
    except BranchOnBlock:
        calls = [call(index) for index in np.ndindex(shape)]
        results = calls[0]
        data = [np.reshape([one.handle.data for one in column], shape) for column in zip(*calls, strict=True)]
    return data, [result.dtype for result in results]


def _along_first(operation: Any, tensors: Sequence[tl.tensor]) -> tuple[Arrays, Callable[..., Arrays]]:
    """The arrays with the operation's axis first, and its combiner as a function of two lists of arrays."""
    axis, dtypes = operation.axis, [tensor.dtype for tensor in tensors]
    arrays = [t.handle.data.ravel() if axis is None else np.moveaxis(t.handle.data, axis, 0) for t in tensors]
    return arrays, lambda left, right: _each(operation.combine_fn, [*left, *right], dtypes * 2)[0]


def _halves(arrays: Arrays) -> tuple[Arrays, Arrays]:
    return [array[0::2] for array in arrays], [array[1::2] for array in arrays]


def _scanned(arrays: Arrays, combine: Callable[..., Arrays]) -> Arrays:
    if len(arrays[0]) == 1:
        return arrays
    evens, odds = _halves(arrays)
    odds = _scanned(combine(evens, odds), combine)
    evens = combine([np.roll(odd, 1, 0) for odd in odds], evens)  # The first is put back below.
    results = [np.empty_like(array) for array in arrays]
    for result, array, even, odd in zip(results, arrays, evens, odds, strict=True):
        result[0::2], result[1::2], result[0] = even, odd, array[0]
    return results


class _Reduction(interpreter.ReduceOps):
    def sum(self, tensor: tl.tensor) -> tl.tensor:
        data = widened(tensor.handle.data)
        total = np.add.reduce(data, self.axis, data.dtype, keepdims=self.keep_dims)
        return as_tensor(total, tensor.dtype)

    def generic_reduce(self, tensors: Sequence[tl.tensor]) -> list[tl.tensor]:
        arrays, combine = _along_first(self, tensors)
        while len(arrays[0]) > 1:
            arrays = combine(*_halves(arrays))
        shape = np.any(tensors[0].handle.data, self.axis, keepdims=self.keep_dims).shape
        return [as_tensor(a.reshape(shape), tensor.dtype) for a, tensor in zip(arrays, tensors, strict=True)]


class _Scan(interpreter.ScanOps):
    def cumsum(self, tensor: tl.tensor) -> list[tl.tensor]:
        return [as_tensor(np.cumsum(widened(tensor.handle.data), self.axis), tensor.dtype)]

    def cumprod(self, tensor: tl.tensor) -> list[tl.tensor]:
        return [as_tensor(np.cumprod(widened(tensor.handle.data), self.axis), tensor.dtype)]

    def generic_scan(self, tensors: Sequence[tl.tensor]) -> list[tl.tensor]:
        results = zip(_scanned(*_along_first(self, tensors)), tensors, strict=True)
        return [as_tensor(np.moveaxis(array, 0, self.axis), tensor.dtype) for array, tensor in results]


def map_elementwise(function: Any, *tensors: tl.tensor, pack: int = 1) -> Any:
    """The function takes `pack` neighbours from each tensor in turn, and returns as many of each result."""
    arrays = np.broadcast_arrays(*(tensor.handle.data for tensor in tensors))
    shape = arrays[0].shape if any(tensor.type.is_block() for tensor in tensors) else ()
    lanes = [lane for array in arrays for lane in array.reshape(-1, pack).T]
    data, dtypes = _each(function, lanes, [tensor.dtype for tensor in tensors for _ in range(pack)])
    results = [
        as_tensor(np.stack(data[first : first + pack], -1).reshape(shape), dtypes[first])
        for first in range(0, len(data), pack)
    ]
    return results[0] if len(data) == 1 else tuple(results)


@contextmanager
def installed() -> Iterator[None]:
    with holding(interpreter, "ReduceOps", _Reduction), holding(interpreter, "ScanOps", _Scan):
        yield
