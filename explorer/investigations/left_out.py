"""The passes that bisecting, ablating and tuning never switch, for their reports to name."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from explorer.pipeline import Pipeline, Trace
from explorer.render.markup import Html, paragraph, tag

_WHY = "Left on, since they are not known to be optimisations"


def passes_left_out(pipeline: Pipeline, trace: Trace) -> tuple[str, ...]:
    """Of those that could be switched, and that change this kernel."""
    changed = {step.id for step in trace.steps if step.changed}
    kept = (step for step in pipeline.steps if not (step.optimisation or step.inserted or step.required))
    return tuple(dict.fromkeys(step.name for step in kept if step.enabled and step.id in changed))


def words_on_left_out(names: Sequence[str]) -> str:
    return textwrap.fill(f"{_WHY}: {', '.join(names)}.", 100, break_on_hyphens=False) if names else ""


def draw_left_out(names: Sequence[str]) -> Html | None:
    if not names:
        return None
    return tag("details", tag("summary.tx-muted", f"{_WHY}: {len(names)}"), paragraph(", ".join(names)))
