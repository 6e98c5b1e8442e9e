"""Where two variants part: the first step after which their texts differ."""

from __future__ import annotations

import difflib
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from explorer.investigations.base import Input, Question, Report, Status, investigation
from explorer.ir.diff import Diff
from explorer.pipeline import Failure, StepResult, Trace
from explorer.render.diffs import DrawableDiff
from explorer.render.markup import Html, adopt_link, joined, paragraph, step_link, tag
from explorer.running import jobs
from explorer.triton_adapter import installs
from explorer.triton_adapter.backends import TRITON_VERSION
from explorer.variants.variant import Variant

FRONTEND = "frontend"
# module attributes {"ttg.num-warps" = 4 : i32} {
_MODULE = re.compile(r"^module attributes .*\{$", re.MULTILINE)


@dataclass(frozen=True)
class Divergence(Report):
    """`step` is an id, or "frontend". `lasting` is where the operations part for good, if that is later."""

    step: str
    message: str
    diff: DrawableDiff
    lasting: Divergence | None = None

    def __str__(self) -> str:
        return self.message

    def terminal_text(self) -> str:
        return f"{self}\n{(self.lasting or self).diff}".rstrip()

    def html(self) -> Html:
        parts = [self, self.lasting] if self.lasting else [self]
        diffs = (
            tag(
                "details",
                tag("summary", "After ", step_link(part.step, part.step)),
                part.diff.html(),
                open="" if part is parts[-1] else None,
            )
            for part in parts
            if part.diff
        )
        return joined(paragraph(self.message), diffs)


def _differ(ours: str, theirs: str, in_operations: bool) -> bool:
    if in_operations:
        ours, theirs = (_MODULE.sub("module {", text) for text in (ours, theirs))
    diff = Diff(ours, theirs)
    return ours != theirs and (len(diff.before) != len(diff.after) or bool(diff))


@dataclass(frozen=True)
class _Side:
    """One variant at a point: the steps that it has run since the point before, and its text `after` one."""

    trace: Trace
    steps: Sequence[StepResult]
    text: str
    after: str
    error: Failure | None

    def advance(self, steps: Sequence[StepResult]) -> _Side:
        error = self.trace.error
        failed = error and any(step.id == error.step for step in steps)
        *_, (text, after) = (self.text, self.after), *((step.text, step.id) for step in steps if step.text)
        return _Side(self.trace, steps, text, after, error if failed else None)

    def suspects(self) -> Iterator[tuple[int, str]]:
        """Each with its rank: a failure, then a step that changed operations, then any other change."""
        if self.error:
            yield 0, self.error.step
        for step in (step for step in self.steps if step.changed):
            yield 1 if _differ(self.trace.before(step.id), step.text, in_operations=True) else 2, step.id


@dataclass(frozen=True)
class _Point:
    ours: _Side
    theirs: _Side
    names: tuple[str, str]

    @functools.cached_property
    def step(self) -> str:
        suspects = [*self.ours.suspects(), *self.theirs.suspects()]
        return min(suspects, key=lambda suspect: suspect[0])[1] if suspects else FRONTEND

    @property
    def diff(self) -> DrawableDiff:
        sides = zip((self.ours, self.theirs), self.names, strict=True)
        titles = (f"after {side.after}: {name}" for side, name in sides)
        return DrawableDiff(self.ours.text, self.theirs.text, *titles)

    def differs(self, in_operations: bool = False) -> bool:
        return self.ours.error != self.theirs.error or _differ(
            self.ours.text, self.theirs.text, in_operations
        )

    def describe(self) -> str:
        """Such as "at cse#2, which only cuda:90 runs"."""
        if self.step == FRONTEND:
            return "in the frontend's text, before any pass"
        sides = self.ours, self.theirs
        names = {step.name for side in sides for step in side.steps if step.id == self.step}
        runs = [any(step.name in names and step.enabled for step in side.steps) for side in sides]
        only = f", which only {self.names[runs[1]]} runs there" if runs[0] != runs[1] else ""
        return f"at {self.step}{only}"


def _points(ours: Trace, theirs: Trace, names: tuple[str, str]) -> Iterator[_Point]:
    """After each pass that both have, and each run of passes that they do not share, until one fails."""
    left, right = (
        _Side(each, (), each.source, FRONTEND, None if each.steps else each.error) for each in (ours, theirs)
    )
    yield _Point(left, right, names)
    for own, others in _aligned(ours.steps, theirs.steps):
        if left.error or right.error:
            return
        left, right = left.advance(own), right.advance(others)
        if left.error or right.error or any(step.changed for step in (*own, *others)):
            yield _Point(left, right, names)


