"""All that one explorer shows, and what each click does to it. Knows nothing of ipywidgets."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from explorer import targets
from explorer.investigations.base import Investigation, Report, typed_value
from explorer.investigations.registry import INVESTIGATIONS
from explorer.investigations.run.result import RunResult
from explorer.render.documents import Documents, diff_of
from explorer.render.markup import Html, paragraph
from explorer.running.jobs import Progress, stop_if_cancelled, task
from explorer.variants.variant import Variant
from explorer.widgets import messages
from explorer.widgets.background import Background
from explorer.widgets.view import VariantView

_PUBLISH_EVERY = 0.1  # Seconds, while work goes on.
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Drawn:
    """What the drawer shows for one investigation."""

    variant: Variant
    html: Html
    verdict: messages.VerdictState | None = None


def _ignore(_: Any) -> None:
    pass


class Workbench:
    """`on_state` hears each new description of it, and `on_variant` each new variant."""

    def __init__(
        self,
        launches: Sequence[Variant],
        notes: Sequence[str] = (),
        on_state: Callable[[messages.State], None] = _ignore,
        on_variant: Callable[[Variant], None] = _ignore,
    ) -> None:
        self.documents = Documents()
        self.view = VariantView(launches[0], self.documents)
        self._launches, self._chosen, self._notes = list(launches), 0, list(notes)
        self._on_state, self._on_variant = on_state, on_variant
        self._pin: VariantView | None = None
        self._compared: list[str] = []
        self._others: dict[str, VariantView] = {}
        self._tallies: dict[tuple[str, str], messages.Tally] = {}
        self._drawn: dict[str, _Drawn] = {}
        self._task: messages.Investigate | None = None
        self._handled = self._refusal = ""
        self._stopped = False
        self._progress = Progress("Compiling", 0, 0)
        self._due: threading.Timer | None = None
        self._publishing = threading.RLock()
        self._background = Background(self._catch_up_safely, self._report, self._publish)

    def start(self) -> None:
        self.command(messages.Show(self.view.variant))

    def command(self, command: messages.Command, ticket: str = "") -> None:
        """Returns at once. The state's `handled` is the ticket when the command has been taken up."""

        def take_up() -> None:
            self._refusal, self._stopped, self._progress = "", False, Progress("Compiling", 0, 0)
            try:
                self._apply(command)
            except Exception as error:
                self._refusal = _explain(error)
            self._handled = ticket or self._handled
            self._publish()

        self._background.request(take_up, not isinstance(command, messages.SetPin | messages.CompareTargets))

    @property
    def busy(self) -> bool:
        return self._background.busy

    def wait(self, timeout: float | None = None) -> bool:
        return self._background.wait(timeout)

    def first_pages(self) -> dict[str, Any]:
        """The answers that the panes open with."""
        keys = [self.view.python, *(after for _, after in self.view.stage_spans[:2])]
        return {f"page/{key}/0": self.documents.answer(f"page/{key}/0") for key in keys if key}

    def snapshot(self) -> tuple[messages.State, dict[str, Any]]:
        """Does all the work on this thread. Gives the state, and the answer to every question about it."""
        self._catch_up()
        view = self.view
        for name, kept in list(view.variant.reports.items()):
            self._draw(name, kept)
        self._count_changes()
        unchanged = [(key, key) for key in sorted(view.keys - {view.python})]
        diffs = dict.fromkeys(view.comparisons + view.stage_spans + unchanged)
        queries, answers = list(self.documents.queries(sorted(view.keys), diffs)), {}
        with task(len(queries)) as report:
            for done, query in enumerate(queries):
                report("Writing the page", done)
                answers[query] = self.documents.answer(query)
        return self.state(), answers

    def _apply(self, command: messages.Command) -> None:
        match command:
            case messages.Show(variant):
                self._show(variant)
            case messages.ChooseLaunch(index):
                self._chosen, self._drawn = index, {}
                self._show(self._launches[index])
            case messages.SetPin(pinned):
                self._pin = self.view if pinned else None
            case messages.CompareTargets(names):
                self._compared = names
                self._others = {name: view for name, view in self._others.items() if name in names}
            case messages.Investigate():
                self._task = command
            case messages.Cancel():
                self._task, self._stopped = None, True
            case _:
                self._show(_change(self.view.variant, command))

    def _show(self, variant: Variant) -> None:
        if variant is not self.view.variant:
            self.view = VariantView(variant, self.documents).outline()
            self._launches[self._chosen] = variant
            self._others, self._task = {}, None
            self._on_variant(variant)

    def _catch_up_safely(self) -> None:
        try:
            if not self._stopped:
                self._catch_up()
        except (Exception, SystemExit) as error:  # On this thread, nobody else could tell the user.
            self._refusal, self._stopped = _explain(error), True

    def _catch_up(self) -> None:
        """Does whatever is still to be done, the most looked at first."""
        view = self.view
        view.compile(self._publish_soon)
        self._publish()
        for name in set(self._compared) - {view.variant.target.name}:
            self._compile_for(name)
        if self._pin:
            self._pin.compile(self._publish_soon)
        if self._task:
            self._investigate(INVESTIGATIONS[self._task.tool], self._task.details)
        self._task = None
        self._publish_soon()
        self._count_changes()
        for name, each in INVESTIGATIONS.items():
            if each.automatic and (name not in self._drawn or self._drawn[name].variant is not view.variant):
                self._investigate(each, {})
        self._forget_old_texts()

    def _compile_for(self, target: str) -> None:
        """For a pane that shows another target. One that cannot take this kernel holds nothing else up."""
        try:
            if target not in self._others:
                other = VariantView(
                    self.view.variant.with_target(targets.find(target)), self.documents
                ).outline()
                self._others = self._others | {target: other}
        except ValueError as error:
            self._refusal = str(error)
        else:
            self._others[target].compile(self._publish_soon)

    def _investigate(self, investigation: Investigation[..., Report], typed: Mapping[str, Any]) -> None:
        self._report(Progress("Working", 0, 0))
        name, variant = investigation.name, self.view.variant
        try:
            self._draw(name, investigation(variant, **investigation.read_inputs(typed)))
        except Exception as error:  # The user's `expect` runs here, and may raise anything.
            self._drawn = self._drawn | {name: _Drawn(variant, paragraph(_explain(error)))}

    def _draw(self, name: str, report: Report) -> None:
        verdict = None
        if isinstance(report, RunResult):
            verdict = messages.VerdictState(kind=report.verdict, text=report.headline(brief=True))
        self.view.attach(name, report)
        self._drawn = self._drawn | {name: _Drawn(self.view.variant, report.drawer_html(), verdict)}

    def _count_changes(self) -> None:
        for before, after in self.view.comparisons:
            if (before, after) not in self._tallies:
                stop_if_cancelled()
                diff = diff_of(self.documents.text(before), self.documents.text(after))
                self._tallies[before, after] = {"added": diff.added, "removed": diff.removed}
                self._report(Progress("Comparing", 0, 0))

    def _forget_old_texts(self) -> None:
        keys = set().union(*(each.keys for each in (self.view, self._pin, *self._others.values()) if each))
        self.documents.keep_only(keys)
        self._tallies = dict(list(self._tallies.items())[-2000:])

    def _report(self, progress: Progress) -> None:
        self._progress = progress
        self._publish_soon()

    def _publish_soon(self) -> None:
        with self._publishing:
            if not self._due:
                self._due = threading.Timer(_PUBLISH_EVERY, self._publish)
                self._due.start()

    def _publish(self) -> None:
        with self._publishing:
            if self._due:
                self._due.cancel()
            self._due = None
            self._on_state(self.state())

    def state(self) -> messages.State:
        def describe(view: VariantView) -> messages.VariantState:
            return view.describe(self._tallies, self._stopped)

        # The working thread may replace these at any moment.
        view, drawn, pin, progress = self.view, self._drawn, self._pin, self._progress
        stages = {None, *(step["stage"] for step in view.steps)}
        verdicts = (each.verdict for each in drawn.values() if each.variant is view.variant)
        busy = messages.ProgressState(label=progress.label, done=progress.done, total=progress.total)
        return {
            "launches": [launch.label for launch in self._launches],
            "chosen": self._chosen,
            "variant": describe(view),
            "others": {name: describe(other) for name, other in self._others.items()},
            "pin": describe(pin) if pin else None,
            "tools": [_describe_tool(each) for each in INVESTIGATIONS.values() if each.needs_stage in stages],
            "reports": {
                name: {"html": each.html, "stale": each.variant is not view.variant}
                for name, each in drawn.items()
            },
            "verdict": next(filter(None, verdicts), None),
            "busy": busy if self._background.busy and not self._stopped else None,
            "handled": self._handled,
            "refusal": self._refusal or None,
            "notes": self._notes,
        }


