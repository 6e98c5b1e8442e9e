"""A launch's arguments as plain data: private copies of their memory, and where each array lies in it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np


def numpy_dtype(name: str) -> np.dtype:
    if name.startswith(("bfloat", "float8")):
        import ml_dtypes  # noqa: F401  (it teaches NumPy these names, but takes longer to load than Triton)
    return np.dtype(name)


@dataclass(frozen=True)
class Array:
    """An array argument. Arrays that overlap lie in the same region, so they still alias."""

    name: str
    region: int
    offset: int  # Bytes from the start of the region to the element that the kernel's pointer is at.
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In bytes.
    dtype: str  # NumPy's name.

    @property
    def itemsize(self) -> int:
        return numpy_dtype(self.dtype).itemsize

    @property
    def span(self) -> tuple[int, int]:
        """The bytes of the region from the lowest element to just past the highest."""
        if not math.prod(self.shape):
            return self.offset, self.offset
        reaches = [(size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        low = self.offset + sum(reach for reach in reaches if reach < 0)
        high = self.offset + sum(reach for reach in reaches if reach > 0)
        return low, high + self.itemsize

    def view(self, memory: np.ndarray) -> np.ndarray:
        """This array within `memory`, the bytes of its region."""
        return np.ndarray(self.shape, numpy_dtype(self.dtype), memory, self.offset, self.strides)


@dataclass(frozen=True)
class Descriptor:
    """A tensor descriptor made on the host. Its block shape and layout are in the parameter's type."""

    base: Array
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In elements.
    block_shape: tuple[int, ...]
    padding: str = "zero"
    round_f32_to_tf32: bool = False


Argument = Array | Descriptor | bool | int | float


@dataclass(frozen=True, eq=False)
class Region:
    """A copy of some of the user's memory, and the address it had."""

    address: int
    data: np.ndarray = field(repr=False)  # Bytes.


@dataclass(frozen=True, eq=False)
class Inputs:
    """All that one launch needs besides its code."""

    grid: tuple[int, int, int]
    arguments: tuple[Argument, ...]  # One for each of the program's parameters.
    regions: tuple[Region, ...]
    indirect: tuple[Array, ...] = ()  # Arrays that the kernel reaches through a table of addresses.
    holds_addresses: bool = False  # The kernel casts between integers and pointers.

    @property
    def arrays(self) -> tuple[Array, ...]:
        bases = (value.base if isinstance(value, Descriptor) else value for value in self.arguments)
        return (*(value for value in bases if isinstance(value, Array)), *self.indirect)
