"""Whether a candidate is as right as the start."""

from __future__ import annotations

import functools
import re
import time
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import replace

import numpy as np

from explorer.investigations.run import RunResult, check
from explorer.pipeline import Place
from explorer.running import launching
from explorer.running.references import Answer, Given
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

    def __init__(self, start: Variant, answer: Future[Answer], timeout: float) -> None:
        self._start, self._reference, self._timeout = start, answer, timeout
        self.seconds = 0.0  # About what a check takes.
        self.notes: list[str] = []
        self._first: RunResult | None = None

    @functools.cached_property
    def written(self) -> Mapping[int, np.ndarray]:
        """What the start writes, by region. Raises ValueError if it fails."""
        start, inputs = self._start, self._start.specialisation.inputs
        assert inputs
        launched = launching.launch(start.target, start.program, start.compile(), inputs, self._timeout)
        if launched.error:
            raise ValueError(f"There is nothing to tune, because the run failed. {launched.error}")
        return launched.written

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
            # `expect` may name only some of the outputs. The others must stay as they were.
            rest = {name: first.outputs[name] for name in first.not_compared}
            self._first, self._answer = first, replace(self._answer, arrays={**self._answer.arrays, **rest})
        return self._first

    def _check(self, variant: Variant) -> RunResult:
        held = replace(variant.specialisation, reference=Given(self._answer), as_written=None)
        return check(held, variant.compile(), timeout=self._timeout, budget=0.0)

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
