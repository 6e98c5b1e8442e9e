"""Draws what the investigations find: bisections, ablations, timings, sweeps and LLVM's own account."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from explorer.analysis.ablate import Ablation, Worth
from explorer.analysis.bench import Benchmark
from explorer.analysis.bisect import Bisection
from explorer.analysis.llvm import LlvmPasses, Remark, Remarks
from explorer.analysis.sweep import Point, Sweep
from explorer.render import charts, reports
from explorer.render.markup import Html, joined, table, tag
from explorer.render.reports import SIGNS
from explorer.running.result import duration

REMARK_SIGNS = {"passed": "✔", "missed": "✖", "analysis": "•"}

_FIGURES = ("instructions", "registers", "spills", "shared_memory")
_OPENED_DIFF_LINES = 60


def _step(label: str, step_id: str) -> Html:
    return tag("code", label, data_step=step_id)


def _amount(metric: str, value: float) -> str:
    return duration(value) if metric == "seconds" else f"{value:,.0f}"


def _figures_in(resources: Iterable[Mapping[str, Any]], besides: str) -> list[str]:
    present = {name for each in resources for name in each}
    return [name for name in _FIGURES if name in present and name != besides]


def bisection(result: Bisection) -> Html:
    blame = (
        ["✖ ", _step(result.step, result.step), " makes it wrong"] if result.step else "No step is to blame"
    )
    tries = [
        tag(
            "li",
            f"{SIGNS.get(each.verdict, '–')} ",
            ["up to ", _step(each.kept, each.kept)] if each.kept else "lowering only",
            f": {each.verdict}",
        )
        for each in result.tries
    ]
    diff = result.diff
    return joined(
        tag("p.tx-headline", blame, data_verdict="mismatch" if result.step else None),
        tag("p.tx-message", result.message),
        len(tries) > 1 and tag("details", tag("summary.tx-muted", f"{len(tries)} runs"), tag("ol", tries)),
        diff is not None and reports.diff(diff),
    )


def ablation(result: Ablation) -> Html:
    measured = [row for row in result.rows if row.ratio and row.status != "same code"]
    logarithms = [0.0, *(math.log(row.ratio or 1) for row in measured)]
    figures = _figures_in([result.baseline_resources], besides=result.metric)

    def cells(row: Worth) -> list[object]:
        remark = {"noise": "within noise", "wrong": "✖ wrong result"}.get(row.status)
        start, stop = sorted((0.0, math.log(row.ratio or 1)))
        return [
            _step(row.label, row.steps[0]),
            charts.bar(start, stop, min(logarithms), max(logarithms), faint=row.status != "differs"),
            tag("span" if remark else "b", f"{row.ratio:.2f}×"),
            _amount(result.metric, row.value or 0),
            *(row.resources.get(name) for name in figures),
            tag("span.tx-muted", remark, title=row.message or None),
        ]

    def listed(title: str, status: str) -> Html | None:
        rows = [row for row in result.rows if row.status == status]
        items = (tag("li", _step(row.label, row.steps[0]), " ", row.message[:300]) for row in rows)
        return (
            tag("details", tag("summary.tx-muted", f"{title}: {len(rows)}"), tag("ul", items))
            if rows
            else None
        )

    what = "Time" if result.metric == "seconds" else "Instructions"
    baseline = [tag("i", "nothing off"), "", "1.00×", _amount(result.metric, result.baseline)]
    baseline += [*(result.baseline_resources[name] for name in figures), ""]
    noise = (
        f" Differences under {result.noise:.0%} are noise."
        if result.noise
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
        tag("p", tag("b", f"{what} with each pass off."), " Above 1× the pass helps.", noise),
        table(headings, [baseline, *map(cells, measured)]),
        listed("Leave the final code the same", "same code"),
        listed("Cannot be off", "fails"),
    )


def benchmark(result: Benchmark) -> Html:
    longest = max((row.seconds for row in result.rows), default=0)
    rows = [
        (
            row.label,
            charts.bar(0, row.seconds, 0, longest, faint=place > 0),
            tag("b", duration(row.seconds)),
            f"{row.seconds / result.seconds:,.2f}×" if result.seconds else "",
            f"{duration(row.low)} to {duration(row.high)}" if row.count > 1 else "",
            f"{row.count:,}",
        )
        for place, row in enumerate(result.rows)
    ]
    verdict = result.result.verdict
    return joined(
        tag("p.tx-message", f"{SIGNS[verdict]} {result.result.message}"),
        bool(rows) and table(["", "", "Median", "Ratio", "10th to 90th percentile", "Runs"], rows),
    )


def sweep(result: Sweep) -> Html:
    def value(point: Point) -> float | None:
        return point.seconds if result.metric == "seconds" else point.resources.get(result.metric)

    figures = _figures_in((point.resources for point in result.points), besides=result.metric)
    rows = [
        (
            *(point.settings.get(name) for name in result.names),
            tag("b" if point is result.best else "span", _amount(result.metric, amount))
            if (amount := value(point))
            else "",
            *(point.resources.get(name) for name in figures),
            tag(
                "span.tx-minus" if point.verdict in ("mismatch", "error") else "span",
                f"{SIGNS[point.verdict]} {point.verdict}",
                title=point.message,
            ),
            "fastest"
            if point is result.best
            else tag("span.tx-wraps", point.message[:80] * (point.verdict == "error")),
        )
        for point in result.points
    ]
    counts = {name: len({str(point.settings.get(name)) for point in result.points}) for name in result.names}
    across, *others = sorted(counts, key=lambda name: -counts[name]) or [""]
    dots = [
        charts.Dot(
            str(point.settings.get(across)),
            amount,
            ", ".join(f"{name}={point.settings.get(name)}" for name in others),
            wrong=point.verdict == "mismatch",
        )
        for point in result.points
        if (amount := value(point))
    ]
    names = [
        name.replace("_", " ").capitalize()
        for name in ("time" if result.metric == "seconds" else result.metric, *figures)
    ]
    plot = (
        charts.line_plot(dots, across, names[0], lambda amount: _amount(result.metric, amount))
        if dots
        else None
    )
    return tag("div.tx-beside", plot, table([*result.names, *names, "Check", ""], rows))


def llvm_passes(result: LlvmPasses) -> Html:
    def sections() -> Iterator[Html]:
        for each in result.passes:
            if diff := each.diff:
                summary = tag(
                    "summary",
                    tag("code", each.name),
                    tag("span.tx-muted", f" on {each.unit} "),
                    reports.tally(diff),
                )
                yield tag("details", summary, reports.diff_lines(diff, _OPENED_DIFF_LINES))

    return joined(
        tag("p", tag("b", "LLVM's passes that changed the code, in order.")), tag("div", sections())
    )


def remark_text(remark: Remark) -> str:
    return f"{REMARK_SIGNS[remark.kind]} {remark.message}" + f" (×{remark.count})" * (remark.count > 1)


def remarks(result: Remarks) -> Html:
    rows = [
        (
            reports.python_line(row.file, row.line) if row.line else "",
            tag("code", row.pass_name),
            tag("span.tx-wraps", remark_text(row)),
        )
        for row in result.rows
    ]
    return table(["Python", "Pass", "Remark"], rows) if rows else reports.refusal(str(result))
