"""Runs a launch in Triton's own NumPy interpreter, in a worker."""

from __future__ import annotations

import math
import time
from typing import Any

import numpy as np

from explorer.frontend.arguments import Inputs
from explorer.frontend.values import ArrayStandIn
from explorer.running import jobs, serve
from explorer.running.guards import GuardedInputs
from explorer.running.launching import LaunchResult
from explorer.running.worker import PATIENCE, WorkerLost, interpreters
from explorer.triton_adapter import shipping
from explorer.triton_adapter.arguments import map_leaves


def interpret(packed: bytes, inputs: Inputs, timeout: float) -> LaunchResult:
    """`packed` is a shipment of the jit function, its values by name, and its parameters' types by name."""
    with jobs.task(math.prod(inputs.grid)) as report:
        try:
            reply = interpreters.call(
                _interpret,
                *(packed, inputs, timeout),
                on_progress=lambda done: report("Running Triton's interpreter", done),
            )
        except WorkerLost as lost:
            return LaunchResult(error=f"it {lost}", timed_out=lost.signal is None)
    if reply.error:
        return LaunchResult(error=str(reply.error)[:300])
    return reply.value


def _interpret(packed: bytes, inputs: Inputs, timeout: float) -> LaunchResult:
    from explorer.triton_adapter import interpreter

    function, values, types = shipping.unpack(packed)
    guarded = GuardedInputs(inputs)

    def passed(name: str, leaf: Any) -> Any:
        if isinstance(leaf, ArrayStandIn):
            return interpreter.Address(leaf.dtype, guarded.call.address(guarded.placed(leaf.array)))  # type: ignore[arg-type]
        return interpreter.scalar(guarded.placed(leaf), types[name]) if name in types else leaf

    done, told = 0, time.monotonic()

    def count_program() -> None:
        nonlocal done, told
        if time.monotonic() - told > 0.1:
            serve.tell("progress", done)
            told = time.monotonic()
        done += 1

    arguments = map_leaves(values, passed)
    serve.start_clock(timeout)
    start = time.perf_counter()
    with guarded.reporting_faults(), np.errstate(all="ignore"), serve.silenced():
        interpreter.launch(function, inputs.grid, arguments, count_program)
    seconds = time.perf_counter() - start
    serve.start_clock(PATIENCE)
    return LaunchResult(guarded.written(), (seconds,))
