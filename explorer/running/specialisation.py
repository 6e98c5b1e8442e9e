"""A program on a target, with its arguments and reference: all that a pipeline can be tried on."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from explorer.frontend.arguments import Inputs
from explorer.frontend.program import Program
from explorer.pipeline import Failure, InvalidIR, Pipeline, Step, StepResult, Trace
from explorer.pipeline.changes import Baseline
from explorer.running import compiling, launching, tritons
from explorer.running.launching import LaunchResult
from explorer.running.references import Answer, Given, Reference
from explorer.running.rounding import Rounding, roundings
from explorer.running.worker import ask
from explorer.targets.base import LaunchError, Target

TIMEOUT = 30.0


def check_seconds(name: str, seconds: float) -> float:
    if not (isinstance(seconds, int | float) and seconds > 0):
        raise ValueError(f"{name} must be a number of seconds above 0, not {seconds!r}.")
    return seconds


@dataclass(frozen=True)
class AsWritten:
    """The launch that some `settings` depart from. Given a timeout, `launch` says what that one writes."""

    settings: str  # Such as "BLOCK=512".
    launch: Callable[[float], LaunchResult]


@dataclass(frozen=True, eq=False)
class Specialisation:
    """Variants that differ only in their changes to the pipeline share one of these."""

    target: Target
    program: Program
    failure: Failure | None = None  # The frontend's.
    inputs: Inputs | None = None
    reference: Reference = field(default_factory=lambda: Given(Answer()))
    constexprs: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    as_written: AsWritten | None = None  # Where settings have changed a launch that has no `expect`.

    @functools.cached_property
    def baseline(self) -> Baseline:
        pipeline = Pipeline(()) if self.failure else ask(self.target.pipeline, self.program)
        if tritons.named_in(self.program.knobs):  # The CPU's steps otherwise take the knobs of the moment.
            pipeline = Pipeline(tuple(replace(step, knobs=self.program.knobs) for step in pipeline.steps))
        return Baseline(pipeline, self.digest, functools.partial(_inserted_step, self.target, self.program))

    def digest(self, stage: str) -> str:
        """TTIR depends on the program alone. A preset only says which passes are on."""
        options = {name: value for name, value in self.program.options.items() if name != "preset"}
        later = [] if stage == "ttir" else [self.target.name, options]
        facts = json.dumps([self.program.text, *later], sort_keys=True, default=str)
        return hashlib.sha256(facts.encode()).hexdigest()

    @functools.cached_property
    def why_not_runnable(self) -> str | None:
        if self.inputs is None:
            return "There are no arguments to run it on, so it can only be looked at."
        return ask(self.target.why_not_runnable, self.program)

    def compile(self, pipeline: Pipeline, on_step: Callable[[StepResult], None] | None = None) -> Trace:
        if self.failure:
            return Trace("", (), self.failure)
        usual = self.baseline.pipeline
        trace = compiling.compile_text(pipeline, usual, self.program.text, on_step)
        is_whole = bool(pipeline.steps) and pipeline.steps[-1].stage == usual.steps[-1].stage
        if trace.error or not is_whole or pipeline == usual or not self.target.shares_host_memory:
            return trace
        # No step reads the last text. After a user's change it may not load, which is that step's failure.
        last = pipeline.steps[-1]
        error = ask(_loading_error, self.target, self.program, trace.outline())
        if isinstance(error, InvalidIR):
            return replace(trace, error=compiling.blame_writer(last, trace.steps[-1].text, error))
        if error:
            return replace(
                trace, error=Failure(last.id, f"{error}\n{compiling.advice(pipeline, usual)}".strip())
            )
        return trace

    def launch(self, timeout: float) -> LaunchResult:
        """One launch of the usual pipeline's code, with no check."""
        trace = self.compile(self.baseline.pipeline)
        if reason := (str(trace.error) if trace.error else self.why_not_runnable):
            return LaunchResult(error=reason)
        assert self.inputs
        return launching.launch(self.target, self.program, trace, self.inputs, timeout)

    def roundings(self, trace: Trace) -> dict[str, list[Rounding]]:
        """From the kernel as written, so that a pass or an edit that loses precision is found wrong."""
        assert self.inputs
        return roundings(self.target, self.program, self.usual_ttir, trace, self.inputs)

    @property
    def usual_ttir(self) -> str:
        """With its calls inlined. Empty if the program starts at a later stage."""
        first = Pipeline(tuple(step for step in self.baseline.pipeline.steps if step.stage == "ttir"))
        return self.compile(first).stages.get("ttir", "")

    def resources(self, trace: Trace) -> dict[str, Any]:
        return {} if trace.error else ask(self.target.resources, self.program, trace.outline())


def _loading_error(target: Target, program: Program, trace: Trace) -> InvalidIR | LaunchError | None:
    try:
        if not target.why_not_runnable(program):
            target.prepare(program, trace)
    except (InvalidIR, LaunchError) as error:
        return error
    return None


def _inserted_step(target: Target, program: Program, text: str, after: Step) -> Step:
    # The step before may be a function from a cell, which cannot cross to the worker.
    return _parsed_pass(target.as_configured(program), text, replace(after, action=str, edit=None))


@functools.lru_cache(maxsize=256)
def _parsed_pass(target: Target, text: str, after: Step) -> Step:
    return ask(target.parse_pass, text, after)
