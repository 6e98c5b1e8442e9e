"""What every target built on a Triton backend shares, and the two kinds that can only be looked at."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from explorer.frontend.program import Program
from explorer.pipeline import Pipeline, Step, Trace
from explorer.targets import resuming
from explorer.targets.base import LaunchError, Option, PlacedInputs, Target
from explorer.targets.gpu import resources, roles
from explorer.triton_adapter import actions, catalogue, knobs, recording, whole_stages
from explorer.triton_adapter.backends import TRITON_VERSION, make_backend, parse_options
from explorer.triton_adapter.plugin import GPUTarget

_COUNTS = {
    "num_warps": (1, 2, 4, 8, 16, 32),
    "num_stages": (1, 2, 3, 4, 5, 6),
    "num_ctas": (1, 2, 4, 8),
    "maxnreg": (None, 32, 64, 96, 128, 168, 255),
    "waves_per_eu": (0, 1, 2, 3, 4, 8),
    "matrix_instr_nonkdim": (0, 16, 32),
    "kpack": (1, 2),
}
_CHOICES = {**_COUNTS, "ptx_options": (None, "--register-usage-level=10", "--def-load-cache=cs")}
_NOT_A_CHOICE = ("warp_size", "max_num_imprecise_acc_default", "fpsan_homomorphic_casts")
_TO_TTGIR = "convert-triton-to-tritongpu"
_MLIR_STAGES = {"ttir": "ttir", "ttgir": "ttgir", "llir": "llvm-mlir"}


@dataclass(frozen=True)
class BackendTarget(Target):
    """Any backend that Triton discovers. Each of its `add_stages` stages is one step."""

    triton_target: GPUTarget
    step_kind: ClassVar[str] = "whole stages"

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{self.triton_target.backend}:{self.triton_target.arch}".removesuffix(":")

    def backend(self) -> Any:
        return make_backend(self.triton_target)

    def options(self) -> tuple[Option, ...]:
        defaults = dict(self.settled({}))
        if knobs.forbids_fp_fusion(None) and "enable_fp_fusion" in defaults:
            defaults["enable_fp_fusion"] = True  # A program made under that knob has it among its options.
        return tuple(
            Option(name, default, _CHOICES.get(name, ()))
            for name, default in defaults.items()
            if name in _CHOICES or (isinstance(default, int) and name not in _NOT_A_CHOICE)
        )

    def settled(self, options: Mapping[str, Any]) -> actions.Options:
        """Every option with the value that the backend gives it, in a form that can be a cache key."""
        for name in _COUNTS.keys() & options.keys():
            if options[name] is not None and not (
                isinstance(options[name], int) and 0 <= options[name] < 2**31
            ):
                raise ValueError(f"{name} must be an integer that is not negative, not {options[name]!r}.")
        return _frozen(vars(parse_options(self.backend(), options)))

    def pipeline(self, program: Program) -> Pipeline:
        start = program.language, program.stage, program.text
        return _pipeline(
            program, whole_stages.steps(self.triton_target, self.settled(program.options), *start)
        )

    def parse_pass(self, pipeline_text: str, after: Step) -> Step:
        if after.stage not in _MLIR_STAGES.values():
            raise ValueError(
                f"Triton's passes work on MLIR, and {after.id} gives {after.stage}. "
                "Insert the pass earlier, or insert a Python function."
            )
        calls = catalogue.calls_for(pipeline_text, self.triton_target.backend, self._usual_calls())
        return Step(catalogue.name_of(calls), after.stage, actions.Passes(self.triton_target, tuple(calls)))

    def _usual_calls(self) -> list[recording.NativeCall]:
        return []

    def why_not_runnable(self, program: Program) -> str | None:
        return f"{self.name} can be looked at but not run. To run the kernel, use with_target('cpu')."

    def launch(self, program: Program, trace: Trace, call: PlacedInputs) -> None:
        raise LaunchError(self.why_not_runnable(program))

    def time(
        self, program: Program, trace: Trace, call: PlacedInputs, written: tuple[int, ...], budget: float
    ) -> list[float]:
        raise LaunchError(self.why_not_runnable(program))


class RecordedTarget(BackendTarget):
    """A backend whose every pass is a step."""

    assembly_stage: ClassVar[str]
    step_kind = "passes"

    def pipeline(self, program: Program) -> Pipeline:
        steps = list(self._steps(program, self.settled(program.options)))
        if program.passes:
            own = list(self._reproduced(program))
            read = [step for step in steps[:1] if isinstance(step.action, actions.ReadTtgir)]
            steps = [*read, *own, *resuming.after_own(own, steps[len(read) :])]
        elif program.stage in resuming.LATE_STAGES:
            steps = list(resuming.from_stage(steps, program.stage))
        return _pipeline(program, steps)

    def _reproduced(self, program: Program) -> Iterator[Step]:
        """A pass that this Triton lacks is off, and an option that it lacks is left out."""
        target, optional, usual = self.triton_target, roles.optimisations(program.text), self._usual_calls()
        names = [text.partition("{")[0] for text in program.passes]
        lowerings = roles.REQUIRED - {_TO_TTGIR}
        stage = "llvm-mlir" if program.stage == "ttgir" and lowerings & set(names) else program.stage
        for name, text in zip(names, program.passes, strict=True):
            stage = "ttgir" if name == _TO_TTGIR else "llvm-mlir" if name in lowerings else stage
            call, unset = catalogue.nearest_call(text, target.backend, usual)
            if call is None:
                lack = f"Triton {TRITON_VERSION} has no pass {name}"
                action, difference = resuming.Lacking(f"{lack}."), f"{lack}, so it is off."
                yield resuming.AdaptedStep(name, stage, action, enabled=False, difference=difference)
                continue
            step = roles.step(name, stage, actions.Passes(target, (call,)), optional)
            difference = (
                f"Triton {TRITON_VERSION} cannot set {' '.join(unset)} for {name}, and runs it without."
            )
            yield resuming.AdaptedStep(**vars(step), difference=difference) if unset else step

    def _steps(self, program: Program, options: actions.Options) -> Iterator[Step]:
        target, optional = self.triton_target, roles.optimisations(program.text)
        recordings = recording.record(target, dict(options), program.language)
        if program.stage == "ttgir" and program.language == "triton":
            recordings = {"llir": recordings["llir"]}
            yield Step("read-ttgir", "ttgir", actions.ReadTtgir(target), required=True)
        for backend_stage, events in recordings.items():
            for event in events:
                stage = _MLIR_STAGES[backend_stage]
                if isinstance(event, recording.Assignment):
                    yield Step(f"set-{event.name}", stage, actions.SetAttribute(target, event))
                else:
                    name = catalogue.describe(event)[0]
                    yield roles.step(name, stage, actions.Passes(target, (event,)), optional)
        yield Step("llvm-O3", "llvm-ir", actions.ToLlvmIr(target, options, program.text), required=True)
        codegen = actions.Codegen(target, options, self.assembly_stage)
        yield Step("llvm-codegen", self.assembly_stage, codegen, required=True)

    def _usual_calls(self) -> list[recording.NativeCall]:
        recordings = recording.record(self.triton_target, dict(self.settled({})), "triton")
        return [
            event
            for events in recordings.values()
            for event in events
            if isinstance(event, recording.NativeCall)
        ]


class HipTarget(RecordedTarget):
    assembly_stage = "amdgcn"

    def _steps(self, program: Program, options: actions.Options) -> Iterator[Step]:
        *earlier, codegen = super()._steps(program, options)
        yield from earlier
        yield replace(codegen, check=actions.AssembleAmdgcn(self.triton_target, options))

    def backend(self) -> Any:
        return recording.hip_backend(self.triton_target)

    def resources(self, program: Program, trace: Trace) -> dict[str, Any]:
        return resources.of_amdgcn(trace.stages)


def _pipeline(program: Program, steps: Iterable[Step]) -> Pipeline:
    return Pipeline.of(replace(step, knobs=program.knobs) for step in steps)


def _frozen(value: Any) -> Any:
    if isinstance(value, Mapping):
        value = list(value.items())
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
