"""After the search: takes back what does not pay, and times the winner afresh against the start."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from dataclasses import dataclass, replace

from explorer.investigations.tune.candidates import Candidate
from explorer.investigations.tune.changes import Changes
from explorer.investigations.tune.search import LEAST_GAIN, Search, ratio_of

ROUNDS = 9
_FEWEST_ROUNDS = 3
_TRIAL_ROUNDS = 4
_FINALISTS = 3


@dataclass(frozen=True)
class Lead:
    """How many times faster one variant was than another: the median of some rounds, and their spread."""

    speedup: float
    low: float
    high: float
    seconds: float  # Of a launch of the other.

    @classmethod
    def of(cls, own: Sequence[float], others: Sequence[float]) -> Lead:
        ratios = sorted(other / seconds for seconds, other in zip(own, others, strict=True))
        # Of nine rounds, the second and the eighth hold the true median between them 96 times in 100.
        low, *_, high = ratios[1:-1] if len(ratios) >= ROUNDS else ratios
        return cls(statistics.median(ratios), low, high, statistics.median(others))

    @property
    def is_real(self) -> bool:
        return self.speedup > 1 + LEAST_GAIN and self.low > 1 and math.isfinite(self.speedup)


def seconds_needed(search: Search) -> float:
    """About how long `choose` and `confirm` will take."""
    first = search.ranked()[0]
    if ratio_of(first) >= 1 - LEAST_GAIN:  # In case the last few bring a winner.
        return 2 * _FEWEST_ROUNDS * search.timing_seconds + search.judge.seconds
    parts = len(search.space.parts(first.changes))
    finishing = (2 * ROUNDS + _TRIAL_ROUNDS * _FINALISTS) * search.timing_seconds + search.judge.seconds
    trying_without = _TRIAL_ROUNDS * (parts + 1) * search.timing_seconds
    pruning = first.compile_seconds + trying_without
    return finishing + pruning * (parts > 1)


def _alternate(search: Search, candidates: Sequence[Candidate], rounds: int) -> list[list[float]]:
    """Each one's time in every round. Every other round is backwards, so that drift favours nobody."""
    order = [place for turn in range(rounds) for place in range(len(candidates))[:: -1 if turn % 2 else 1]]
    seconds: list[list[float]] = [[] for _ in candidates]
    for place, own in zip(order, search.time_each([candidates[place] for place in order]), strict=True):
        seconds[place].append(own)
    return seconds


def choose(search: Search, time_left: Callable[[], float]) -> tuple[Candidate, bool]:
    """The fastest right variant, less its idle changes, and whether there was time to try without each."""
    finalists = [each for each in search.ranked()[:_FINALISTS] if ratio_of(each) < 1 - LEAST_GAIN]
    if len(finalists) > 1 and time_left() > _TRIAL_ROUNDS * _FINALISTS * search.timing_seconds:
        seconds = dict(zip(finalists, _alternate(search, finalists, _TRIAL_ROUNDS), strict=True))
        finalists.sort(key=lambda each: statistics.median(seconds[each]))
    winner, is_pruned = _prune(search, finalists[0], time_left) if finalists else (search.start, True)
    if search.passes_check(winner):
        return winner, is_pruned
    winner = best_right(search)
    return winner, len(search.space.parts(winner.changes)) < 2


def best_right(search: Search) -> Candidate:
    """Checks a few of the fastest, and then settles for one that has passed already."""
    ranked = [each for each in search.ranked() if ratio_of(each) < 1 - LEAST_GAIN]
    worth_checking = (each for place, each in enumerate(ranked) if place < _FINALISTS or each.is_checked)
    return next(filter(search.passes_check, worth_checking), search.start)


def _prune(search: Search, winner: Candidate, time_left: Callable[[], float]) -> tuple[Candidate, bool]:
    while len(parts := search.space.parts(winner.changes)) > 1:
        simpler = _build_all(search, [winner.changes.without(part) for part in parts], time_left)
        if simpler is None:
            return winner, False
        if not (successor := _as_fast(search, winner, simpler)):
            break
        winner = successor
    return winner, True


def _build_all(
    search: Search, wanted: Sequence[Changes], time_left: Callable[[], float]
) -> list[Candidate] | None:
    new = {str(each): search.builder.submit(each) for each in wanted if str(each) not in search.tried}
    if wait(new.values(), max(time_left(), 0)).not_done or time_left() <= 0:
        search.builder.cancel()
        wait(new.values())
        return None
    search.tried |= {name: future.result() for name, future in new.items()}
    return [_with_twins_code(search.tried[str(each)]) for each in wanted]


def _with_twins_code(candidate: Candidate) -> Candidate:
    twin = candidate.twin
    return replace(twin, changes=candidate.changes, variant=candidate.variant) if twin else candidate


def _as_fast(search: Search, winner: Candidate, simpler: Sequence[Candidate]) -> Candidate | None:
    rivals = [each for each in simpler if each.contender and each.status == "timed"]
    if same := [each for each in rivals if each.contender is winner.contender]:
        return same[0]
    own, *others = _alternate(search, [winner, *rivals], _TRIAL_ROUNDS)
    leads = {rival: Lead.of(own, seconds).speedup for rival, seconds in zip(rivals, others, strict=True)}
    close = (rival for rival in rivals if leads[rival] < 1 + LEAST_GAIN / 3)
    return min(close, key=leads.__getitem__, default=None)


def confirm(search: Search, winner: Candidate, time_left: float) -> Lead:
    """The timings that chose the winner flatter it, so none of them counts here."""
    rounds = max(_FEWEST_ROUNDS, min(ROUNDS, int(max(time_left, 1.0) / (2 * search.timing_seconds))))
    return Lead.of(*_alternate(search, [winner, search.start], rounds))
