"""Samples compiled code in a worker, over many launches on copies of its inputs."""

from __future__ import annotations

import math

from explorer.frontend.arguments import Inputs
from explorer.frontend.program import Program
from explorer.pipeline import Trace
from explorer.running import launching, serve
from explorer.running.guards import GuardedInputs
from explorer.running.worker import PATIENCE, WorkerLost, WorkerPool, compilers
from explorer.targets.base import LaunchError, Samples, Target

# Enabled a second time in one process, CUPTI no longer knows the kernel. So each use has a new worker.
_profilers = WorkerPool()


def sample(
    target: Target, program: Program, trace: Trace, inputs: Inputs, timeout: float, budget: float
) -> Samples:
    """Raises ValueError if the code fails to run, or cannot be sampled here."""
    if not math.prod(inputs.grid):
        raise ValueError("The grid is empty, so there is nothing to profile.")
    pool = compilers if target.shares_host_memory else _profilers
    try:
        pool.warm(program.knobs)
        first = launching.launch(target, program, trace, inputs, timeout)
        if first.error:
            raise ValueError(f"A profile needs code that runs. {first.error}")
        job = (target.as_configured(program), program, trace.outline(), inputs, tuple(first.written))
        return pool.call(_sample, *job, timeout, budget, fragile=True).result()
    except WorkerLost as lost:
        raise ValueError(
            f"While it was sampled, the kernel {lost}.\n{lost.diagnostics[-1000:]}".strip()
        ) from None
    except LaunchError as error:
        raise ValueError(str(error)) from None
    finally:
        _profilers.close()


def _sample(
    target: Target,
    program: Program,
    trace: Trace,
    inputs: Inputs,
    written: tuple[int, ...],
    timeout: float,
    budget: float,
) -> Samples:
    guarded = GuardedInputs(inputs)
    serve.start_clock(PATIENCE + 4 * timeout + 10 * budget)  # A GPU also stops to have its samples read.
    with guarded.reporting_faults(), serve.silenced():
        return target.sample(program, trace, guarded.call, written, budget)
