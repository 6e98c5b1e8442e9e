"""Compiles and launches instrumented code. Its log is a file in memory, which outlives a worker's crash."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from explorer import targets
from explorer.cpu import passes
from explorer.frontend.arguments import Argument, Array, Inputs
from explorer.frontend.program import Program
from explorer.investigations.values import log
from explorer.investigations.values.instrumenting import PARAMETERS, Plan, Table
from explorer.investigations.values.log import Log
from explorer.pipeline import Pipeline, Step, StepResult, Trace
from explorer.running import compiling, cpu_reference, launching
from explorer.running.launching import LaunchResult
from explorer.running.specialisation import Specialisation, check_seconds
from explorer.targets.base import PlacedInputs, Target
from explorer.targets.cpu import CpuTarget
from explorer.variants.variant import Variant

NEVER = 2**62
MEMORY_CHECKS = "check-memory-accesses"
_WORTH_OPTIMISING = 0.1  # For a launch of fewer seconds, LLVM's optimiser costs more than it saves.
_AFTER_A_TIMEOUT = 3.0  # Seconds for a kernel that is known never to end.
_KEPT_ON_THE_CPU = ("debug", "enable_fp_fusion", "launch_cooperative_grid")
_MAPPED_FOR_THE_DEVICE = 2  # CU_MEMHOSTREGISTER_DEVICEMAP

_plain: weakref.WeakKeyDictionary[Variant, tuple[float, LaunchResult]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Run:
    """What one instrumented launch left."""

    plan: Plan
    log: Log
    result: LaunchResult
    tables: Mapping[Table, np.ndarray]
    flags: np.ndarray  # A row for each of `plan.wanted.nans`.
    alone: bool  # The other programs did nothing, and the survey is of the launch before.
    is_complete: bool  # Every program answered the survey.


class Machine:
    """Runs instrumented code of a variant, which has its changes as far as `step`.

    Without the variant's own hardware, its TTIR goes to the CPU.
    """

    def __init__(self, variant: Variant, step: str, timeout: float) -> None:
        own = variant.specialisation
        self.variant, self.inputs = variant, inputs_of(variant)
        self.timeout = check_seconds("timeout", timeout)
        self.stands_in = bool(own.why_not_runnable)
        self.specialisation = _on_the_cpu(own) if self.stands_in else own
        self.on_gpu = not self.specialisation.target.shares_host_memory
        steps = variant.pipeline.steps
        earlier = steps[: [each.id for each in steps].index(step) + 1]
        self._switches = {
            each.usual_id: each.enabled for each in earlier if each.stage != "ttir" and not each.inserted
        }

    @property
    def plain(self) -> LaunchResult:
        """The whole variant's own launch, or that of its last TTIR if the CPU stands in."""
        timeout, known = _plain.get(self.variant, (0, None))
        if known is None or (known.timed_out and timeout < self.timeout):
            _plain[self.variant] = self.timeout, (known := self._launch_plainly())
        return known

    def _launch_plainly(self) -> LaunchResult:
        runner = self.specialisation
        if self.stands_in:
            ttir = self.variant.compile_through(lambda step: step.stage == "ttir").stages["ttir"]
            usual = runner.baseline.pipeline
            trace = compiling.compile_text(usual, usual, ttir)
        else:
            trace = self.variant.compile()
        if trace.error:
            return LaunchResult(error=str(trace.error))
        return launching.launch(runner.target, runner.program, trace, self.inputs, self.timeout)

    def run(
        self, plan: Plan, program: int, survey: bool = False, stop: int = NEVER, alone: bool = False
    ) -> Run:
        """If the launch fails before the program has ended, the program is run again by itself."""
        first = None if alone or self.plain.timed_out else self._run(plan, program, survey, stop, alone=False)
        if first and (not first.result.error or plan.has_ended(first.log)):
            return first
        second = replace(self._run(plan, program, False, stop, alone=True), is_complete=False)
        return replace(second, tables=first.tables, flags=first.flags) if first else second

    def _run(self, plan: Plan, program: int, survey: bool, stop: int, alone: bool) -> Run:
        runner = self.specialisation
        is_quick = not self.on_gpu and max(self.plain.samples, default=0) < _WORTH_OPTIMISING
        code = replace(runner.program, parameters=(*PARAMETERS, *runner.program.parameters))
        trace = self._compile(plan, alone, is_quick)
        timeout = min(self.timeout, _AFTER_A_TIMEOUT) if self.plain.timed_out else self.timeout
        target = runner.target.as_configured(code)
        if alone and isinstance(target, CpuTarget):  # Linalg cannot return early.
            target = replace(target, order=(program, 1))
        with _file_in_memory(plan.size) as path:
            memory = np.memmap(path)
            memory[log.STOP : log.STOP + 8].view(np.int64)[0] = stop
            logging = cast(Target, _Logging(target, path, program, survey, mapped=alone and self.on_gpu))
            result = launching.launch(logging, code, trace, self.inputs, timeout)
            tables = {
                table: np.array(memory[table.start :][: table.size]).view(np.int32)
                for table in plan.tables * survey
            }
            kinds = len(plan.wanted.nans)
            flags = np.array(memory[plan.flags :][: kinds * plan.programs]).reshape(kinds, plan.programs)
            return Run(
                plan,
                Log.read(memory, plan.segments),
                result,
                tables,
                flags,
                alone,
                bool(memory[log.LAUNCHED]),
            )

    def _compile(self, plan: Plan, alone: bool, is_quick: bool) -> Trace:
        runner, text = self.specialisation, plan.instrument(self.on_gpu, alone)
        if self.on_gpu:  # Pipelining would need shared memory that the records need too.
            options = {**runner.program.options, "num_stages": 1}
            runner = replace(runner, program=replace(runner.program, options=options))
        steps = [self._switched(step, is_quick) for step in runner.baseline.pipeline.steps]
        if plan.code.stage != "ttir":
            later = (step for step in steps if step.stage != "ttir")
            steps = [step for step in later if step.stage != "linalg" or step.usual_id not in self._switches]
        if self.on_gpu:
            trace = compiling.compile_text(Pipeline(tuple(steps)), runner.baseline.pipeline, text)
            error = trace.error and str(trace.error)
        else:
            built = compiling.execute(_Steps(tuple(steps)), text, runner.program.knobs)
            trace, error = Trace("", (StepResult("", "", "asm", True, True, text=built.text),)), built.error
        if error:
            raise ValueError(self.plain.error or f"The instrumented kernel does not compile: {error}")
        return trace

    def _switched(self, step: Step, is_quick: bool) -> Step:
        # The checks that `debug` adds would take the survey for a race. The plain run has had them.
        skipped = step.name == MEMORY_CHECKS or (is_quick and step.name == "llvm-O3")
        return replace(step, enabled=self._switches.get(step.usual_id, step.enabled) and not skipped)


