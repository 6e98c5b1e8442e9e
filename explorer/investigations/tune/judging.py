"""Whether a candidate is as right as the start."""

from __future__ import annotations

import functools
import re
import time
from concurrent.futures import Future
from dataclasses import replace

from explorer.frontend.arguments import Inputs
from explorer.investigations.run import RunResult, check
from explorer.investigations.tune.stale import Spoiler, Written
from explorer.pipeline import Place
from explorer.running import launching
from explorer.running.references import Answer, Given
from explorer.running.timing import Stopwatch
from explorer.variants.variant import Variant

UNTOUCHED = "the untouched variant's outputs"


def check_runnable(start: Variant) -> None:
    if error := start.compile().error:
        raise ValueError(f"There is nothing to tune, because {error}")
    if reason := start.specialisation.why_not_runnable:
        raise ValueError(f"Tuning times the kernel. {reason}")
    if start.specialisation.inputs and 0 in start.specialisation.inputs.grid:
        raise ValueError("The grid is empty, so there is nothing to time.")


class Judge:
    """Holds every candidate to the start's reference, so that no setting can move the right answer.

    `answer` is that reference at work.
    """

    def __init__(self, start: Variant, answer: Future[Answer], stopwatch: Stopwatch, timeout: float) -> None:
        self._start, self._reference, self._stopwatch, self._timeout = start, answer, stopwatch, timeout
        self.seconds = 0.0  # About what a check takes.
        self.notes: list[str] = []
        self._first: RunResult | None = None

    @functools.cached_property
    def written(self) -> Written:
        """What the start writes. Raises ValueError if it fails."""
        assert self._start.specialisation.inputs
        return self._launch(self._start.specialisation.inputs)

    def _launch(self, inputs: Inputs) -> Written:
        start = self._start
        with self._stopwatch.launching():
            launched = launching.launch(start.target, start.program, start.compile(), inputs, self._timeout)
        if launched.error:
            raise ValueError(f"There is nothing to tune, because the run failed. {launched.error}")
        return launched.written

    @functools.cached_property
    def _spoiler(self) -> Spoiler:
        spoiler = Spoiler.of(self._start.specialisation, self.written, self._launch)
        if not (self.written or spoiler.stored):
            raise ValueError(
                "The launch changes no array, so a variant that skipped work would look right. "
                "Explore it with arrays that do not hold the answer yet."
            )
        return spoiler

    @property
    def has_reference(self) -> bool:
        return self._reference.done()

    def check_start(self) -> RunResult:
        """Waits for the reference. Raises ValueError if the start is wrong."""
        if self._first is None:
            assert self._start.specialisation.inputs
            untouched = launching.outputs_of(self._start.specialisation.inputs, self.written)
            self._answer = self._reference.result()
            if not self._answer.arrays:
                self.notes = [f"No independent result was compared. {self._answer.reason}."]
                self._answer = Answer(untouched, UNTOUCHED, interpreted=True)
            began = time.monotonic()
            first = self._check(self._start)
            self.seconds = (
                time.monotonic() - began + sum(step.seconds for step in self._start.compile().steps[-1:])
            )
            if not first.ok and self._answer.source == UNTOUCHED:
                raise ValueError(
                    f"Two runs of the kernel as it is do not agree. Has it a race? {first.message}"
                )
            if not first.ok:
                raise ValueError(f"Make it right before making it fast. {first.message}")
            self.notes += [f"Warning, as before tuning: {warning}" for warning in first.warnings]
            if unseen := ", ".join(self._spoiler.unseen):
                self.notes.append(f"The launch left {unseen} unchanged, so a skipped store would not show.")
            # `expect` may name only some of the outputs. The others must stay as they were.
            rest = {name: first.outputs[name] for name in first.not_compared}
            self._first, self._answer = first, replace(self._answer, arrays={**self._answer.arrays, **rest})
        return self._first

    def _check(self, variant: Variant) -> RunResult:
        assert variant.specialisation.inputs
        inputs, trace = self._spoiler.spoil(variant.specialisation.inputs), variant.compile()
        held = replace(variant.specialisation, inputs=inputs, reference=Given(self._answer), as_written=None)
        with self._stopwatch.launching():
            return check(held, trace, timeout=self._timeout, budget=0.0)

    def objection(self, variant: Variant) -> str | None:
        known = set(_kinds_of_warning(self.check_start()).values())
        result = self._check(variant)
        if not result.ok:
            return result.message
        return next((text for text, kind in _kinds_of_warning(result).items() if kind not in known), None)


def _kinds_of_warning(result: RunResult) -> dict[str, tuple[Place | None, str]]:
    """Another block size meets the same stray load in another program, at another index."""
    pairs = zip(result.warnings, result.warning_places, strict=True)
    return {text: (place, re.sub(r"\d+", "", text)) for text, place in pairs}
