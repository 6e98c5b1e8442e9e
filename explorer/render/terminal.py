"""Stages, diffs and the pass list as text for a terminal, with or without colour."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from explorer.ir.diff import Diff
from explorer.ir.languages import language_of
from explorer.ir.listing import listing_of
from explorer.pipeline import StepResult, Trace
from explorer.render.highlight import tokens_of

_STYLES = {
    "op": 35, "keyword": 35, "value": 34, "type": 36, "attribute": 33, "number": 33, "string": 32,
    "label": 1, "comment": 2, "+": 32, "-": 31, "@": 36,
}  # fmt: skip
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # A kernel's text must not drive the terminal.


@dataclass(frozen=True)
class Terminal:
    colour: bool

    def styled(self, text: str, style: str) -> str:
        text = _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.colour and style in _STYLES else text

    def text(self, text: str, locations: bool) -> Iterator[str]:
        listing = listing_of(text, locations)
        for row in listing.rows:
            tokens = tokens_of(row, listing.language) if self.colour else [("", row)]
            yield "".join(self.styled(part, kind) for kind, part in tokens)

    def diff(self, diff: Diff) -> Iterator[str]:
        return (self.styled(line, line[:1]) for line in str(diff).split("\n")[:-1])

    def passes(self, trace: Trace) -> Iterator[str]:
        width = max((len(step.id) for step in trace.steps), default=0)
        stage = None
        for step in trace.steps:
            if step.stage != stage:
                yield self.styled(stage := step.stage, "label")
            time = f"{step.seconds * 1000:8.1f} ms" if step.enabled and step.text else ""
            outcome, style = _outcome(step, trace)
            yield f"  {self.styled(step.id.ljust(width), '')}  {self.styled(outcome.rjust(12), style)}{time}"


def _outcome(step: StepResult, trace: Trace) -> tuple[str, str]:
    if trace.error and trace.error.step == step.id:
        return "FAILED", "-"
    if not step.text:
        return "not reached", "comment"
    if not step.changed:
        return "unchanged" if step.enabled else "off", "comment"
    before = trace.before(step.id)
    if language_of(before) != language_of(step.text):
        return f"{len(listing_of(step.text))} lines", ""
    diff = Diff(before, step.text)
    return f"+{diff.added} -{diff.removed}", "+"
