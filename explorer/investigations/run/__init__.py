"""Is it right? Runs a variant, and compares what it wrote with the reference."""

from __future__ import annotations

from dataclasses import replace

from explorer.investigations.base import ATOL, RTOL, TIME_LIMIT, Question, investigation
from explorer.investigations.quoting import quote_cell_lines
from explorer.investigations.run.result import SIGNS, RunResult
from explorer.investigations.run.verdict import GLANCE, check
from explorer.running import compiling
from explorer.running.specialisation import TIMEOUT
from explorer.variants.variant import Variant

__all__ = ["SIGNS", "RunResult", "check", "run", "run_variant", "warnings_of_steps"]


@investigation("Result", Question.RIGHT, "Run", [RTOL, ATOL, TIME_LIMIT])
def run(
    variant: Variant, rtol: float | None = None, atol: float | None = None, timeout: float = TIMEOUT
) -> RunResult:
    """Runs the code on copies of the arrays, and checks what it writes."""
    return run_variant(variant, rtol, atol, timeout)


def warnings_of_steps(variant: Variant) -> list[str]:
    """What a preset leaves off is safe, until something else is switched on."""
    pipeline, usual = variant.pipeline, variant.specialisation.baseline.pipeline
    off, has_more = compiling.switched_off(pipeline, usual), compiling.switched_on(pipeline, usual)
    return [step.warning for step in pipeline.steps if not step.enabled and (has_more or step.id in off)]


def run_variant(
    variant: Variant, rtol: float | None, atol: float | None, timeout: float, budget: float = GLANCE
) -> RunResult:
    """`check`, with hints at which of the user's changes may be behind the result."""
    specialisation = variant.specialisation
    result = check(specialisation, variant.compile(), rtol, atol, timeout, budget)
    if variant.compile().error:
        return result
    if specialisation.why_not_runnable:
        runs_on_cpu = bool(specialisation.inputs) and not variant.target.shares_host_memory
        return replace(result, cannot_run=True, runs_on_cpu=runs_on_cpu)
    hints = quote_cell_lines(variant, [result.place, *result.warning_places])
    hints += warnings_of_steps(variant)
    if result.verdict in ("match", "unchecked"):
        hints += variant.replayed.notes
    else:
        hints += [
            *variant.notes,
            compiling.advice(variant.pipeline, specialisation.baseline.pipeline, compiled=True),
        ]
    if variant.is_as_saved and result.verdict == "error":
        hints.append("This is the code as it was saved. with_options() compiles it afresh for this machine.")
    message, caveats = (
        "\n".join(filter(None, [start, *hints])) for start in (result.message, result.caveats)
    )
    return replace(result, message=message, caveats=caveats)
