"""The tools of the widget's drawer. Each calls one method of an exploration, and draws what comes back."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from explorer.cells import with_cell_lines
from explorer.render import investigations, reports
from explorer.render.documents import place_name
from explorer.render.markup import Html, joined, tag
from explorer.widgets.variant import Variant, typed_value

_OPTIMISER = "llvm-O3#1"


@dataclass(frozen=True)
class Finding:
    html: Html
    verdict: dict[str, str] | None = None  # For the toolbar.


def _run(variant: Variant) -> Finding:
    exploration = variant.exploration
    result = exploration.run()
    named = re.search(r"(?:\.py:|cell line )(\d+)", result.message) if result.verdict == "error" else None
    place = variant.place_of(int(named[1])) if named else None
    if named and place and with_cell_lines(result.message[: named.end()]).endswith(with_cell_lines(place)):
        variant.annotations["run"] = [(variant.python, int(named[1]), "bad", result.message.split("\n")[0])]
    elsewhere = exploration.target != "cpu" and exploration.grid and exploration.why_not_runnable
    offer = tag("p", tag("button.tx-button", "Run on the CPU", type="button", data_offer="cpu"))
    html = joined(reports.run(result), reports.printed(result.printed), offer if elsewhere else None)
    return Finding(html, {"kind": result.verdict, "text": reports.headline(result, brief=True)})


def _layout(variant: Variant, key: str, line: int, name: str, corner: tuple[int, int] = (0, 0)) -> Finding:
    steps = [
        step["id"] for step in variant.steps if step.get("text") == key.rstrip("+") and not step.get("fixed")
    ]
    if not steps:
        raise ValueError("Layouts are of the variant in the toolbar. Choose this target there.")
    return Finding(reports.layout(variant.exploration.layout(name, steps[0], line), (corner[0], corner[1])))


def _accesses(variant: Variant) -> Finding:
    accesses = variant.exploration.accesses()
    ttgir = next(step["text"] for step in reversed(variant.steps) if step["stage"] == "ttgir")
    variant.annotations["accesses"] = [
        (ttgir, access.line, "plain", f"{access.vector} × {access.element_bits} bits. {access.reason}")
        for access in accesses
        if access.vector
    ]
    return Finding(reports.accesses(accesses))


def _sweep(variant: Variant, values: dict[str, str]) -> Finding:
    if not values:
        raise ValueError("Type the values to try in at least one box.")
    axes: dict[str, Any] = {
        name: [typed_value(each) for each in text.split(",") if each.strip()] for name, text in values.items()
    }
    return Finding(investigations.sweep(variant.exploration.sweep(**axes)))


def _llvm(variant: Variant) -> Finding:
    exploration = variant.exploration
    passes = exploration.inside_llvm().passes
    variant.open_step(_OPTIMISER, [(each.name, each.before, each.after) for each in passes])
    step = tag("code", _OPTIMISER, data_step=_OPTIMISER)
    listed = tag("p", "The passes that changed the code are now in the pass list, under ", step, ".")
    if exploration.target != "cpu":
        return Finding(listed)
    remarks = exploration.remarks()
    kinds = {"passed": "good", "missed": "bad", "analysis": "plain"}
    variant.annotations["llvm"] = [
        (variant.python, remark.line, kinds[remark.kind], investigations.remark_text(remark))
        for remark in remarks.rows
        if remark.line and variant.place_of(remark.line) == place_name(remark.file, remark.line)
    ]
    return Finding(joined(listed, investigations.remarks(remarks)))


_TOOLS: dict[str, Callable[..., Finding]] = {
    "run": _run,
    "resources": lambda variant: Finding(reports.resources(variant.exploration.resources)),
    "bisect": lambda variant: Finding(investigations.bisection(variant.exploration.bisect())),
    "ablate": lambda variant: Finding(investigations.ablation(variant.exploration.ablate())),
    "bench": lambda variant: Finding(investigations.benchmark(variant.exploration.bench())),
    "sweep": _sweep,
    "llvm": _llvm,
    "layout": _layout,
    "accesses": _accesses,
}


def investigate(tool: str, variant: Variant, **details: Any) -> Finding:
    return _TOOLS[tool](variant, **details)
