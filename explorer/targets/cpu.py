"""The CPU as a target: the plug-in's pass list and launcher, one step at a time."""

from __future__ import annotations

import functools
import itertools
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from explorer.cpu import abi, codegen, passes
from explorer.cpu.compiler import CpuBackend
from explorer.cpu.options import PRESETS, CpuOptions
from explorer.cpu.plain_launch import NOMINAL
from explorer.frontend.arguments import Argument, Array, Descriptor
from explorer.frontend.program import Parameter, Program
from explorer.pipeline import InvalidIR, Pipeline, Step, Trace
from explorer.targets import resuming
from explorer.targets.base import LaunchError, Option, PlacedInputs, Samples, Target

#     vaddps %ymm0, %ymm1, %ymm0    but no label and no directive
_INSTRUCTION = re.compile(r"^[ \t]+[a-z]", re.MULTILINE)
_MOST_SAMPLES = 2000


@dataclass(frozen=True)
class CpuTarget(Target):
    name = "cpu"
    shares_host_memory = True
    llvm = "llvmlite"
    threads: int | None = None
    arch: str = "native"
    order: tuple[int, int] | None = None  # To run programs one at a time: the first, and a step of 1 or -1.

    def backend(self) -> CpuBackend:
        return CpuBackend()

    def options(self) -> tuple[Option, ...]:
        choices = {"preset": PRESETS, "arch": codegen.ARCHES}
        names = (*choices, "debug", "enable_fp_fusion", "sanitize_overflow")
        return tuple(Option(name, getattr(CpuOptions, name), choices.get(name, ())) for name in names)

    def pipeline(self, program: Program) -> Pipeline:
        if program.stage in ("llvm-ir", "asm"):
            usual = passes.pipeline(CpuOptions.of(program.options))
            return Pipeline.of(resuming.from_stage(usual.steps, program.stage))
        if program.stage not in ("ttir", "linalg") or program.language != "triton":
            start = program.stage if program.language == "triton" else "Gluon"
            raise ValueError(f'The CPU cannot start from {start}. Use a GPU target, such as "cuda:90".')
        return passes.pipeline(CpuOptions.of(program.options), program.stage)

    def parse_pass(self, pipeline_text: str, after: Step) -> Step:
        return passes.parse_pass(pipeline_text, after, self.arch)

    def why_not_runnable(self, program: Program) -> str | None:
        arch = CpuOptions.of(program.options).arch
        if codegen.runs_here(arch):
            return None
        return f'This machine cannot execute code for {arch}. Run it after with_options(arch="native").'

    def resources(self, program: Program, trace: Trace) -> dict[str, Any]:
        return (
            {"instructions": len(_INSTRUCTION.findall(trace.stages["asm"]))} if "asm" in trace.stages else {}
        )

    @property
    def architecture(self) -> str:
        return f"cpu ({codegen.machine('native').cpu})"

    def launch_facts(self, program: Program, trace: Trace) -> dict[str, Any]:
        self.prepare(program, trace)
        return {"name": program.name, "shared": NOMINAL}

    def sums_in_order(self, trace: Trace) -> bool:
        return not {"reassociate-sums", "llvm-O3"} <= {step.name for step in trace.steps if step.enabled}

    def as_configured(self, program: Program) -> CpuTarget:
        from explorer.cpu.runtime import get_num_threads

        return replace(self, threads=get_num_threads(), arch=CpuOptions.of(program.options).arch)

    def prepare(self, program: Program, trace: Trace) -> None:
        load(trace.stages["asm"], program.name, program.parameters)
        if program.declared:  # Of IR given as text, we know no parameters.
            _check_parameters(program, trace.stages.get("llvm-ir", ""))

    def launch(self, program: Program, trace: Trace, call: PlacedInputs) -> None:
        _launcher(self, program, trace, call)()

    def time(
        self, program: Program, trace: Trace, call: PlacedInputs, written: tuple[int, ...], budget: float
    ) -> list[float]:
        launches = _repeat(_launcher(self, program, trace, call), call, written, budget)
        return list(itertools.islice(launches, _MOST_SAMPLES))

    def sample(
        self, program: Program, trace: Trace, call: PlacedInputs, written: tuple[int, ...], budget: float
    ) -> Samples:
        from explorer.cpu.runtime import KernelError
        from explorer.cpu.runtime.sampling import SampledKernel

        signature = {parameter.name: parameter.type for parameter in program.parameters}
        try:
            kernel = SampledKernel(trace.stages["asm"], abi.entry_symbol(program.name), signature)
            launch = _launcher(self, program, trace, call, kernel)
            list(_repeat(launch, call, written, 0))  # The first launch pays for fresh pages and threads.
            with kernel.sampling() as counts:
                launches = sum(1 for _ in _repeat(launch, call, written, budget))
        except KernelError as error:
            raise LaunchError(str(error)) from None
        return Samples("asm", {(line, ""): count for line, count in counts.items()}, launches)


