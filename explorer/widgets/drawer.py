"""The widget's investigations: the one that has been asked for, and the latest report of each."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from explorer.investigations.base import Investigation, Question, Report
from explorer.investigations.registry import INVESTIGATIONS
from explorer.investigations.run.result import RunResult
from explorer.render.markup import Html, paragraph, place_name
from explorer.running.jobs import Progress
from explorer.variants.variant import Variant
from explorer.widgets import messages
from explorer.widgets.view import VariantView

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Drawn:
    """What the drawer shows for one investigation."""

    variant: Variant
    html: Html
    report: Report | None = None  # None if the investigation was refused.
    verdict: messages.VerdictState | None = None
    adopted: tuple[str, Variant] | None = None  # The report's link that was followed last.


class Drawer:
    """Its dictionaries are replaced and never changed, since other threads describe them."""

    def __init__(self) -> None:
        self.task: messages.Investigate | None = None
        self._drawn: dict[str, _Drawn] = {}
        self._stopped: dict[str, str] = {}

    def start(self, task: messages.Investigate) -> None:
        self.task = task
        self._stopped = {name: word for name, word in self._stopped.items() if name != task.tool}

    def stop(self, progress: Progress) -> str | None:
        """Gives up the task, if there is one, and says so."""
        task, self.task = self.task, None
        if not task:
            return None
        investigation = INVESTIGATIONS[task.tool]
        name = investigation.action if investigation.name == "run" else investigation.title
        how_far = f"after {progress.done} of {progress.total}" if progress.total else "before it finished"
        self._stopped = self._stopped | {task.tool: f"{name} was stopped {how_far}."}
        return self._stopped[task.tool]

    def finish_task(self, view: VariantView, pin: Variant | None) -> None:
        if self.task:
            self._investigate(view, INVESTIGATIONS[self.task.tool], self.task.details, pin)
        self.task = None

    def update_automatic(self, view: VariantView) -> None:
        for name, each in INVESTIGATIONS.items():
            if each.automatic and (name not in self._drawn or self._drawn[name].variant is not view.variant):
                self._investigate(view, each, {})

    def _investigate(
        self,
        view: VariantView,
        investigation: Investigation[..., Report],
        typed: Mapping[str, Any],
        pin: Variant | None = None,
    ) -> None:
        name = investigation.name
        is_comparable = pin and pin is not view.variant and pin.name == view.variant.name
        pinned = {each.name: pin for each in investigation.inputs if each.or_pin and is_comparable}
        try:
            self.draw(view, name, investigation(view.variant, **pinned | investigation.read_inputs(typed)))
        except Exception as error:  # The user's `expect` runs here, and may raise anything.
            self._drawn = self._drawn | {name: _Drawn(view.variant, paragraph(explain(error)))}

    def draw(self, view: VariantView, name: str, report: Report) -> None:
        verdict = _verdict_of(report) if isinstance(report, RunResult) else None
        view.attach(name, report)
        self._drawn = self._drawn | {name: _Drawn(view.variant, report.drawer_html(), report, verdict)}

    def adopt(self, tool: str, key: str) -> Variant:
        drawn = self._drawn.get(tool)
        if drawn is None or drawn.report is None:
            raise ValueError("That report is no longer there.")
        variant = drawn.report.adopt(drawn.variant, key)
        self._drawn = self._drawn | {tool: replace(drawn, adopted=(key, variant))}
        return variant

    def verdict(self, variant: Variant) -> messages.VerdictState | None:
        verdicts = (each.verdict for each in self._drawn.values() if each.variant is variant)
        return next(filter(None, verdicts), None)

    def reports(self, variant: Variant) -> dict[str, messages.ReportState]:
        drawn, stopped = self._drawn, self._stopped
        reports: dict[str, messages.ReportState] = {}
        for name in drawn.keys() | stopped.keys():
            each = drawn.get(name)
            key = each.adopted[0] if each and each.adopted and each.adopted[1] is variant else None
            place = each.report.chosen_place if each and each.report is not None else None
            reports[name] = {
                "html": each.html if each else "",
                "stale": bool(each and each.variant is not variant and key is None),
                "place": place_name(*place) if place else None,
                "stopped": stopped.get(name),
                "adopted": key,
            }
        return reports


def _verdict_of(result: RunResult) -> messages.VerdictState:
    reasons = [result.message] if result.cannot_run else list(result.warnings)
    return {"kind": result.kind, "text": result.headline(brief=True), "reasons": reasons}


def tools_for(view: VariantView) -> list[messages.ToolState]:
    """Those that suit the pipeline, in the order of their questions."""
    stages = {None, *(step["stage"] for step in view.steps)}
    return [
        {
            "id": each.name,
            "label": each.title,
            "question": question.value,
            "about": each.summary,
            "action": each.action,
            "fields": [
                {"name": field.name, "control": field.field, "help": field.help}
                for field in each.inputs
                if field.field
            ],
        }
        for question in Question
        for each in INVESTIGATIONS.values()
        if each.question is question and each.needs_stage in stages
    ]


def explain(error: BaseException) -> str:
    """A ValueError is a refusal, worded for the user. Anything else is a bug, ours or in their `expect`."""
    if isinstance(error, ValueError):
        return str(error)
    _log.error("The widget's work failed", exc_info=error)
    return f"{type(error).__name__}: {error}"
