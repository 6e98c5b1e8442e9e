"""Finds the first step that makes a result wrong, in a logarithmic number of runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from explorer.investigations.base import ATOL, RTOL, TIME_LIMIT, Question, Report, Status, investigation
from explorer.investigations.left_out import draw_left_out, passes_left_out, words_on_left_out
from explorer.investigations.run.result import SIGNS, STATUSES, RunResult
from explorer.investigations.run.verdict import check
from explorer.pipeline import Pipeline, Step, Trace, only_step
from explorer.render.diffs import DrawableDiff
from explorer.render.markup import Html, joined, step_link, tag
from explorer.running import compiling, jobs
from explorer.running.specialisation import TIMEOUT
from explorer.variants.variant import Variant

_DOES_NOT_COMPILE = "does not compile"
_WRONG = ("mismatch", "error")


@dataclass(frozen=True)
class Try:
    """One run. `kept` is the last optimisation, edit or inserted pass that it had, or None for none."""

    kept: str | None
    verdict: str
    is_edit: bool = False  # What it kept is the edit after that step.


@dataclass(frozen=True)
class Bisection(Report):
    """`step` is the id of the step to blame, if one is. `before` and `after` are the IR round it."""

    step: str | None
    message: str
    tries: tuple[Try, ...] = ()
    before: str = field(default="", repr=False)
    after: str = field(default="", repr=False)
    verdict: str = "unchecked"  # Of the whole pipeline.
    is_edit: bool = False  # The blame is on the edit after `step`, and not on its pass.
    warnings: tuple[str, ...] = ()  # Reasons to doubt the runs that matched.
    notes: tuple[str, ...] = ()  # The variant's.
    left_out: tuple[str, ...] = ()  # Passes that ran in every try, if it is wrong and none is blamed.

    also_in_json = ("diff",)

    @property
    def status(self) -> Status:
        is_doubtful = self.verdict == "match" and self.warnings
        return Status.UNCHECKED if is_doubtful else STATUSES.get(self.verdict, Status.FAILED)

    @property
    def diff(self) -> DrawableDiff | None:
        return (
            DrawableDiff(self.before, self.after, f"before {self.step}", f"after {self.step}")
            if self.after
            else None
        )

    def __str__(self) -> str:
        return f"{self._words()}\n{words_on_left_out(self.left_out)}".rstrip()

    def _words(self) -> str:
        return "\n".join(
            [self.message, *(each for each in (*self.warnings, *self.notes) if each not in self.message)]
        )

    def terminal_text(self) -> str:
        return f"{self}\n{self.diff or ''}".rstrip()

    def _headline(self) -> object:
        if self.step:
            return [
                "✖ ",
                "The edit after " * self.is_edit,
                step_link(self.step, self.step),
                " makes it wrong",
            ]
        if self.verdict == "match":
            return "It matches, with a warning" if self.warnings else "No step is to blame"
        return (
            "✖ It is wrong, and no step was found to blame" if self.verdict in _WRONG else "Nothing to bisect"
        )

    def html(self) -> Html:
        tries = [
            tag(
                "li",
                f"{SIGNS.get(each.verdict, '–')} ",
                ["up to ", "the edit after " * each.is_edit, step_link(each.kept, each.kept)]
                if each.kept
                else "lowering only",
                f": {each.verdict}",
            )
            for each in self.tries
        ]
        diff = self.diff
        return joined(
            tag(
                "p.tx-headline", self._headline(), data_verdict="mismatch" if self.verdict in _WRONG else None
            ),
            tag("p.tx-message", self._words()),
            draw_left_out(self.left_out),
            len(tries) > 1
            and tag("details", tag("summary.tx-muted", f"{len(tries)} runs"), tag("ol", tries)),
            diff is not None and diff.html(),
        )


@dataclass(frozen=True)
class _Suspect:
    step: Step
    is_edit: bool

    def __str__(self) -> str:
        return f"the edit after {self.step.id}" if self.is_edit else self.step.id


class _Search:
    """Variant k of the pipeline keeps the first k suspects, and every lowering step."""

    def __init__(self, pipeline: Pipeline, attempt: Callable[[Pipeline], tuple[Trace, RunResult]]) -> None:
        self.pipeline, self.attempt = pipeline, attempt
        self.suspects: list[_Suspect] = []
        for step in pipeline.steps:
            if step.enabled and (step.optimisation or step.inserted):
                self.suspects.append(_Suspect(step, is_edit=False))
            if step.edited:
                self.suspects.append(_Suspect(step, is_edit=True))
        self.tried: dict[int, tuple[Trace, RunResult]] = {}

    def verdict(self, kept: int) -> str:
        if kept not in self.tried:
            steps = {step.id: step for step in self.pipeline.steps}
            for suspect in self.suspects[kept:]:
                step = steps[suspect.step.id]
                steps[step.id] = replace(step, edit=None) if suspect.is_edit else replace(step, enabled=False)
            self.tried[kept] = self.attempt(Pipeline(tuple(steps.values())))
        trace, result = self.tried[kept]
        return _DOES_NOT_COMPILE if trace.error else result.verdict

    def conclude(self, step: str | None, message: str, before: str = "", after: str = "") -> Bisection:
        tries = tuple(map(self._try, self.tried))
        warnings = {each: None for _, result in self.tried.values() if result.ok for each in result.warnings}
        verdict = self.verdict(len(self.suspects))
        return Bisection(step, message, tries, before, after, verdict, warnings=tuple(warnings))

    def _try(self, kept: int) -> Try:
        if not kept:
            return Try(None, self.verdict(kept))
        return Try(self.suspects[kept - 1].step.id, self.verdict(kept), self.suspects[kept - 1].is_edit)


@investigation("Bisect", Question.RIGHT, "Find the step", [RTOL, ATOL, TIME_LIMIT])
def bisect(
    variant: Variant, rtol: float | None = None, atol: float | None = None, timeout: float = TIMEOUT
) -> Bisection:
    """Finds the first optimisation, edit or inserted pass that makes the result wrong."""
    specialisation = variant.specialisation
    if specialisation.why_not_runnable:
        return Bisection(None, f"Bisecting needs to run the kernel. {specialisation.why_not_runnable}")

    def attempt(pipeline: Pipeline) -> tuple[Trace, RunResult]:
        trace = specialisation.compile(pipeline)
        return trace, check(specialisation, trace, rtol, atol, timeout, budget=0.0)

    whole = variant.replayed.pipeline
    off = compiling.switched_off(whole, variant.baseline.pipeline)
    return replace(bisect_pipeline(whole, attempt, off), notes=variant.notes)


def bisect_pipeline(
    pipeline: Pipeline, attempt: Callable[[Pipeline], tuple[Trace, RunResult]], off: list[str]
) -> Bisection:
    """`attempt` compiles and runs a pipeline. `off` names the steps that the user has switched off."""
    search = _Search(pipeline, attempt)
    right, wrong = -1, len(search.suspects)
    with jobs.task(wrong.bit_length() + 2) as report:
        report("Bisecting: the whole pipeline", 0)
        verdict = search.verdict(wrong)
        trace, result = search.tried[wrong]
        if trace.error:
            return search.conclude(None, f"There is no result to bisect, because {trace.error}")
        if verdict == "match":
            doubt = "matches, though with a warning" if result.warnings else "matches"
            return search.conclude(None, f"The result {doubt}, so there is no step to find: {result.message}")
        if verdict == "unchecked":
            return search.conclude(None, f"Bisecting needs a reference. {result.message}")

        while untried := [kept for kept in range(right + 1, wrong) if kept not in search.tried]:
            middle = (right + wrong) / 2
            kept = min(untried, key=lambda kept: abs(kept - middle))
            report(f"Bisecting: keeping {kept} of {len(search.suspects)} steps", len(search.tried))
            if (verdict := search.verdict(kept)) != _DOES_NOT_COMPILE:
                # With no reference, a run that ends is right, beside one that crashes.
                right, wrong = (kept, wrong) if verdict in ("match", "unchecked") else (right, kept)
    return _conclusion(search, right, wrong, off)


def _conclusion(search: _Search, right: int, wrong: int, off: list[str]) -> Bisection:
    trace, result = search.tried[wrong]
    if right < 0:
        rest = f" after {search.suspects[wrong - 1]}, and fewer do not compile" if wrong else ""
        others = f", or switching off {', '.join(off)}" if off else ""
        message = (
            f"The result is wrong even with every optimisation off{rest}, so look at the kernel itself, "
        )
        found = search.conclude(None, f"{message}its arguments or the reference{others}. {result.message}")
        return replace(found, left_out=passes_left_out(search.pipeline, trace))

    culprit, doubtful = search.suspects[wrong - 1], search.suspects[right : wrong - 1]
    message = f"The result is right before {culprit}, and wrong with it. {result.message}"
    if search.verdict(right) == "unchecked":
        message = f"The kernel runs before {culprit}, unchecked, and fails with it. {result.message}"
    if doubtful:
        message += (
            f"\nThe fault may instead be in {', '.join(map(str, doubtful))}: those tries did not compile."
        )
    step_id, before = culprit.step.id, trace.before(culprit.step.id)
    if culprit.is_edit:
        before = only_step(search.tried[wrong - 1][0].steps, step_id).text or before
    found = search.conclude(step_id, message, before, only_step(trace.steps, step_id).text)
    return replace(found, is_edit=culprit.is_edit)
