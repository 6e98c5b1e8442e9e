"""Draws which thread holds each element of a tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from explorer.render.charts import hue
from explorer.render.markup import Html, tag
from explorer.render.pictures import rectangles, stretched_svg

_WINDOW = (16, 32)  # The elements of a layout that are labelled at once.
_OVERVIEW = 64


def layout_picture(first_holders: np.ndarray, counts: Any, corner: tuple[int, int]) -> Html:
    """The whole tensor by warp, beside a window at `corner` that labels each element."""
    shape = first_holders.shape[:-1]
    sizes = [size for size in shape if size > 1] or [1]
    width = sizes[-1] if len(sizes) > 1 else min(sizes[0], _WINDOW[1])  # One long axis is wrapped.
    holders = first_holders.reshape(-1, width, 4)
    warps = holders[..., 0] * counts.warp + holders[..., 1]
    rows = range(len(holders))[corner[0] : corner[0] + _WINDOW[0]]
    columns = range(width)[corner[1] : corner[1] + _WINDOW[1]]

    def index(row: int, column: int) -> list[int]:
        return [int(each) for each in np.unravel_index(row * width + column, shape)]

    def cell(row: int, column: int) -> Html:
        block, warp, lane, register = holders[row, column].tolist()
        in_block = f"block {block}, " if counts.block > 1 else ""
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
        for top, left, rows, columns, warp in rectangles(warps[::down, ::across])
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
        "figure", stretched_svg("svg", [areas, windows], warps.shape, size, "The tensor by warp"), caption
    )
