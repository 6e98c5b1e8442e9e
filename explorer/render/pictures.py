"""Pictures of tensors: where the wrong elements lie, and which thread holds each element."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from explorer.render.charts import hue
from explorer.render.markup import Html, tag

if TYPE_CHECKING:
    from explorer.analysis.layouts import Layout

_BINS = (48, 160)  # The most rows and columns in a picture of wrong elements.
_WINDOW = (16, 32)  # The elements of a layout that are labelled at once.
_OVERVIEW = 64


def _runs(grid: np.ndarray) -> Iterator[tuple[int, int, int, int, int]]:
    """Rectangles of one value that cover a grid: top, left, height, width and the value."""
    top = 0
    for row, same_rows in itertools.groupby(grid.tolist()):
        height, left = len(list(same_rows)), 0
        for value, same in itertools.groupby(row):
            width = len(list(same))
            yield top, left, height, width, value
            left += width
        top += height


def _stretched(
    selector: str, shapes: object, grid: tuple[int, ...], size: tuple[int, int], label: str
) -> Html:
    """An SVG whose units are the rows and columns of `grid`, and whose `size` is in pixels."""
    frame = {"viewBox": f"0 0 {grid[1]} {grid[0]}", "preserveAspectRatio": "none"}
    return tag(selector, shapes, **frame, width=size[0], height=size[1], role="img", aria_label=label)


def wrong_elements(wrong: np.ndarray) -> Html:
    """A bin is marked if any element in it is wrong. Leading axes are stacked as rows."""
    grid = wrong.reshape(-1, wrong.shape[-1]) if wrong.ndim else wrong.reshape(1, 1)
    binned, edges = grid, []
    for axis, bins in enumerate(_BINS):
        starts = np.unique(np.linspace(0, grid.shape[axis], bins, endpoint=False).astype(int))
        binned = np.logical_or.reduceat(binned, starts, axis)
        edges.append([*starts.tolist(), grid.shape[axis]])
    rows = len(binned)
    marks = []
    for top, left, height, width, is_wrong in _runs(binned):
        if is_wrong:
            across = f"{edges[1][left]} to {edges[1][left + width] - 1}"
            down = f"rows {edges[0][top]} to {edges[0][top + height] - 1}, columns " if rows > 1 else ""
            marks.append(
                tag(
                    "rect",
                    tag("title", f"Wrong in {down}{across}"),
                    x=left,
                    y=top,
                    width=width,
                    height=height,
                )
            )
    size = (480, 24)
    if rows > 1:  # As near the array's proportions as fits.
        scale = min(480 / grid.shape[1], 150 / grid.shape[0])
        size = (max(round(scale * grid.shape[1]), 120), max(round(scale * grid.shape[0]), 60))
    picture = _stretched("svg.tx-wrong", marks, binned.shape, size, "Where the wrong elements lie")
    down_axis = tag(
        "div.tx-axis.tx-down", [tag("span", 0), tag("span", grid.shape[0] - 1)] if rows > 1 else None
    )
    across_axis = tag("div.tx-axis", tag("span", 0), tag("span", grid.shape[1] - 1))
    return tag("div.tx-plot", down_axis, picture, tag("div"), across_axis)


def layout_picture(layout: Layout, corner: tuple[int, int] = (0, 0)) -> Html:
    """The whole tensor by warp, beside a window at `corner` that labels each element."""
    sizes = [size for size in layout.shape if size > 1] or [1]
    width = sizes[-1] if len(sizes) > 1 else min(sizes[0], _WINDOW[1])  # One long axis is wrapped.
    holders = layout.first_holders().reshape(-1, width, 4)
    warps = holders[..., 0] * layout.counts.warp + holders[..., 1]
    rows = range(len(holders))[corner[0] : corner[0] + _WINDOW[0]]
    columns = range(width)[corner[1] : corner[1] + _WINDOW[1]]

    def index(row: int, column: int) -> list[int]:
        return [int(each) for each in np.unravel_index(row * width + column, layout.shape)]

    def cell(row: int, column: int) -> Html:
        block, warp, lane, register = holders[row, column].tolist()
        in_block = f"block {block}, " if layout.counts.block > 1 else ""
        title = f"{index(row, column)}: {in_block}warp {warp}, thread {lane}, register {register}"
        text = [f"{warp}:{lane}", tag("small", f"r{register}")]
        return tag("td.tx-odd" if lane % 2 else "td", text, style=hue(warps[row, column]), title=title)

    heading = tag("tr", tag("th"), (tag("th", column) for column in columns))
    labels = {row: ", ".join(map(str, index(row, 0)[:-1])) if len(sizes) > 1 else row * width for row in rows}
    body = (tag("tr", tag("th", labels[row]), (cell(row, column) for column in columns)) for row in rows)
    whole = warps.size == len(rows) * len(columns)
    return tag(
        "div.tx-layout", None if whole else _overview(warps, corner), tag("table.tx-holders", heading, body)
    )


def _overview(warps: np.ndarray, corner: tuple[int, int]) -> Html:
    height, width = warps.shape
    down, across = max(height // _OVERVIEW, 1), max(width // _OVERVIEW, 1)
    areas = (
        tag(
            "rect.tx-area",
            x=left * across,
            y=top * down,
            width=columns * across,
            height=rows * down,
            style=hue(warp),
        )
        for top, left, rows, columns, warp in _runs(warps[::down, ::across])
    )
    windows = (
        tag(
            "rect.tx-window.tx-chosen" if (top, left) == corner else "rect.tx-window",
            x=left,
            y=top,
            width=min(width, _WINDOW[1]),
            height=min(height, _WINDOW[0]),
            data_corner=f"{top},{left}",
        )
        for top in range(0, height, _WINDOW[0])
        for left in range(0, width, _WINDOW[1])
    )
    size = (110, min(max(110 * height // width, 40), 300))
    caption = tag("figcaption.tx-muted", "The whole tensor, by warp. The box is the part that is labelled.")
    return tag(
        "figure", _stretched("svg", [areas, windows], warps.shape, size, "The tensor by warp"), caption
    )
