"""What was recorded: each variable, IR value or access as a series of snapshots."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from explorer.frontend.arguments import Array
from explorer.investigations.values.log import Visit
from explorer.pipeline import Place

ACCESSES = ("load", "store", "atomic")


class Pointers(np.ndarray):
    """Pointers as counts of elements from `argument`. With no argument, they are addresses."""

    argument: str | None

    def __array_finalize__(self, source: Any) -> None:
        self.argument = getattr(source, "argument", None)

    def __array_wrap__(self, result: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(result)[()] if return_scalar else np.asarray(result)

    def __repr__(self) -> str:
        return f"{self.argument or 'address'} + {np.asarray(self)}"


class Reach(NamedTuple):
    """The lanes that point into one argument, and their bytes from where its pointer points."""

    array: Array
    lanes: np.ndarray
    offsets: np.ndarray


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A value at one time. That of an access is its pointers."""

    data: np.ndarray
    number: int  # How many times it had been computed before.
    when: tuple[int, int]  # Orders the snapshots of one run.
    masked: np.ndarray | None = None  # The lanes that no load filled, or that an access leaves alone.
    reaches: tuple[Reach, ...] = ()
    moved: np.ndarray | None = None  # What a store or an atomic wrote with.

    @property
    def active(self) -> np.ndarray:
        return np.ones(self.data.shape, bool) if self.masked is None else ~self.masked


@dataclass(frozen=True, eq=False)
class Part:
    """One copy of a series in the code. Inlining and unrolling make several."""

    visits: Sequence[Visit]  # Those that got as far as it.
    position: int
    count: int
    read: Callable[[Visit, int], Snapshot]  # Given the snapshot's number.

    def times_before(self, when: tuple[int, int]) -> int:
        """Among times that were left out, the nearer of those kept is taken to be next to `when`."""
        place = bisect.bisect_left(self.visits, when, key=lambda visit: (visit.clock, self.position))
        if place in (0, len(self.visits)):
            return self.count if place else 0
        before, after = self.visits[place - 1 : place + 1]
        return before.number + 1 if when[0] - before.clock < after.clock - when[0] else after.number


@dataclass(frozen=True, eq=False)
class Series:
    """All that one assignment, IR value or access gave.

    `kind` is "variable", "parameter", "counter" (of a loop), "value" (of the IR), or one of `ACCESSES`.
    """

    kind: str
    name: str  # For an access, its argument's.
    type: str  # Such as "64×32 float32".
    place: Place | None  # In the user's own code, which may be a function that the kernel calls.
    line: int | None  # In the kernel's file.
    function: str = ""
    ir_line: int = 0
    removed_by: str | None = None  # The step after which the variant has no code for this assignment.
    key: object = field(default=None, repr=False)  # The same in any variant of the kernel.
    parts: Sequence[Part] = field(default=(), repr=False)

    @property
    def count(self) -> int:
        """How many times it was computed, kept or not."""
        return sum(part.count for part in self.parts)

    @property
    def left_out(self) -> int:
        return self.count - sum(len(part.visits) for part in self.parts)

    @functools.cached_property
    def times(self) -> list[tuple[tuple[int, int], int, Part, Visit]]:
        """Of each snapshot kept: when, its number, and where it is."""
        kept = [((visit.clock, part.position), part, visit) for part in self.parts for visit in part.visits]
        kept.sort(key=lambda each: each[0])
        if not self.left_out:
            return [(when, number, *where) for number, (when, *where) in enumerate(kept)]  # type: ignore[misc]
        return [
            (when, visit.number + sum(p.times_before(when) for p in self.parts if p is not part), part, visit)
            for when, part, visit in kept
        ]

    def __len__(self) -> int:
        return len(self.times)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> Snapshot:
        _, number, part, visit = self.times[index]
        return part.read(visit, number)

    def nearest(self, number: int) -> int:
        """The index of the kept snapshot whose number is nearest."""
        return min(range(len(self)), key=lambda index: abs(self.times[index][1] - number))
