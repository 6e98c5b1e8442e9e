"""Runs a pipeline's steps in the worker, each at most once, and words a failure for whoever caused it."""

from __future__ import annotations

import logging
import signal
import time
from collections.abc import Callable
from dataclasses import replace

from explorer.ir import error_lines
from explorer.pipeline import (
    Action,
    Cache,
    Failure,
    InvalidIR,
    Knobs,
    Outcome,
    Pipeline,
    Step,
    StepError,
    StepResult,
    Trace,
    perform,
    trace_of,
)
from explorer.pipeline.changes import Override, PythonPass, SavedPass, check_size
from explorer.running import jobs, tritons
from explorer.running.worker import WorkerLost, compilers
from explorer.triton_adapter.actions import invalid_ir_in
from explorer.triton_adapter.diagnostics import condense, split_log
from explorer.triton_adapter.knobs import present_knobs

cache = Cache()
_log = logging.getLogger(__name__)


def execute(action: Action, text: str, knobs: Knobs | None = None) -> Outcome:
    knobs = tritons.chosen_knobs() if knobs is None else knobs
    key = action, knobs
    if (known := cache.get(key, text)) is not None:
        return known
    if isinstance(action, PythonPass | SavedPass | Override):
        return cache.put(key, text, perform(action, text))
    start = time.perf_counter()
    try:
        reply = compilers.call(_perform, action, text, knobs=knobs)
    except WorkerLost as lost:
        reason = "\n".join([f"The compiler {lost}.", *split_log(lost.diagnostics)[1].splitlines()[:4]])
        outcome = Outcome(
            "", time.perf_counter() - start, lost.diagnostics, reason, invalid=invalid_ir_in(lost.diagnostics)
        )
        # A timeout or a kill says more about the machine than about the pass, so it is not remembered.
        return outcome if lost.signal in (None, signal.SIGKILL) else cache.put(key, text, outcome)
    outcome = reply.result()
    if outcome.internal:
        _log.error("Internal error in %.200r\n%s", action, outcome.diagnostics)
    diagnostics = (outcome.diagnostics + reply.printed + condense(reply.diagnostics)).strip()
    return cache.put(key, text, replace(outcome, diagnostics=diagnostics))


def _perform(action: Action, text: str) -> Outcome:
    return perform(lambda text: check_size(action(text), StepError), text)


def compile_text(
    pipeline: Pipeline, usual: Pipeline, source: str, on_step: Callable[[StepResult], None] | None = None
) -> Trace:
    """`usual` is the pipeline before the user's changes, which a failure is explained by."""
    places = {step.id: place for place, step in enumerate(pipeline.steps, 1)}
    outcomes: list[Outcome] = []
    end = usual.steps[-1] if usual.steps else None
    knobs = end.knobs if end and end.knobs is not None else present_knobs()
    with jobs.task(len(places)) as report:

        def run(action: Action, text: str) -> Outcome:
            outcomes.append(execute(action, text, knobs))
            return outcomes[-1]

        def finished(step: StepResult) -> None:
            if on_step:
                on_step(step)
            report(f"Compiling: {step.name}", places[step.id])

        trace = trace_of(pipeline, source, run, finished)
        error = trace.error
        earlier = pipeline.steps[: places[error.step] - 1] if error else pipeline.steps
        if not error and end and end.check and earlier and earlier[-1].stage == end.stage:
            checked = run(end.check, trace.steps[-1].text)
            if checked.error is not None:
                error = Failure(earlier[-1].id, checked.error, checked.line, internal=checked.internal)
    if error and not error.internal:
        error = _explain(error, outcomes[-1].invalid, earlier, usual, trace)
    return replace(trace, error=error)


def switched_off(pipeline: Pipeline, usual: Pipeline) -> list[str]:
    """The ids of the steps that are off and would usually be on."""
    usually_on = {step.usual_id for step in usual.steps if step.enabled}
    return [step.id for step in pipeline.steps if not step.enabled and step.usual_id in usually_on]


def switched_on(pipeline: Pipeline, usual: Pipeline) -> list[str]:
    """The ids of the steps that run and usually would not, inserted ones too."""
    usually_off = {step.usual_id for step in usual.steps if not step.enabled}
    running = (step for step in pipeline.steps if step.enabled)
    return [step.id for step in running if step.inserted or step.usual_id in usually_off]


def advice(pipeline: Pipeline, usual: Pipeline, compiled: bool = False) -> str:
    """Which of the user's changes may be behind a failure. Code that `compiled` needs no optimisation."""
    sentences, harmless = [], {step.id for step in pipeline.steps if compiled and step.optimisation}
    if off := [step_id for step_id in switched_off(pipeline, usual) if step_id not in harmless]:
        verb, them = ("is", "it") if len(off) == 1 else ("are", "them")
        sentences.append(f"{', '.join(off)} {verb} off: try switching {them} back on.")
    if added := switched_on(pipeline, usual):
        sentences.append(f"Beyond the usual pipeline, this one runs {', '.join(added)}.")
    if edited := [step.id for step in pipeline.steps if step.edited]:
        sentences.append(f"The IR after {', '.join(edited)} is edited.")
    return " ".join(sentences)


def _explain(
    failure: Failure, invalid: InvalidIR | None, earlier: tuple[Step, ...], usual: Pipeline, trace: Trace
) -> Failure:
    """`earlier` are the steps that made the text which was refused."""
    text = trace.steps[len(earlier) - 1].text if earlier else trace.source
    writer = next((step for step in reversed(earlier) if step.enabled or step.edited), None)
    if invalid and writer and (writer.edited or isinstance(writer.action, PythonPass | Override)):
        return blame_writer(writer, text, invalid)
    if invalid and text == trace.source:  # The user's own, even if a step has passed it on.
        writer, failure = None, replace(failure, message=invalid.message)
    if failure.line:
        failure = replace(failure, line=error_lines.in_kernel(failure.line, text, trace.source))
    elif place := (
        error_lines.at(invalid.ir_line, text, trace.source)
        if invalid
        else error_lines.named_by(failure.message, trace.source)
    ):
        first, *rest = failure.message.split("\n")
        message = "\n".join([f"{first} ({place.file}:{place.line})", *rest])
        failure = replace(failure, message=message, line=place.line)
    if invalid and not writer:
        return replace(failure, ir_line=invalid.ir_line)
    return replace(
        failure, message=f"{failure.message.rstrip()}\n{advice(Pipeline(earlier), usual)}".rstrip()
    )


def blame_writer(writer: Step, text: str, invalid: InvalidIR) -> Failure:
    """The failure of the step that wrote `text`, which the next one cannot read."""
    line, whose = invalid.ir_line, "edited text" if writer.edited else "text that it returned"
    excerpt = "".join(text.split("\n")[line - 1 : line]).strip()
    message = f"Line {line} of the {whose} is not valid: {invalid.reason}\n    {excerpt:.200}"
    place = error_lines.at(line, text, text)
    return Failure(writer.id, message, place.line if place else invalid.line, line)
