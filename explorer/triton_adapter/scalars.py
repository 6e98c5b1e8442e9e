"""What Triton's launchers make of a scalar argument."""

from __future__ import annotations

import ctypes


def truncated_to_bf16(value: float) -> float:
    """They round to fp32 and drop the lower half, where a cast in a kernel would round again."""
    single = ctypes.c_float(value)
    ctypes.c_uint32.from_buffer(single).value &= 0xFFFF0000
    return single.value
