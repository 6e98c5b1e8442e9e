"""Finds the memory behind a NumPy array or a torch tensor, copies it out, and writes it back."""

from __future__ import annotations

import ctypes
import math
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from explorer.frontend.arguments import Array, Region

ALIGNMENT = 256  # Every copy keeps its address modulo this, which is as much as any device asks for.

DTYPES = {
    *("bool", "bfloat16", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *(f"float8_{form}" for form in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")),
}


@dataclass(frozen=True, eq=False)
class Buffer:
    """A user's array, where it lies now."""

    array: Array  # Its offset is its address.
    device: str | None  # None for NumPy.
    extent: int  # The bytes of its whole allocation.
    owner: Any = field(repr=False)

    @property
    def on_host(self) -> bool:
        return self.device in (None, "cpu")

    @property
    def writeable(self) -> bool:
        return (self.device is not None or self.owner.flags.writeable) and is_writable(*self.array.span)


class NoMemory(ValueError):
    """An argument has a type and an address, which is enough to compile, but no memory that can be read."""


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and issubclass(type(value), torch.Tensor)


def buffer_of(name: str, value: Any) -> Buffer:
    """Raises ValueError for an array that Triton has no pointer type for."""
    if is_tensor(value):
        if value.layout != sys.modules["torch"].strided:
            raise ValueError(f"{name} is a {value.layout} tensor. Convert it with to_dense.")
        storage = value.untyped_storage()
        if storage.device.type == "meta":
            raise NoMemory(f"{name} is a fake tensor or on torch's meta device, so it has no memory.")
        if value.numel() and not storage.data_ptr():
            raise NoMemory(f"{name} has no memory: its storage has been freed.")
        strides = tuple(stride * value.element_size() for stride in value.stride())
        address, device, extent = value.data_ptr(), str(value.device), storage.nbytes()
    else:
        value = np.asarray(value)
        strides, address, device, extent = value.strides, value.ctypes.data, None, 0
    array = Array(name, 0, address, tuple(value.shape), strides, dtype_of(name, value))
    return Buffer(array, device, extent or array.span[1] - array.span[0], value)


def dtype_of(name: str, value: Any) -> str:
    dtype = str(value.dtype).removeprefix("torch.")
    if dtype not in DTYPES:
        raise ValueError(f"{name} holds {dtype}, which Triton has no type for. Convert it with astype or to.")
    return dtype


def copy_out(buffers: Sequence[Buffer]) -> tuple[list[Array], tuple[Region, ...]]:
    """One region for each run of overlapping buffers, and each buffer's place in its region."""

    def place(index: int) -> tuple[str, tuple[int, int]]:
        buffer = buffers[index]
        return "" if buffer.on_host else str(buffer.device), buffer.array.span

    runs: list[tuple[str, int, int, list[int]]] = []
    for index in sorted(range(len(buffers)), key=place):
        device, (low, high) = place(index)
        if runs and runs[-1][0] == device and low < runs[-1][2]:
            _, low, end, members = runs.pop()
            runs.append((device, low, max(high, end), [*members, index]))
        else:
            runs.append((device, low, high, [index]))

    arrays, regions = [buffer.array for buffer in buffers], []
    for number, (_, low, high, members) in enumerate(runs):
        regions.append(Region(low, _read(buffers[members[-1]], low, high)))
        for index in members:
            arrays[index] = replace(arrays[index], region=number, offset=arrays[index].offset - low)
    return arrays, tuple(regions)


def aligned_like(address: int, size: int) -> np.ndarray:
    """Uninitialised bytes with the alignment of `address`."""
    room = np.empty(size + ALIGNMENT, np.uint8)
    start = (address - room.ctypes.data) % ALIGNMENT
    return room[start : start + size]


def copied(region: Region) -> Region:
    data = aligned_like(region.address, region.data.size)
    data[:] = region.data
    return Region(region.address, data)


def _read(buffer: Buffer, low: int, high: int) -> np.ndarray:
    data = aligned_like(low, high - low)
    if buffer.on_host:
        ctypes.memmove(data.ctypes.data, low, data.size)
    elif data.size:
        torch, storage = sys.modules["torch"], buffer.owner.untyped_storage()
        whole = torch.empty(0, dtype=torch.uint8, device=buffer.device).set_(storage)
        torch.from_numpy(data).copy_(whole[low - storage.data_ptr() : high - storage.data_ptr()])
    return data


def write_back(region: Region, data: np.ndarray, itemsize: int) -> None:
    """Put the elements of `data` that differ where the region was copied from, and leave the others alone.

    Another thread may have written those since. The caller keeps that host memory's owners alive.
    """
    interface = {"version": 3, "shape": (data.size,), "typestr": "|u1", "data": (region.address, False)}
    target = np.asarray(SimpleNamespace(__array_interface__=interface))
    word = f"u{math.gcd(itemsize, data.size)}"
    np.copyto(target.view(word), data.view(word), where=data.view(word) != region.data.view(word))


def is_writable(low: int, high: int) -> bool:
    """Whether this process may write there. A torch tensor does not know if its memory is read-only."""
    # 7f5e3c000000-7f5e3c021000 r--p 00000000 00:00 0
    read_only = re.findall(rb"(?m)^(\w+)-(\w+) .-", Path("/proc/self/maps").read_bytes())
    return not any(int(start, 16) < high and low < int(end, 16) for start, end in read_only)


def synchronise() -> None:
    """Wait for torch's work on the GPU, if it has begun any."""
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        torch.cuda.synchronize()


def as_tensor(array: Array, memory: np.ndarray) -> Any:
    """A torch view of an array within `memory`, the bytes of its region."""
    torch = sys.modules["torch"]
    dtype, (low, high) = getattr(torch, array.dtype), array.span
    if low == high:
        return torch.empty(array.shape, dtype=dtype)
    flat = torch.frombuffer(memory[low:high], dtype=dtype)
    return flat.as_strided(array.shape, [stride // dtype.itemsize for stride in array.strides])


def as_numpy(name: str, value: Any) -> np.ndarray:
    """A NumPy copy of an array, a tensor on any device, or a number."""
    if not is_tensor(value):
        return np.array(value)
    (array,), (region,) = copy_out([buffer_of(name, value.detach().resolve_neg())])
    return array.view(region.data)
