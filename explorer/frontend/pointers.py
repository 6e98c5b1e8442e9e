"""Finds the memory behind an argument that has only `data_ptr()` and `dtype`, which is all Triton asks."""

from __future__ import annotations

import array
import ctypes
import mmap
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from explorer.frontend import memory, tables
from explorer.frontend.arguments import Array
from explorer.frontend.memory import Buffer
from explorer.triton_adapter.arguments import element_type, held_by

_RAW_MEMORY = (bytearray, array.array, ctypes.Array, mmap.mmap, memoryview)
_found: WeakValueDictionary[int, Any] = WeakValueDictionary()  # By address. A search of all objects is slow.


def buffer_behind(name: str, pointer: Any) -> Buffer:
    """Only memory that a live array owns is read, so a wrong address is an error and never a crash."""
    described = array_of(name, pointer)
    address = described.offset
    owner = _owner(address, _buffers(held_by(pointer)))
    if owner is None and address:
        owner = _owner(address, _buffers([_found.get(address)])) or _owner(address, tables.live_buffers())
        if owner:
            _found[address] = owner.owner
    if owner is None:
        raise memory.NoMemory(
            f"{name} is a {type(pointer).__name__} that has no memory: its data_ptr() is in no live array."
        )
    low, high = _allocation(owner)
    if described.shape and low <= described.span[0] and described.span[1] <= high:
        found = described
    elif (owner.array.offset, owner.array.itemsize) == (address, described.itemsize):
        found = replace(owner.array, name=name, dtype=described.dtype)
    else:
        size = (owner.array.span[1] - address) // described.itemsize
        found = replace(described, shape=(size,), strides=(described.itemsize,))
    return replace(owner, array=found, extent=extent_of(pointer))


def array_of(name: str, pointer: Any) -> Array:
    """What the object says of itself. It has no shape unless it gives its strides too."""
    element, size = element_type(name, pointer.dtype)
    dtype = next(
        (each for each in memory.DTYPES if element_type(name, each)[0] == element), f"uint{8 * size}"
    )
    try:
        steps = [int(step) * size for step in pointer.stride()]
        axes = list(zip(map(int, pointer.shape), steps, strict=True))
    except (AttributeError, TypeError, ValueError):
        axes = []
    shape, strides = tuple(each for each, _ in axes), tuple(each for _, each in axes)
    return Array(name, 0, pointer.data_ptr(), shape, strides, dtype)


def extent_of(pointer: Any) -> int:
    """AMD's backend takes an object that does not say to reach past 2 GiB."""
    return pointer.ptr_range() if hasattr(pointer, "ptr_range") else 2**63


def _buffers(values: Iterable[Any]) -> Iterator[Buffer]:
    for value in values:
        try:
            if issubclass(type(value), _RAW_MEMORY):
                yield memory.buffer_of("", np.frombuffer(value, np.uint8))
            elif issubclass(type(value), np.ndarray) or memory.is_tensor(value):
                yield memory.buffer_of("", value)
        except (ValueError, BufferError):  # No kernel points into strings, or a tensor with no memory.
            continue


def _owner(address: int, buffers: Iterable[Buffer]) -> Buffer | None:
    def holds(buffer: Buffer) -> bool:
        low, high = buffer.array.span
        return low <= address < high or low == address == high

    return max(filter(holds, buffers), key=lambda each: each.array.span[1] - each.array.span[0], default=None)


def _allocation(owner: Buffer) -> tuple[int, int]:
    if owner.device is None:
        return owner.array.span
    start = owner.owner.untyped_storage().data_ptr()
    return start, start + owner.extent
