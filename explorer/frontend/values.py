"""Takes a snapshot of a launch's arguments, keeping the tuples and descriptors that hold the arrays."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.frontend import memory, pointers, tables
from explorer.frontend.arguments import Argument, Array, Descriptor, Region
from explorer.triton_adapter.arguments import is_descriptor, is_reinterpreted, leaves_of, map_leaves

NOWHERE = "meta"  # The device of an array that has no memory.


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
    return pointers.buffer_behind(name, value) if _is_pointer(value) else None


def _is_pointer(value: Any) -> bool:
    """Whether Triton takes it for a tensor, though it is no array that we know."""
    is_known = isinstance(value, ArrayStandIn | type) or memory.is_tensor(value)
    return not is_known and hasattr(value, "data_ptr") and hasattr(value, "dtype")


def allowing_no_memory(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values with a stand-in for each array that has no memory, which would otherwise be refused."""

    def allow(name: str, leaf: Any) -> Any:
        try:
            _buffer(name, leaf)
        except memory.NoMemory:
            base = leaf.base if is_reinterpreted(leaf) else leaf
            array, extent = _described(name, base)
            return ArrayStandIn(array, str(leaf.dtype), array.offset, extent, NOWHERE)
        return leaf

    return map_leaves(values, allow)


def _described(name: str, value: Any) -> tuple[Array, int]:
    if not memory.is_tensor(value):
        return pointers.array_of(name, value), pointers.extent_of(value)
    size = value.element_size()
    strides = tuple(int(stride) * size for stride in value.stride())
    address = int(value.storage_offset()) * size  # A GPU's allocator would align the storage.
    array = Array(name, 0, address, tuple(map(int, value.shape)), strides, memory.dtype_of(name, value))
    return array, int(value.untyped_storage().nbytes())


def without_memory(values: Mapping[str, Any]) -> list[str]:
    """The names of the arrays that `allowing_no_memory` let through."""
    leaves = leaves_of(values).items()
    return [name for name, leaf in leaves if isinstance(leaf, ArrayStandIn) and leaf.device == NOWHERE]


def buffers_in(values: Mapping[str, Any]) -> list[memory.Buffer]:
    return [buffer for name, leaf in leaves_of(values).items() if (buffer := _buffer(name, leaf))]


def stand_ins(values: Mapping[str, Any], placed: Sequence[Array] = ()) -> dict[str, Any]:
    """The values with an ArrayStandIn for each array, and Python's numbers for NumPy's."""
    places = {array.name: array for array in placed}

    def stand_in(name: str, leaf: Any) -> Any:
        if buffer := _buffer(name, leaf):
            dtype = str(leaf.dtype) if _is_pointer(leaf) else buffer.array.dtype
            array = places.get(name, buffer.array)
            return ArrayStandIn(array, dtype, buffer.array.offset, buffer.extent, buffer.device)
        return leaf.item() if isinstance(leaf, np.generic) else leaf

    return map_leaves(values, stand_in)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Arguments by name as they were at one moment, with an ArrayStandIn in place of each array."""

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

    def sharing(self, original: Snapshot) -> Snapshot:
        """A copy, with the original's regions in place of those that are still equal to them."""
        pairs = zip(self.regions, original.regions, strict=True)
        regions = (old if np.array_equal(new.data, old.data) else new for new, old in pairs)
        return replace(self, regions=tuple(regions))

    def views(self, on_their_devices: bool = False) -> dict[str, Any]:
        """The arguments for the user's functions to look at, each array of the kind that was passed."""

        def view(_: str, leaf: Any) -> Any:
            if not isinstance(leaf, ArrayStandIn):
                return leaf
            if leaf.device == NOWHERE:
                return _meta_tensor(leaf.array) if "torch" in sys.modules else leaf
            data = self.regions[leaf.array.region].data
            if leaf.device is None:
                return leaf.array.view(data)
            tensor = memory.as_tensor(leaf.array, data)
            return tensor.to(leaf.device) if on_their_devices else tensor

        return map_leaves(self.values, view)


def _meta_tensor(array: Array) -> Any:
    torch = sys.modules["torch"]
    strides = [abs(stride) // array.itemsize for stride in array.strides]
    start = array.offset % memory.ALIGNMENT // array.itemsize
    size = start + (array.span[1] - array.span[0]) // array.itemsize
    whole = torch.empty(size, dtype=getattr(torch, array.dtype), device=NOWHERE)
    return whole.as_strided(array.shape, strides, start)


def behind_addresses(values: Mapping[str, Any]) -> list[memory.Buffer]:
    """The arrays that are not among the values, but whose addresses are."""
    scalars = leaves_of(stand_ins(values))
    integers = {name: value for name, value in scalars.items() if isinstance(value, int) and value < 2**64}
    return tables.pointed_to(buffers_in(values), integers)