def _change(variant: Variant, change: messages.VariantChange) -> Variant:
    match change:
        case messages.SwitchStep(step, enabled):
            return variant.switched([step], enabled)
        case messages.SetOption(name, value):
            return variant.with_settings({name: typed_value(value)})
        case messages.SetTarget(name):
            return variant.with_target(targets.find(name))
        case messages.EditStep(step, text):
            return variant.edited(step, text)
        case messages.InsertPass(text, after):
            return variant.with_pass(text, after)
        case messages.MoveStep(step, after):
            return variant.moved(step, after)
        case messages.Reset():
            return variant.reset()


def _describe_tool(investigation: Investigation[..., Report]) -> messages.ToolState:
    return {
        "id": investigation.name,
        "label": investigation.title,
        "question": investigation.question.value,
        "about": investigation.summary,
        "action": investigation.action,
        "fields": [
            {"name": each.name, "control": each.field, "help": each.help}
            for each in investigation.inputs
            if each.field
        ],
    }


def _explain(error: BaseException) -> str:
    """A ValueError is a refusal, worded for the user. Anything else is a bug, ours or in their `expect`."""
    if isinstance(error, ValueError):
        return str(error)
    _log.error("The widget's work failed", exc_info=error)
    return f"{type(error).__name__}: {error}"
