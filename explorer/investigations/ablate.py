"""What each pass is worth: the run time, or else the size of the code, with that pass off."""

from __future__ import annotations

import math
import statistics
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from explorer.investigations.base import SECONDS, TIME_LIMIT, Input, Question, Report, Status, investigation
from explorer.investigations.left_out import draw_left_out, passes_left_out, words_on_left_out
from explorer.investigations.resources import figures_in, format_amount
from explorer.investigations.run.result import RunResult
from explorer.investigations.run.verdict import check
from explorer.pipeline import Pipeline, Step, Trace
from explorer.pipeline.changes import replaced_steps
from explorer.render import charts
from explorer.render.markup import Html, joined, paragraph, step_link, table, tag
from explorer.render.text import aligned, duration
from explorer.running import jobs
from explorer.running.specialisation import TIMEOUT, check_seconds
from explorer.variants.variant import Variant

_LEAST_NOISE = 0.03
_RUNS_BETWEEN_BASELINES = 3


@dataclass(frozen=True)
class Worth:
    """The code with `steps` off. `ratio` is its value over the baseline's, so above 1 the pass helps.

    `status` is "differs", "noise", "same code", "wrong" or "fails". `message` is the reason for the last
    two, and for any other status tells of a verdict or a warning that the baseline does not have.
    """

    label: str
    steps: tuple[str, ...]
    status: str
    value: float | None = None
    ratio: float | None = None
    message: str = ""
    resources: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Ablation(Report):
    """`metric` is "seconds" or "instructions". `noise` is the fraction by which the baseline varied."""

    metric: str
    baseline: float
    baseline_resources: Mapping[str, Any]
    noise: float
    rows: tuple[Worth, ...]
    verdict: str = "unchecked"  # Of the run with nothing off.
    warnings: tuple[str, ...] = ()  # What to know before believing the table.
    left_out: tuple[str, ...] = ()  # Passes that change this kernel, and are not optimisations.

    @property
    def status(self) -> Status:
        return Status.FAILED if self.verdict == "mismatch" else Status.OK

    def __str__(self) -> str:
        figures = [name for name in ("registers", "spills") if name in self.baseline_resources]

        def cells(
            label: str, value: float | None, ratio: float | None, resources: Mapping[str, Any]
        ) -> list[Any]:
            shown = "" if value is None else duration(value) if self.metric == "seconds" else int(value)
            return [
                label,
                shown,
                f"{ratio:.2f}×" if ratio else "",
                *(resources.get(name, "") for name in figures),
            ]

        words = {"differs": "", "noise": f"within noise ({self.noise:.0%})"}
        head = ["without", "time" if self.metric == "seconds" else self.metric, "ratio", *figures, ""]
        baseline = [*cells("nothing", self.baseline, 1.0, self.baseline_resources), ""]
        rows = (
            [*cells(row.label, row.value, row.ratio, row.resources), words.get(row.status, row.status)]
            for row in self.rows
            if row.status != "same code"
        )
        idle = ", ".join(row.label for row in self.rows if row.status == "same code")
        footer = textwrap.fill(f"The code is the same without {idle}.", 100, break_on_hyphens=False)
        footers = filter(None, [idle and footer, words_on_left_out(self.left_out)])
        return "\n".join([*self.warnings, aligned([head, baseline, *rows]), *self._remarks, *footers])

    @property
    def _remarks(self) -> list[str]:
        timed = (row for row in self.rows if row.status in ("differs", "noise"))
        return [f"Without {row.label}: {row.message}" for row in timed if row.message]

    def html(self) -> Html:
        measured = [row for row in self.rows if row.ratio and row.status != "same code"]
        logarithms = [0.0, *(math.log(row.ratio or 1) for row in measured)]
        figures = figures_in([self.baseline_resources], besides=self.metric)

        def cells(row: Worth) -> list[object]:
            remark = {"noise": "within noise", "wrong": "✖ wrong result"}.get(row.status)
            start, stop = sorted((0.0, math.log(row.ratio or 1)))
            return [
                step_link(row.label, row.steps[0]),
                charts.bar(start, stop, min(logarithms), max(logarithms), faint=row.status != "differs"),
                tag("span" if remark else "b", f"{row.ratio:.2f}×"),
                format_amount(self.metric, row.value or 0),
                *(row.resources.get(name) for name in figures),
                tag("span.tx-muted", remark, title=row.message or None),
            ]

        def listed(title: str, status: str) -> Html | None:
            rows = [row for row in self.rows if row.status == status]
            items = (tag("li", step_link(row.label, row.steps[0]), " ", row.message[:300]) for row in rows)
            return (
                tag("details", tag("summary.tx-muted", f"{title}: {len(rows)}"), tag("ul", items))
                if rows
                else None
            )

        what = "Time" if self.metric == "seconds" else "Instructions"
        baseline = [tag("i", "nothing off"), "", "1.00×", format_amount(self.metric, self.baseline)]
        baseline += [*(self.baseline_resources[name] for name in figures), ""]
        noise = (
            f" Differences under {self.noise:.0%} are noise."
            if self.noise
            else " This target cannot run here."
        )
        headings = [
            "Without",
            "Log scale",
            "Ratio",
            what,
            *(name.replace("_", " ").capitalize() for name in figures),
            "",
        ]
        return joined(
            self.verdict == "mismatch"
            and tag("p.tx-headline", "✖ The result is wrong", data_verdict="mismatch"),
            map(paragraph, self.warnings),
            tag("p", tag("b", f"{what} with each pass off."), " Above 1× the pass helps.", noise),
            table(headings, [baseline, *map(cells, measured)]),
            map(paragraph, self._remarks),
            listed("Leave the final code the same", "same code"),
            listed("Cannot be off", "fails"),
            draw_left_out(self.left_out),
        )


