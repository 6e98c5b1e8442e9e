"""All that one explorer shows, and what each click does to it. Knows nothing of ipywidgets."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from explorer.render import reports
from explorer.render.documents import Documents, diff_of
from explorer.running import Progress
from explorer.running.jobs import stop_if_cancelled, task
from explorer.widgets.background import Background
from explorer.widgets.investigations import Finding, investigate
from explorer.widgets.variant import Variant, typed_value

if TYPE_CHECKING:
    from explorer.exploration import Exploration

_PUBLISH_EVERY = 0.1  # Seconds, while work goes on.
_CHANGES: dict[str, Callable[..., Exploration]] = {
    "switch": lambda ex, step, enabled: ex.with_enabled(step) if enabled else ex.without(step),
    "option": lambda ex, name, value: ex.with_options(**{name: typed_value(value)}),
    "target": lambda ex, name: ex.with_target(name),
    "edit": lambda ex, step, text: ex.edited(step, text),
    "insert": lambda ex, text, after: ex.with_pass(text, after=after),
    "move": lambda ex, step, after: ex.moved(step, after=after),
    "reset": lambda ex: ex.reset(),
}


def _ignore(_: Any) -> None:
    pass


class Workbench:
    """`on_state` hears each new description of it, and `on_exploration` each new variant."""

    def __init__(
        self,
        launches: Sequence[Exploration],
        notes: Sequence[str] = (),
        on_state: Callable[[dict[str, Any]], None] = _ignore,
        on_exploration: Callable[[Exploration], None] = _ignore,
    ) -> None:
        self.documents = Documents()
        self.variant = Variant(launches[0], self.documents)
        self._launches, self._chosen, self._notes = list(launches), 0, list(notes)
        self._on_state, self._on_exploration = on_state, on_exploration
        self._pin: Variant | None = None
        self._compared: list[str] = []
        self._others: dict[str, Variant] = {}
        self._tallies: dict[tuple[str, str], dict[str, int]] = {}
        self._findings: dict[str, tuple[Exploration, Finding]] = {}
        self._tasks: dict[str, dict[str, Any]] = {}
        self._handled = self._refusal = ""
        self._stopped = False
        self._progress = Progress("Compiling", 0, 0)
        self._due: threading.Timer | None = None
        self._publishing = threading.RLock()
        self._background = Background(self._catch_up_safely, self._report, self._publish)

    def command(self, command: str, ticket: str = "", details: dict[str, Any] | None = None) -> None:
        """Returns at once. The state's `handled` is the ticket when the command has been taken up."""
        commands: dict[str, Callable[..., None]] = {
            "start": lambda: None,
            "show": self._show,
            "choose": self._choose,
            "pin": self._set_pin,
            "compare": self._compare,
            "investigate": self._add_task,
            "cancel": self._stop,
        }
        action = commands.get(command, functools.partial(self._change, command))

        def take_up() -> None:
            self._refusal, self._stopped, self._progress = "", False, Progress("Compiling", 0, 0)
            try:
                action(**(details or {}))
            except Exception as error:
                self._refusal = _worded(error)
            self._handled = ticket or self._handled
            self._publish()

        self._background.request(take_up, interrupt=command not in ("pin", "compare"))

    @property
    def busy(self) -> bool:
        return self._background.busy

    def wait(self, timeout: float | None = None) -> bool:
        return self._background.wait(timeout)

    def first_pages(self) -> dict[str, Any]:
        """The answers that the panes open with."""
        keys = [self.variant.python, *(after for _, after in self.variant.stage_spans[:2])]
        return {f"page/{key}/0": self.documents.answer(f"page/{key}/0") for key in keys if key}

    def snapshot(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Does all the work on this thread. Gives the state, and the answer to every question about it."""
        self._catch_up()
        variant = self.variant
        unchanged = [(key, key) for key in sorted(variant.keys - {variant.python})]
        diffs = dict.fromkeys(variant.comparisons + variant.stage_spans + unchanged)
        queries, answers = list(self.documents.queries(sorted(variant.keys), diffs)), {}
        with task(len(queries)) as report:
            for done, query in enumerate(queries):
                report("Writing the page", done)
                answers[query] = self.documents.answer(query)
        return self.state(), answers

    def _change(self, command: str, /, **details: Any) -> None:
        self._show(_CHANGES[command](self.variant.exploration, **details))

    def _show(self, exploration: Exploration) -> None:
        if exploration is not self.variant.exploration:
            self.variant = Variant(exploration, self.documents).outline()
            self._launches[self._chosen] = exploration
            self._others, self._tasks = {}, {}
            self._on_exploration(exploration)

    def _choose(self, index: int) -> None:
        self._chosen, self._findings = index, {}
        self._show(self._launches[index])

    def _set_pin(self, pinned: bool) -> None:
        self._pin = self.variant if pinned else None

    def _compare(self, targets: list[str]) -> None:
        self._compared = targets
        self._others = {name: variant for name, variant in self._others.items() if name in targets}

    def _add_task(self, tool: str, details: dict[str, Any]) -> None:
        self._tasks = {tool: details}

    def _stop(self) -> None:
        self._tasks, self._stopped = {}, True

    def _catch_up_safely(self) -> None:
        try:
            if not self._stopped:
                self._catch_up()
        except (Exception, SystemExit) as error:  # On this thread, nobody else could tell the user.
            self._refusal, self._stopped = _worded(error), True

    def _catch_up(self) -> None:
        """Does whatever is still to be done, the most looked at first."""
        variant = self.variant
        variant.compile(self._publish_soon)
        self._publish()
        for name in set(self._compared) - {variant.exploration.target}:
            self._compile_for(name)
        if self._pin:
            self._pin.compile(self._publish_soon)
        for tool, details in self._tasks.items():
            self._find(tool, details)
        self._tasks = {}
        self._publish_soon()
        self._count_changes()
        if "resources" not in self._findings or self._findings["resources"][0] is not variant.exploration:
            self._find("resources", {})
        self._forget_old_texts()

    def _compile_for(self, target: str) -> None:
        """For a pane that shows another target. One that cannot take this kernel holds nothing else up."""
        try:
            if target not in self._others:
                other = Variant(self.variant.exploration.with_target(target), self.documents).outline()
                self._others = self._others | {target: other}
        except ValueError as error:
            self._refusal = str(error)
        else:
            self._others[target].compile(self._publish_soon)

    def _find(self, tool: str, details: dict[str, Any]) -> None:
        self._progress = Progress("Working", 0, 0)
        self._publish_soon()
        try:
            finding = investigate(tool, self.variant, **details)
        except Exception as error:  # The user's `expect` runs here, and may raise anything.
            finding = Finding(reports.refusal(_worded(error)))
        self._findings = self._findings | {tool: (self.variant.exploration, finding)}

    def _count_changes(self) -> None:
        for before, after in self.variant.comparisons:
            if (before, after) not in self._tallies:
                stop_if_cancelled()
                diff = diff_of(self.documents.text(before), self.documents.text(after))
                self._tallies[before, after] = {"added": diff.added, "removed": diff.removed}
                self._report(Progress("Comparing", 0, 0))

    def _forget_old_texts(self) -> None:
        keys = set().union(*(each.keys for each in (self.variant, self._pin, *self._others.values()) if each))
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

    def state(self) -> dict[str, Any]:
        def described(variant: Variant) -> dict[str, Any]:
            return variant.described(self._tallies, self._stopped)

        # The working thread may replace these at any moment.
        variant, findings = self.variant, self._findings
        current = {tool: of is variant.exploration for tool, (of, _) in findings.items()}
        return {
            "launches": [launch.label for launch in self._launches],
            "chosen": self._chosen,
            "variant": described(variant),
            "others": {name: described(variant) for name, variant in self._others.items()},
            "pin": self._pin and described(self._pin),
            "reports": {
                tool: {"html": finding.html, "stale": not current[tool]}
                for tool, (_, finding) in findings.items()
            },
            "verdict": findings["run"][1].verdict if current.get("run") else None,
            "busy": vars(self._progress) if self._background.busy and not self._stopped else None,
            "handled": self._handled,
            "refusal": self._refusal or None,
            "notes": self._notes,
        }


def _worded(error: BaseException) -> str:
    return str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
