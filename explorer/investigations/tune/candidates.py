"""Compiles candidates side by side, as far as it takes to time them."""

from __future__ import annotations

import hashlib
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from explorer.investigations.base import with_values
from explorer.investigations.tune.changes import Changes
from explorer.ir.listing import Listing
from explorer.pipeline import StepError
from explorer.running import jobs
from explorer.running.timing import Contender
from explorer.running.worker import ask, compilers
from explorer.targets.base import LaunchError
from explorer.targets.gpu import cards
from explorer.targets.gpu.occupancy import needs_of, shortfalls_of
from explorer.variants.variant import Variant

_MOST_WORKERS = 16  # Each holds some 300 MiB.


@dataclass(eq=False)
class Candidate:
    """`status` is "timed", "same code", "does not fit", "fails", "wrong" or "unchecked"."""

    changes: Changes
    variant: Variant | None = None
    contender: Contender | None = None
    status: str = "timed"
    message: str = ""  # Why it has that status.
    twin: Candidate | None = None  # The earlier one that has the same code.
    idle_steps: frozenset[str] = frozenset()  # These are on and change nothing, so it is the same without.
    compile_seconds: float = 0.0
    ratios: list[float] = field(default_factory=list)  # Its time over the start's, at each timing.
    is_checked: bool = False

    def refuse(self, status: str, message: str) -> Candidate:
        self.status, self.message = status, message.strip().partition("\n")[0]
        return self


class Builder:
    def __init__(self, start: Variant, threads: ThreadPoolExecutor, width: int) -> None:
        self.width = width
        self._start, self._threads = start, threads
        self._with_settings = {"": start}
        self._by_code: dict[object, Candidate] = {}
        self._jobs: list[jobs.Job] = []
        self._lock = threading.Lock()

    def submit(self, changes: Changes) -> Future[Candidate]:
        self._jobs.append(job := jobs.Job())
        return jobs.submit(self._threads, job, lambda: self.build(changes))

    def cancel(self) -> None:
        while self._jobs:
            self._jobs.pop().cancel()

    def build(self, changes: Changes) -> Candidate:
        candidate, began = Candidate(changes), time.monotonic()
        try:
            self._compile(candidate, self._variant_for(changes))
        except (ValueError, RuntimeError, LaunchError, StepError) as error:
            candidate.refuse("fails", str(error))
        candidate.compile_seconds = time.monotonic() - began
        return candidate

    def _variant_for(self, changes: Changes) -> Variant:
        key = str(Changes(changes.settings))
        with self._lock:  # The user's grid, heuristics and hooks run here.
            jobs.stop_if_cancelled()
            if key not in self._with_settings:
                self._with_settings[key] = with_values(self._start, changes.settings)
        variant = self._with_settings[key]
        for step, enabled in changes.switches.items():
            variant = variant.switched([step], enabled)
        return variant

    def _compile(self, candidate: Candidate, variant: Variant) -> None:
        candidate.variant = variant
        target, program, inputs = variant.target, variant.program, variant.specialisation.inputs
        if card := cards.find(target.name):
            lowered = variant.compile_through(lambda step: step.stage == "llvm-mlir")
            if not lowered.error and (shortfalls := shortfalls_of(needs_of(lowered.stages), card)):
                candidate.refuse("does not fit", str(shortfalls[0]))
                return
        trace = variant.compile_through(lambda step: step.stage != "sass")  # Nobody reads it here.
        if trace.error or not inputs:
            candidate.refuse("fails", str(trace.error))
            return
        candidate.idle_steps = frozenset(step.id for step in trace.steps if step.enabled and not step.changed)
        text = [step.text for step in trace.steps if step.stage != "sass"][-1]
        digest = hashlib.sha256("\n".join(Listing(text).rows).encode()).digest()
        code = digest, inputs.grid, program.options.get("ptx_options")  # They do not show in the PTX.
        if (twin := self._by_code.setdefault(code, candidate)) is not candidate:
            candidate.twin = twin
            candidate.refuse("same code", f"As with {str(twin.changes) or 'no change'}.")
            return
        timer = ask(target.as_configured(program).timer, program, trace.outline())
        candidate.contender = Contender(timer, inputs)


@contextmanager
def building(start: Variant) -> Iterator[Builder]:
    width = min(len(os.sched_getaffinity(0)), _MOST_WORKERS)
    with compilers.widened(width, start.program.knobs), ThreadPoolExecutor(width, "explorer-tune") as threads:
        builder = Builder(start, threads, width)
        try:
            yield builder
        finally:
            builder.cancel()
