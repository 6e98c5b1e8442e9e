"""The search for smaller IR with the same symptom. It runs in a worker."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from explorer.investigations.reduce import cuts
from explorer.investigations.reduce.symptoms import Symptom, observe
from explorer.investigations.reduce.tree import Module
from explorer.pipeline import Step, StepError, perform
from explorer.running import serve
from explorer.running.worker import PATIENCE
from explorer.triton_adapter import generic
from explorer.triton_adapter.plugin import GPUTarget

_SLOWER = 20  # A try that takes this many times as long as the whole text did has hung.
_LEAST_PATIENCE = 10.0
_QUICK = 5.0  # Seconds for one try. Beyond that, imports are a small part of it.


@dataclass(frozen=True)
class Shrunk:
    text: str
    symptom: Symptom
    before: int  # Operations.
    after: int
    tries: int
    is_minimal: bool


class _OutOfTime(Exception):
    pass


def first_symptom(steps: Sequence[Step], text: str, seconds: float) -> Symptom:
    """Raises ValueError unless the last step fails."""
    serve.start_clock(seconds + PATIENCE)
    symptom = observe(steps, text, seconds)
    if symptom and symptom.timed_out:
        raise ValueError(
            f"{symptom.step} had not ended after {seconds:g} s. A hang cannot be told from slowness."
        )
    if not symptom or symptom.step != steps[-1].id:
        raise ValueError(f"{steps[-1].id} does not fail when it is run again in a fresh process.")
    return symptom


def shrink(steps: Sequence[Step], target: GPUTarget | None, text: str, seconds: float) -> Shrunk:
    """The last of `steps` fails on `text`."""
    search = _Search(steps, target, text, seconds)
    try:
        search.run()
        is_minimal = True
    except _OutOfTime:
        is_minimal = False
    text = generic.from_generic(search.text, target)
    return Shrunk(text, search.symptom, search.first_size, search.size, search.tries, is_minimal)


class _Search:
    """Every cut leaves fewer operations, or as many and simpler ones, so the search ends."""

    def __init__(self, steps: Sequence[Step], target: GPUTarget | None, text: str, seconds: float) -> None:
        self._steps, self._target, self._deadline = steps, target, time.monotonic() + seconds
        self._refused: set[int] = set()
        try:
            self._keep(generic.print_generic(text, target))
        except StepError as error:
            raise ValueError(f"Only Triton's own MLIR can be reduced, and this is not: {error}") from None
        start = time.monotonic()
        self.symptom = first_symptom(steps, self.text, max(seconds, _LEAST_PATIENCE))
        taken = time.monotonic() - start
        self._patience = max(_SLOWER * taken, _LEAST_PATIENCE)
        if taken < _QUICK:
            self._after(steps[:-1])  # What they import is then there for every fork.
        self.first_size, self.tries = self.size, 0

    def _after(self, steps: Sequence[Step]) -> str:
        """Only for steps that are known to take the text, since this is no fork."""
        text = self.text
        for step in steps:
            serve.start_clock(PATIENCE)
            text = perform(step.action, text).text or text
        return text

    def _keep(self, text: str) -> None:
        self.text, self._module = text, Module(text)
        self.size = len(cuts.operations(self._module))

    def run(self) -> None:
        self._tidy()
        length = self.size // 2
        while length > 1:
            for stop in range(self.size, 0, -length):
                self._cut(partial(cuts.flatten, start=max(stop - length, 0), stop=stop))
            length = min(length, self.size) // 2
        while sum(map(self._cut_at, reversed(range(self.size)))) or self._tidy():
            pass

    def _tidy(self) -> bool:
        """TTIR's own passes inline calls and fold what the cuts have left."""
        text = self._after([step for step in self._steps[:-1] if step.stage == "ttir"])
        text = generic.print_generic(text, self._target)
        return len(cuts.operations(Module(text))) < self.size and self._attempt(text)

    def _cut_at(self, place: int) -> bool:
        return place < self.size and any(map(self._cut, list(cuts.cuts_at(self._module, place))))

    def _cut(self, cut: cuts.Cut) -> bool:
        module = Module(self.text)
        try:
            cut(module)
        except cuts.DoesNotApply:
            return False
        if is_kept := self._attempt(str(module)):
            self._cut(cuts.remove_unused)
        return is_kept

    def _attempt(self, text: str) -> bool:
        if hash(text) in self._refused:
            return False
        if (left := self._deadline - time.monotonic()) <= 0:
            raise _OutOfTime
        self.tries += 1
        serve.tell("progress", (self.first_size, self.size, self.tries))
        serve.start_clock(self._patience + PATIENCE)
        symptom = observe(self._steps, text, min(left, self._patience))
        if symptom == self.symptom:
            self._keep(text)
            return True
        if symptom and symptom.timed_out and left <= self._patience:
            raise _OutOfTime
        self._refused.add(hash(text))
        return False
