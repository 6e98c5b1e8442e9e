"""TTIR, in generic form, to linalg on tensors. `driver` runs the rules; each other module is a family."""

from explorer.cpu.lowering import (
    atomics,
    control,
    debugging,
    dot,
    elementwise,
    inline_ptx,
    memory,
    reduce,
    shapes,
)
from explorer.cpu.lowering.driver import triton_to_linalg

__all__ = [
    "atomics",
    "control",
    "debugging",
    "dot",
    "elementwise",
    "inline_ptx",
    "memory",
    "reduce",
    "shapes",
    "triton_to_linalg",
]
