"""In the worker: copies of the arguments between canaries and guard pages, and what a stray access hit."""

from __future__ import annotations

import ctypes
import mmap
import resource
import signal
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from explorer.frontend.arguments import Argument, Array, Descriptor, Inputs, Region, numpy_dtype
from explorer.frontend.tables import ADDRESS_DTYPES
from explorer.running.comparing import TOLERANCES, typical_size
from explorer.running.serve import die_with
from explorer.system.arrays import gaps_between
from explorer.system.native import libc
from explorer.targets.base import LaunchError, PlacedInputs

_PAGE = mmap.PAGESIZE
_MOAT = 1 << 35  # Unmapped bytes on each side: more than any 32-bit offset reaches. They cost no memory.
_MARGIN = 3 << 20  # Of a moat, this much reads as zeros: a tile may overhang an array and do no harm.
_SA_SIGINFO = 4

libc.mmap.restype = ctypes.c_ssize_t
libc.mmap.argtypes = [
    ctypes.c_void_p,
    ctypes.c_size_t,
    ctypes.c_int,
    ctypes.c_int,
    ctypes.c_int,
    ctypes.c_long,
]
libc.mprotect.argtypes = libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]


class StrayAccess(LaunchError):
    """The kernel touched memory outside its arguments."""


@dataclass(frozen=True)
class OutsideFill:
    """Other numbers for the bytes outside the arrays: canaries, gaps, and the margins of `wide` arrays.

    Round an array of large floats they are scaled up, or a maximum or a sum would not feel them.
    """

    low: float
    high: float
    wide: frozenset[str] = frozenset()


