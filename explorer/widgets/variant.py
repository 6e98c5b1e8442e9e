"""One exploration as far as it has been compiled, described as plain data for the front end."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from explorer.analysis.listing import language_of
from explorer.pipeline import Failure, StepResult
from explorer.render.documents import Documents, place_name

if TYPE_CHECKING:
    from explorer.exploration import Exploration

FRONTEND = "frontend"
_FIRST_OPTIONS = ("preset", "num_warps", "num_stages")
_FIRST_CONTROLS = 3  # The rest are behind a button.

# A remark under a line: the text, its line number, "bad", "good" or "plain", and the remark.
Annotation = tuple[str | None, int, str, str]


class Variant:
    """Making one does no work. `outline` finds the steps, and `compile` fills them in."""

    def __init__(self, exploration: Exploration, documents: Documents) -> None:
        self.exploration, self._documents = exploration, documents
        self.error: Failure | None = None
        self.compiled = False
        self.annotations: dict[str, list[Annotation]] = {}  # By the tool that made them.
        self.python = documents.add_python(exploration.sources)
        self._steps: list[dict[str, Any]] = []
        self._facts: dict[str, Any] = {"notes": [], "code": ""}
        self._controls = list(_controls(exploration))
        self._targets = exploration.targets

    def outline(self) -> Variant:
        """Raises ValueError if the exploration's options make no pipeline."""
        exploration = self.exploration
        steps = exploration.pipeline.steps
        repeats = Counter(step.name for step in steps)
        rows = [
            {"id": step.id, "name": step.name, "title": step.id if repeats[step.name] > 1 else step.name}
            | {"stage": step.stage, "enabled": step.enabled, "required": step.required, "status": "pending"}
            | {"edited": step.edited, "inserted": step.inserted}
            for step in steps
        ]
        if rows:
            source = self._documents.add(exploration.program.text)
            name = FRONTEND if exploration.sources else "input"
            first = {"id": name, "name": name, "title": name, "stage": steps[0].stage, "text": source}
            rows.insert(0, first | {"enabled": True, "required": True, "status": "done", "fixed": True})
        self._steps = rows
        self._facts = {"notes": list(exploration.notes), "code": exploration.as_code()}
        return self

    def compile(self, on_change: Callable[[], None]) -> None:
        if self.compiled:
            return
        if not self._steps:
            self.outline()
        places = {step["id"]: place for place, step in enumerate(self._steps)}

        def record(result: StepResult) -> None:
            place = places[result.id]
            before = self._steps[place - 1].get("text")
            self._steps[place] = self._steps[place] | self._described(result, before)
            on_change()

        self.error = self.exploration.compile(record).error
        for place, step in enumerate(self._steps):
            if self.error and step["id"] == self.error.step:
                self._steps[place] = step | {"status": "failed"}
            elif not step.get("text"):
                self._steps[place] = step | {"status": "skipped"}
        self.compiled = True

    def _described(self, result: StepResult, before: str | None) -> dict[str, Any]:
        translates = bool(before and result.text) and language_of(
            self._documents.text(before or "")
        ) != language_of(result.text)
        return {
            "status": "done" if result.text else "pending",
            "text": self._documents.add(result.text),
            "before": before,
            "translates": translates,
            "changed": result.changed,
            "seconds": result.seconds,
            "diagnostics": result.diagnostics[:4000],
        }

    def open_step(self, step_id: str, passes: list[tuple[str, str, str]]) -> None:
        """Lists passes inside a step. Each is its name, and the texts before and after it."""
        (place,) = [place for place, step in enumerate(self._steps) if step["id"] == step_id]
        step = self._steps[place]
        inner = [
            {
                "id": f"{step_id}/{number}",
                "name": name,
                "title": name,
                "stage": step["stage"],
                "within": step_id,
            }
            | {"before": self._documents.add(before), "text": self._documents.add(after)}
            | {"changed": True, "enabled": True, "status": "done"}
            for number, (name, before, after) in enumerate(passes, 1)
        ]
        self._steps[place] = step | {"inner": inner}

    @property
    def steps(self) -> list[dict[str, Any]]:
        return [each for step in self._steps for each in (*step.get("inner", ()), step)]

    @property
    def keys(self) -> set[str]:
        """Of every text that the front end may ask for."""
        return set(
            filter(
                None, [self.python, *(step.get(side) for step in self.steps for side in ("before", "text"))]
            )
        )

    @property
    def comparisons(self) -> list[tuple[str, str]]:
        """The keys before and after each step that has a diff."""
        changed = [step for step in self.steps if step.get("changed") and not step.get("translates")]
        return [(step["before"], step["text"]) for step in changed]

    @property
    def stage_spans(self) -> list[tuple[str, str]]:
        """The keys at the start and the end of each stage that was reached. A translation is its start."""
        spans: dict[str, tuple[str, str]] = {}
        for step in self._steps:
            if text := step.get("text"):
                start = text if step.get("translates") else step.get("before", text)
                spans[step["stage"]] = (spans.get(step["stage"], (start,))[0], text)
        return list(spans.values())

    def place_of(self, line: int) -> str | None:
        sources = self.exploration.sources
        holding = [each for each in sources if 0 <= line - each.first_line <= each.text.count("\n")]
        return place_name(holding[0].file, line) if holding else None

    def described(self, tallies: dict[tuple[str, str], dict[str, int]], stopped: bool) -> dict[str, Any]:
        """`stopped` says that the steps still pending will not be run."""

        def step_of(step: dict[str, Any]) -> dict[str, Any]:
            status = "skipped" if stopped and step["status"] == "pending" else step["status"]
            inner = {"inner": list(map(step_of, step["inner"]))} if "inner" in step else {}
            return (
                step
                | tallies.get((step.get("before", ""), step.get("text", "")), {})
                | inner
                | {"status": status}
            )

        exploration, error = self.exploration, self.error
        annotations: dict[str, dict[str, list[dict[str, str]]]] = defaultdict(lambda: defaultdict(list))
        failed = (
            [(self.python, error.line, "bad", error.message.split("\n")[0])] if error and error.line else []
        )
        for key, line, kind, text in (
            each for group in [failed, *self.annotations.copy().values()] for each in group
        ):
            annotations[key or ""][str(line)].append({"kind": kind, "text": text})
        return self._facts | {
            "name": exploration.name,
            "target": exploration.target,
            "targets": self._targets,
            "controls": self._controls,
            "label": exploration.label,
            "python": self.python,
            "steps": list(map(step_of, self._steps)),
            "annotations": annotations,
            "error": error
            and {
                "step": error.step,
                "message": error.message[:4000],
                "line": error.line,
                "place": error.line and self.place_of(error.line),
                "irLine": error.ir_line,
            },
        }


def _controls(exploration: Exploration) -> Iterator[dict[str, Any]]:
    """Values travel as Python source. One that cannot be typed in, such as a dtype, is only shown."""
    choices = {option.name: option.choices for option in exploration.options}
    values = {**exploration.option_values, **exploration.constexprs}
    first = [name for name in _FIRST_OPTIONS if name in choices]
    if len(first) + len(exploration.constexprs) <= _FIRST_CONTROLS:
        first += exploration.constexprs
    for name in dict.fromkeys([*first, *exploration.constexprs, *choices]):
        value = repr(values[name])
        offered = [*map(repr, choices.get(name, ()))]
        yield {
            "name": name,
            "value": value,
            "choices": offered and list(dict.fromkeys([*offered, value])),
            "first": name in first,
            "constexpr": name in exploration.constexprs,
            "fixed": repr(typed_value(value)) != value,
        }


def typed_value(text: str) -> Any:
    """What a person typed: a Python literal, or else a word."""
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError):
        return text.strip()
