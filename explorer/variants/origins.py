"""What an exploration starts from, a launch or a text, and how each takes to another target or setting."""

from __future__ import annotations

import functools
import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from typing import Any

from explorer import targets
from explorer.frontend.arguments import Inputs
from explorer.frontend.launch import Launch
from explorer.frontend.program import Program
from explorer.pipeline import Failure, unknown_name
from explorer.running import cpu_reference, tritons
from explorer.running.launching import LaunchResult
from explorer.running.references import Answer, Computed, Given, Interpreted, Reference, answer_of
from explorer.running.specialisation import TIMEOUT, AsWritten, Specialisation
from explorer.targets import resuming
from explorer.targets.base import Target
from explorer.triton_adapter import kernels
from explorer.triton_adapter.frontend import Signature, ambient_options
from explorer.triton_adapter.kernels import Source
from explorer.variants.frontends import option_names, options_among, program_of
from explorer.variants.written import Written

_READ_BY_THE_FRONTEND = ("sanitize_overflow", "default_dot_input_precision")
_DEFAULT_WARPS = (
    "TTIR does not record num_warps or num_stages, so these are the defaults. "
    "Set them, or open the file where it lies in Triton's cache."
)
_IN_A_REPRODUCER = ("num_warps", "num_ctas", "num_stages")


class Origin(ABC):
    sources: tuple[Source, ...]

    @abstractmethod
    def specialise(self, target: Target, settings: Mapping[str, Any]) -> Specialisation:
        """`settings` are constexprs and options. Options that the target lacks are left out."""

    @abstractmethod
    def check_names(self, target: Target, names: Sequence[str]) -> None:
        """Raises ValueError for a name that cannot be set."""

    @property
    def configs(self) -> list[dict[str, Any]]:
        """The settings that the kernel's autotuner would try."""
        return []

    @property
    def chosen_configs(self) -> list[dict[str, Any]]:
        """Those that it has found fastest."""
        return []

    def written_with(self, settings: Mapping[str, Any]) -> Written:
        return Written()


class FromLaunch(Origin):
    """A Python kernel, which the frontend can specialise again."""

    def __init__(self, launch: Launch, expect: Mapping[str, Any] | Callable[..., Any] | None = None) -> None:
        self.launch, self._expect = launch, expect
        functions = kernels.called_by(launch.function, launch.snapshot.values.values())
        self.sources = tuple(map(kernels.source_of, functions))
        self._references: dict[type, tuple[object, Reference]] = {}
        self._as_written: dict[object, LaunchResult] = {}  # By target and Triton.

    @property
    def configs(self) -> list[dict[str, Any]]:
        return self.launch.configs

    @property
    def chosen_configs(self) -> list[dict[str, Any]]:
        return self.launch.chosen_configs

    def written_with(self, settings: Mapping[str, Any]) -> Written:
        return Written.of(self.launch, settings)

    def check_names(self, target: Target, names: Sequence[str]) -> None:
        valid = [
            *kernels.constexpr_names(self.launch.function),
            *(name for config in self.configs for name in config),
        ]
        valid += option_names(target)
        for name in (name for name in names if name not in valid):
            if name in self.launch.function.arg_names:
                raise ValueError(
                    f"{name} is an argument, not a constexpr or an option. Explore a new launch."
                )
            raise unknown_name("option", name, valid)

    def specialise(self, target: Target, settings: Mapping[str, Any]) -> Specialisation:
        launch, bound = self.launch, self.launch.bind(settings)
        plain, given, notes = self._specialised(target, bound), launch.snapshot.values, []
        resized = [
            name
            for name in plain.constexprs
            if type(settings.get(name)) is int and settings[name] != given.get(name)
        ]
        if resized and not callable(launch.grid):
            notes.append(
                f"The grid is fixed at {launch.grid}. Make it a lambda if it depends on {', '.join(resized)}."
            )
        return replace(
            plain,
            reference=self._reference(bound, plain),
            notes=tuple(notes),
            as_written=self._departure(target, settings, bound) if self._expect is None else None,
        )

    def _specialised(self, target: Target, bound: Launch) -> Specialisation:
        """With no reference."""
        values = bound.snapshot.values
        constexprs = {name: values[name] for name in kernels.constexpr_names(bound.function)}
        signature = bound.signature.with_constants(constexprs) if bound.signature else values
        program, failure = program_of(bound.function, target, signature, bound.options)
        return Specialisation(target, program, failure, bound.inputs(program), constexprs=constexprs)

    def _departure(self, target: Target, settings: Mapping[str, Any], bound: Launch) -> AsWritten | None:
        """An option alone leaves the reference as it was, so only other arguments or another grid count."""
        if not settings:
            return None
        written = self.launch.bind({})
        if (repr(written.snapshot.values), written.grid) == (repr(bound.snapshot.values), bound.grid):
            return None
        usual = {**written.options, **written.snapshot.values}
        changed = [
            f"{name}={value!r}" for name, value in settings.items() if repr(usual.get(name)) != repr(value)
        ]
        return AsWritten(", ".join(changed), functools.partial(self._launch_as_written, target, written))

    def _launch_as_written(self, target: Target, written: Launch, timeout: float) -> LaunchResult:
        if (key := (target.name, tritons.chosen())) not in self._as_written:
            with redirect_stdout(io.StringIO()):  # `static_print` has spoken already.
                specialisation = self._specialised(target, written)
            self._as_written[key] = specialisation.launch(max(timeout, TIMEOUT))
        return self._as_written[key]

    def _on_cpu(self, bound: Launch, gpu: Specialisation) -> Specialisation | None:
        """None for code that cannot run here: its answer is for a saved file, which may be run on the CPU."""
        if gpu.why_not_runnable or not cpu_reference.is_installed():
            return None
        options = {"launch_cooperative_grid": bound.options.get("launch_cooperative_grid")}
        with redirect_stdout(io.StringIO()):
            return self._specialised(targets.find("cpu"), replace(bound, options=options))

    def _reference(self, bound: Launch, plain: Specialisation) -> Reference:
        inputs, values = plain.inputs, repr(bound.snapshot.values)
        if inputs is None:  # An array has no memory, so nothing can be run.
            return Given(Answer())
        if callable(self._expect):
            return self._kept(values, Computed(self._expect, bound.snapshot, inputs))
        if self._expect is not None:
            known = self._references.get(Given)
            return known[1] if known else self._kept(None, Given(answer_of(self._expect, inputs)))
        interpreted = Interpreted(bound, plain.program, inputs)
        usual = self._kept((interpreted.packed, inputs.grid), interpreted)
        if plain.target.shares_host_memory:
            return usual
        on_cpu = cpu_reference.OnCpu(functools.partial(self._on_cpu, bound, plain), usual)
        return self._kept((values, inputs.grid, plain.target.name), on_cpu)

    def _kept(self, key: object, reference: Reference) -> Reference:
        """Most changes leave the right answer as it was, so each kind of reference keeps its last."""
        kind, key = type(reference), (key, tritons.chosen())
        if kind not in self._references or self._references[kind][0] != key:
            self._references[kind] = key, reference
        return self._references[kind][1]


