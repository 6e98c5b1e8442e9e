"""The state behind an exploration: an origin, a target, settings and changes. All else follows from those."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

from explorer import targets
from explorer.errors import NotAvailable
from explorer.frontend.launch import Launch
from explorer.frontend.program import Program
from explorer.frontend.values import behind_addresses
from explorer.ir.source_map import kernel_places
from explorer.pipeline import Pipeline, Step, StepResult, Trace, only_step, selector_of, unknown_name
from explorer.pipeline.changes import (
    Baseline,
    Change,
    Edit,
    Insert,
    Move,
    PythonPass,
    Replayed,
    SavedPass,
    Switch,
    change_as_code,
    clean_text,
    quoted,
)
from explorer.running import tritons
from explorer.running.references import Expect, fits
from explorer.running.specialisation import Specialisation
from explorer.targets import resuming
from explorer.targets.base import Option, Target
from explorer.triton_adapter import installs
from explorer.triton_adapter.calls import KernelCall
from explorer.triton_adapter.installs import Install
from explorer.triton_adapter.knobs import forbids_fp_fusion, not_followed
from explorer.variants.compiler import Compiler, find_triton, note_on_saved, notes_on_compiled
from explorer.variants.frontends import non_default, option_names, options_of
from explorer.variants.origins import FromLaunch, FromText, Origin
from explorer.variants.overrides import read_override, with_override
from explorer.variants.written import Written


@dataclass(eq=False)
class Variant:
    """Immutable, except for the cached trace and the latest report of each investigation."""

    origin: Origin
    specialisation: Specialisation
    first_target: str
    first_compiler: Compiler
    settings: Mapping[str, Any] = field(default_factory=dict)
    changes: tuple[Change, ...] = ()
    triton: Install | None = None  # None is the one that this process has imported.
    first_triton: Install | None = None
    given_options: Mapping[str, Any] = field(default_factory=dict)  # Those that it had under other Tritons.
    reduced_from: Variant | None = None  # What `reduce` made its origin of.
    trace: Trace | None = field(default=None, init=False)
    reports: dict[str, Any] = field(default_factory=dict, init=False)
    saved_notes: tuple[str, ...] | None = field(default=None, init=False)  # With a trace from a file.
    saved_for: tuple[str, str] | None = field(default=None, init=False)  # A file's Triton and architecture.
    _replayed: Replayed | None = field(default=None, init=False)

    @classmethod
    def of(cls, origin: Origin, target: Target) -> Variant:
        """Its Triton is the chosen one."""
        triton = tritons.chosen()
        specialisation, compiler = _specialise(origin, target, {}, triton), Compiler.present(triton)
        return cls(origin, specialisation, target.name, compiler, triton=triton, first_triton=triton)

    @classmethod
    def of_call(cls, call: KernelCall, target: Target, expect: Any = None, strict: bool = True) -> Variant:
        """Unless `strict`, keywords that are options of some other target are let through."""
        origin = FromLaunch(Launch.of(call), expect)
        if strict:
            origin.check_names(target, sorted(call.keywords - set(origin.launch.function.arg_names)))
        variant = cls.of(origin, target)
        if variant.specialisation.program.casts_addresses and (indirect := behind_addresses(call.values)):
            return cls.of(FromLaunch(Launch.of(call, indirect), expect), target)
        return variant

    @property
    def target(self) -> Target:
        return self.specialisation.target

    @property
    def program(self) -> Program:
        return self.specialisation.program

    @property
    def name(self) -> str:
        return self.program.name

    @property
    def target_names(self) -> list[str]:
        """The targets worth offering, this one included."""
        return list(dict.fromkeys([*targets.names(), self.target.name]))

    @property
    def options(self) -> tuple[Option, ...]:
        with self.in_its_triton():
            return options_of(self.target)

    @property
    def option_values(self) -> dict[str, Any]:
        return {each.name: self.program.options.get(each.name, each.default) for each in self.options}

    def in_its_triton(self) -> AbstractContextManager[None]:
        """In this block, `ask` goes to the Triton that can read this variant's texts."""
        return tritons.using(self.triton)

    @property
    def triton_name(self) -> str | None:
        """Such as "Triton 3.6.0", for texts that this process's own Triton did not make."""
        version, own = self.compiler.triton, Compiler.present().triton
        if version != own:
            return f"Triton {version}"
        return f"Triton {version} in {self.triton.folder}" if self.triton else None

    @property
    def made_for(self) -> tuple[str, str]:
        """The Triton and the architecture that its changes were chosen for."""
        return self.saved_for or (self.compiler.triton, self.target.architecture)

    @property
    def written(self) -> Written:
        return self.origin.written_with(self.settings)

    @property
    def is_as_saved(self) -> bool:
        return self.saved_notes is not None

    @property
    def compiler(self) -> Compiler:
        """What makes its trace."""
        return self.first_compiler if self.is_as_saved else Compiler.of(self.triton, self.program.knobs)

    @property
    def baseline(self) -> Baseline:
        """The pipeline before any change, with the step for `ir_override` if there is one."""
        baseline, override = self.specialisation.baseline, self.program.override
        overridden = with_override(baseline.pipeline, override) if override else None
        return replace(baseline, pipeline=overridden) if overridden else baseline

    @property
    def replayed(self) -> Replayed:
        if self._replayed is None:
            self._replayed = self.baseline.replay(self.changes)
        return self._replayed

    @property
    def pipeline(self) -> Pipeline:
        """The steps behind its trace. What a change would compile is `replayed.pipeline`."""
        pipeline = self.replayed.pipeline
        return _as_saved(pipeline, self.trace) if self.trace and self.is_as_saved else pipeline

    @property
    def notes(self) -> tuple[str, ...]:
        if self.saved_notes is not None:
            return (*self.saved_notes, *note_on_saved(self.compiler, self.triton))
        return (*self.lasting_notes, *notes_on_compiled(self.first_compiler, self.compiler))

    @property
    def lasting_notes(self) -> tuple[str, ...]:
        """The notes that hold in any process, and so are saved."""
        if self.saved_notes is not None:
            return self.saved_notes
        notes = [*self.specialisation.notes, *not_followed(self.compiler.knobs), *self._notes_on_triton()]
        override = self.program.override
        if self.specialisation.failure:
            return tuple(notes)
        if self.program.passes:
            notes += resuming.differences(self.specialisation.baseline.pipeline)
        if override and not with_override(self.specialisation.baseline.pipeline, override):
            notes.append(f"ir_override has no effect: {self.target.name} has no stage for {override.path}.")
        return (*notes, *(self.replayed.notes if self.changes else ()))

    def _notes_on_triton(self) -> list[str]:
        if not (self.triton or self.given_options):
            return []
        with self.in_its_triton():
            names = option_names(self.target)
        lost = [name for name in self.given_options if name not in names]
        return installs.notes_on(self.triton) + [
            f"{name} is left out: Triton {self.compiler.triton} has no such option for {self.target.name}."
            for name in lost
        ]

    def compile(self, on_step: Callable[[StepResult], None] | None = None) -> Trace:
        if self.trace is None:
            self.trace = self.specialisation.compile(self.pipeline, on_step)
        elif on_step:
            for step in self.trace.steps:  # A file may hold texts beyond one that cannot be parsed.
                if step.text or not self.trace.error or step.id == self.trace.error.step:
                    on_step(step)
        return self.trace

    def compile_through(self, is_wanted: Callable[[Any], bool]) -> Trace:
        """A trace that goes at least as far as the last step wanted."""
        if self.trace:
            return self.trace
        steps = self.pipeline.steps
        end = max((place for place, step in enumerate(steps, 1) if is_wanted(step)), default=0)
        return self.specialisation.compile(Pipeline(steps[:end]))

    def step(self, selector: str) -> Step:
        if self.specialisation.failure:
            raise ValueError(f"There are no passes, because the {self.specialisation.failure}")
        return self.pipeline.one(selector)

    def through(self, selector: str) -> tuple[Trace, StepResult]:
        known = self.trace.steps if self.trace else ()
        step_id = (only_step(known, selector) if known else self.step(selector)).id
        trace = self.compile_through(lambda step: step.id == step_id)
        return trace, only_step(trace.steps, step_id)

    def ttgir(self, step: str | None = None) -> str:
        """The TTGIR after a step, or at the end of that stage."""
        if step:
            return self.through(step)[1].text
        if "ttgir" not in Stages(self):
            raise ValueError(str(self.compile().error or self.why_no("TTGIR")))
        return Stages(self)["ttgir"]

    def why_no(self, part: str) -> str:
        """For a part of a GPU's pipeline that is missing, though no step failed."""
        if self.target.shares_host_memory:
            return f'{self.target.name} has no {part}. Use with_target("cuda").'
        if self.is_as_saved:
            return f"The file's own texts have no {part}. with_options() compiles them afresh."
        return f"This pipeline, from {self.program.stage}, has no {part}."

    def lines(self, stage: str) -> list[int | None]:
        try:
            text = Stages(self)[stage]
        except KeyError as error:
            raise ValueError(*error.args) from None
        return [place.line if place else None for place in kernel_places(text, self.program.text)]

    def changed(self, *new: Change) -> Variant:
        if self.specialisation.failure:
            raise ValueError(f"There are no passes to change, because the {self.specialisation.failure}")
        changes = self.changes
        for change in new:
            changes = self.baseline.extended(changes, change)
        return replace(self, changes=changes)._check_saved_passes()

    def edited(self, selector: str, text: str | None) -> Variant:
        step = self.step(selector)
        if self.is_as_saved and step.id not in {each.id for each in self.replayed.pipeline.steps}:
            raise ValueError(f"No pass here makes the text of {step.id}. Edit the file, and open it again.")
        if text is not None:
            return self.changed(
                Edit(step.id, clean_text(text), self.specialisation.baseline.digest(step.stage))
            )
        set_aside = [
            old for old in self.changes if isinstance(old, Edit) and old not in self.replayed.applied
        ]
        changes = tuple(old for old in self.changes if old not in set_aside or old.step != step.id)
        for place in reversed(range(len(changes))):  # By effect, since the step's id may have moved on.
            rest = (*changes[:place], *changes[place + 1 :])
            if isinstance(changes[place], Edit) and self._edit_on(step.id, rest) != self._edit_on(
                step.id, changes
            ):
                changes = rest
        return replace(self, changes=changes)._check_saved_passes()

    def _edit_on(self, step_id: str, changes: tuple[Change, ...]) -> str | None:
        return self.baseline.replay(changes).pipeline.one(step_id).edit

    def switched(self, steps: Iterable[str], enabled: bool) -> Variant:
        return self.changed(*(Switch(selector_of(step), enabled) for step in steps))

    def with_pass(self, pass_: str | Callable[[str], str], after: str) -> Variant:
        if not isinstance(pass_, str) and not callable(pass_):
            raise ValueError(f"A pass is a pipeline string or a function, not {type(pass_).__name__}.")
        what = pass_ if isinstance(pass_, str) else PythonPass(pass_)
        anchor = self.step(after)
        try:
            return self.changed(Insert(what, anchor.id))
        except ValueError:
            homes = [step.stage for step in self.baseline.pipeline.steps if step.name == what]
            if len(set(homes)) != 1 or anchor.stage in homes:  # Else the target's own reason is truer.
                raise
            raise ValueError(
                f"{what} works on the {homes[0]} stage, and {anchor.id} is in {anchor.stage}. "
                f"Insert it after a step of {homes[0]}."
            ) from None

    def moved(self, step: str, after: str) -> Variant:
        return self.changed(Move(self.step(step).id, self.step(after).id))

    def expecting(self, expect: Expect) -> Variant | None:
        """The same launch, checked against `expect`. None if that does not fit it."""
        inputs = self.specialisation.inputs
        if not (isinstance(self.origin, FromLaunch) and inputs):
            return None
        if not fits(expect, self.origin.launch.snapshot.values, inputs.arrays):
            return None
        origin = FromLaunch(self.origin.launch, expect)
        specialisation = _specialise(origin, self.target, self.settings, self.triton)
        return replace(self, origin=origin, specialisation=specialisation)

    def reduced_to(self, text: str, writer: Step | None, notes: tuple[str, ...]) -> Variant:
        """With a smaller text in place of what `writer` gave, or else of the program's. Nothing can run."""
        if writer:
            small = self.edited(writer.id, text)
        else:
            program = replace(self.program, text=text, parameters=(), declared=())
            origin = FromText(program, self.target.name, sources=self.origin.sources)
            with self.in_its_triton():
                start = Variant.of(origin, self.target)
            small = replace(
                start,
                specialisation=replace(start.specialisation, program=program),  # With the knobs that it had.
                first_compiler=Compiler.of(self.triton, program.knobs),
                changes=self._changes_for_any_text,
                reduced_from=replace(self),
            )
        return replace(small, specialisation=replace(small.specialisation, notes=notes)) if notes else small

    @property
    def _changes_for_any_text(self) -> tuple[Change, ...]:
        return tuple(change for change in self.replayed.applied if not isinstance(change, Edit))

    def reset(self) -> Variant:
        return replace(self, changes=())

    def with_settings(self, new: Mapping[str, Any]) -> Variant:
        with self.in_its_triton():
            self.origin.check_names(self.target, list(new))
        return self._respecialise(self.target, {**self.settings, **new})

    def with_target(self, target: Target) -> Variant:
        if target.name == self.target.name:
            return self
        return self._respecialise(target, self.settings)

    def with_triton(self, folder_or_version: str | os.PathLike[str]) -> Variant:
        triton = find_triton(folder_or_version)
        first = replace(self.first_compiler, triton=Compiler.present(triton).triton)  # This is no surprise.
        moved = replace(self, triton=triton, first_compiler=first)
        with self.in_its_triton():
            given = {**self.given_options, **non_default(self.target, self.program.options)}
        return replace(moved, given_options=given)._respecialise(self.target, self.settings)

    def _respecialise(self, target: Target, settings: Mapping[str, Any]) -> Variant:
        specialisation = _specialise(self.origin, target, settings, self.triton)
        return replace(self, specialisation=specialisation, settings=settings)._check_saved_passes()

    def _check_saved_passes(self) -> Variant:
        """Refuses a change that gives a saved Python pass new input, since the file lacks the function."""
        if any(isinstance(change, Insert) and isinstance(change.what, SavedPass) for change in self.changes):
            lost = {
                step.id: step.action
                for step in self.pipeline.steps
                if isinstance(step.action, SavedPass) and step.enabled
            }
            error = self.compile_through(lambda step: step.id in lost).error
            if error and error.step in lost:
                raise ValueError(lost[error.step].refusal)
        return self

    def as_code(self, name: str = "ex") -> str:
        """Python that rebuilds this variant, where `name` is the exploration that it began as."""
        calls = self._calls(brief=False)
        line = name + "".join(calls)
        return line if len(line) <= 100 else "(\n    " + "\n    ".join([name, *calls]) + "\n)"

    @property
    def summary(self) -> str:
        return self.described(self.triton_name)

    def described(self, triton_name: str | None) -> str:
        calls = (
            call for call in self._calls(brief=True) if not call.startswith((".with_target", ".with_triton"))
        )
        return self.target.name + "".join(calls) + (f" ({triton_name})" if triton_name else "")

    def summaries(self, other: Variant) -> tuple[str, str]:
        """Its own and the other's, for the head of a diff. If their Tritons differ, both are named."""
        if self.triton_name == other.triton_name:
            return self.summary, other.summary
        ours, theirs = (each.triton_name or f"Triton {each.compiler.triton}" for each in (self, other))
        return self.described(ours), other.described(theirs)

    def _calls(self, brief: bool) -> list[str]:
        specialisation, calls = self.specialisation, []
        changes = self.changes if brief or not self.changes else self.replayed.applied
        if whole := self.reduced_from:
            calls, inherited = [*whole._calls(brief), ".reduce()"], whole._changes_for_any_text
            is_kept = changes[: len(inherited)] == inherited
            calls, changes = (
                (calls, changes[len(inherited) :]) if is_kept else ([*calls, ".reset()"], changes)
            )
        if self.triton != self.first_triton:
            calls.append(
                f".with_triton({quoted(self.triton.given if self.triton else self.compiler.triton)})"
            )
        if specialisation.target.name != self.first_target:
            calls.append(f".with_target({quoted(specialisation.target.name)})")
        in_use = {*specialisation.constexprs, *specialisation.program.options}
        if settings := [
            f"{name}={_literal(value)}" for name, value in self.settings.items() if name in in_use
        ]:
            calls.append(f".with_options({', '.join(settings)})")
        return calls + [change_as_code(change, brief) for change in changes]

    @property
    def label(self) -> str:
        program, inputs = self.program, self.specialisation.inputs
        grid = list(inputs.grid) if inputs else []
        while len(grid) > 1 and grid[-1] == 1:
            grid.pop()
        parts = [
            f"{p.name}={p.constant}" if p.constant is not None else f"{p.name}: {p.type}"
            for p in program.declared
        ]
        return f"{program.name}{grid or ''}({', '.join(parts)})" if parts else program.title or program.name


