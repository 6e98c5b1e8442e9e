"""Pictures of tensors, such as where the wrong elements lie."""

from __future__ import annotations

import base64
import itertools
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from explorer.render.markup import Html, tag

_BINS = (48, 160)  # The most rows and columns in a picture of wrong elements.
_PART = (4, 8)  # The most bins that one link covers.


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


def bin_starts(length: int, bins: int) -> np.ndarray:
    return np.unique(np.linspace(0, length, bins, endpoint=False).astype(int))


def size_for(shape: tuple[int, ...], width: int) -> tuple[int, int]:
    """In pixels, as near a matrix's proportions as fits."""
    if shape[0] == 1:
        return width, 24
    scale = min(width / shape[1], 150 / shape[0])
    return max(round(scale * shape[1]), 120), max(round(scale * shape[0]), 60)


def bitmap(pixels: np.ndarray, grid: tuple[int, ...]) -> Html:
    """An SVG image that covers a grid. `pixels` are rows of red, green, blue and opacity, a byte each."""

    def chunk(kind: bytes, content: bytes) -> bytes:
        return (
            struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
        )

    height, width, _ = pixels.shape
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))  # Each starts with its filter, which is none.
    header = struct.pack(">2I5B", width, height, 8, 6, 0, 0, 0)
    chunks = [chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(rows.tobytes())), chunk(b"IEND", b"")]
    png = base64.b64encode(b"".join([b"\x89PNG\r\n\x1a\n", *chunks])).decode()
    source = f"data:image/png;base64,{png}"
    return tag("image", href=source, width=grid[1], height=grid[0], preserveAspectRatio="none")


def plot(picture: Html, shape: tuple[int, ...], origin: tuple[int, int] = (0, 0)) -> Html:
    """With the first and last index on each axis. `origin` is the row and column of index 0."""
    down, across = (
        [tag("span", -zero), tag("span", size - 1 - zero)] for size, zero in zip(shape, origin, strict=True)
    )
    down_axis = tag("div.tx-axis.tx-down", down if shape[0] > 1 else None)
    return tag("div.tx-plot", down_axis, picture, tag("div"), tag("div.tx-axis", across))


def wrong_elements(
    wrong: np.ndarray, link: Callable[[tuple[int, ...]], Mapping[str, str]] | None = None
) -> Html:
    """A bin is marked if any element in it is wrong. Leading axes are stacked as rows.

    `link` gives a mark's attributes, from the index of its first wrong element.
    """
    grid = wrong.reshape(-1, wrong.shape[-1]) if wrong.ndim else wrong.reshape(1, 1)
    binned, edges = grid, []
    for axis, bins in enumerate(_BINS):
        starts = bin_starts(grid.shape[axis], bins)
        binned = np.logical_or.reduceat(binned, starts, axis)
        edges.append([*starts.tolist(), grid.shape[axis]])
    marks = []
    for top, left, height, width, is_wrong in _in_parts(binned) if link else rectangles(binned):
        if is_wrong:
            first, last, start, stop = (
                edges[0][top],
                edges[0][top + height],
                edges[1][left],
                edges[1][left + width],
            )
            down = f"rows {first} to {last - 1}, columns " if len(binned) > 1 else ""
            row, column = divmod(int(grid[first:last, start:stop].argmax()), stop - start)
            index = np.unravel_index((first + row) * grid.shape[1] + start + column, wrong.shape)
            attributes = link(tuple(map(int, index))) if link else {}
            title = tag("title", f"Wrong in {down}{start} to {stop - 1}")
            marks.append(tag("rect", title, x=left, y=top, width=width, height=height, **attributes))
    size = size_for(grid.shape, 480)
    return plot(
        stretched_svg("svg.tx-wrong", marks, binned.shape, size, "Where the wrong elements lie"), grid.shape
    )


def _in_parts(grid: np.ndarray) -> Iterator[tuple[int, int, int, int, int]]:
    """`rectangles`, none of them large, so that a click leads to an element near it."""
    for top in range(0, grid.shape[0], _PART[0]):
        for left in range(0, grid.shape[1], _PART[1]):
            for y, x, *rest in rectangles(grid[top : top + _PART[0], left : left + _PART[1]]):
                yield top + y, left + x, *rest  # type: ignore[misc]
