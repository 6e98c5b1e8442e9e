"""Launches compiled code in the worker, and brings back what it wrote, printed and took."""

from __future__ import annotations

import math
import re
import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

import numpy as np

from explorer.frontend.arguments import Inputs
from explorer.frontend.program import Program
from explorer.ir.source_map import kernel_places
from explorer.pipeline import Place, Trace
from explorer.running import serve
from explorer.running.guards import GuardedInputs, OutsideFill, StrayAccess
from explorer.running.worker import PATIENCE, WorkerLost, WorkerPool, compilers
from explorer.targets.base import LaunchError, Target

_SLOW = 0.5  # A launch that takes longer than this is not repeated just to be timed warm.
# %sum = scf.for %k = %c0 to %n step %c1 iter_args(%total = %zeros)
_LOOP = re.compile(r'\s*(?:%[^=]*= )?"?(scf\.while|tt\.atomic_poll|scf\.for)\b')
_LOOP_NAMES = {"scf.while": "the while loop", "tt.atomic_poll": "the poll", "scf.for": "the for loop"}

_pool = ContextVar("pool", default=compilers)


@dataclass(frozen=True)
class LaunchResult:
    """`written` holds the new bytes of each region that changed. `samples` are seconds a launch."""

    written: Mapping[int, np.ndarray] = field(default_factory=dict)
    samples: tuple[float, ...] = ()
    printed: str = ""
    error: str | None = None
    strayed: bool = False  # The error is an access outside the arguments.
    reported: bool = False  # The error is in the target's own words, such as a failed assertion.
    timed_out: bool = False
    place: Place | None = None  # The error's Python line.


def launch(
    target: Target,
    program: Program,
    trace: Trace,
    inputs: Inputs,
    timeout: float,
    budget: float = 0.0,
    outside: OutsideFill | None = None,
) -> LaunchResult:
    """Launch once on copies of the inputs. With a `budget`, then repeat for that many seconds, to time it."""
    try:
        job = (target.as_configured(program), program, trace.outline(), inputs, timeout, budget, outside)
        reply = _pool.get().call(_launch, *job, fragile=not target.shares_host_memory)
    except WorkerLost as lost:
        hints: dict[int | None, str] = {
            signal.SIGILL: "Was the code made for another CPU?",
            signal.SIGFPE: "Did it divide an integer by zero?",
            signal.SIGKILL: "Did it run out of memory?",
        }
        timed_out = lost.signal is None
        hint, place = _name_loops(program, trace) if timed_out else (hints.get(lost.signal, ""), None)
        message = f"The kernel {lost}. {hint}".strip() + f"\n{lost.diagnostics[-1000:]}"
        return LaunchResult(printed=lost.printed, error=message.strip(), timed_out=timed_out, place=place)
    if reply.error:
        kind = "" if isinstance(reply.error, LaunchError) else f"{type(reply.error).__name__}: "
        strayed, reported = isinstance(reply.error, StrayAccess), type(reply.error) is LaunchError
        place = reply.error.place if isinstance(reply.error, LaunchError) else None
        return LaunchResult(
            printed=reply.printed,
            error=f"{kind}{reply.error}",
            strayed=strayed,
            reported=reported,
            place=place,
        )
    written, samples = reply.value
    return LaunchResult(written, samples, reply.printed)


@contextmanager
def launching_in(pool: WorkerPool) -> Iterator[None]:
    token = _pool.set(pool)
    try:
        yield
    finally:
        _pool.reset(token)


def _name_loops(program: Program, trace: Trace) -> tuple[str, Place | None]:
    """What to say of a timeout, and the line of the loop that is likeliest never to end."""
    text = trace.stages.get("ttir") or program.text
    loops = {
        (found[1], place): None
        for line, place in zip(text.split("\n"), kernel_places(text, program.text), strict=False)
        if (found := _LOOP.match(line))
    }
    if not loops:
        return "It has no loop of its own, so it may only be slow: raise the timeout.", None
    ranked = sorted(loops, key=lambda loop: loop[0] == "scf.for")
    names = ", or ".join(
        _LOOP_NAMES[kind] + (f" at {place.file}:{place.line}" if place else "") for kind, place in ranked
    )
    return f"Does {names} never end? If it is only slow, raise the timeout.", ranked[0][1]


def _launch(
    target: Target,
    program: Program,
    trace: Trace,
    inputs: Inputs,
    timeout: float,
    budget: float,
    outside: OutsideFill | None,
) -> tuple[dict[int, np.ndarray], tuple[float, ...]]:
    if not math.prod(inputs.grid):
        return {}, (0.0,)
    guarded = GuardedInputs(inputs, outside)
    if guarded.found_addresses and not target.shares_host_memory:
        raise LaunchError(
            "This launch passes addresses as integers, which only the CPU can follow in a copy."
        )
    target.prepare(program, trace)
    with guarded.reporting_faults():
        serve.start_clock(timeout)
        start = time.perf_counter()
        target.launch(program, trace, guarded.call)
        seconds = time.perf_counter() - start
        serve.start_clock(PATIENCE + 4 * timeout + budget)
        written = guarded.written()
        if not budget or (seconds > _SLOW and target.shares_host_memory):
            return written, (seconds,)
        guarded.restore()
        with serve.silenced():
            return written, tuple(target.time(program, trace, guarded.call, tuple(written), budget))


def outputs_of(inputs: Inputs, written: Mapping[int, np.ndarray]) -> dict[str, np.ndarray]:
    """Every array as the launch left it. None shares memory with the inputs."""
    memory = [
        written[number] if number in written else region.data.copy()
        for number, region in enumerate(inputs.regions)
    ]
    return {array.name: array.view(memory[array.region]) for array in inputs.arrays}
