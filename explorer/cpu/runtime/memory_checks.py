"""What `debug=True` checks before every access: that it is inside its argument, and is no race."""

from __future__ import annotations

import bisect
import ctypes
import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.cpu import abi
from explorer.cpu.arguments import Slot, address, extent
from explorer.errors import KernelError

_VERBS = ("loads", "stores to", "atomically updates")
_STORE, _ATOMIC = 1, 2

ProgramId = tuple[int, int, int]


@dataclass(frozen=True)
class _Span:
    """An argument's memory, from its lowest element to just past its highest."""

    name: str
    base: int
    low: int
    high: int
    itemsize: int

    def holds(self, addresses: np.ndarray, size: int) -> np.ndarray:
        return (addresses >= self.low) & (addresses <= self.high - size)

    def index(self, place: int) -> int:
        return (place - self.base) // self.itemsize

    def describe(self) -> str:
        if self.low == self.high:
            return f"{self.name} is empty"
        return f"{self.name} runs from index {self.index(self.low)} to {self.index(self.high) - 1}"


class MemoryChecker:
    """Checks one launch. `check` takes the arguments of `triton_cpu_access`."""

    def __init__(self, arguments: Iterable[tuple[Slot, Any]]) -> None:
        self._spans: list[_Span] = []
        # A pointer of unknown origin may lead anywhere if addresses can reach the kernel as numbers.
        self._closed = True
        for slot, value in arguments:
            bounds = extent(value) if slot.is_pointer else None
            if bounds:
                self._spans.append(_Span(slot.name, address(value), *bounds))
            if slot.type.lstrip("*k") in ("i64", "u64") or (slot.is_pointer and not bounds):
                self._closed = False
        self._races = _Races(self._spans)
        self._lock = threading.Lock()

    def check(
        self,
        site: str,
        kind: int,
        size: int,
        base: int | None,
        addresses: int,
        mask: int,
        count: int,
        *ids: int,
    ) -> None:
        program = (ids[0], ids[1], ids[2])
        active = np.frombuffer(ctypes.string_at(mask, count), np.uint8) & 1 == 1
        places = np.frombuffer(ctypes.string_at(addresses, 8 * count), np.int64)[active]
        if not places.size:
            return
        own = [span for span in self._spans if span.base == base]
        if own or (self._closed and self._spans):
            _check_bounds(places, size, own or self._spans, site, f"program {program} {_VERBS[kind]}")
        with self._lock:
            if kind == _STORE:
                self._races.store(places, size, site, program, own or self._spans)
            elif kind == _ATOMIC:
                self._races.synchronise(int(places[0]), program)


def _check_bounds(places: np.ndarray, size: int, spans: list[_Span], site: str, access: str) -> None:
    inside = np.logical_or.reduce([span.holds(places, size) for span in spans])
    if not inside.all():
        place = int(places[~inside][0])
        span = min(spans, key=lambda span: max(span.low - place, place - span.high))
        raise KernelError(
            f"{site}: {access} {span.name}[{span.index(place)}], which is out of bounds: {span.describe()}.",
            place=abi.place_of(site),
        )


class _Races:
    """Finds two stores to one address that nothing orders.

    Stores are numbered. A program that uses an atomic learns of every store that earlier users of the
    same address had made or learnt of, and may overwrite those: this is what a lock does.
    """

    def __init__(self, spans: list[_Span]) -> None:
        self._regions: list[list[int]] = []  # Arguments that overlap share one.
        for span in sorted(spans, key=lambda span: span.low):
            if self._regions and span.low < self._regions[-1][1]:
                self._regions[-1][1] = max(self._regions[-1][1], span.high)
            else:
                self._regions.append([span.low, span.high])
        self._last_store: dict[tuple[int, int], np.ndarray] = {}
        self._stores: list[tuple[ProgramId, int, str]] = [((0, 0, 0), 0, "")]  # Program, epoch and site.
        self._epochs = 0
        self._epoch: dict[ProgramId, int] = {}  # A program's stores between two atomics share an epoch.
        self._known: dict[ProgramId, int] = defaultdict(int)  # Sets of epochs, as bits.
        self._published: dict[int, int] = defaultdict(int)

    def synchronise(self, place: int, program: ProgramId) -> None:
        finished = 1 << self._epoch.pop(program) if program in self._epoch else 0
        self._known[program] = self._published[place] = (
            self._known[program] | self._published[place] | finished
        )

    def store(self, places: np.ndarray, size: int, site: str, program: ProgramId, spans: list[_Span]) -> None:
        if program not in self._epoch:
            self._epochs += 1
            self._epoch[program] = self._epochs
        self._stores.append((program, self._epoch[program], site))
        first = max(
            bisect.bisect_right(self._regions, int(places.min()), key=lambda region: region[0]) - 1, 0
        )
        for low, high in self._regions[first:]:
            inside = places[(places >= low) & (places < high)]
            if not inside.size:
                continue
            if (low, size) not in self._last_store:
                self._last_store[low, size] = np.zeros((high - low) // size + 1, np.int32)
            last, cells = self._last_store[low, size], (inside - low) // size
            for number in np.unique(last[cells]).tolist():
                other, epoch, other_site = self._stores[number]
                if number and other != program and not self._known[program] >> epoch & 1:
                    place = int(inside[last[cells] == number][0])
                    span = next(span for span in spans if span.low <= place < span.high)
                    raise KernelError(
                        f"{site}: program {program} stores to {span.name}[{span.index(place)}], and so does "
                        f"program {other} at {other_site}. That is a race: give each program elements of its "
                        "own, or use an atomic.",
                        place=abi.place_of(site),
                    )
            last[cells] = len(self._stores) - 1
