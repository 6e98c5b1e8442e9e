"""Decides which of a launch's conflicting accesses are races: those that no chain of atomics orders.

An atomic publishes, at its address, all that its program has done or learnt of. If its result is used, its
program also learns all that was published there. This is what a lock, a flag or a counter does.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from explorer.cpu.abi import Site, SiteKind

# An event with no `earlier` is one execution of a site. Any other is its conflict with that earlier event.
EVENT = np.dtype([("site", "i4"), ("earlier", "i4"), ("program", "i8"), ("address", "i8")])
_MOST_EPOCHS = 1 << 17  # Sets of them are kept as bits, so the work grows with the square of this.


def find_races(events: np.ndarray, sites: Sequence[Site]) -> tuple[list[int], bool]:
    """The numbers of the first conflict at each site that is a race, and whether all were considered."""
    conflicts = np.flatnonzero(events["earlier"])
    if not conflicts.size or not any(site.acquires for site in sites):
        return conflicts.tolist(), True
    is_atomic = np.array([site.kind in (SiteKind.ATOMIC, SiteKind.POLL) for site in sites])
    is_earlier = np.zeros(events.size, bool)
    is_earlier[events["earlier"][conflicts]] = True
    numbers = np.flatnonzero(is_earlier | (events["earlier"] != 0) | is_atomic[events["site"]])
    numbers = numbers[(numbers > 0) & (numbers <= conflicts[-1])]
    last = dict(zip(events["program"][numbers].tolist(), numbers.tolist(), strict=True))

    order, races = _Order(), dict[int, int]()
    for number, (site, earlier, program, address) in zip(
        numbers.tolist(), events[numbers].tolist(), strict=True
    ):
        order.advance(program, same_access=site if earlier else None)
        if earlier and not order.precedes(earlier, program):
            races.setdefault(site, number)
        if is_earlier[number]:
            order.remember(number, program)
        if not earlier and is_atomic[site] and address:
            order.synchronise(program, address, site, sites[site])
        if number == last[program]:
            order.forget(program)
        if order.epochs > _MOST_EPOCHS:
            return list(races.values()), False
    return list(races.values()), True


class _Order:
    """What each program knows to have happened. Its accesses between two atomics share an epoch."""

    def __init__(self) -> None:
        self.epochs = 0
        self._epoch_of: dict[int, int] = {}  # By event.
        self._current: dict[int, int] = {}  # By program, as are the next two.
        self._known: dict[int, int] = defaultdict(int)
        self._acquiring: dict[int, tuple[int, int]] = {}
        self._published: dict[int, int] = defaultdict(int)  # By address.

    def advance(self, program: int, same_access: int | None) -> None:
        """An atomic is logged before it happens, so what it learns counts from the program's next access."""
        if program in self._acquiring and self._acquiring[program][0] != same_access:
            self._known[program] |= self._published[self._acquiring.pop(program)[1]]

    def precedes(self, event: int, program: int) -> bool:
        return bool(self._known[program] >> self._epoch_of[event] & 1)

    def remember(self, event: int, program: int) -> None:
        if program not in self._current:
            self._current[program], self.epochs = self.epochs, self.epochs + 1
        self._epoch_of[event] = self._current[program]

    def synchronise(self, program: int, address: int, number: int, site: Site) -> None:
        if site.kind is SiteKind.ATOMIC:
            if program in self._current:
                self._known[program] |= 1 << self._current.pop(program)
            self._published[address] |= self._known[program]
        if site.acquires:
            self._acquiring[program] = number, address

    def forget(self, program: int) -> None:
        for facts in (self._current, self._known, self._acquiring):
            facts.pop(program, None)
