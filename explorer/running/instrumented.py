"""Runs a second build of a CPU variant, in which every access is checked. It is never shown or timed."""

from __future__ import annotations

import math
import threading
import weakref
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.cpu import passes
from explorer.cpu.options import CpuOptions
from explorer.errors import KernelError
from explorer.frontend.arguments import Inputs
from explorer.frontend.program import Program
from explorer.pipeline import StepResult, Trace
from explorer.running import compiling, serve
from explorer.running.guards import GuardedInputs
from explorer.running.worker import PATIENCE, WorkerLost, compilers
from explorer.targets import cpu

if TYPE_CHECKING:
    from explorer.cpu.runtime.memory_checks import MemoryChecker, Violation

_WORTH_OPTIMISING = 5e-4  # For a launch of fewer seconds, LLVM's optimiser costs more than it saves.
_MOST_AT_ONCE = 256  # Programs, each with a thread.

# What was found for a launch's inputs, by its linalg. Switching a later pass needs no new check.
_remembered: weakref.WeakKeyDictionary[Inputs, dict[object, CheckedRun]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class CheckedRun:
    """What the check found. A cast is among the findings only if the arrays depend on it."""

    findings: tuple[Violation, ...] = ()
    stopped_at_a_stray: bool = False  # It was a write, or a read that might have faulted.
    has_atomics: bool = False  # Or polls. The order of the programs may then rightly matter.
    acquires: bool = False  # It uses an atomic's result.
    partly: str = ""  # Why some of the launch went unchecked.
    failure: str = ""  # Why all of it did.
    unseen: tuple[str, ...] = ()  # Steps of the user's that come after the text that was checked.


@dataclass(frozen=True)
class InstrumentedBuild:
    """From linalg to checked assembly, whatever the variant has switched."""

    fuses: bool
    optimises: bool

    def __call__(self, text: str) -> str:
        steps = passes.pipeline(CpuOptions(debug=True, enable_fp_fusion=self.fuses), "linalg").steps
        return passes.compile_stage((s for s in steps if self.optimises or s.name != "llvm-O3"), text)


def run_checked(program: Program, trace: Trace, inputs: Inputs, seconds: float, limit: float) -> CheckedRun:
    """`seconds` is what the launch took unchecked. After `limit` seconds, the check stops where it is."""
    lowering = [step.name for step in trace.steps].index(passes.LOWERING)
    changes = list(filter(_is_users, trace.steps[lowering + 1 :]))
    options = CpuOptions.of(program.options)
    build = InstrumentedBuild(options.enable_fp_fusion, seconds > _WORTH_OPTIMISING)
    known = _remembered.setdefault(inputs, {})
    # The user's last linalg is the truest, but may have left the form that can be instrumented.
    latest = [step for step in changes if step.stage == "linalg"][-1:]
    for step in (*latest, trace.steps[lowering]):
        key = step.text, options.launch_cooperative_grid
        if key not in known or known[key].failure:
            built = compiling.execute(build, step.text, program.knobs)
            if built.error is not None:
                continue
            known[key] = _launch(program, built.text, inputs, limit)
        unseen = changes[changes.index(step) + 1 :] if step in changes else changes
        return replace(known[key], unseen=tuple(each.id for each in unseen))
    return CheckedRun(failure=f"the checked build failed: {built.error}")


def _is_users(step: StepResult) -> bool:
    return step.edited or (step.changed and (step.inserted or step.name == "ir-override"))


def _launch(program: Program, assembly: str, inputs: Inputs, limit: float) -> CheckedRun:
    try:
        reply = compilers.call(_check, program, assembly, inputs, limit)
    except WorkerLost as lost:
        return CheckedRun(failure=f"the checked run {lost}")
    return CheckedRun(failure=f"the checked run failed: {reply.error}") if reply.error else reply.value


def _check(program: Program, assembly: str, inputs: Inputs, limit: float) -> CheckedRun:
    from explorer.cpu.abi import SiteKind
    from explorer.cpu.runtime.memory_checks import Fault

    kernel, guarded = cpu.load(assembly, program.name, program.parameters), GuardedInputs(inputs)
    if not kernel.sites:
        return CheckedRun()
    checker = _run(kernel, program, inputs, guarded, limit)
    findings = checker.findings()
    casts = {each.where for each in findings if each.fault is Fault.CAST}
    if casts and not (checker.was_stopped or checker.stopped_at_a_stray):
        usual = [region.copy() for region in guarded.call.regions]
        for where in sorted(casts):  # Masked lanes often hold NaN, and no harm comes of casting those.
            guarded.restore()
            strayed = _run(kernel, program, inputs, guarded, limit, flipping=where).stopped_at_a_stray
            if not strayed and all(map(np.array_equal, usual, guarded.call.regions)):
                findings = [each for each in findings if (each.fault, each.where) != (Fault.CAST, where)]
    acquires = any(site.acquires for site in kernel.sites)
    if acquires and _may_hide_races(program, inputs) and not (findings or checker.was_stopped):
        guarded.restore()
        together = _run(kernel, program, inputs, guarded, min(limit, 2), at_once=True)
        findings = [each for each in together.findings() if each.fault is Fault.RACE]
    partly = "" if checker.saw_every_race else "it is too large to look for races throughout"
    return CheckedRun(
        tuple(findings),
        checker.stopped_at_a_stray,
        any(site.kind in (SiteKind.ATOMIC, SiteKind.POLL) for site in kernel.sites),
        acquires,
        f"the check was stopped after {limit:.0f} s" if checker.was_stopped else partly,
    )


def _may_hide_races(program: Program, inputs: Inputs) -> bool:
    """One at a time, the first program empties a work queue, and a lock is always free."""
    ran_at_once = CpuOptions.of(program.options).launch_cooperative_grid
    return not ran_at_once and 1 < math.prod(inputs.grid) <= _MOST_AT_ONCE


def _run(
    kernel: Any,
    program: Program,
    inputs: Inputs,
    guarded: GuardedInputs,
    limit: float,
    flipping: str = "",
    at_once: bool = False,
) -> MemoryChecker:
    call = guarded.call
    arguments = [cpu.passed(argument, call) for argument in call.arguments]
    others = [(array.name, cpu.passed(guarded.placed(array), call)) for array in inputs.indirect]
    checker: MemoryChecker = kernel.checker(call.grid, arguments, others, guarded.margin)
    checker.flip_casts(flipping)
    cooperative = at_once or CpuOptions.of(program.options).launch_cooperative_grid
    timer = threading.Timer(limit, checker.stop)
    serve.start_clock(PATIENCE + limit)
    timer.start()
    try:
        with guarded.reporting_faults():
            kernel.launch(call.grid, arguments, 1, cooperative, lambda line: None, checker=checker)
    except KernelError:  # An assertion that held in the launch itself may fail on a flipped cast.
        if not (flipping or at_once or checker.findings()):
            raise
    finally:
        timer.cancel()
    return checker
