"""Sets up `checks.ll` for one launch of instrumented code, and words what it found."""

from __future__ import annotations

import ctypes
import enum
import functools
import math
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np

from explorer.cpu import abi, codegen
from explorer.cpu.abi import Site, SiteKind
from explorer.cpu.arguments import Slot, address, extent
from explorer.cpu.runtime import linking
from explorer.cpu.runtime.pool import pool
from explorer.cpu.runtime.races import EVENT, find_races
from explorer.pipeline import Place
from explorer.system.arrays import gaps_between

MOST_EVENTS = 1 << 22
MOST_STAMPS = 1 << 29  # Of four bytes each.

_VERBS = {
    SiteKind.LOAD: "loads",
    SiteKind.STORE: "stores to",
    SiteKind.ATOMIC: "atomically updates",
    SiteKind.POLL: "loads",
}
_PLANES = ("stores", "loads", "atomics")
_ASKED_TO_STOP, _STOPPED_AT_A_STRAY = 1, 2


def _record(*names: str) -> np.dtype:
    return np.dtype([(name, "i8") for name in names])


# The types of `checks.ll`.
_CHECKER = _record(
    *("sites", "regions", "region_count", "events", "room", "count"),
    *("strict", "open", "may_order", "threaded", "stop", "lock"),
)
_SITE = _record(
    *("kind", "size", "span", "logged", "settled", "last", "flips", "program", "found"),
    *("quiet_low", "quiet_high", "repeating_program", "repeated"),
)
_SPAN = _record("low", "end", "readable_low", "readable_end", "gaps", "shift", *_PLANES)


@functools.cache
def symbols() -> tuple[dict[str, int], Any]:
    """What instrumented code calls, and the library that must outlive it. Hold `linking.LOCK`."""
    source = files(__package__).joinpath("checks.ll").read_text("utf-8")
    names = (abi.CHECK_BEGIN, abi.CHECK_ROW, abi.CHECK_CAST)
    library = linking.load(linking.compile_ir(codegen.Optimise("native")(source)), names, pool().symbols)
    return {name: library[name] for name in names}, library


class Fault(enum.Enum):
    STRAY_READ = enum.auto()
    STRAY_WRITE = enum.auto()
    RACE = enum.auto()  # Between two programs.
    LANE_RACE = enum.auto()  # Between two lanes of one store.
    REPEAT = enum.auto()  # Two lanes of one store make the same change. It is a fault only in an update.
    CAST = enum.auto()


@dataclass(frozen=True)
class Violation:
    """The first fault at a site. `program` counts along x, then y, then z."""

    fault: Fault
    site: Site
    program: int
    what: str
    array: str = ""
    neighbour: str = ""  # Another array, of which a stray access hit an element.

    @property
    def where(self) -> str:
        return self.site.where

    @property
    def place(self) -> Place | None:
        return self.site.place

    def __str__(self) -> str:
        return f"{self.where}: {self.what}"


