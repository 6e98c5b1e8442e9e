"""Whether a candidate is as right as the start."""

from __future__ import annotations

import functools
import re
import time
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import replace

import numpy as np

from explorer.frontend.arguments import Inputs
from explorer.investigations.run import RunResult, check
from explorer.investigations.tune.stale import arrays_written_by, without_answers
from explorer.pipeline import Place
from explorer.running import launching
from explorer.running.comparing import differ
from explorer.running.references import Answer, Given
from explorer.running.timing import Stopwatch
from explorer.variants.variant import Variant

UNTOUCHED = "the untouched variant's outputs"
_AFRESH = "the untouched variant on zeroed outputs"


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
        self.sees_work = True  # False if a launch that did nothing would pass.
        self._first: RunResult | None = None
        self._afresh: Answer | None = None

    @functools.cached_property
    def written(self) -> Mapping[int, np.ndarray]:
        """What the start writes, by region. Raises ValueError if it fails."""
        launched = self._launch(_inputs_of(self._start))
        if launched.error:
            raise ValueError(f"There is nothing to tune, because the run failed. {launched.error}")
        return launched.written

    def _launch(self, inputs: Inputs) -> launching.LaunchResult:
        start = self._start
        with self._stopwatch.launching():
            return launching.launch(start.target, start.program, start.compile(), inputs, self._timeout)

    @property
    def has_reference(self) -> bool:
        return self._reference.done()

    def check_start(self) -> RunResult:
        """Waits for the reference. Raises ValueError if the start is wrong."""
        if self._first is None:
            inputs = _inputs_of(self._start)
            untouched = launching.outputs_of(inputs, self.written)
            self._answer = self._reference.result()
            if not self._answer.arrays:
                self.notes = [f"No independent result was compared. {self._answer.reason}."]
                self._answer = Answer(untouched, UNTOUCHED, interpreted=True)
            began = time.monotonic()
            first = self._check(self._start, inputs, self._answer)
            self._launch_afresh(inputs, untouched)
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

    def _launch_afresh(self, inputs: Inputs, untouched: Mapping[str, np.ndarray]) -> None:
        """Finds what the start does where its outputs do not hold the answer yet."""
        self._outputs = {name: untouched[name] for name in arrays_written_by(self._start.specialisation)}
        launches, fresh = [(inputs, untouched)], without_answers(inputs, self._outputs)
        if fresh is not inputs and not (launched := self._launch(fresh)).error:
            launches.append((fresh, launching.outputs_of(fresh, launched.written)))
            self._afresh = Answer(launches[-1][1], _AFRESH, interpreted=True)
        changed = {
            array.name
            for before, after in launches
            for array in before.arrays
            if array.name in self._outputs
            and differ(after[array.name], array.view(before.regions[array.region].data)).any()
        }
        if unseen := ", ".join(sorted(self._outputs.keys() - changed)):
            self.notes.append(f"No launch here changes {unseen}, so a write that is skipped would not show.")
        self.sees_work = bool(changed or self.written)
        if self._afresh and changed and not self.written:
            self.notes.append(
                f"The outputs held the answer already, so the leaders also had to match {_AFRESH}."
            )

    def _check(self, variant: Variant, inputs: Inputs, answer: Answer) -> RunResult:
        held = replace(variant.specialisation, inputs=inputs, reference=Given(answer), as_written=None)
        trace = variant.compile()
        with self._stopwatch.launching():
            return check(held, trace, timeout=self._timeout, budget=0.0)

    def objection(self, variant: Variant) -> str | None:
        known, inputs = set(_kinds_of_warning(self.check_start()).values()), _inputs_of(variant)
        result = self._check(variant, inputs, self._answer)
        if not result.ok:
            return result.message
        if self._afresh:
            again = self._check(variant, without_answers(inputs, self._outputs), self._afresh)
            if not again.ok:
                return again.message
        return next((text for text, kind in _kinds_of_warning(result).items() if kind not in known), None)


def _inputs_of(variant: Variant) -> Inputs:
    assert variant.specialisation.inputs
    return variant.specialisation.inputs


def _kinds_of_warning(result: RunResult) -> dict[str, tuple[Place | None, str]]:
    """Another block size meets the same stray load in another program, at another index."""
    pairs = zip(result.warnings, result.warning_places, strict=True)
    return {text: (place, re.sub(r"\d+", "", text)) for text, place in pairs}
