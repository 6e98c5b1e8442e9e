"""The findings of one variant, as text, as HTML and beside the Python."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from explorer.investigations.base import LineNote, Report, Status
from explorer.investigations.explain.finding import Evidence, Finding
from explorer.pipeline import Place
from explorer.pipeline.places import with_cell_lines
from explorer.render.markup import Html, ir_line, joined, paragraph, python_line, tag, with_code


@dataclass(frozen=True)
class Explanation(Report):
    """`findings` has the most costly first. `unchecked` says what was not looked at, and why.

    `checked` names the kinds that were looked for, which depend on the target and the language.
    """

    findings: tuple[Finding, ...]
    unchecked: tuple[str, ...] = ()
    checked: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __len__(self) -> int:
        return len(self.findings)

    def __getitem__(self, index: int) -> Finding:
        return self.findings[index]

    @property
    def status(self) -> Status:
        if any(math.isinf(finding.cost) for finding in self):
            return Status.FAILED
        return Status.UNCHECKED if self.unchecked else Status.OK

    @property
    def chosen_place(self) -> Place | None:
        return next((finding.place for finding in self if finding.place), None)

    @property
    def _closing(self) -> list[str]:
        if self.findings or self.unchecked:
            return list(self.unchecked)
        return [f"No known cause of slowness is in this code. Checked for: {', '.join(self.checked)}."]

    def __str__(self) -> str:
        return with_cell_lines("\n\n".join([*map(str, self), *self._closing]))

    def html(self) -> Html:
        return tag("div.tx-stack", map(_draw, self), map(paragraph, self._closing))

    def line_notes(self) -> Iterable[LineNote]:
        """Room is short beside the Python, so of a line's findings with one cure, only the costliest."""
        shown: dict[tuple[Place, str], Finding] = {}
        for finding in self:
            if finding.place:
                shown.setdefault((finding.place, finding.advice), finding)
        for (place, advice), finding in shown.items():
            yield LineNote(place, "bad", finding.message.replace("`", ""))
            yield LineNote(place, "plain", advice.replace("`", ""))


def _draw(finding: Finding) -> Html:
    return tag(
        "div.tx-finding",
        tag("p", tag("b", finding.kind), finding.place and joined(" at ", python_line(*finding.place))),
        tag("p.tx-message", with_code(finding.message)),
        tag("p.tx-message.tx-advice", with_code(finding.advice)),
        map(_draw_evidence, finding.evidence),
    )


def _draw_evidence(evidence: Evidence) -> Html:
    where = f"after {evidence.step}" if evidence.step else evidence.stage
    link = ir_line(f"{where}, line {evidence.line}", evidence.stage, evidence.line, evidence.step)
    return tag("p.tx-evidence", link, ": ", tag("code", evidence.text, title=evidence.text))
