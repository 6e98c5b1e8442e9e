"""Pictures of tensors, such as where the wrong elements lie."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from explorer.render.markup import Html, tag

_BINS = (48, 160)  # The most rows and columns in a picture of wrong elements.


def rectangles(grid: np.ndarray) -> Iterator[tuple[int, int, int, int, int]]:
    """Rectangles of one value that cover a grid: top, left, height, width and the value."""
    top = 0
    for row, same_rows in itertools.groupby(grid.tolist()):
        height, left = len(list(same_rows)), 0
        for value, same in itertools.groupby(row):
            width = len(list(same))
            yield top, left, height, width, value
            left += width
        top += height


def stretched_svg(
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
    for top, left, height, width, is_wrong in rectangles(binned):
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
    picture = stretched_svg("svg.tx-wrong", marks, binned.shape, size, "Where the wrong elements lie")
    down_axis = tag(
        "div.tx-axis.tx-down", [tag("span", 0), tag("span", grid.shape[0] - 1)] if rows > 1 else None
    )
    across_axis = tag("div.tx-axis", tag("span", 0), tag("span", grid.shape[1] - 1))
    return tag("div.tx-plot", down_axis, picture, tag("div"), across_axis)
