"""How some steps fail on a text. Each try is a fork of the worker, so an abort costs no new worker."""

from __future__ import annotations

import mmap
import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from explorer.pipeline import Step, perform
from explorer.system.native import ChildFailed, call_in_child
from explorer.triton_adapter import modules

# What changes as the IR shrinks: the %12, t34, 0x55d0 or 128 of "Cannot select: t34: 0x55d0 ..."
_INCIDENTAL = re.compile(r"%[\w$.#-]+|\b(?:0x[\da-f]+|t?\d+)\b")


def gist(words: str) -> str:
    return _INCIDENTAL.sub("_", words)


@dataclass(frozen=True)
class Symptom:
    """Two failures are the same if they are in one step, with the same first line or the same signal."""

    step: str
    gist: str
    signal: int = 0
    is_of_input: bool = False  # The text was invalid before the pass ran, as a cut may leave it.
    words: str = field(default="", compare=False)

    @classmethod
    def of(cls, step: str, message: str, signal: int = 0, is_of_input: bool = False) -> Symptom:
        words = message.strip().partition("\n")[0]
        return cls(step, gist(words), signal, is_of_input, words)

    @property
    def timed_out(self) -> bool:
        return self.signal == signal.SIGALRM

    def __str__(self) -> str:
        if self.words or not self.signal:
            return self.words or "The compiler failed with no message."
        return f"The compiler crashed ({signal.strsignal(self.signal)})."


def to_failure(steps: Sequence[Step]) -> list[Step]:
    """The steps as they are run, the last one's check of its own text included."""
    last = steps[-1]
    checks = [replace(last, action=last.check)] if last.check else []
    return [step for step in (*steps, *checks) if step.enabled]


def observe(steps: Sequence[Step], text: str, seconds: float) -> Symptom | None:
    """In a worker. None if every step goes through."""
    with mmap.mmap(-1, 4) as reached:  # It outlives a crash.

        def run() -> Symptom | None:
            signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))
            present = text
            for place, step in enumerate(steps):
                reached[:] = place.to_bytes(4)
                outcome = perform(step.action, present)
                if outcome.invalid:
                    return Symptom.of(step.id, outcome.invalid.reason, is_of_input=True)
                if outcome.error is not None:
                    return Symptom.of(step.id, outcome.error)
                present = outcome.text
            return None

        try:
            return call_in_child(run)[0]
        except ChildFailed as failed:
            step = steps[int.from_bytes(reached[:])]
            return Symptom.of(step.id, modules.last_words(failed.stderr), failed.signal)
