"""Runs the O3 step again, with LLVM's own logging switched on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from explorer.pipeline import Action
from explorer.running import jobs
from explorer.running.worker import ask
from explorer.system.native import call_in_child
from explorer.variants.variant import Variant

T = TypeVar("T")
O3 = "llvm-O3"


def rerun_o3(variant: Variant, function: Callable[..., T], *args: Any) -> T:
    """`function(action, text, *args)` in the worker, for the O3 step and its input."""
    trace = variant.compile_through(lambda step: step.name == O3)
    step = next((step for step in variant.pipeline.steps if step.name == O3), None)
    if trace.error and "llvm-ir" not in trace.stages:
        raise ValueError(f"LLVM was not reached, because {trace.error}")
    if step is None:
        raise ValueError(f"This pipeline has no {O3} step to look into.")
    if not step.enabled:
        raise ValueError(f'{O3} is off. Switch it on with with_enabled("{O3}").')
    with jobs.task(1) as report:
        report("Running LLVM again, with its log on", 0)
        return ask(function, step.action, trace.before(step.id), *args, knobs=step.knobs)


def log_of(switch_on: Callable[[], None], optimise: Action, text: str) -> str:
    """What LLVM writes to standard error, in a child process, after `switch_on`."""

    def optimise_logging() -> None:
        switch_on()
        optimise(text)

    return call_in_child(optimise_logging)[1]


def set_options(*options: str) -> None:
    from llvmlite import binding

    for option in options:
        binding.set_option("explorer", option)
