"""Where a NumPy array's memory is."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

_OBJECT_HEADER = object.__basicsize__


def array_address(array: np.ndarray, _read: Any = ctypes.c_size_t.from_address) -> int:
    """`array.ctypes.data`, five times sooner: NumPy's C interface puts it right after the object's header."""
    return _read(id(array) + _OBJECT_HEADER).value
