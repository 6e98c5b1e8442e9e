"""A best-first search: what is tried next is what the moves seen so far promise most for."""

from __future__ import annotations

import math
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait

from explorer.investigations.tune.candidates import Builder, Candidate
from explorer.investigations.tune.changes import Changes, Move, Space
from explorer.investigations.tune.judging import Judge
from explorer.running.timing import Stopwatch
from explorer.variants.variant import Variant

LEAST_GAIN = 0.03  # Less than this comes and goes with where the code lands in memory.
_GLANCE = 0.01  # Seconds for one timing.
_BASES = 8  # How many of the fastest variants are moved on from.
_HOPELESS = 1.5  # Times the best so far.
_FAILED = 1.4  # What is expected of a move that has failed once.
_NO_EFFECT = 0.01  # A move that changes the time by less has only made a copy of its base.
_COPY = 1.06  # What is expected of such a move elsewhere, and how far back the copy stands as a base.
_LOSS_COUNTS = 0.1  # A move that lost has an effect, and beside other changes that may be a gain.


class Search:
    def __init__(
        self, start: Variant, space: Space, builder: Builder, judge: Judge, stopwatch: Stopwatch
    ) -> None:
        self.space, self.builder, self.judge, self._stopwatch = space, builder, judge, stopwatch
        self._device_is_apart = not start.target.shares_host_memory
        self.start = builder.build(Changes())
        self.start.is_checked, self.start.ratios = True, [1.0]
        self.tried, self._right_work = {"": self.start}, {_work_of(self.start)}
        self._running: dict[Future[Candidate], tuple[str, Candidate, Move]] = {}
        self._effects: dict[Move, list[float | None]] = defaultdict(list)  # None where it failed.
        self._parents: dict[Candidate, Candidate] = {}
        self._patience = 30.0
        self.timing_seconds = _GLANCE  # What one timing costs, copying included.
        if self._device_is_apart:  # The card takes seconds to wake.
            self._fill()
        self.time_each([self.start])
        (self.start_seconds,) = self.time_each([self.start])
        if self.start.status != "timed":
            raise ValueError(f"There is nothing to time. {self.start.message}")
        self._patience = 2 + 10 * self.timing_seconds  # What takes longer is no winner, or hangs.

    def time_each(self, candidates: Sequence[Candidate]) -> list[float]:
        """One that fails is marked so, and takes for ever."""
        contenders, written = [each.contender for each in candidates if each.contender], self.judge.written
        began = time.monotonic()
        results = iter(self._stopwatch.time_each(contenders, tuple(written), _GLANCE, self._patience))
        self.timing_seconds = (time.monotonic() - began) / len(candidates)
        seconds = []
        for candidate in candidates:
            result = next(results) if candidate.contender else candidate.message
            if isinstance(result, str):
                candidate.refuse("fails", result)
            seconds.append(math.inf if isinstance(result, str) else result)
        return seconds

    def ranked(self) -> list[Candidate]:
        timed = (each for each in self.tried.values() if each.status == "timed" and each.ratios)
        return sorted(timed, key=ratio_of)

    def leader(self) -> Candidate:
        """The fastest whose constexprs have passed the check. Options and switches seldom fail it."""
        return next((each for each in self.ranked() if _work_of(each) in self._right_work), self.start)

    def run(self, time_left: Callable[[], float], report: Callable[[], None]) -> None:
        """On a GPU, compiling goes on while variants are timed. On the CPU they take turns."""
        try:
            while time_left() > 0 and self._fill():
                wanted = min(len(self._running), self.builder.width)
                while time_left() > 0 and sum(future.done() for future in self._running) < wanted:
                    report()
                    wait([each for each in self._running if not each.done()], 0.1, "FIRST_COMPLETED")
                if not self._device_is_apart:
                    self._stop_compiling()
                self._time_finished()
                self._check_leader(time_left)
        finally:
            self._stop_compiling()
        self._time_finished()

    def _stop_compiling(self) -> None:
        self.builder.cancel()
        wait(self._running)

    def _fill(self) -> bool:
        room = self.builder.width * (2 if self._device_is_apart else 1)
        for changes, base, move in self._promising():
            if len(self._running) >= room:
                break
            name = str(changes)
            if name not in self.tried and all(name != other for other, *_ in self._running.values()):
                self._running[self.builder.submit(changes)] = name, base, move
        return bool(self._running)

    def _promising(self) -> Iterator[tuple[Changes, Candidate, Move]]:
        bases = sorted(self.ranked(), key=self._standing)[:_BASES]
        hopes = {move: self._hope(move) for move in self.space.moves}
        pairs = [(self._standing(base) * hopes[move], base, move) for base in bases for move in hopes]
        for hope, base, move in sorted(pairs, key=lambda each: each[0]):
            is_idle = move.changes.switches and move.changes.switches.keys() <= base.idle_steps
            if hope < _HOPELESS * self._standing(bases[0]) and not is_idle:
                yield self.space.after(base.changes, move), base, move

    def _standing(self, candidate: Candidate) -> float:
        """Copies of the leader would otherwise take every place among the bases."""
        parent = self._parents.get(candidate)
        is_copy = parent and abs(ratio_of(candidate) / ratio_of(parent) - 1) < _NO_EFFECT
        return ratio_of(candidate) * (_COPY if is_copy else 1)

    def _hope(self, move: Move) -> float:
        if effects := self._effects[move]:
            return statistics.geometric_mean(map(_promise_of, effects))
        if move.nearer and (effects := self._effects[move.nearer]):
            return min(_FAILED if each is None else each for each in effects)
        return move.hope

    def _time_finished(self) -> None:
        ended = {future: self._running.pop(future) for future in list(self._running) if future.done()}
        finished = {future.result(): facts for future, facts in ended.items() if not _was_cancelled(future)}
        self.tried |= {name: candidate for candidate, (name, *_) in finished.items()}
        if new := [candidate for candidate in finished if candidate.contender]:
            # The best are timed again and again, so that none stays in front by one lucky timing.
            leader = self.leader()
            timed = [*(each for each in self.ranked()[:3] if each not in (leader, self.start)), *new]
            before, *seconds, after = self.time_each([leader, *timed, leader])
            for candidate, own in zip(timed, seconds, strict=True):
                candidate.ratios.append(ratio_of(leader) * own / min(before, after))
        for candidate, (_, base, move) in finished.items():
            self._parents[candidate] = base
            if candidate.status == "timed":
                self._effects[move].append(ratio_of(candidate) / ratio_of(base))
            else:
                self._effects[move].append(1.0 if candidate.twin else None)

    def _check_leader(self, time_left: Callable[[], float]) -> None:
        """A block size that skips part of the work is fast, and must not lead the search."""
        while self.judge.has_reference and time_left() > 0:
            self.judge.check_start()
            first = self.ranked()[0]
            if ratio_of(first) * (1 + LEAST_GAIN) >= ratio_of(self.leader()):
                break
            self.passes_check(first)

    def passes_check(self, candidate: Candidate) -> bool:
        if candidate.status == "timed" and not candidate.is_checked:
            assert candidate.variant
            if objection := self.judge.objection(candidate.variant):
                candidate.refuse("wrong", objection)
            elif not self.judge.sees_work and _work_of(candidate) not in self._right_work:
                candidate.refuse("unchecked", "The launch changes no array, so skipped work would not show.")
            else:
                self._right_work.add(_work_of(candidate))
            candidate.is_checked = True
        return candidate.status == "timed"


def ratio_of(candidate: Candidate) -> float:
    return statistics.median(candidate.ratios)


def _promise_of(effect: float | None) -> float:
    """What a move may do to the time of another base, by what it did to one."""
    if effect is None:
        return _FAILED
    if abs(effect - 1) < _NO_EFFECT:
        return _COPY
    return effect if effect < 1 else effect**_LOSS_COUNTS


def _work_of(candidate: Candidate) -> str:
    return repr(candidate.variant and candidate.variant.specialisation.constexprs)


def _was_cancelled(future: Future[Candidate]) -> bool:
    return not isinstance(future.exception(), Exception | None)
