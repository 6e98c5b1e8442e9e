"""Takes a snapshot of a launch's arguments, keeping the tuples and descriptors that hold the arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.frontend import memory, tables
from explorer.frontend.arguments import Argument, Array, Descriptor, Region
from explorer.triton_adapter.arguments import is_descriptor, is_reinterpreted, map_leaves


@dataclass(frozen=True)
class ArrayStandIn:
    """Stands in for an array. Triton specialises on it as on a torch tensor at the same address."""

    array: Array
    dtype: str  # The array's, unless `triton.reinterpret` changed it.
    address: int
    extent: int
    device: str | None  # None for NumPy.

    def data_ptr(self) -> int:
        return self.address

    def ptr_range(self) -> int:
        return self.extent


def argument_of(value: Any) -> Argument:
    if isinstance(value, ArrayStandIn):
        return value.array
    if is_descriptor(value):
        sizes = (tuple(map(int, part)) for part in (value.shape, value.strides, value.block_shape))
        shape, strides, block_shape = sizes
        rounds = getattr(value, "round_f32_to_tf32", False)
        return Descriptor(value.base.array, shape, strides, block_shape, value.padding, rounds)
    return value


def _buffer(name: str, value: Any) -> memory.Buffer | None:
    if is_reinterpreted(value):
        value = value.base
    if memory.is_tensor(value) or (hasattr(value, "__array_interface__") and not np.isscalar(value)):
        return memory.buffer_of(name, value)
    if hasattr(value, "data_ptr"):
        raise ValueError(f"{name} is a {type(value).__name__}. Pass a NumPy array or a torch tensor.")
    return None


def buffers_in(values: Mapping[str, Any]) -> list[memory.Buffer]:
    found: list[memory.Buffer | None] = []
    for name, value in values.items():
        map_leaves(name, value, lambda path, leaf: found.append(_buffer(path, leaf)))
    return [buffer for buffer in found if buffer]


def stand_ins(values: Mapping[str, Any], placed: Sequence[Array] = ()) -> dict[str, Any]:
    """The values with a ArrayStandIn for each array, and Python's numbers for NumPy's."""
    places = {array.name: array for array in placed}

    def stand_in(name: str, leaf: Any) -> Any:
        if buffer := _buffer(name, leaf):
            dtype = str(leaf.dtype) if is_reinterpreted(leaf) else buffer.array.dtype
            array = places.get(name, buffer.array)
            return ArrayStandIn(array, dtype, buffer.array.offset, buffer.extent, buffer.device)
        return leaf.item() if isinstance(leaf, np.generic) else leaf

    return {name: map_leaves(name, value, stand_in) for name, value in values.items()}


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Arguments by name as they were at one moment, with a ArrayStandIn in place of each array."""

    values: Mapping[str, Any]
    regions: tuple[Region, ...]
    indirect: tuple[Array, ...] = ()

    @classmethod
    def of(cls, values: Mapping[str, Any], indirect: Sequence[memory.Buffer] = ()) -> Snapshot:
        direct = buffers_in(values)
        arrays, regions = memory.copy_out([*direct, *indirect])
        return cls(stand_ins(values, arrays), regions, tuple(arrays[len(direct) :]))

    def copied(self) -> Snapshot:
        return replace(self, regions=tuple(map(memory.copied, self.regions)))

    def views(self, on_their_devices: bool = False) -> dict[str, Any]:
        """The arguments for the user's functions to look at, each array of the kind that was passed."""

        def view(_: str, leaf: Any) -> Any:
            if not isinstance(leaf, ArrayStandIn):
                return leaf
            data = self.regions[leaf.array.region].data
            if leaf.device is None:
                return leaf.array.view(data)
            tensor = memory.as_tensor(leaf.array, data)
            return tensor.to(leaf.device) if on_their_devices else tensor

        return {name: map_leaves(name, value, view) for name, value in self.values.items()}


def behind_addresses(values: Mapping[str, Any]) -> list[memory.Buffer]:
    """The arrays that are not among the values, but whose addresses are."""
    scalars: dict[str, Any] = {}
    for name, value in stand_ins(values).items():
        map_leaves(name, value, scalars.__setitem__)
    integers = {name: value for name, value in scalars.items() if isinstance(value, int) and value < 2**64}
    return tables.pointed_to(buffers_in(values), integers)