@dataclass(frozen=True, eq=False)
class FromText(Origin):
    """IR with no Python behind it: text that a user gave, or a saved file."""

    program: Program
    target_name: str
    failure: Failure | None = None
    inputs: Inputs | None = None
    answer: Answer = field(default_factory=Answer)
    constexprs: Mapping[str, Any] = field(default_factory=dict)
    sources: tuple[Source, ...] = ()
    notes: tuple[str, ...] = ()
    is_from_file: bool = False  # Another program wrote it, with options that it may not record.
    written: Written = field(default_factory=Written)

    def written_with(self, settings: Mapping[str, Any]) -> Written:
        return self.written

    def check_names(self, target: Target, names: Sequence[str]) -> None:
        valid = option_names(target)
        built_in = {*self.constexprs, *_READ_BY_THE_FRONTEND}
        if self.program.stage not in ("ttir", "linalg") or self.program.language == "gluon":
            built_in |= {"num_warps", "num_ctas"}
        if self.program.stage in resuming.LATE_STAGES:
            built_in |= {"num_stages"}
        for name in names:
            if self.program.passes and target.name == self.target_name and name in _IN_A_REPRODUCER:
                raise ValueError(f"{name} is written in the reproducer's pipeline. Change it in the file.")
            if name in built_in:
                raise ValueError(
                    f"Changing {name} needs the kernel's Python function, and only its IR is here. "
                    "Explore the launch again."
                )
            if name not in valid:
                raise unknown_name("option", name, valid)

    def specialise(self, target: Target, settings: Mapping[str, Any]) -> Specialisation:
        options, moved = dict(self.program.options), target.name != self.target_name
        if moved and (self.program.stage != "ttir" or self.program.language != "triton"):
            raise ValueError(f"This IR is for {self.target_name}, not {target.name}.")
        if moved or settings:
            options = options_among(target, {**options, **settings})
        program, answer, notes = replace(self.program, options=options), self.answer, self.notes
        if moved and program.passes:
            program = replace(program, passes=())
            notes = (
                f"These are the usual passes of {target.name}. The reproducer's are for {self.target_name}.",
            )
        lacks_warps = program.stage == "ttir" and "num_warps" not in options and not program.passes
        if self.is_from_file and lacks_warps and not target.shares_host_memory:
            notes = (*notes, _DEFAULT_WARPS)
        if target.shares_host_memory and answer.source == cpu_reference.CPU_BACKEND:
            answer = Answer(reason="The file's reference is the CPU backend itself")
        return Specialisation(
            target, program, self.failure, self.inputs, Given(answer), self.constexprs, notes
        )


def from_source(source: Any, target: Target, options: Mapping[str, Any]) -> FromText:
    """A kernel that has a signature and no arguments."""
    valid, signature = option_names(target), Signature.of_source(source)
    for name in (name for name in options if name not in valid):
        raise unknown_name("option", name, valid)
    program, failure = program_of(source.fn, target, signature, {**ambient_options(source.fn), **options})
    constexprs = {
        parameter.name: signature.constants[place,]
        for place, parameter in enumerate(program.declared)
        if parameter.is_constexpr and (place,) in signature.constants
    }
    sources = tuple(map(kernels.source_of, kernels.called_by(source.fn, signature.constants.values())))
    return FromText(program, target.name, failure, constexprs=constexprs, sources=sources)