def _aligned(
    ours: Sequence[StepResult], theirs: Sequence[StepResult]
) -> Iterator[tuple[Sequence[StepResult], Sequence[StepResult]]]:
    """By name and not by id: one more cse in a release renumbers all the later ones."""
    left, right = ([(step.stage, step.name, step.inserted) for step in steps] for steps in (ours, theirs))
    matcher = difflib.SequenceMatcher(None, left, right, autojunk=False)
    for kind, start, stop, low, high in matcher.get_opcodes():
        if kind == "equal":
            yield from (([a], [b]) for a, b in zip(ours[start:stop], theirs[low:high], strict=True))
        else:
            yield ours[start:stop], theirs[low:high]


def divergence(variant: Variant, other: Variant) -> Divergence | None:
    """As in a diff, locations and the numbering of values do not count."""
    names, traces = variant.summaries(other), (variant.compile(), other.compile())
    points = list(_points(*traces, names))
    first = next((point for point in points if point.differs()), None)
    if first is None:
        return None
    # Releases set the module's attributes in different passes, which would hide where the code parts.
    apart = list(takewhile(lambda point: point.differs(in_operations=True), reversed(points)))
    sentences, lasting = [f"{names[0]} and {names[1]} first differ {first.describe()}."], None
    if not apart:
        sentences.append("They end with the same operations.")
    elif (last := apart[-1]) is not first:
        sentences.append(f"Their operations part for good later, {last.describe()}.")
        lasting = Divergence(last.step, sentences[-1], last.diff)
    if any(trace.error for trace in traces):
        sentences += [
            f"\nWith {name}, {trace.error}" if trace.error else f"\nWith {name}, it compiles."
            for name, trace in zip(names, traces, strict=True)
        ]
    return Divergence(first.step, " ".join(sentences).replace(" \n", "\n"), first.diff, lasting)


@dataclass(frozen=True)
class Comparison(Report):
    """A variant beside itself under the `other` Triton. With no `divergence`, every text is the same."""

    triton: str
    other: str
    divergence: Divergence | None
    compared: Variant = field(repr=False)

    @property
    def status(self) -> Status:
        return Status.FAILED if self.compared.compile().error else Status.OK

    def __str__(self) -> str:
        error = self.compared.compile().error
        same = f"Triton {self.triton} and Triton {self.other} give the same text after every step"
        found = self.divergence or (f"{same}, until in both {error}" if error else f"{same}.")
        return "\n".join([str(found), *self.compared.notes])

    def terminal_text(self) -> str:
        return (
            f"{self}\n{(self.divergence.lasting or self.divergence).diff}".rstrip()
            if self.divergence
            else str(self)
        )

    def html(self) -> Html:
        shown = (
            [self.divergence.html(), map(paragraph, self.compared.notes)]
            if self.divergence
            else paragraph(str(self))
        )
        return joined(tag("p", adopt_link(f"Show it with Triton {self.other}", "other")), shown)

    def adopt(self, variant: Variant, key: str) -> Variant:
        return self.compared


@investigation(
    "Another Triton",
    Question.COMPILER,
    "Compare",
    [Input("other", "the other Triton: a version such as 3.6, or its folder", field="text")],
)
def diverges(variant: Variant, other: str = "") -> Comparison:
    """Compiles the same launch with another Triton, and finds the first pass at which the two part."""
    compared = variant.with_triton(other.strip() or _obvious_other(variant))
    if compared.triton == variant.triton and not variant.is_as_saved:
        raise ValueError(f"This is compiled with Triton {variant.compiler.triton} already. Name another.")
    with jobs.task(2) as report:
        for done, each in enumerate((variant, compared)):
            report(f"Compiling with Triton {each.compiler.triton}", done)
            each.compile()
    return Comparison(
        variant.compiler.triton, compared.compiler.triton, divergence(variant, compared), compared
    )


def _obvious_other(variant: Variant) -> str:
    """This process's own if the variant has another, or else the newest other that is installed."""
    if variant.triton_name:
        return TRITON_VERSION
    if others := [each.version for each in installs.known() if each.version != variant.compiler.triton]:
        return others[-1]
    own = installs.release_of(variant.compiler.triton)[:2]
    return "{}.{}".format(*(installs.NEWEST if own == installs.OLDEST else installs.OLDEST))
