"""The memory that an instrumented run writes to: where each value goes, and reading it back.

The code is cut into *segments*, which hold no branch, loop or call. Each time one runs it takes the next of
its slots, and when those run out it goes round the second half again. So the first and last times are kept.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from explorer.frontend.arguments import numpy_dtype
from explorer.ir.dataflow import Operation, Value

MOST_BYTES = 128 << 20
MOST_TIMES = 1024
# Bytes from the start of the log. The clock counts the segments begun, and none is recorded after `STOP`.
# `LAUNCHED` is set once every program has ended.
CLOCK, STOP, LAUNCHED, COUNTERS = 0, 8, 16, 64
# Bytes from the start of a slot. `DONE` counts the segment's operations that had ended.
SLOT_CLOCK, SLOT_NUMBER, SLOT_DONE, SLOT_HEADER = 0, 8, 16, 64

_DTYPES = {
    **{"f64": "float64", "f32": "float32", "f16": "float16", "bf16": "bfloat16", "i1": "bool"},
    **{f"f8{form.upper()}": f"float8_{form}" for form in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    "index": "int64",
}


def pointee(value: Value) -> str | None:
    """The type that a pointer points to, as MLIR spells it. None for any other value."""
    if not value.element.startswith("!tt.ptr<"):
        return None
    inner = value.element.removeprefix("!tt.ptr<")[:-1]
    return None if inner.startswith("tensor") else "i64" if "<" in inner else inner.partition(",")[0]


def dtype_named(element: str) -> np.dtype | None:
    return numpy_dtype(_DTYPES[element]) if element in _DTYPES else None


def dtype_of(value: Value) -> np.dtype | None:
    """How a value is logged, or None if it cannot be. A pointer is its address."""
    return dtype_named("i64" if pointee(value) else value.element)


def aligned(size: int) -> int:
    return size + -size % 64


@dataclass(frozen=True)
class Field:
    offset: int  # In its slot.
    position: int  # It is written before this operation of its segment.


@dataclass(eq=False)
class Segment:
    operations: list[Operation]
    repeats: bool
    fields: dict[Value, Field] = field(default_factory=dict)
    size: int = SLOT_HEADER  # Of a slot.
    counter: int = 0
    start: int = 0
    half: int = 1  # It keeps this many first times, and as many last.

    def add(self, value: Value, position: int) -> None:
        dtype = dtype_of(value)
        if dtype is not None and value not in self.fields:
            self.fields[value] = Field(self.size, position)
            self.size += aligned(math.prod(value.shape) * dtype.itemsize)


def lay_out(segments: list[Segment]) -> int:
    """Gives each segment its slots, and returns the size of the log."""
    once, again = (sum(each.size for each in segments if each.repeats is flag) for flag in (False, True))
    if once + 2 * again > MOST_BYTES:
        raise ValueError(
            f"One program's values take {(once + 2 * again) >> 20:,} MiB, and a recording holds "
            f"{MOST_BYTES >> 20}. Use smaller blocks."
        )
    half = min(MOST_TIMES // 2, (MOST_BYTES - once) // max(2 * again, 1))
    end = aligned(COUNTERS + 8 * len(segments))
    for number, segment in enumerate(segments):
        segment.counter, segment.start = COUNTERS + 8 * number, end
        segment.half = half if segment.repeats else 1
        end += segment.size * (2 * half if segment.repeats else 1)
    return end


@dataclass(frozen=True, eq=False)
class Visit:
    """One time that a segment ran."""

    segment: Segment
    clock: int
    number: int  # How many times it had run before.
    done: int
    slot: np.ndarray = field(repr=False)

    @property
    def is_whole(self) -> bool:
        return self.done == len(self.segment.operations) - 1

    def read(self, value: Value) -> np.ndarray | None:
        """None if it was not logged here, or the kernel stopped first."""
        where, dtype = self.segment.fields.get(value), dtype_of(value)
        if where is None or where.position > self.done:
            return None
        return np.ndarray(value.shape, dtype, self.slot, where.offset)


@dataclass(frozen=True, eq=False)
class Log:
    visits: Mapping[Segment, list[Visit]]  # Those that were kept, in order.
    counts: Mapping[Segment, int]

    @classmethod
    def read(cls, memory: np.ndarray, segments: Iterable[Segment]) -> Log:
        visits, counts = {}, {}
        for segment in segments:
            count = counts[segment] = _word(memory, segment.counter)
            used = max(0, min(count, 2 * segment.half if segment.repeats else 1))
            slots = np.array(memory[segment.start :][: used * segment.size]).reshape(used, segment.size)
            slots.flags.writeable = False
            found = (
                Visit(
                    segment, _word(slot, SLOT_CLOCK), _word(slot, SLOT_NUMBER), _word(slot, SLOT_DONE), slot
                )
                for slot in slots
            )
            visits[segment] = sorted((each for each in found if each.clock), key=lambda each: each.clock)
        return cls(visits, counts)

    def in_order(self) -> list[Visit]:
        return sorted((visit for each in self.visits.values() for visit in each), key=lambda each: each.clock)

    def last(self) -> Visit | None:
        return max((each[-1] for each in self.visits.values() if each), key=lambda v: v.clock, default=None)


def _word(memory: np.ndarray, offset: int) -> int:
    return int(memory[offset : offset + 8].view(np.int64)[0])
