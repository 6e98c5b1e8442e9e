"""Follows tables of addresses, as in a grouped matmul, to the arrays that they point into."""

from __future__ import annotations

import gc
import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.frontend.memory import Buffer, as_numpy, buffer_of, is_tensor

ADDRESS_DTYPES = ("int64", "uint64")


def pointed_to(buffers: Sequence[Buffer], integers: Mapping[str, int]) -> list[Buffer]:
    """The live arrays, other than `buffers`, that hold an address found in those or in `integers`."""
    alive = sorted(live_buffers(), key=lambda buffer: buffer.array.span[0] - buffer.array.span[1])
    known, found = [buffer.array.span for buffer in buffers], []
    tables = [(name, np.array(value, np.uint64)) for name, value in integers.items() if value > 0]
    tables += [_table(buffer) for buffer in buffers if buffer.array.dtype in ADDRESS_DTYPES]
    for name, table in tables:
        addresses, places = np.unique(table.astype(np.uint64), return_index=True)
        for buffer in alive:
            low, high = buffer.array.span
            first, end = np.searchsorted(addresses, np.array([low, high], np.uint64))
            if first == end or any(start <= low and high <= stop for start, stop in known):
                continue
            label = f"*{name}[{places[first]}]" if table.ndim else f"*{name}"
            found.append(replace(buffer, array=replace(buffer.array, name=label)))
            known.append((low, high))
            if buffer.array.dtype in ADDRESS_DTYPES:
                tables.append(_table(found[-1]))
    return found


def _table(buffer: Buffer) -> tuple[str, np.ndarray]:
    return buffer.array.name, as_numpy(buffer.array.name, buffer.owner)


def live_buffers() -> Iterator[Buffer]:
    for value in _live_arrays():
        try:
            yield buffer_of("", value)
        except (ValueError, RuntimeError):  # Strings, sparse and fake tensors: no kernel points into those.
            continue


def _live_arrays() -> list[Any]:
    """The collector tracks neither NumPy arrays nor containers that hold only them, so those are searched."""
    level = gc.get_objects()
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        level.extend(frame.f_locals.values())
    arrays = {}
    while level:
        kinds = {type(value): value for value in level}
        wanted = {kind for kind, value in kinds.items() if issubclass(kind, np.ndarray) or is_tensor(value)}
        arrays.update({id(value): value for value in level if type(value) in wanted})
        level = [
            value
            for value in gc.get_referents(*level)
            if type(value) in (np.ndarray, tuple, dict) and not gc.is_tracked(value)
        ]
    return list(arrays.values())
