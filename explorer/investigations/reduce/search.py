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


def shrink(steps: Sequence[Step], target: GPUTarget | None, texts: Sequence[str], seconds: float) -> Shrunk:
    """The last of `steps` fails on the first of `texts`. The others are head starts, if they fail too."""
    deadline = time.monotonic() + seconds
    try:
        whole, *shorter = (generic.to_generic(text, target) for text in texts)
    except StepError as error:
        raise ValueError(f"Only Triton's own MLIR can be reduced, and here {error}") from None
    warmed = texts[0]
    for step in steps[:-1]:  # What they import is then there for every fork.
        serve.start_clock(PATIENCE)
        warmed = perform(step.action, warmed).text or warmed
    start = time.monotonic()
    symptom = first_symptom(steps, whole, max(seconds, _LEAST_PATIENCE))
    patience = max(_SLOWER * (time.monotonic() - start), _LEAST_PATIENCE)
    search = _Search(steps, whole, symptom, patience, deadline)
    before = search.size
    try:
        for text in shorter:
            search.attempt(text)
        search.run()
        is_minimal = True
    except _OutOfTime:
        is_minimal = False
    text = generic.from_generic(search.text, target)
    return Shrunk(text, symptom, before, search.size, search.tries, is_minimal)


class _Search:
    """Every cut leaves fewer operations, or as many and fewer values, so the search ends."""

    def __init__(
        self, steps: Sequence[Step], text: str, symptom: Symptom, patience: float, deadline: float
    ) -> None:
        self._steps, self._symptom, self._patience, self._deadline = steps, symptom, patience, deadline
        self._refused: set[int] = set()
        self.tries = 0
        self._keep(text)
        self._first_size = self.size

    def _keep(self, text: str) -> None:
        self.text, self._module = text, Module(text)
        self.size = len(cuts.operations(self._module))

    def run(self) -> None:
        length = self.size // 2
        while length > 1:
            for stop in range(self.size, 0, -length):
                self._cut(partial(cuts.remove, start=max(stop - length, 0), stop=stop))
            length = min(length, self.size) // 2
        while sum(map(self._cut_at, reversed(range(self.size)))):
            pass

    def _cut_at(self, place: int) -> bool:
        return place < self.size and any(map(self._cut, list(cuts.cuts_at(self._module, place))))

    def _cut(self, cut: cuts.Cut) -> bool:
        module = Module(self.text)
        try:
            cut(module)
        except cuts.DoesNotApply:
            return False
        if is_kept := self.attempt(str(module)):
            self._cut(cuts.remove_unused)
        return is_kept

    def attempt(self, text: str) -> bool:
        if hash(text) in self._refused:
            return False
        if (left := self._deadline - time.monotonic()) <= 0:
            raise _OutOfTime
        self.tries += 1
        serve.tell("progress", (self._first_size, self.size, self.tries))
        serve.start_clock(self._patience + PATIENCE)
        symptom = observe(self._steps, text, min(left, self._patience))
        if symptom == self._symptom:
            self._keep(text)
            return True
        if symptom and symptom.timed_out and left <= self._patience:
            raise _OutOfTime
        self._refused.add(hash(text))
        return False
