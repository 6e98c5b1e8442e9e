"""The containers that Triton takes as arguments: tuples, tensor descriptors and reinterpreted tensors."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from triton.runtime.jit import TensorWrapper


def is_descriptor(value: object) -> bool:
    """Triton and Gluon have several classes of descriptor, with no common base."""
    return type(value).__name__.startswith("TensorDescriptor") and hasattr(value, "base")


def with_base(descriptor: Any, base: Any) -> Any:
    rebased = copy.copy(descriptor)
    rebased.base = base
    return rebased


def map_leaves(name: str, value: Any, change: Callable[[str, Any], Any]) -> Any:
    """`value` with `change` applied to each leaf of its tuples and descriptors."""
    if isinstance(value, tuple):
        items = [map_leaves(f"{name}[{index}]", item, change) for index, item in enumerate(value)]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if is_descriptor(value):
        return with_base(value, change(name, value.base))
    return change(name, value)


def is_reinterpreted(value: object) -> bool:
    """Whether `triton.reinterpret` made it. It has the tensor as `base`, and a `dtype` of its own."""
    return isinstance(value, TensorWrapper)