@dataclass(frozen=True, eq=False)
class _Array:
    """An argument's memory, from its lowest element to just past its highest."""

    name: str
    value: Any
    low: int
    end: int
    itemsize: int

    def index(self, place: int) -> int:
        return (place - address(self.value)) // self.itemsize

    def distance(self, place: int) -> int:
        return max(self.low - place, place - self.end + 1, 0)

    def holds(self, place: int) -> bool:
        if self.distance(place):
            return False
        gaps = gaps_between([self.value]) if isinstance(self.value, np.ndarray) else None
        return gaps is None or not gaps[place - self.low]

    def excludes(self, place: int) -> str:
        """Why the address is none of its elements."""
        if self.low == self.end:
            return f"{self.name} is empty"
        if self.low <= place <= self.end - self.itemsize and isinstance(self.value, np.ndarray):
            strides = tuple(stride // self.itemsize for stride in self.value.strides)
            if gaps_between([self.value]) is not None:
                return f"it lies between the elements of {self.name}, a view with the strides {strides}"
        return f"{self.name} runs from index {self.index(self.low)} to {self.index(self.end) - 1}"


class MemoryChecker:
    """Checks one launch. `others` are the arrays that it may reach through addresses, by name.

    With no `margin`, this is `debug=True` on the user's own memory. It then stops before any access beyond
    an argument's ends, and any two stores to one element race. With a `margin`, the arrays are NumPy's,
    there are no others, and that many bytes round them can be read. The check is then the whole one.
    """

    def __init__(
        self,
        sites: Sequence[Site],
        grid: Sequence[int],
        arguments: Sequence[tuple[Slot, Any]],
        others: Iterable[tuple[str, np.ndarray]] = (),
        margin: int | None = None,
    ) -> None:
        self._sites, self._grid, self._margin = sites, tuple(map(int, grid)), margin
        self._buffers: list[np.ndarray] = []  # All that the native records point into.
        self._saw_every_race = True
        passed = {
            number: _Array(slot.name, value, *bounds)
            for number, (slot, value) in enumerate(arguments)
            if slot.is_pointer and (bounds := extent(value))
        }
        self._arrays = [*passed.values(), *(_Array(name, value, *extent(value)) for name, value in others)]  # type: ignore[misc]
        self._owners = [None if site.argument is None else passed.get(site.argument) for site in sites]
        self._events = np.zeros(MOST_EVENTS, EVENT)
        self._records = np.zeros(len(sites), _SITE)
        self._state = state = np.zeros((), _CHECKER)
        state["sites"], state["events"] = self._records.ctypes.data, self._events.ctypes.data
        state["room"], state["count"] = self._events.size, 1
        state["strict"], state["may_order"] = self._is_strict, any(site.acquires for site in sites)
        # A pointer of unknown origin may lead anywhere if addresses can reach the kernel as numbers.
        state["open"] = self._is_strict and any(
            slot.type.lstrip("*k") in ("i64", "u64") or (slot.is_pointer and number not in passed)
            for number, (slot, _) in enumerate(arguments)
        )
        self._describe_sites(*self._describe_memory())

    @property
    def _is_strict(self) -> bool:
        return self._margin is None

    # Before the launch

    def _kept(self, buffer: np.ndarray) -> int:
        self._buffers.append(buffer)
        return buffer.ctypes.data

    def _describe_memory(self) -> tuple[np.ndarray, dict[_Array, int]]:
        """A span for each region, an empty one, and one for each array, with the numbers of those."""
        regions = _overlapping(self._arrays)
        spans, numbers = np.zeros(len(regions) + 1 + len(self._arrays), _SPAN), dict[_Array, int]()
        self._state["regions"], self._state["region_count"] = self._kept(spans), len(regions)
        for span, arrays in zip(spans, regions, strict=False):
            self._bound(span, arrays)
            span["readable_low"] = span["low"] - (self._margin or 0)
            span["readable_end"] = span["end"] + (self._margin or 0)
            self._add_stamps(span, arrays)
            for array in arrays:
                numbers[array] = number = len(regions) + 1 + len(numbers)
                spans[number] = span
                if len(arrays) > 1:
                    self._bound(spans[number], [array])
                if self._is_strict:
                    spans[number]["readable_low"] = spans[number]["readable_end"] = 0
        return spans, numbers

    def _bound(self, span: np.void, arrays: Sequence[_Array]) -> None:
        span["low"], span["end"] = arrays[0].low, max(array.end for array in arrays)
        gaps = None if self._is_strict else gaps_between([array.value for array in arrays])
        span["gaps"] = 0 if gaps is None else self._kept(gaps) - span["low"]

    def _add_stamps(self, span: np.void, arrays: Sequence[_Array]) -> None:
        """Memory needs stamps only if it is written, and not by atomics alone."""
        pairs = zip(self._sites, self._owners, strict=True)
        near = [site for site, owner in pairs if site.size and (owner is None or owner in arrays)]
        kinds = {site.kind for site in near}
        if SiteKind.STORE not in kinds and not {SiteKind.ATOMIC, SiteKind.LOAD} <= kinds:
            return
        cell = math.gcd(*(site.size for site in near), *(address(array.value) for array in arrays))
        planes = _PLANES[: 1 if self._is_strict else 3 if SiteKind.ATOMIC in kinds else 2]
        first, count = int(span["low"]) // cell, int(span["end"] - span["low"]) // cell + 2
        taken = sum(buffer.size for buffer in self._buffers if buffer.dtype == np.int32)
        if taken + count * len(planes) > MOST_STAMPS:
            self._saw_every_race = False
            return
        span["shift"] = cell.bit_length() - 1
        for plane in planes:
            span[plane] = self._kept(np.zeros(count, np.int32)) - 4 * first

    def _describe_sites(self, spans: np.ndarray, numbers: dict[_Array, int]) -> None:
        for record, site, owner in zip(self._records, self._sites, self._owners, strict=True):
            is_stamped = spans["stores"].any() if owner is None else spans["stores"][numbers[owner]]
            orders = self._state["may_order"] and site.kind in (SiteKind.ATOMIC, SiteKind.POLL)
            record["kind"], record["size"], record["program"] = site.kind, site.size, -1
            record["repeating_program"] = -1
            record["span"] = 0 if owner is None else spans.ctypes.data + numbers[owner] * _SPAN.itemsize
            record["settled"] = self._is_strict and site.kind is not SiteKind.STORE
            record["logged"] = bool(orders or (is_stamped and not record["settled"]))
            is_quiet = owner and not record["logged"] and not spans["gaps"][numbers[owner]]
            quiet = (owner.low, owner.end - site.size) if owner and is_quiet else (1, 0)
            record["quiet_low"], record["quiet_high"] = quiet

    def flip_casts(self, where: str) -> None:
        """Have the casts on this line give another result for what is out of range."""
        self._records["flips"][[site.where == where for site in self._sites]] = -1

    def address_for(self, threads: int) -> int:
        self._state["threaded"] = threads > 1
        return self._state.ctypes.data

    def stop(self) -> None:
        """End the launch at its next access. Any thread may call this."""
        if not self._state["stop"]:
            self._state["stop"] = _ASKED_TO_STOP

    # After it

    @property
    def was_stopped(self) -> bool:
        return bool(self._state["stop"] == _ASKED_TO_STOP)

    @property
    def stopped_at_a_stray(self) -> bool:
        return bool(self._state["stop"] == _STOPPED_AT_A_STRAY)

    @property
    def saw_every_race(self) -> bool:
        """False if the launch was too large to look for races throughout."""
        return self._saw_every_race and self._races[1] and bool(self._state["count"] < self._state["room"])

    @functools.cached_property
    def _races(self) -> tuple[list[int], bool]:
        return find_races(self._events[: self._state["count"]], self._sites)

    def findings(self) -> list[Violation]:
        """At most one of each kind for a line and an array: stray accesses and casts, and then races."""
        found = [
            self._bad_cast(number) if self._sites[number].kind is SiteKind.CAST else self._stray(number)
            for number in np.flatnonzero(self._records["program"] >= 0).tolist()
        ]
        found += map(self._race, self._races[0])
        found += map(self._repeat, np.flatnonzero(self._records["repeating_program"] >= 0).tolist())
        distinct = {(each.fault, each.where, each.array): each for each in reversed(found)}
        return [each for each in found if each in distinct.values()]

    def _named(self, program: int) -> str:
        z, y, x = map(int, np.unravel_index(program, self._grid[::-1]))
        return f"program {x, y, z}"

    def _array_at(self, site: int, place: int) -> _Array | None:
        return self._owners[site] or min(self._arrays, key=lambda array: array.distance(place), default=None)

    def _stray(self, number: int) -> Violation:
        site, (program, place) = self._sites[number], self._records[number][["program", "found"]].item()
        fault = Fault.STRAY_READ if site.kind in (SiteKind.LOAD, SiteKind.POLL) else Fault.STRAY_WRITE
        access = f"{self._named(program)} {_VERBS[site.kind]}"
        if not (array := self._array_at(number, place)):
            return Violation(fault, site, program, f"{access} address {place:#x}, which is in no array.")
        what = (
            f"{access} {array.name}[{array.index(place)}], which is out of bounds: {array.excludes(place)}."
        )
        neighbour = next((other.name for other in self._arrays if other.holds(place)), "")
        return Violation(fault, site, program, what, array.name, neighbour * (neighbour != array.name))

    def _repeat(self, number: int) -> Violation:
        program, place = self._records[number][["repeating_program", "repeated"]].item()
        array = self._array_at(number, place)
        assert array  # Only an array has stamps.
        what = f"{self._named(program)} stores to {array.name}[{array.index(place)}] from two lanes."
        return Violation(Fault.REPEAT, self._sites[number], program, what, array.name)

    def _bad_cast(self, number: int) -> Violation:
        site, (program, bits) = self._sites[number], self._records[number][["program", "found"]].item()
        (value,) = struct.unpack("d", ctypes.c_int64(bits))
        what = f"{self._named(program)} casts {value:g} to {site.integer}, which cannot hold it."
        return Violation(Fault.CAST, site, program, what)

    def _race(self, number: int) -> Violation:
        later, earlier, program, place = self._events[number].item()
        first, _, other, _ = self._events[earlier].item()
        site, other_site, array = self._sites[later], self._sites[first], self._array_at(later, place)
        assert array  # Only an array has stamps.
        access = f"{self._named(program)} {_VERBS[site.kind]} {array.name}[{array.index(place)}]"
        if other == program:
            what = f"{access} from two lanes with different values. That is a race: a GPU may keep either."
            return Violation(Fault.LANE_RACE, site, program, what, array.name)
        if site.kind is other_site.kind:
            clash = f"and so does {self._named(other)} at {other_site.where}"
            advice = "give each program elements of its own, or use an atomic"
        else:
            clash = f"which {self._named(other)} {_VERBS[other_site.kind]} at {other_site.where}"
            advice = "programs run in no set order"
        what = f"{access}, {clash}. That is a race: {advice}."
        return Violation(Fault.RACE, site, program, what, array.name)


def _overlapping(arrays: Iterable[_Array]) -> list[list[_Array]]:
    """Groups of arrays that share memory, each from its lowest address up."""
    groups: list[list[_Array]] = []
    end = 0
    for array in sorted(arrays, key=lambda array: array.low):
        if not groups or array.low >= end:
            groups.append([])
        groups[-1].append(array)
        end = max(end, array.end)
    return groups
