"""Which element of an argument lies at an offset from its pointer."""

from __future__ import annotations

import math

import numpy as np

from explorer.frontend.arguments import Array
from explorer.investigations.values.series import Snapshot


def elements_at(array: Array, offsets: np.ndarray) -> np.ndarray:
    """For each offset in bytes, its element's place in the flattened array. Outside the array it is -1."""
    rest = np.asarray(offsets) - (array.span[0] - array.offset)
    inside, flat = (rest >= 0) & bool(math.prod(array.shape)), np.zeros(rest.shape, np.int64)
    for axis in sorted(range(len(array.shape)), key=lambda axis: -abs(array.strides[axis])):
        size, stride = array.shape[axis], array.strides[axis]
        if stride and size > 1:
            index = np.minimum(rest // abs(stride), size - 1)
            rest = rest - index * abs(stride)
            flat = flat + (index if stride > 0 else size - 1 - index) * math.prod(array.shape[axis + 1 :])
    return np.where(inside & (rest < array.itemsize), flat, -1)


def laid_over(array: Array, cells: np.ndarray) -> np.ndarray:
    """A table with a cell for each element of the array's span, viewed in the array's shape."""
    strides = [stride // array.itemsize * cells.itemsize for stride in array.strides]
    start = (array.offset - array.span[0]) // array.itemsize
    return np.lib.stride_tricks.as_strided(cells[start:], array.shape, strides, writeable=False)


def lanes_outside(snapshot: Snapshot) -> np.ndarray:
    """Those that are not masked, and are at no element of their argument."""
    outside = np.zeros(snapshot.data.shape, bool)
    for array, lanes, offsets in snapshot.reaches:
        outside |= lanes & snapshot.active & (elements_at(array, offsets) < 0)
    return outside


def element_name(name: str, index: tuple[int, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def first_of(lanes: np.ndarray) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(lanes.argmax(), lanes.shape)))
