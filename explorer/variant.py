"""The state behind an exploration: an origin, a target, settings and changes. All else follows from those."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from explorer.frontend.launch import Launch, Request
from explorer.frontend.values import behind_addresses
from explorer.origins import FromLaunch, Origin
from explorer.pipeline import Pipeline, Step, StepResult, Trace, only_step, unknown_name
from explorer.pipeline.changes import Change, Edit, Insert, Replayed, SavedPass, as_code, cleaned, quoted
from explorer.running import compiling, launching
from explorer.running.result import RunResult
from explorer.running.subject import GLANCE, Subject
from explorer.targets.base import Target


@dataclass(eq=False)
class Variant:
    """Only the fields that cannot be passed in ever change. They remember what has been worked out."""

    origin: Origin
    subject: Subject
    first_target: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    changes: tuple[Change, ...] = ()
    trace: Trace | None = field(default=None, init=False)
    is_as_saved: bool = field(default=False, init=False)
    _replayed: Replayed | None = field(default=None, init=False)

    @classmethod
    def of(cls, origin: Origin, target: Target) -> Variant:
        return cls(origin, origin.subject(target, {}), target.name)

    @classmethod
    def of_request(cls, request: Request, target: Target, expect: Any = None, strict: bool = True) -> Variant:
        """Unless `strict`, keywords that are options of some other target are let through."""
        origin = FromLaunch(Launch.of(request), expect)
        if strict:
            origin.check_names(target, sorted(request.keywords - set(origin.launch.function.arg_names)))
        variant = cls.of(origin, target)
        if variant.subject.program.casts_addresses and (indirect := behind_addresses(request.values)):
            return cls.of(FromLaunch(Launch.of(request, indirect), expect), target)
        return variant

    @property
    def replayed(self) -> Replayed:
        if self._replayed is None:
            self._replayed = self.subject.baseline.replay(self.changes)
        return self._replayed

    @property
    def pipeline(self) -> Pipeline:
        return self.replayed.pipeline

    @property
    def notes(self) -> tuple[str, ...]:
        return self.subject.notes + (self.replayed.notes if self.changes and not self.subject.failure else ())

    def compile(self, on_step: Callable[[StepResult], None] | None = None) -> Trace:
        if self.trace is None:
            self.trace = self.subject.compile(self.pipeline, on_step)
        elif on_step:
            for step in self.trace.steps:
                on_step(step)
                if self.trace.error and step.id == self.trace.error.step:
                    break
        return self.trace

    def compile_through(self, is_wanted: Callable[[Any], bool]) -> Trace:
        """A trace that goes at least as far as the last step wanted."""
        if self.trace:
            return self.trace
        steps = self.pipeline.steps
        end = max((place for place, step in enumerate(steps, 1) if is_wanted(step)), default=0)
        return self.subject.compile(Pipeline(steps[:end]))

    def step(self, selector: str) -> Step:
        if self.subject.failure:
            raise ValueError(f"There are no passes, because the {self.subject.failure}")
        return self.pipeline.one(selector)

    def through(self, selector: str) -> tuple[Trace, StepResult]:
        known = self.trace.steps if self.trace else ()
        step_id = (only_step(known, selector) if known else self.step(selector)).id
        trace = self.compile_through(lambda step: step.id == step_id)
        return trace, only_step(trace.steps, step_id)

    def changed(self, *new: Change) -> Variant:
        if self.subject.failure:
            raise ValueError(f"There are no passes to change, because the {self.subject.failure}")
        changes = self.changes
        for change in new:
            changes = self.subject.baseline.extended(changes, change)
        return replace(self, changes=changes)._refusing_lost_python()

    def edited(self, selector: str, text: str | None) -> Variant:
        step = self.step(selector)
        if text is not None:
            return self.changed(Edit(step.id, cleaned(text), self.subject.baseline.digest(step.stage)))
        changes = self.changes
        for place in reversed(range(len(changes))):  # By effect, since the step's id may have moved on.
            rest = (*changes[:place], *changes[place + 1 :])
            if isinstance(changes[place], Edit) and self._edit_on(step.id, rest) != self._edit_on(
                step.id, changes
            ):
                changes = rest
        return replace(self, changes=changes)._refusing_lost_python()

    def _edit_on(self, step_id: str, changes: tuple[Change, ...]) -> str | None:
        return self.subject.baseline.replay(changes).pipeline.one(step_id).edit

    def reset(self) -> Variant:
        return replace(self, changes=())

    def with_settings(self, new: Mapping[str, Any]) -> Variant:
        self.origin.check_names(self.subject.target, list(new))
        return self._respecialised(self.subject.target, {**self.settings, **new})

    def with_target(self, target: Target) -> Variant:
        if target.name == self.subject.target.name:
            return self
        return self._respecialised(target, self.settings)

    def _respecialised(self, target: Target, settings: Mapping[str, Any]) -> Variant:
        subject = self.origin.subject(target, settings)
        return replace(self, subject=subject, settings=settings)._refusing_lost_python()

    def _refusing_lost_python(self) -> Variant:
        """A saved file holds what a Python pass made of one text. Any other text would need the function."""
        if any(isinstance(change, Insert) and isinstance(change.what, SavedPass) for change in self.changes):
            lost = {
                step.id for step in self.pipeline.steps if isinstance(step.action, SavedPass) and step.enabled
            }
            error = self.compile_through(lambda step: step.id in lost).error
            if error and error.step in lost:
                raise ValueError(error.message.partition("\n")[0])
        return self

    def run(
        self, rtol: float | None, atol: float | None, timeout: float, budget: float = GLANCE
    ) -> RunResult:
        result = self.subject.run(self.compile(), rtol, atol, timeout, budget)
        if self.compile().error or self.subject.why_not_runnable:
            return result
        hints = [self.locate_stray(timeout)] if result.strayed else []
        hints += [step.warning for step in self.pipeline.steps if not step.enabled and self.changes]
        if result.verdict in ("match", "unchecked"):
            hints += self.replayed.notes
        else:
            hints += [
                *self.notes,
                compiling.advice(self.pipeline, self.subject.baseline.pipeline, compiled=True),
            ]
        if self.is_as_saved and result.verdict == "error":
            hints.append(
                "This is the code as it was saved. with_options() compiles it afresh for this machine."
            )
        return replace(result, message="\n".join(filter(None, [result.message, *hints])))

    def locate_stray(self, timeout: float) -> str:
        """Guards know only the address. The same launch with `debug=True` knows the Python line."""
        subject = self.subject
        if not subject.target.shares_host_memory or subject.program.options.get("debug") or self.changes:
            return ""
        checked = self.origin.subject(subject.target, {**self.settings, "debug": True})
        trace = checked.compile(checked.baseline.pipeline)
        if trace.error or not checked.inputs:
            return ""
        launched = launching.launch(checked.target, checked.program, trace, checked.inputs, min(timeout, 5))
        return f"With debug=True: {launched.error}" if launched.error and launched.reported else ""

    @property
    def calls(self) -> list[str]:
        """The calls that lead here from the exploration as it began."""
        return self._calls(brief=False)

    @property
    def summary(self) -> str:
        return self.subject.target.name + "".join(
            call for call in self._calls(brief=True) if "with_target" not in call
        )

    def _calls(self, brief: bool) -> list[str]:
        subject, calls = self.subject, []
        if subject.target.name != self.first_target:
            calls.append(f".with_target({quoted(subject.target.name)})")
        in_use = {*subject.constexprs, *subject.program.options}
        if settings := [
            f"{name}={_literal(value)}" for name, value in self.settings.items() if name in in_use
        ]:
            calls.append(f".with_options({', '.join(settings)})")
        changes = self.changes if brief or not self.changes else self.replayed.applied
        return calls + [as_code(change, brief) for change in changes]

    @property
    def label(self) -> str:
        program, inputs = self.subject.program, self.subject.inputs
        grid = list(inputs.grid) if inputs else []
        while len(grid) > 1 and grid[-1] == 1:
            grid.pop()
        parts = [
            f"{p.name}={p.constant}" if p.constant is not None else f"{p.name}: {p.type}"
            for p in program.declared
        ]
        return f"{program.name}{grid or ''}({', '.join(parts)})" if parts else program.name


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
            raise KeyError(
                f"{stage} was not reached: {error}" if error else str(unknown_name("stage", stage, self))
            )
        return trace.stages[stage]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variant.compile().stages)

    def __len__(self) -> int:
        return len(self._variant.compile().stages)

    def __repr__(self) -> str:
        return f"<stages {', '.join(self)}>"
