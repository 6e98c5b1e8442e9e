"""The containers that Triton takes as arguments: tuples, descriptors, and objects that wrap a pointer."""

from __future__ import annotations

import copy
import gc
from collections.abc import Callable, Mapping
from types import FunctionType, ModuleType
from typing import Any

from triton._utils import BITWIDTH_DICT, type_canonicalisation_dict
from triton.runtime.jit import TensorWrapper


def is_descriptor(value: object) -> bool:
    """Triton and Gluon have several classes of descriptor, with no common base."""
    return type(value).__name__.startswith("TensorDescriptor") and hasattr(value, "base")


def with_base(descriptor: Any, base: Any) -> Any:
    rebased = copy.copy(descriptor)
    rebased.base = base
    return rebased


def _map_value(name: str, value: Any, change: Callable[[str, Any], Any]) -> Any:
    """`value` with `change` applied to each leaf of its tuples and descriptors."""
    if isinstance(value, tuple):
        items = [_map_value(f"{name}[{index}]", item, change) for index, item in enumerate(value)]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if is_descriptor(value):
        return with_base(value, change(name, value.base))
    return change(name, value)


def map_leaves(values: Mapping[str, Any], change: Callable[[str, Any], Any]) -> dict[str, Any]:
    """Some arguments, with each leaf replaced by `change(name, leaf)`."""
    return {name: _map_value(name, value, change) for name, value in values.items()}


def leaves_of(values: Mapping[str, Any]) -> dict[str, Any]:
    """Each leaf of some arguments, by a name such as "pair[0]"."""
    leaves: dict[str, Any] = {}
    map_leaves(values, leaves.__setitem__)
    return leaves


def is_reinterpreted(value: object) -> bool:
    """Whether `triton.reinterpret` made it. It has the tensor as `base`, and a `dtype` of its own."""
    return isinstance(value, TensorWrapper)


def element_type(name: str, dtype: object) -> tuple[str, int]:
    """Triton's name for a dtype of any library, such as "fp32", and its size in bytes."""
    known = type_canonicalisation_dict.get(str(dtype).rpartition(".")[2])
    if known is None:
        raise ValueError(f"{name} holds {dtype}, which Triton has no type for.")
    return known, max(1, BITWIDTH_DICT[known] // 8)


def held_by(wrapper: object, depth: int = 3) -> list[Any]:
    """The objects that a wrapper of a pointer keeps, nearest first. Its memory is usually one of them."""
    found, level = [], [wrapper]
    for _ in range(depth):
        opened = (value for value in level if not isinstance(value, type | ModuleType | FunctionType))
        level = gc.get_referents(*opened)
        found += level
    return found
