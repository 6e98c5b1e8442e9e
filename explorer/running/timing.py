"""Times several compiled variants of one launch in turn, in a worker that does nothing else meanwhile."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from explorer.frontend.arguments import Inputs
from explorer.pipeline import Knobs
from explorer.running import serve
from explorer.running.guards import GuardedInputs
from explorer.running.launching import launching_in
from explorer.running.worker import WorkerLost, WorkerPool
from explorer.targets.base import PlacedInputs, Timer

# Apart from the compilers, so that a GPU has one context to serve however many workers compile.
_timers = WorkerPool()


@dataclass(frozen=True)
class Contender:
    timer: Timer
    inputs: Inputs


class Stopwatch:
    """Keeps a worker for the length of a block."""

    def __init__(self, knobs: Knobs | None) -> None:
        self._knobs = knobs

    def __enter__(self) -> Stopwatch:
        _timers.warm(self._knobs)
        return self

    def __exit__(self, *_: object) -> None:
        _timers.close()

    def launching(self) -> AbstractContextManager[None]:
        """In this block its worker makes every launch. Any other would first have to wake the card."""
        return launching_in(_timers)

    def time_each(
        self, contenders: Sequence[Contender], written: tuple[int, ...], budget: float, timeout: float
    ) -> list[float | str]:
        """For each, the median seconds of a launch, or why there is none. See `Target.time`."""
        results: list[float | str] = []
        while left := contenders[len(results) :]:
            job = left, written, budget, timeout
            try:
                reply = _timers.call(
                    _time_each, *job, on_progress=results.append, fragile=True, knobs=self._knobs
                )
                results += [str(reply.error)] if reply.error else []
            except WorkerLost as lost:
                results.append(f"The kernel {lost}.")
        return results


def _time_each(
    contenders: Sequence[Contender], written: tuple[int, ...], budget: float, timeout: float
) -> None:
    """Those with the same arrays get the same copies, so that no address favours one."""
    placed, guarded = None, None
    for contender in contenders:
        inputs = contender.inputs
        memory = [id(region.data) for region in inputs.regions]
        if guarded is None or memory != placed:
            placed, guarded = memory, GuardedInputs(inputs)
        serve.start_clock(timeout)
        call = PlacedInputs(inputs.grid, tuple(map(guarded.placed, inputs.arguments)), guarded.call.regions)
        with guarded.reporting_faults(), serve.silenced():
            seconds = statistics.median(contender.timer(call, written, budget))
        serve.tell("progress", seconds)
