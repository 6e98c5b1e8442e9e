"""Which warp, thread and register holds each element of a TTGIR value, or which bank."""

from __future__ import annotations

from dataclasses import replace

from explorer.investigations.base import STEP, Input, Question, investigation
from explorer.investigations.layout.ownership import Holder, Layout, layout_of
from explorer.investigations.layout.shared import SharedLayout
from explorer.running.worker import ask
from explorer.variants.variant import Variant

__all__ = ["Holder", "Layout", "SharedLayout", "layout", "layout_of"]

_INPUTS = (
    Input("value", "a name such as %offsets, or an operation such as tt.load", required=True),
    STEP,
    Input("line", "a line of the TTGIR where the value appears, if its name is used twice", int),
    Input(
        "corner",
        "where the picture's labelled part starts, as ROW,COLUMN",
        lambda text: tuple(map(int, text.split(","))),
    ),
)


@investigation("Layout", Question.SLOW, inputs=_INPUTS, needs_stage="ttgir")
def layout(
    variant: Variant,
    value: str,
    step: str | None = None,
    line: int | None = None,
    corner: tuple[int, int] = (0, 0),
) -> Layout | SharedLayout:
    """Shows which thread or bank holds each element of a TTGIR value. In the widget, click the value."""
    if len(corner) != 2 or min(corner) < 0:
        raise ValueError(f"corner is a row and a column from 0, such as 16,0, not {corner}.")
    return replace(ask(layout_of, variant.ttgir(step), value, line), corner=corner)
