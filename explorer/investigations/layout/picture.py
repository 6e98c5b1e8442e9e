"""Draws which thread holds each element of a tensor, or which bank that of a buffer."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.render.charts import hue
from explorer.render.markup import Html, tag
from explorer.render.pictures import rectangles, stretched_svg

_WINDOW = (16, 32)  # The elements of a layout that are labelled at once.
_OVERVIEW = 64


def layout_picture(first_holders: np.ndarray, counts: Any, corner: tuple[int, int]) -> Html:
    """The whole tensor by warp, beside a window at `corner` that labels each element."""

    def cell(index: tuple[int, ...], colour: str) -> Html:
        block, warp, lane, register = first_holders[index].tolist()
        in_block = f"block {block}, " if counts.block > 1 else ""
        title = f"{list(index)}: {in_block}warp {warp}, thread {lane}, register {register}"
        text = [f"{warp}:{lane}", tag("small", f"r{register}")]
        return tag("td.tx-odd" if lane % 2 else "td", text, style=colour, title=title)

    return _picture(first_holders[..., 0] * counts.warp + first_holders[..., 1], "warp", cell, corner)


def bank_picture(offsets: np.ndarray, banks: np.ndarray, run: int, corner: tuple[int, int]) -> Html:
    """The same for a buffer, with one colour for each `run` of banks."""

    def cell(index: tuple[int, ...], colour: str) -> Html:
        title = f"{list(index)}: bank {banks[index]}, byte {offsets[index]}"
        return tag("td", banks[index], tag("small", offsets[index]), style=colour, title=title)

    return _picture(banks // run, "bank", cell, corner)


def _picture(
    groups: np.ndarray, by: str, cell: Callable[[tuple[int, ...], str], Html], corner: tuple[int, int]
) -> Html:
    """`groups` gives each element its colour."""
    sizes = [size for size in groups.shape if size > 1] or [1]
    width = sizes[-1] if len(sizes) > 1 else math.gcd(sizes[0], _WINDOW[1])  # One long axis is wrapped.
    grid = groups.reshape(-1, width)
    corner = min(corner[0], len(grid) - 1), min(corner[1], width - 1)
    rows = range(len(grid))[corner[0] : corner[0] + _WINDOW[0]]
    columns = range(width)[corner[1] : corner[1] + _WINDOW[1]]

    def index(row: int, column: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(row * width + column, groups.shape)))

    def table_row(row: int) -> Html:
        label = ", ".join(map(str, index(row, 0)[:-1])) if len(sizes) > 1 else row * width
        return tag("tr", tag("th", label), (cell(index(row, at), hue(grid[row, at])) for at in columns))

    heading = tag("tr", tag("th"), (tag("th", column) for column in columns))
    overview = None if grid.size == len(rows) * len(columns) else _overview(grid, by, corner)
    return tag("div.tx-layout", overview, tag("table.tx-holders", heading, map(table_row, rows)))


def _overview(groups: np.ndarray, by: str, corner: tuple[int, int]) -> Html:
    height, width = groups.shape
    down, across = max(height // _OVERVIEW, 1), max(width // _OVERVIEW, 1)
    areas = (
        tag(
            "rect.tx-area",
            x=left * across,
            y=top * down,
            width=columns * across,
            height=rows * down,
            style=hue(group),
        )
        for top, left, rows, columns, group in rectangles(groups[::down, ::across])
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
    caption = tag("figcaption.tx-muted", f"The whole tensor, by {by}. The box is the part that is labelled.")
    return tag(
        "figure", stretched_svg("svg", [areas, windows], groups.shape, size, f"The tensor by {by}"), caption
    )
