"""Pictures of tensors: where the wrong elements lie, and which thread holds each element."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from explorer.render.markup import Html, joined, tag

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


def wrong_elements(wrong: np.ndarray) -> Html:
    """A bin is marked if any element in it is wrong. Leading axes are stacked as rows."""
    grid = wrong.reshape(-1, wrong.shape[-1]) if wrong.ndim else wrong.reshape(1, 1)
    binned, edges = grid, []
    for axis, bins in enumerate(_BINS):
        starts = np.unique(np.linspace(0, grid.shape[axis], bins, endpoint=False).astype(int))
        binned = np.logical_or.reduceat(binned, starts, axis)
        edges.append([*starts.tolist(), grid.shape[axis]])
    rows, columns = binned.shape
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
    width = min(
        640,
        max(24 * columns, 0) if rows == 1 else 12 * grid.shape[1],
        160 * grid.shape[1] // grid.shape[0] * 2 + 80,
    )
    height = 24 if rows == 1 else min(160, max(2 * rows, width * grid.shape[0] // grid.shape[1]))
    picture = tag(
        "svg.tx-wrong", marks, viewBox=f"0 0 {columns} {rows}", preserveAspectRatio="none",
        width=width, height=height, role="img", aria_label="Where the wrong elements lie",
    )  # fmt: skip
    down_axis = tag(
        "div.tx-axis.tx-down", [tag("span", 0), tag("span", grid.shape[0] - 1)] if rows > 1 else None
    )
    across_axis = tag("div.tx-axis", tag("span", 0), tag("span", grid.shape[1] - 1))
    return tag("div.tx-plot", down_axis, picture, tag("div"), across_axis)


def _warp_colour(warp: int) -> str:
    return f"--tx-hue: {(215 + warp * 137) % 360}"


def layout_picture(layout: Layout, corner: tuple[int, int] = (0, 0)) -> Html:
    """The whole tensor by warp, beside a window at `corner` that labels each element."""
    width = layout.shape[-1] if len(layout.shape) > 1 else min(layout.shape[0], _WINDOW[1])
    holders = layout.first_holders().reshape(-1, width, 4)
    warps = holders[..., 0] * layout.counts.warp + holders[..., 1]
    rows = range(len(holders))[corner[0] : corner[0] + _WINDOW[0]]
    columns = range(width)[corner[1] : corner[1] + _WINDOW[1]]

    def index(row: int, column: int) -> list[int]:
        return [int(each) for each in np.unravel_index(row * width + column, layout.shape)]

    def cell(row: int, column: int) -> Html:
        block, warp, lane, register = holders[row, column].tolist()
        title = f"{index(row, column)}: {f'block {block}, ' * (layout.counts.block > 1)}warp {warp}, thread {lane}, register {register}"
        text = [f"{warp}.{lane}", tag("small", f"r{register}")]
        return tag(
            "td.tx-odd" if lane % 2 else "td", text, style=_warp_colour(warps[row, column]), title=title
        )

    heading = tag("tr", tag("th"), (tag("th", column) for column in columns))
    labels = {row: ", ".join(map(str, index(row, 0)[: max(len(layout.shape) - 1, 1)])) for row in rows}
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
            style=_warp_colour(warp),
        )
        for top, left, rows, columns, warp in _runs(warps[::down, ::across])
    )
    windows = (
        tag(
            "rect.tx-window.tx-chosen" if (top, left) == corner else "rect.tx-window",
            x=left, y=top, width=min(width, _WINDOW[1]), height=min(height, _WINDOW[0]), data_corner=f"{top},{left}",
        )
        for top in range(0, height, _WINDOW[0])
        for left in range(0, width, _WINDOW[1])
    )  # fmt: skip
    picture = tag(
        "svg", areas, windows, viewBox=f"0 0 {width} {height}", preserveAspectRatio="none",
        width=110, height=min(max(110 * height // width, 40), 300), role="img", aria_label="The whole tensor, by warp",
    )  # fmt: skip
    return tag(
        "figure",
        picture,
        tag(
            "figcaption.tx-muted", joined("The whole tensor, by warp. The box is the part that is labelled.")
        ),
    )