def _groups(pipeline: Pipeline, named: Sequence[Step]) -> dict[str, tuple[str, ...]]:
    """Each step alone, and each name's steps together: one may cover for another."""
    chosen = named or [step for step in pipeline.steps if step.optimisation or step.inserted]
    ids = {step.id: step.name for step in chosen if step.enabled and not step.edited}
    groups: dict[str, tuple[str, ...]] = {step_id: (step_id,) for step_id in ids}
    for name in dict.fromkeys(ids.values()):
        if len(together := tuple(step_id for step_id in ids if ids[step_id] == name)) > 1:
            groups[f"{name} (all {len(together)})"] = together
    return groups


_STEPS = Input("steps", "a pass to switch off; by default, each optimisation", list, many=True)


@investigation("Ablate", Question.FASTER, "Measure each pass", [_STEPS, SECONDS, TIME_LIMIT])
def ablate(
    variant: Variant, steps: Sequence[str] = (), seconds: float = 0.05, timeout: float = TIMEOUT
) -> Ablation:
    """Switches off each pass in turn, to see what it is worth."""
    specialisation, budget = variant.specialisation, check_seconds("seconds", seconds)

    def run(trace: Trace) -> RunResult:
        return check(specialisation, trace, timeout=timeout, budget=budget)

    runner = None if specialisation.why_not_runnable else run
    whole = variant.replayed.pipeline
    found = ablate_pipeline(whole, steps, specialisation.compile, specialisation.resources, runner)
    return replace(found, warnings=(*found.warnings, *variant.notes))


