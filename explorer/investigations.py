"""Gives each investigation in `analysis` its way of trying a variant."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from explorer.analysis import ablate, bench, bisect, llvm, sweep
from explorer.pipeline import Pipeline, Step, Trace
from explorer.running import compiling, jobs
from explorer.running.references import INTERPRETER
from explorer.running.result import RunResult
from explorer.running.subject import checked_seconds
from explorer.running.worker import ask
from explorer.variant import Variant


def bisected(variant: Variant, rtol: float | None, atol: float | None, timeout: float) -> bisect.Bisection:
    subject = variant.subject
    if subject.why_not_runnable:
        return bisect.Bisection(None, f"Bisecting needs to run the kernel. {subject.why_not_runnable}")

    def attempt(pipeline: Pipeline) -> tuple[Trace, RunResult]:
        trace = subject.compile(pipeline)
        return trace, subject.run(trace, rtol, atol, timeout, budget=0.0)

    return bisect.bisect(
        variant.pipeline, attempt, compiling.switched_off(variant.pipeline, subject.baseline.pipeline)
    )


def ablated(variant: Variant, steps: Sequence[str], seconds: float, timeout: float) -> ablate.Ablation:
    subject, budget = variant.subject, checked_seconds("seconds", seconds)

    def run(trace: Trace) -> RunResult:
        return subject.run(trace, timeout=timeout, budget=budget)

    runner = None if subject.why_not_runnable else run
    return ablate.ablate(variant.pipeline, steps, subject.compile, subject.resources, runner)


def benched(variant: Variant, seconds: float, timeout: float) -> bench.Benchmark:
    budget = checked_seconds("seconds", seconds)
    with jobs.task(3) as report:
        report("Timing the kernel", 0)
        result = variant.run(None, None, timeout, budget)
        if result.verdict == "error":
            return bench.Benchmark(result)
        timed = {variant.summary: list(result.samples)}
        if variant.changes:
            report("Timing the usual pipeline", 1)
            usual = variant.reset()
            timed[usual.summary] = list(usual.run(None, None, timeout, budget).samples)
        report("Timing the reference", 2)
        timed[result.reference] = variant.subject.reference.time(budget, timeout)
    return bench.Benchmark(
        result, tuple(bench.Timing.of(label, times) for label, times in timed.items() if times)
    )


def swept(
    variant: Variant, values: Mapping[str, Iterable[Any]], seconds: float, timeout: float
) -> sweep.Sweep:
    variant.origin.check_names(variant.subject.target, list(values))
    settings = sweep.combinations(values) if values else variant.origin.configs
    checked_seconds("seconds", seconds)
    checked_seconds("timeout", timeout)
    if not settings:
        raise ValueError("Name what to sweep, as in sweep(BLOCK=[64, 128, 256]).")

    def measure(chosen: Mapping[str, Any]) -> sweep.Point:
        try:
            point = variant.with_settings(chosen)
            trace = point.compile()
        except ValueError as error:
            return sweep.Point(chosen, "error", message=str(error))
        resources = point.subject.resources(trace)
        if not trace.error and point.subject.why_not_runnable:
            return sweep.Point(chosen, "unchecked", None, point.subject.why_not_runnable, resources)
        result = point.run(None, None, timeout, seconds)
        if result.ok and result.reference == INTERPRETER and point.subject.notes:
            # On a fixed grid, smaller blocks do part of the work, and so does the interpreter.
            as_written = replace(point.subject, reference=variant.subject.reference)
            if not as_written.run(trace, timeout=timeout, budget=0.0).ok:
                message = f"It does not write what the launch as written does. {point.subject.notes[0]}"
                result = replace(result, verdict="mismatch", message=message)
        return sweep.Point(chosen, result.verdict, result.seconds or None, result.message, resources)

    return sweep.sweep(settings, measure)


def llvm_passes(variant: Variant) -> llvm.LlvmPasses:
    step, text = _optimiser(variant)
    return _asked(llvm.passes_of, step.action, text, variant.subject.target.name != "cpu")


def llvm_remarks(variant: Variant) -> llvm.Remarks:
    if variant.subject.target.name != "cpu":
        raise ValueError("Triton's build of LLVM has no switch for remarks, so they are for the CPU alone.")
    step, text = _optimiser(variant)
    return _asked(llvm.remarks_of, step.action, text)


def _optimiser(variant: Variant) -> tuple[Step, str]:
    """The O3 step, and the text that goes into it."""
    trace = variant.compile_through(lambda step: step.name == "llvm-O3")
    step = next((step for step in variant.pipeline.steps if step.name == "llvm-O3"), None)
    if trace.error and "llvm-ir" not in trace.stages:
        raise ValueError(f"LLVM was not reached, because {trace.error}")
    if step is None:
        raise ValueError(f"{variant.subject.target.name} has no llvm-O3 step to look into.")
    if not step.enabled:
        raise ValueError('llvm-O3 is off. Switch it on with with_enabled("llvm-O3").')
    return step, trace.before(step.id)


def _asked(function: Any, *args: Any) -> Any:
    with jobs.task(1) as report:
        report("Running LLVM again, to hear what it does", 0)
        return ask(function, *args)
