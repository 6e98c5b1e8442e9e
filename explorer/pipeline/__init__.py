"""Steps that turn text into text, and the traces they leave. Knows no target, no Triton and no UI."""

from explorer.pipeline.cache import Cache
from explorer.pipeline.places import Place
from explorer.pipeline.step import (
    Action,
    Chain,
    InvalidIR,
    Knobs,
    Outcome,
    Pipeline,
    Step,
    StepError,
    only_step,
    perform,
    selector_of,
    unknown_name,
)
from explorer.pipeline.trace import Failure, StepResult, Trace, trace_of

__all__ = [
    "Action",
    "Cache",
    "Chain",
    "Failure",
    "InvalidIR",
    "Knobs",
    "Outcome",
    "Pipeline",
    "Place",
    "Step",
    "StepError",
    "StepResult",
    "Trace",
    "only_step",
    "perform",
    "selector_of",
    "trace_of",
    "unknown_name",
]