def inputs_of(variant: Variant) -> Inputs:
    if variant.specialisation.failure:
        raise ValueError(f"There are no values, because the {variant.specialisation.failure}")
    if variant.specialisation.inputs is None:
        raise ValueError("There are no arguments to run it on, so it has no values.")
    return variant.specialisation.inputs


def _on_the_cpu(own: Specialisation) -> Specialisation:
    if own.program.language != "triton" or own.program.stage != "ttir" or not cpu_reference.is_installed():
        raise ValueError(own.why_not_runnable)
    options = {name: own.program.options.get(name) for name in _KEPT_ON_THE_CPU}
    return replace(own, target=targets.find("cpu"), program=replace(own.program, options=options))


@dataclass(frozen=True)
class _Steps:
    """The CPU's steps as one action, since nobody sees the texts between them."""

    steps: tuple[Step, ...]

    def __call__(self, text: str) -> str:
        return passes.compile_stage(self.steps, text)


@contextmanager
def _file_in_memory(size: int) -> Iterator[str]:
    """Its pages cost nothing until they are written, and /dev/shm is small in a container."""
    with open(os.memfd_create("explorer-values"), "wb") as file:
        file.truncate(size)
        yield f"/proc/{os.getpid()}/fd/{file.fileno()}"


@dataclass(frozen=True)
class _Logging:
    """A target that passes the log before the kernel's own arguments."""

    target: Target
    path: str
    program: int
    survey: bool
    mapped: bool  # The GPU writes straight to the host, since a fault takes its own memory with it.

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "target"), name)

    def as_configured(self, program: Program) -> _Logging:
        return self

    def launch(self, program: Program, trace: Trace, call: PlacedInputs) -> None:
        memory, regions = np.asarray(np.memmap(self.path)), call.regions
        with _mapped(memory) if self.mapped else _as_array(memory, len(regions)) as passed:
            arguments = (passed, self.program, int(self.survey), *call.arguments)
            regions = regions if self.mapped else (*regions, memory)
            self.target.launch(program, trace, replace(call, arguments=arguments, regions=regions))
        memory[log.LAUNCHED] = 1


@contextmanager
def _as_array(memory: np.ndarray, region: int) -> Iterator[Argument]:
    yield Array(PARAMETERS[0].name, region, 0, (memory.size // 8,), (8,), "int64")


@contextmanager
def _mapped(memory: np.ndarray) -> Iterator[Argument]:
    from explorer.targets.gpu import driver

    driver.call("cuMemHostRegister", memory.ctypes.data, memory.size, _MAPPED_FOR_THE_DEVICE)
    try:
        yield int(driver.call("cuMemHostGetDevicePointer", memory.ctypes.data, 0))
    finally:
        driver.api().cuMemHostUnregister(memory.ctypes.data)  # Unchecked: after a fault it fails too.
