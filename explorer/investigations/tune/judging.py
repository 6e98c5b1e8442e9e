"""Whether a candidate is as right as the start."""

from __future__ import annotations

import re
import time
from dataclasses import replace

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

    Raises ValueError if the start itself fails, or is wrong.
    """

    def __init__(self, start: Variant, patience: float, timeout: float) -> None:
        specialisation, trace, self._timeout = start.specialisation, start.compile(), timeout
        assert specialisation.inputs
        launched = launching.launch(start.target, start.program, trace, specialisation.inputs, timeout)
        if launched.error:
            raise ValueError(f"There is nothing to tune, because the run failed. {launched.error}")
        self.written = tuple(launched.written)
        self._answer = specialisation.reference.answer(patience)
        self.notes = []
        if not self._answer.arrays:
            self.notes.append(f"No independent result was compared. {self._answer.reason}.")
            outputs = launching.outputs_of(specialisation.inputs, launched.written)
            self._answer = Answer(outputs, UNTOUCHED, interpreted=True)
        began = time.monotonic()
        self.first = self._check(start)
        self.seconds = time.monotonic() - began
        if not self.first.ok:
            raise ValueError(f"Make it right before making it fast. {self.first.message}")
        self.notes += [f"Warning, as before tuning: {warning}" for warning in self.first.warnings]
        # `expect` may name only some of the outputs. The others must stay as they were.
        rest = {name: self.first.outputs[name] for name in self.first.not_compared}
        self._answer = replace(self._answer, arrays={**self._answer.arrays, **rest})

    def _check(self, variant: Variant) -> RunResult:
        held = replace(variant.specialisation, reference=Given(self._answer), as_written=None)
        return check(held, variant.compile(), timeout=self._timeout, budget=0.0)

    def objection(self, variant: Variant) -> str | None:
        result = self._check(variant)
        if not result.ok:
            return result.message
        known = set(_kinds_of_warning(self.first).values())
        return next((text for text, kind in _kinds_of_warning(result).items() if kind not in known), None)


def _kinds_of_warning(result: RunResult) -> dict[str, tuple[Place | None, str]]:
    """Another block size meets the same stray load in another program, at another index."""
    pairs = zip(result.warnings, result.warning_places, strict=True)
    return {text: (place, re.sub(r"\d+", "", text)) for text, place in pairs}
