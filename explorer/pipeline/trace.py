"""Runs a pipeline over a text and keeps every intermediate result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from explorer.pipeline.places import with_cell_lines
from explorer.pipeline.step import Action, Outcome, Pipeline, perform


@dataclass(frozen=True)
class Failure:
    """Why a kernel did not compile. `step` is an id or "frontend"; `line` is in the Python source."""

    step: str
    message: str
    line: int | None = None
    ir_line: int | None = None  # In the text that was edited or given, if that is what could not be read.
    internal: bool = False  # A bug of ours. The step's diagnostics have the traceback.

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", with_cell_lines(self.message))

    def __str__(self) -> str:
        return f"{self.step} failed: {self.message}"


@dataclass(frozen=True)
class StepResult:
    """A step and the IR after it. A step that failed or was never reached has no text."""

    id: str
    name: str
    stage: str
    enabled: bool
    required: bool
    changed: bool = False
    text: str = field(default="", repr=False)
    seconds: float = 0.0
    diagnostics: str = ""
    edited: bool = False
    inserted: bool = False


@dataclass(frozen=True)
class Trace:
    """The text that went in, and what every step made of it."""

    source: str = field(repr=False)
    steps: tuple[StepResult, ...]
    error: Failure | None = None

    @property
    def stages(self) -> dict[str, str]:
        """The last text of each stage that was reached."""
        return {step.stage: step.text for step in self.steps if step.text}

    def outline(self) -> Trace:
        """Only the last step of each stage, which is all that running the code needs."""
        return replace(self, steps=tuple({step.stage: step for step in self.steps if step.text}.values()))

    def before(self, step_id: str) -> str:
        """The text that went into a step."""
        place = [step.id for step in self.steps].index(step_id)
        return self.steps[place - 1].text if place else self.source


def trace_of(
    pipeline: Pipeline,
    source: str,
    execute: Callable[[Action, str], Outcome] = perform,
    on_step: Callable[[StepResult], None] | None = None,
) -> Trace:
    """`execute` decides where an action runs and what is cached. `on_step` may raise, to cancel."""
    text, error, results = source, None, []
    for step in pipeline.steps:
        header = (step.id, step.name, step.stage, step.enabled, step.required)
        result = StepResult(*header, edited=step.edited, inserted=step.inserted)
        if error:
            results.append(result)
            continue
        if step.edit is not None:
            outcome = Outcome(step.edit, 0.0)
        else:
            outcome = execute(step.action, text) if step.enabled else Outcome(text, 0.0, step.warning)
        if outcome.error is not None:
            error = Failure(step.id, outcome.error, outcome.line, internal=outcome.internal)
        changed = not error and outcome.text != text
        if changed or error:
            text = outcome.text
        results.append(
            replace(
                result, changed=changed, text=text, seconds=outcome.seconds, diagnostics=outcome.diagnostics
            )
        )
        if on_step:
            on_step(results[-1])
    return Trace(source, tuple(results), error)
