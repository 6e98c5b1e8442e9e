"""One variant as far as it has been compiled, described as plain data for the page."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from explorer.investigations.base import LineNote, Report
from explorer.investigations.fit import notes_on_fit
from explorer.ir.languages import language_of
from explorer.pipeline import Failure, Place, StepResult
from explorer.render.documents import Documents
from explorer.render.markup import place_name
from explorer.variants.variant import Variant
from explorer.widgets.arranging import inserted_ids
from explorer.widgets.heat import describe_heat
from explorer.widgets.messages import ErrorState, HeatState, NoteState, StepState, Tally, VariantState

FRONTEND = "frontend"


class VariantView:
    """Making one does no work. `outline` finds the steps, and `compile` fills them in."""

    def __init__(self, variant: Variant, documents: Documents) -> None:
        self.variant, self._documents = variant, documents
        self.error: Failure | None = None
        self.outlined = self.compiled = False
        self.python = documents.add_python(variant.origin.sources)
        self._line_notes: dict[str, list[LineNote]] = {}  # By the investigation that made them.
        self._line_ends: dict[str, Mapping[Place, str]] = {}
        self._heat: HeatState | None = None
        self._steps: list[StepState] = []
        self._notes: list[str] = []
        self._cannot_launch: list[str] = []
        self._targets = variant.target_names
        self._configs = len(variant.origin.configs)

    def outline(self) -> VariantView:
        """Raises ValueError if the variant's options make no pipeline."""
        variant = self.variant
        steps = variant.pipeline.steps
        repeats, inserted = Counter(step.name for step in steps), inserted_ids(variant)
        rows = [
            StepState(
                id=step.id,
                name=step.name,
                title=step.id if repeats[step.name] > 1 else step.name,
                stage=step.stage,
                status="pending",
                enabled=step.enabled,
                required=step.required,
                edited=step.edited,
                inserted=step.id in inserted,
                moved=step.inserted and step.id not in inserted,
            )
            for step in steps
        ]
        if rows:
            source = self._documents.add(variant.program.text)
            name = FRONTEND if variant.origin.sources and not variant.reduced_from else "input"
            first = StepState(id=name, name=name, title=name, stage=steps[0].stage, text=source)
            rows.insert(0, first | {"enabled": True, "required": True, "status": "done", "fixed": True})
        self._steps, self._notes, self.outlined = rows, list(variant.notes), True
        return self

    def compile(self, on_change: Callable[[], None]) -> None:
        if self.compiled:
            return
        if not self.outlined:
            self.outline()
        places = {step["id"]: place for place, step in enumerate(self._steps)}

        def record(result: StepResult) -> None:
            place = places[result.id]
            before = self._steps[place - 1].get("text")
            self._steps[place] = self._steps[place] | self._describe_result(result, before)
            on_change()

        self.error = self.variant.compile(record).error
        for place, step in enumerate(self._steps):
            if self.error and step["id"] == self.error.step:
                self._steps[place] = step | {"status": "failed"}
            elif not step.get("text"):
                self._steps[place] = step | {"status": "skipped"}
        self._cannot_launch, self.compiled = list(notes_on_fit(self.variant)), True

    def _describe_result(self, result: StepResult, before: str | None) -> StepState:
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

    def attach(self, investigation: str, report: Report) -> None:
        """Shows what a report has for the panes and the pass list."""
        self._line_notes = self._line_notes | {investigation: list(report.line_notes())}
        self._line_ends = self._line_ends | {investigation: report.line_ends()}
        if heat := report.heat():
            text = self.variant.compile().stages[heat.stage]
            self._heat = describe_heat(heat, self._documents.add(text) or "", text)
        inner = report.inner_steps()
        self._steps = [
            step | {"inner": self._inner(step, inner[step["id"]])} if step["id"] in inner else step
            for step in self._steps
        ]

    def _inner(self, step: StepState, passes: Sequence[tuple[str, str, str]]) -> list[StepState]:
        return [
            StepState(
                id=f"{step['id']}/{number}",
                name=name,
                title=name,
                stage=step["stage"],
                status="done",
                enabled=True,
                within=step["id"],
                before=self._documents.add(before),
                text=self._documents.add(after),
                changed=True,
            )
            for number, (name, before, after) in enumerate(passes, 1)
        ]

    @property
    def steps(self) -> list[StepState]:
        return [each for step in self._steps for each in (*step.get("inner", ()), step)]

    @property
    def keys(self) -> set[str]:
        """The key of every text that the page may ask for."""
        texts = (key for step in self.steps for key in (step.get("before"), step.get("text")))
        return set(filter(None, [self.python, *texts]))

    @property
    def comparisons(self) -> list[tuple[str, str]]:
        """The keys before and after each step that has a diff."""
        return [_sides(step) for step in self.steps if step.get("changed") and not step.get("translates")]

    @property
    def stage_spans(self) -> dict[str, tuple[str, str]]:
        """The keys at the start and the end of each stage that was reached. A translation is its start."""
        spans: dict[str, tuple[str, str]] = {}
        for step in self._steps:
            if text := step.get("text"):
                start = text if step.get("translates") else (step.get("before") or text)
                spans[step["stage"]] = (spans.get(step["stage"], (start,))[0], text)
        return spans

    def place_of(self, line: int) -> str | None:
        sources = self.variant.origin.sources
        holding = [each for each in sources if 0 <= line - each.first_line <= each.text.count("\n")]
        return place_name(holding[0].file, line) if holding else None

    def describe(self, tallies: Mapping[tuple[str, str], Tally], stopped: bool) -> VariantState:
        """`stopped` says that the steps still pending will not be run."""

        def step_of(step: StepState) -> StepState:
            shown = step.copy()
            if tally := tallies.get(_sides(step)):
                shown["added"], shown["removed"] = tally["added"], tally["removed"]
            if "inner" in step:
                shown["inner"] = list(map(step_of, step["inner"]))
            if stopped and step["status"] == "pending":
                shown["status"] = "skipped"
            return shown

        variant = self.variant
        return {
            "name": variant.program.name,
            "label": variant.label,
            "target": variant.target.name,
            "targets": self._targets,
            "summary": variant.summary,
            "triton": variant.triton_name,
            "configs": self._configs,
            "hasArguments": variant.specialisation.inputs is not None,
            "notes": self._notes,
            "cannotLaunch": self._cannot_launch,
            "python": self.python,
            "steps": list(map(step_of, self._steps)),
            "annotations": self._annotations(),
            "heat": self._heat,
            "error": self._describe_error(self.error) if self.error else None,
        }

    def _describe_error(self, error: Failure) -> ErrorState:
        return {
            "step": error.step,
            "message": error.message[:4000],
            "line": error.line,
            "place": self.place_of(error.line) if error.line else None,
        }

    def _annotations(self) -> dict[str, dict[str, list[NoteState]]]:
        annotations: dict[str, dict[str, list[NoteState]]] = defaultdict(lambda: defaultdict(list))
        if self.error and self.error.line and self.python:
            reason = self.error.message.partition("\n")[0]
            annotations[self.python][str(self.error.line)].append(
                {"kind": "bad", "tool": None, "text": reason}
            )
        final = {step["stage"]: step.get("text") for step in self._steps}
        for note in (note for notes in self._line_notes.values() for note in notes):
            name, line = note.where
            if isinstance(note.where, Place):
                key = self.python if self.place_of(line) == place_name(name, line) else None
            else:
                key = final.get(name)
            if key:
                annotations[key][str(line)].append({"kind": note.tone, "tool": None, "text": note.text})
        for tool, ends in self._line_ends.items():
            for place, text in ends.items():
                if self.python and self.place_of(place.line) == place_name(*place):
                    annotations[self.python][str(place.line)].append(
                        {"kind": "end", "tool": tool, "text": text}
                    )
        return annotations


def _sides(step: StepState) -> tuple[str, str]:
    return step.get("before") or "", step.get("text") or ""
