"""Where two variants part: the first step after which their texts differ."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from explorer.investigations.base import Input, Question, Report, Status, investigation
from explorer.pipeline import Failure, StepResult, Trace
from explorer.render.diffs import DrawableDiff
from explorer.render.markup import Html, adopt_link, joined, paragraph, step_link, tag
from explorer.running import jobs
from explorer.triton_adapter import installs
from explorer.triton_adapter.backends import TRITON_VERSION
from explorer.variants.variant import Variant

FRONTEND = "frontend"


@dataclass(frozen=True)
class Divergence(Report):
    """`step` is an id, or "frontend". If the texts meet again, `lasting` is where they part for good."""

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


@dataclass(frozen=True)
class _Side:
    """One variant at a point: the steps that it has run since the point before, and its text."""

    steps: Sequence[StepResult]
    text: str
    error: Failure | None

    @property
    def culprit(self) -> str | None:
        return self.error.step if self.error else next((step.id for step in self.steps if step.changed), None)


@dataclass(frozen=True)
class _Point:
    ours: _Side
    theirs: _Side
    names: tuple[str, str]

    @property
    def step(self) -> str:
        """A failure comes first, then a step that changed something."""
        sides = sorted((self.ours, self.theirs), key=lambda side: not side.error)
        return next(filter(None, (side.culprit for side in sides)), FRONTEND)

    @functools.cached_property
    def diff(self) -> DrawableDiff:
        sides = zip((self.ours, self.theirs), self.names, strict=True)
        titles = (f"{'before' if side.error else 'after'} {self.step}: {name}" for side, name in sides)
        return DrawableDiff(self.ours.text, self.theirs.text, *titles)

    @property
    def differs(self) -> bool:
        if self.ours.error != self.theirs.error:
            return True
        if self.ours.text == self.theirs.text:
            return False
        return len(self.diff.before) != len(self.diff.after) or bool(self.diff)

    def describe(self) -> str:
        """Such as "at cse#2, which only cuda:90 runs"."""
        if self.step == FRONTEND:
            return "in the frontend's text, before any pass"
        name = self.step.partition("#")[0]
        runs = [any(s.name == name and s.enabled for s in side.steps) for side in (self.ours, self.theirs)]
        only = f", which only {self.names[runs[1]]} runs there" if runs[0] != runs[1] else ""
        return f"at {self.step}{only}"


def _points(ours: Trace, theirs: Trace, names: tuple[str, str]) -> Iterator[_Point]:
    """After each pass that both have, and each run of passes that they do not share, until one fails."""
    traces = ours, theirs
    sides = [_Side((), each.source, None if each.steps else each.error) for each in traces]
    yield _Point(sides[0], sides[1], names)
    for groups in _aligned(ours.steps, theirs.steps):
        if any(side.error for side in sides):
            return
        sides = [_advance(*each) for each in zip(sides, groups, traces, strict=True)]
        if any(side.culprit for side in sides):
            yield _Point(sides[0], sides[1], names)


def _advance(side: _Side, steps: Sequence[StepResult], trace: Trace) -> _Side:
    failed = trace.error and any(step.id == trace.error.step for step in steps)
    text = next((step.text for step in reversed(steps) if step.text), side.text)
    return _Side(steps, text, trace.error if failed else None)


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
    first = next((point for point in points if point.differs), None)
    if first is None:
        return None
    met = next(place for place in range(len(points), -1, -1) if not place or not points[place - 1].differs)
    sentences, lasting = [f"{names[0]} and {names[1]} first differ {first.describe()}."], None
    if met == len(points):
        sentences.append("They meet again, and end with the same text.")
    elif (last := points[met]) is not first:
        sentences.append(f"They meet again, and part for good {last.describe()}.")
        lasting = Divergence(last.step, f"They part for good {last.describe()}.", last.diff)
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