def _specialise(
    origin: Origin, target: Target, settings: Mapping[str, Any], triton: Install | None
) -> Specialisation:
    """Compiling is lazy, so the program takes with it what a launch would read now: knobs, and a file."""
    with tritons.using(triton):
        specialisation, knobs = origin.specialise(target, settings), tritons.chosen_knobs()
    options, override = dict(specialisation.program.options), specialisation.program.override
    if forbids_fp_fusion(options.get("enable_fp_fusion")) and "enable_fp_fusion" in option_names(target):
        options["enable_fp_fusion"] = False
    if not (path := options.get("ir_override")):
        override = None
    elif not override or "ir_override" in settings:  # A saved program has its file's text already.
        override = read_override(path)
    program = replace(specialisation.program, options=options, knobs=knobs, override=override)
    return replace(specialisation, program=program)


def _as_saved(pipeline: Pipeline, trace: Trace) -> Pipeline:
    """Another release may have had other steps, and of those the file has only the texts."""
    known = {step.id: step for step in pipeline.steps}

    def step_of(saved: StepResult) -> Step:
        action = SavedPass(saved.name, trace.before(saved.id), saved.text)
        step = known.get(saved.id) or Step(
            saved.name, saved.stage, action, required=saved.required, id=saved.id
        )
        edit = step.edit or saved.text if saved.edited else None
        return replace(step, stage=saved.stage, enabled=saved.enabled, inserted=saved.inserted, edit=edit)

    return Pipeline(tuple(map(step_of, trace.steps)))


def _literal(value: Any) -> str:
    text = quoted(value)
    return (
        text.replace("triton.language.", "tl.")
        if text.startswith("triton.")
        else getattr(value, "__name__", text)
    )


class Stages(Mapping[str, str]):
    """The last text of each stage. Looking one up compiles only as far as that."""

    def __init__(self, variant: Variant) -> None:
        self._variant = variant

    def __getitem__(self, stage: str) -> str:
        trace = self._variant.compile_through(lambda step: step.stage == stage)
        if stage not in trace.stages:
            error = self._variant.compile().error
            raise NotAvailable(
                f"{stage} was not reached: {error}" if error else str(unknown_name("stage", stage, self))
            )
        return trace.stages[stage]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variant.compile().stages)

    def __len__(self) -> int:
        return len(self._variant.compile().stages)

    def __repr__(self) -> str:
        return f"<stages {', '.join(self)}>"