def ablate_pipeline(
    pipeline: Pipeline,
    selectors: Sequence[str],
    compile_: Callable[[Pipeline], Trace],
    resources: Callable[[Trace], Mapping[str, Any]],
    run: Callable[[Trace], RunResult] | None,
) -> Ablation:
    """With no `run`, the measure is the number of instructions."""
    named = [step for selector in selectors for step in pipeline.find(selector)]
    groups = _groups(pipeline, named)
    pipeline.switched((step for steps in groups.values() for step in steps), False)  # Refuses required steps.
    with jobs.task(len(groups) + 1) as report:
        report("Measuring the whole pipeline", 0)
        whole = compile_(pipeline)
        if whole.error:
            raise ValueError(f"There is nothing to measure, because {whole.error}")
        timer, own, rows = _Timer(run, whole) if run else None, resources(whole), []
        for done, (label, steps) in enumerate(groups.items(), 1):
            report(f"Without {label}", done)
            trace = compile_(pipeline.switched(steps, False))
            if trace.error:
                rows.append(Worth(label, steps, "fails", message=str(trace.error)))
            elif trace.steps[-1].text == whole.steps[-1].text:
                rows.append(Worth(label, steps, "same code", resources=own))
            else:
                figures = resources(trace)
                row = Worth(label, steps, "differs", _size(trace, figures), resources=figures)
                rows.append(timer.measure(row, trace) if timer else row)
        baseline, noise = timer.finish() if timer else (_size(whole, own), 0.0)

    rated = [_rate(row, baseline, noise) for row in rows]
    rated.sort(key=lambda row: (row.status in ("wrong", "fails"), -(row.ratio or 0)))
    warnings = _doubts(timer.first) if timer else []
    for step in (step for step in named if step.id not in groups):
        warnings.append(f"{step.id} was not measured: it is {'edited' if step.edited else 'off already'}.")
    replaced, replacement = replaced_steps(pipeline)
    if any(step.id in groups for step in replaced):
        warnings.append(f"Passes before {replacement} seem to do nothing, because that replaces their work.")
    metric, verdict = ("seconds", timer.first.verdict) if timer else ("instructions", "unchecked")
    left_out = () if selectors else passes_left_out(pipeline, whole)
    return Ablation(metric, baseline, own, noise, tuple(rated), verdict, tuple(warnings), left_out)


def _doubts(whole: RunResult) -> list[str]:
    if whole.verdict == "mismatch":
        return [
            f"The result is already wrong with nothing off, so this times a wrong kernel. {whole.message}"
        ]
    if whole.verdict == "unchecked":
        return [f"No result here is checked, so a faster one may be wrong. {whole.message}"]
    return list(whole.warnings)


def _size(trace: Trace, resources: Mapping[str, Any]) -> float:
    return resources.get("instructions") or trace.steps[-1].text.count("\n") + 1


def _rate(row: Worth, baseline: float, noise: float) -> Worth:
    if row.status == "same code":
        return replace(row, value=baseline, ratio=1.0)
    if row.value is None or not baseline:
        return row
    ratio = row.value / baseline
    within = row.status == "differs" and noise and 1 / (1 + noise) <= ratio <= 1 + noise
    return replace(row, ratio=ratio, status="noise" if within else row.status)


class _Timer:
    """Times the whole pipeline's code again and again among the others, to learn the machine's noise."""

    def __init__(self, run: Callable[[Trace], RunResult], whole: Trace) -> None:
        self._run, self._whole, self._count = run, whole, 0
        self.first = run(whole)
        if self.first.verdict == "error":
            raise ValueError(f"There is nothing to time, because the run failed. {self.first.message}")
        self._baselines = [self.first.seconds]
        self._again()

    def _again(self) -> None:
        self._baselines.append(self._run(self._whole).seconds or self.first.seconds)

    def measure(self, row: Worth, trace: Trace) -> Worth:
        self._count += 1
        if self._count % _RUNS_BETWEEN_BASELINES == 0:
            self._again()
        result = self._run(trace)
        if result.verdict == "error":
            return replace(row, status="fails", value=None, message=result.message)
        if result.verdict == "mismatch" and self.first.ok:
            return replace(row, status="wrong", value=result.seconds, message=result.message)
        if result.ok and not self.first.ok:
            row = replace(row, message="The result matches.")
        elif result.ok:
            row = replace(row, message=" ".join(w for w in result.warnings if w not in self.first.warnings))
        baseline, seconds = statistics.median(self._baselines), result.seconds
        if baseline * _LEAST_NOISE < abs(seconds - baseline) < baseline:
            # A small difference is believed only as far as it shows twice.
            seconds = min(seconds, self._run(trace).seconds or seconds, key=lambda time: abs(time - baseline))
        return replace(row, value=seconds)

    def finish(self) -> tuple[float, float]:
        """The baseline's time, and its noise."""
        self._again()
        baseline = statistics.median(self._baselines)
        spread = max(abs(time - baseline) for time in self._baselines) / baseline if baseline else 0.0
        return baseline, max(spread, _LEAST_NOISE)
