"""All that one explorer shows, and what each click does to it. Knows nothing of ipywidgets."""

from __future__ import annotations

import itertools
import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from explorer import targets
from explorer.investigations.tune.report import use_code
from explorer.render.documents import Documents, diff_of
from explorer.running.jobs import Progress, stop_if_cancelled, task
from explorer.variants.variant import Variant
from explorer.widgets import messages, rerun
from explorer.widgets.background import Background
from explorer.widgets.changing import change
from explorer.widgets.controls import controls_of
from explorer.widgets.drawer import Drawer, explain, tools_for
from explorer.widgets.history import History
from explorer.widgets.view import VariantView

_PUBLISH_EVERY = 0.1  # Seconds, while work goes on.
_REPLIES_KEPT = 8
_PREVIOUS = "previous"  # What a pane asks for in place of a target, to compare with the previous run.
_log = logging.getLogger(__name__)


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
        write_code: Callable[[Variant], str] = Variant.as_code,
    ) -> None:
        self.documents = Documents()
        self._histories, self._notes = list(map(History, launches)), list(notes)
        self._on_state, self._on_variant, self._write_code = on_state, on_variant, write_code
        self._pin: VariantView | None = None
        self._pinned_launch: int | None = None  # None if it was pinned in an earlier run.
        self._compared: list[str] = []
        self._others: dict[str, VariantView] = {}
        self._tallies: dict[tuple[str, str], messages.Tally] = {}
        self._drawer = Drawer()
        self._replies: dict[str, messages.Reply] = {}
        self._problem = ""
        self._stopped = False
        self._progress = Progress("Compiling", 0, 0)
        self._versions = itertools.count()
        self._due: threading.Timer | None = None
        self._publishing = threading.RLock()
        self._background = Background(self._catch_up_safely, self._report, self._publish)
        self.open_on(0)

    def open_on(self, launch: int) -> None:
        """Before `start`: chooses a launch, and compiles nothing."""
        self._chosen = launch
        self.view = VariantView(self._history.variant, self.documents)
        self._controls = controls_of(self._history.current, ())
        self._changed_since_previous = rerun.differs_from_previous(self._history)

    def carry_on_from(self, earlier: Workbench) -> bool:
        """Before `start`: takes over from the cell's previous run. False if they share no kernel."""
        pairs = rerun.pair_up([each.launch for each in self._histories], earlier._histories)
        if not any(pairs):
            return False
        self._histories = [
            rerun.carry_on(new.launch, old) if old else new
            for new, old in zip(self._histories, pairs, strict=True)
        ]
        self._pin = earlier._pin and VariantView(earlier._pin.variant, self.documents)
        self._compared = earlier._compared
        self.open_on(pairs.index(earlier._history) if earlier._history in pairs else 0)
        return True

    @property
    def _history(self) -> History:
        return self._histories[self._chosen]

    @property
    def launch_number(self) -> int:
        return self._chosen + 1

    def start(self) -> None:
        self.command(messages.Compare(self._compared))

    def command(self, command: messages.Command, ticket: str = "") -> None:
        """Returns at once. The state's `replies` has the ticket when the command has been taken up."""

        def take_up() -> None:
            self._problem, self._stopped = "", False
            try:
                reply = self._apply(command)
            except Exception as error:
                reply = {"refusal": explain(error)}
            self._replies = dict([*self._replies.items(), (ticket, reply)][-_REPLIES_KEPT:])
            self._progress = Progress("Compiling", 0, 0)
            self._publish_soon()  # A quick change then costs the page one state, and does not flicker.

        leaves_work_alone = isinstance(command, messages.SetPin | messages.Compare | messages.Dismiss)
        self._background.request(take_up, interrupt=not leaves_work_alone)

    @property
    def busy(self) -> bool:
        return self._background.busy

    def wait(self, timeout: float | None = None) -> bool:
        return self._background.wait(timeout)

    def first_pages(self, stages: Iterable[str]) -> dict[str, Any]:
        """The answers that the panes open with: for the Python, the first two stages, and `stages`."""
        spans = self.view.stage_spans if self.view.compiled else {}
        keys = [self.view.python, *(spans[stage][1] for stage in {*list(spans)[:2], *stages} & spans.keys())]
        return {f"page/{key}/0": self.documents.answer(f"page/{key}/0") for key in keys if key}

    def snapshot(self) -> tuple[messages.State, dict[str, Any]]:
        """Does all the work on this thread. Gives the state, and the answer to every question about it."""
        self._catch_up()
        view = self.view
        for name, kept in list(view.variant.reports.items()):
            self._drawer.draw(view, name, kept)
        self._count_changes()
        unchanged = [(key, key) for key in sorted(view.keys - {view.python})]
        diffs = dict.fromkeys([*view.comparisons, *view.stage_spans.values(), *unchanged])
        queries, answers = list(self.documents.queries(sorted(view.keys), diffs)), {}
        with task(len(queries)) as report:
            for done, query in enumerate(queries):
                report("Writing the page", done)
                answers[query] = self.documents.answer(query)
        return self.state(), answers

    def _apply(self, command: messages.Command) -> messages.Reply:
        history = self._history
        match command:
            case messages.SetPin(pinned):
                self._pin, self._pinned_launch = self.view if pinned else None, self._chosen
            case messages.Compare(names):
                self._compared = names
                self._others = {name: view for name, view in self._others.items() if name in names}
                self._update_controls()
            case messages.Dismiss():
                history.offered, self._changed_since_previous = (), False
            case messages.Investigate(tool):
                is_again = self._drawer.task and self._drawer.task.tool == tool
                reply = {} if is_again else self._stop_task()
                self._drawer.start(command)
                return reply
            case messages.Cancel():
                self._drawer.stop(self._progress)
                self._stopped = True
            case messages.ChooseLaunch(index):
                self._chosen = index
                reply, self._drawer = self._show(), Drawer()
                self._changed_since_previous = rerun.differs_from_previous(self._history)
                return reply
            case messages.Undo():
                history.undo()
                return self._show()
            case messages.Redo():
                history.redo()
                return self._show()
            case messages.Show(variant):
                return self._record(variant, {})
            case messages.Adopt(tool, key):
                return self._record(self._drawer.adopt(tool, key), {})
            case messages.Restore():
                reply = self._record(*rerun.restore(history.variant, history.offered))
                history.offered = ()
                return reply
            case _:
                return self._record(*change(history.current, command))
        return {}

    def _record(self, variant: Variant, reply: messages.Reply) -> messages.Reply:
        variant.pipeline  # noqa: B018  # Raises ValueError for options that make none, which is a refusal.
        self._history.record(variant)
        remarks = self._show().get("remarks", [])
        return reply | {"remarks": [*reply.get("remarks", ()), *remarks]}

    def _show(self) -> messages.Reply:
        """Brings the history's variant on show."""
        variant = self._history.variant
        if variant is self.view.variant:
            return {}
        self.view, self._others = VariantView(variant, self.documents).outline(), {}
        reply = self._stop_task()
        self._update_controls()
        try:
            self._on_variant(variant)
        except Exception as error:  # The user's observers run here. The change has been made all the same.
            self._problem = explain(error)
        return reply

    def _stop_task(self) -> messages.Reply:
        word = self._drawer.stop(self._progress)
        return {"remarks": [word] if word else []}

    def _update_controls(self) -> None:
        pane_targets = [name for name in self._compared if name != _PREVIOUS]
        self._controls = controls_of(self._history.current, pane_targets)

    def _catch_up_safely(self) -> None:
        try:
            if not self._stopped:
                self._catch_up()
        except (Exception, SystemExit) as error:  # On this thread, nobody else could tell the user.
            self._problem, self._stopped, self._drawer.task = explain(error), True, None

    def _catch_up(self) -> None:
        """Does whatever is still to be done, the most looked at first."""
        view = self.view
        view.compile(self._publish_soon)
        for name in set(self._compared) - {view.variant.target.name}:
            self._compile_other(name)
        if self._pin:
            self._pin.compile(self._publish_soon)
        self._report(Progress("Working", 0, 0))
        self._drawer.finish_task(view, self._pin.variant if self._pin else None)
        self._count_changes()
        self._drawer.update_automatic(view)
        self._forget_old_texts()

    def _compile_other(self, name: str) -> None:
        """For a pane that shows another target, or the previous run. A refusal holds nothing else up."""
        if name == _PREVIOUS and not self._history.previous:
            return
        try:
            if name not in self._others:
                other = (
                    rerun.previous_alike(self._history)
                    if name == _PREVIOUS
                    else self.view.variant.with_target(targets.find(name))
                )
                self._others = self._others | {name: VariantView(other, self.documents).outline()}
        except ValueError as error:
            self._problem = str(error)
        else:
            self._others[name].compile(self._publish_soon)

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
            try:
                self._on_state(self.state())
            except Exception:  # ipykernel 7.0.0 cannot send from this thread. The page asks instead.
                _log.debug("The widget's state was not sent", exc_info=True)

    def state(self) -> messages.State:
        def describe(view: VariantView) -> messages.VariantState:
            return view.describe(self._tallies, self._stopped)

        with self._publishing:
            # The working thread may move on at any moment. What is read first is never ahead of the rest.
            replies, is_busy = self._replies, self._background.busy
            view, history, drawer, pin = self.view, self._history, self._drawer, self._pin
            is_busy |= not view.outlined  # The page opens on a state from before `start`.
            progress, asked = self._progress, drawer.task
            busy = messages.ProgressState(label=progress.label, done=progress.done, total=progress.total)
            return {
                "version": next(self._versions),
                "launches": [each.variant.label for each in self._histories],
                "chosen": self._chosen,
                "variant": describe(view),
                "code": (code := self._write_code(view.variant) if view.outlined else ""),
                "useCode": use_code(code, view.variant.name),
                "controls": self._controls,
                "history": self._describe_history(history),
                "others": {name: describe(other) for name, other in self._others.items()},
                "pin": describe(pin) if pin else None,
                "pinnedLaunch": self._pinned_launch,
                "tools": tools_for(view),
                "running": asked.tool if asked else None,
                "reports": drawer.reports(view.variant),
                "verdict": drawer.verdict(view.variant),
                "busy": busy if is_busy and not self._stopped else None,
                "replies": replies,
                "problem": self._problem or None,
                "notes": self._notes,
            }

    def _describe_history(self, history: History) -> messages.HistoryState:
        return {
            "undo": history.to_undo,
            "redo": history.to_redo,
            "resettable": bool(history.variant.changes or history.current.settings),
            "hasPrevious": history.previous is not None,
            "differs": self._changed_since_previous,
            "offered": list(dict.fromkeys(phrase for each in history.offered for phrase in each.phrases)),
        }