def _repeat(
    launch: Callable[[], float], call: PlacedInputs, written: tuple[int, ...], budget: float
) -> Iterator[float]:
    """The seconds of each launch that starts within the budget. What it wrote is put back."""
    originals = {number: call.regions[number].copy() for number in written}
    end = time.perf_counter() + budget
    while True:
        seconds = launch()
        for number, original in originals.items():
            call.regions[number][:] = original
        yield seconds
        if time.perf_counter() >= end:
            return


@functools.lru_cache(maxsize=32)
def load(assembly: str, name: str, parameters: tuple[Parameter, ...]) -> Any:
    """The runtime's `Kernel` for some code."""
    from explorer.cpu.runtime import Kernel, KernelError
    from explorer.cpu.runtime.linking import InvalidAssembly

    try:
        return Kernel(
            assembly, abi.entry_symbol(name), {parameter.name: parameter.type for parameter in parameters}
        )
    except InvalidAssembly as error:
        raise InvalidIR(error.reason, error.ir_line, "assembly") from None
    except KernelError as error:
        raise LaunchError(str(error)) from None


def _check_parameters(program: Program, llvm_ir: str) -> None:
    """An edit may change the kernel's parameters. It would then misread the launch's, with no sign of it."""
    from explorer.cpu.arguments import ArgumentSlots, llvm_type

    entry = re.escape(abi.entry_symbol(program.name))
    # define void @add(ptr readonly captures(none) %0, i32 %1) local_unnamed_addr #0 {
    if not (header := re.search(rf"^define .*@{entry}\((.*)\)[^()]*\{{$", llvm_ir, re.MULTILINE)):
        return
    taken = re.findall(r"(?:^|, )(ptr|i\d+|half|bfloat|float|double)\b", header[1])
    slots = ArgumentSlots({parameter.name: parameter.type for parameter in program.parameters}).slots
    given = [llvm_type(slot.type) for slot in slots] + ["i32"] * len(abi.GRID_ARGUMENTS)
    if taken != given:
        raise LaunchError(
            f"The code takes ({', '.join(taken)}), but the launch passes ({', '.join(given)}), of which "
            "the last six are the grid's. An edit or a pass must keep the kernel's parameters."
        )


def passed(argument: Argument, call: PlacedInputs) -> Any:
    """An argument as a `Kernel` takes it."""
    if isinstance(argument, Descriptor):
        return replace(argument, base=passed(argument.base, call))
    return argument.view(call.regions[argument.region]) if isinstance(argument, Array) else argument


def _launcher(
    target: CpuTarget, program: Program, trace: Trace, call: PlacedInputs, kernel: Any = None
) -> Callable[[], float]:
    """A function that launches once, and returns the seconds that took."""
    from explorer.cpu.runtime import KernelError

    kernel = kernel or load(trace.stages["asm"], program.name, program.parameters)
    options, arguments = CpuOptions.of(program.options), [passed(each, call) for each in call.arguments]
    threads = 1 if options.preset == "reference" else target.threads
    show = functools.partial(print, flush=True)  # What was printed must outlive a crash.

    def launch() -> float:
        start = time.perf_counter()
        try:
            kernel.launch(call.grid, arguments, threads, options.launch_cooperative_grid, show, target.order)
        except KernelError as error:
            raise LaunchError(str(error), error.place) from None
        except ValueError as error:
            raise LaunchError(str(error)) from None
        return time.perf_counter() - start

    return launch
