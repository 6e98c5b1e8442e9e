"""The tools of the widget's drawer. Each calls one method of an exploration, and draws what comes back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from explorer.render import reports
from explorer.render.markup import Html, joined, tag
from explorer.widgets.variant import Variant


@dataclass(frozen=True)
class Finding:
    html: Html
    verdict: dict[str, str] | None = None  # For the toolbar.


def _run(variant: Variant) -> Finding:
    exploration = variant.exploration
    result = exploration.run()
    elsewhere = exploration.target != "cpu" and exploration.grid and exploration.why_not_runnable
    offer = tag("p", tag("button.tx-button", "Run on the CPU", type="button", data_offer="cpu"))
    html = joined(reports.run(result), reports.printed(result.printed), offer if elsewhere else None)
    return Finding(html, {"kind": result.verdict, "text": reports.headline(result)})


def _resources(variant: Variant) -> Finding:
    return Finding(reports.resources(variant.exploration.resources))


def _layout(variant: Variant, key: str, line: int, name: str, corner: tuple[int, int] = (0, 0)) -> Finding:
    steps = [
        step["id"] for step in variant.steps if step.get("text") == key.rstrip("+") and not step.get("fixed")
    ]
    if not steps:
        raise ValueError("Layouts are of the variant in the toolbar. Choose this target there.")
    return Finding(reports.layout(variant.exploration.layout(name, steps[0], line), (corner[0], corner[1])))


def _accesses(variant: Variant) -> Finding:
    return Finding(reports.accesses(variant.exploration.accesses()))


_TOOLS: dict[str, Callable[..., Finding]] = {
    "run": _run,
    "resources": _resources,
    "layout": _layout,
    "accesses": _accesses,
}


def investigate(tool: str, variant: Variant, **details: Any) -> Finding:
    return _TOOLS[tool](variant, **details)