class _Island:
    """Pages in the middle of a moat, for NumPy to view. They are unmapped when the last view goes."""

    def __init__(self, size: int, moat: int, margin: int) -> None:
        start = libc.mmap(None, size + 2 * moat, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
        if start != -1:
            weakref.finalize(self, libc.munmap, start, size + 2 * moat)
            libc.mprotect(start + moat - margin, size + 2 * margin, mmap.PROT_READ)
        if start == -1 or libc.mprotect(start + moat, size, mmap.PROT_READ | mmap.PROT_WRITE):
            raise LaunchError(f"There is no room for a guarded copy of an argument of {size >> 20} MiB.")
        libc.madvise(start + moat, size, mmap.MADV_HUGEPAGE)  # As NumPy does, so that timings compare.
        self.__array_interface__ = {
            "version": 3,
            "shape": (size,),
            "typestr": "|u1",
            "data": (start + moat, False),
        }


class _Guarded:
    """One region: a page or two of canary, the user's bytes, and as much canary again."""

    def __init__(
        self, region: Region, arrays: list[Array], moat: int, seed: int, outside: OutsideFill | None
    ) -> None:
        self.region, self.arrays, self.moat = region, arrays, moat
        self.start = _PAGE + region.address % _PAGE
        self.end = self.start + region.data.size
        self.memory = np.asarray(_Island(self.end + _PAGE + -self.end % _PAGE, moat, _margin(moat)))
        self.data = self.memory[self.start : self.end]
        self.address = self.memory.ctypes.data + self.start
        # Ordinary numbers, different in each region, so that copying or adding them changes the canary.
        low, high = (outside.low, outside.high) if outside else (-120, -30)
        numbers = np.random.default_rng(seed).uniform(low, high, 2 * _PAGE)
        dtype = numpy_dtype(arrays[0].dtype.replace("bool", "int8"))
        if outside and dtype.name in TOLERANCES and dtype.itemsize > 1:
            scale = max(typical_size(arrays[0].view(region.data)) / 60, 1)
            numbers = numbers * min(scale, 500 if dtype == np.float16 else 1e36)  # They must stay finite.
        pattern = (numbers.astype(np.int64) if dtype.kind in "iu" else numbers).astype(dtype).view(np.uint8)
        self.before, self.after = pattern[-self.start :], pattern[: self.memory.size - self.end]
        self.memory[: self.start], self.memory[self.end :] = self.before, self.after
        self.gaps, self.initial = gaps_between([array.view(region.data) for array in arrays]), region.data
        if outside and self.gaps is not None:
            self.initial = np.where(self.gaps, np.resize(pattern, self.gaps.size), region.data)
        if outside and outside.wide & {array.name for array in arrays}:
            self._fill_margins(np.resize(pattern, _margin(moat)))
        self.data[:] = self.initial

    def _fill_margins(self, content: np.ndarray) -> None:
        for start in (self.memory.ctypes.data - content.size, self.memory.ctypes.data + self.memory.size):
            if not libc.mprotect(start, content.size, mmap.PROT_READ | mmap.PROT_WRITE):
                ctypes.memmove(start, content.ctypes.data, content.size)
                libc.mprotect(start, content.size, mmap.PROT_READ)

    def damage(self) -> int | None:
        """The address nearest the user's bytes at which a canary has changed."""
        if (after := np.flatnonzero(self.memory[self.end :] != self.after)).size:
            return self.address + self.data.size + int(after[0])
        if (before := np.flatnonzero(self.memory[: self.start] != self.before)).size:
            return self.memory.ctypes.data + int(before[-1])
        if self.gaps is not None and (changed := (self.data != self.initial) & self.gaps).any():
            return self.address + int(changed.argmax())
        return None

    def place_of(self, address: int) -> str:
        offset = address - self.address
        below = offset < 0
        array = min(self.arrays, key=lambda array: array.span[0] if below else -array.span[1])
        size = array.itemsize
        first, end = ((edge - array.offset) // size for edge in array.span)
        inside = f"its elements are at offsets {first} to {end - 1}" if end > first else "it is empty"
        if 0 <= offset < self.data.size:
            inside = "that lies between the elements of a strided view"
        return f"outside {array.name}, at offset {(offset - array.offset) // size} ({inside})"


def _moat(regions: int) -> int:
    """Under `ulimit -v`, the moats share a quarter of the address space that is left."""
    room, (limit, _) = 1 << 45, resource.getrlimit(resource.RLIMIT_AS)
    if limit != resource.RLIM_INFINITY:
        room = max(limit - int(Path("/proc/self/statm").read_text().split()[0]) * _PAGE, 0) // 4
    return min(_MOAT, max(room // (2 * regions + 2) // _PAGE, 2) * _PAGE)


def _margin(moat: int) -> int:
    return min(_MARGIN, moat // 2 // _PAGE * _PAGE)


class GuardedInputs:
    """A launch's memory in the worker. Addresses held in tables are translated on the way in and out."""

    def __init__(self, inputs: Inputs, outside: OutsideFill | None = None) -> None:
        self._inputs, self.found_addresses = inputs, False
        moat = _moat(len(inputs.regions))
        self.margin = _PAGE + _margin(moat)  # This much before and after each region can be read.
        self._guarded = [
            _Guarded(region, [each for each in inputs.arrays if each.region == number], moat, number, outside)
            for number, region in enumerate(inputs.regions)
        ]
        self._translate_tables(inwards=True)
        regions = tuple(guarded.memory for guarded in self._guarded)
        self.call = PlacedInputs(inputs.grid, tuple(map(self.placed, inputs.arguments)), regions)

    def placed(self, argument: Argument) -> Argument:
        """The argument as it is in `call`."""
        if isinstance(argument, Array):
            return replace(argument, offset=argument.offset + self._guarded[argument.region].start)
        if isinstance(argument, Descriptor):
            return replace(argument, base=self.placed(argument.base))  # type: ignore[arg-type]
        if self._inputs.holds_addresses and type(argument) is int and argument > 0:
            return int(self._translated(np.array([argument], np.uint64), inwards=True)[0])
        return argument

    def written(self) -> dict[int, np.ndarray]:
        """Copies of the regions that have changed, by number. Raises StrayAccess if a canary has."""
        hit = [guarded.place_of(address) for guarded in self._guarded if (address := guarded.damage())]
        if hit:
            raise StrayAccess(f"The kernel wrote {', and '.join(hit)}. Is a mask missing or wrong?")
        self._translate_tables(inwards=False)
        return {
            number: guarded.data.copy()
            for number, guarded in enumerate(self._guarded)
            if not np.array_equal(guarded.data, guarded.initial)
        }

    def restore(self) -> None:
        for guarded in self._guarded:
            guarded.data[:] = guarded.initial
        self._translate_tables(inwards=True)

    def _translate_tables(self, inwards: bool) -> None:
        for array in self._inputs.arrays if self._inputs.holds_addresses else ():
            if array.dtype in ADDRESS_DTYPES:
                table = array.view(self._guarded[array.region].data).view(np.uint64)
                table[...] = self._translated(table, inwards)

    def _translated(self, values: np.ndarray, inwards: bool) -> np.ndarray:
        result = values.copy()
        for past_the_end in (True, False):  # An address inside one array wins over the end of its neighbour.
            for guarded in (guarded for guarded in self._guarded if guarded.data.size):
                old, new = (guarded.region.address, guarded.address)[:: 1 if inwards else -1]
                inside = (values >= old) & (values < old + guarded.data.size + past_the_end)
                result[inside] = values[inside] - np.uint64(old) + np.uint64(new)
                self.found_addresses |= bool(inside.any())
        return result

    def _stray(self, address: int) -> StrayAccess:
        for guarded in self._guarded:
            if -guarded.moat <= address - guarded.memory.ctypes.data < guarded.memory.size + guarded.moat:
                return StrayAccess(
                    f"The kernel read or wrote {guarded.place_of(address)}. Is a mask missing or wrong?"
                )
        hint = " An address in a table must be that of a live array." if self._inputs.holds_addresses else ""
        return StrayAccess(f"The kernel read or wrote address {address:#x}, far from every argument.{hint}")

    @contextmanager
    def reporting_faults(self) -> Iterator[None]:
        """A fault in native code cannot be survived, but the worker's last words can name the argument."""
        first = threading.Lock()

        @ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(_FaultInfo), ctypes.c_void_p)
        def on_fault(_signal: int, info: ctypes._Pointer[_FaultInfo], _context: int) -> None:
            with first:
                die_with(self._stray(info.contents.address))

        # `ctypes.cast` would tie the callback, and with it every array, into a reference cycle.
        handler = ctypes.c_void_p.from_buffer(on_fault).value
        handling, previous = _SignalAction(handler, flags=_SA_SIGINFO), _SignalAction()
        libc.sigaction(signal.SIGSEGV, ctypes.byref(handling), ctypes.byref(previous))
        try:
            yield
        finally:
            libc.sigaction(signal.SIGSEGV, ctypes.byref(previous), None)


class _FaultInfo(ctypes.Structure):
    _fields_ = (("header", ctypes.c_int * 4), ("address", ctypes.c_size_t))


class _SignalAction(ctypes.Structure):
    _fields_ = (
        ("handler", ctypes.c_void_p),
        ("mask", ctypes.c_ubyte * 128),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    )
