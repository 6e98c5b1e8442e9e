"""Pictures of a value, of an access on its array, and of how the grid tiles an array."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

import numpy as np

from explorer.frontend.arguments import Array
from explorer.investigations.values.arrays import elements_at, laid_over
from explorer.investigations.values.series import Snapshot
from explorer.investigations.values.summaries import exact, widened
from explorer.render.markup import Html, tag
from explorer.render.pictures import bin_starts, bitmap, plot, rectangles, size_for, stretched_svg

WINDOW = 8  # The rows and columns of exact numbers that are shown at once.
_PIXELS = (128, 256)
_MOST_LINKS = 300
_MOST_TRIP_LANES = 1 << 21  # Other trips are drawn until this many lanes have been.
# Red, green, blue and opacity, which suit a light page and a dark one.
_COLOURS = {
    "empty": (128, 128, 128, 36),
    "masked": (128, 128, 128, 150),
    "other": (60, 130, 240, 90),
    "touched": (40, 115, 235, 255),
    "outside": (225, 40, 50, 255),
    "negative": (40, 115, 235, 215),
    "positive": (240, 140, 20, 215),
    "infinite": (150, 60, 220, 255),
    "nan": (225, 40, 50, 255),
}
# Neither red nor blue, which have meanings. A prime count keeps a grid's rows from lining up.
_TILES = [
    *((230, 170, 60, 130), (70, 185, 110, 130), (165, 110, 220, 130), (60, 190, 190, 130)),
    *((170, 120, 70, 130), (175, 200, 60, 130), (220, 130, 200, 130)),
]


def _css(colour: Iterable[int], strength: float = 1) -> str:
    red, green, blue, opacity = colour
    return f"#{red:02x}{green:02x}{blue:02x}{round(opacity * strength):02x}"


def _legend(entries: dict[str, str]) -> Html:
    swatches = (
        tag("span", tag("i", style=f"background:{_css(_COLOURS[colour])}"), words)
        for colour, words in entries.items()
    )
    return tag("div.tx-key", swatches)


def _pooled(grid: np.ndarray, pool: np.ufunc, most: tuple[int, int] = _PIXELS) -> np.ndarray:
    for axis, bins in enumerate(most):
        grid = pool.reduceat(grid, bin_starts(grid.shape[axis], bins), axis)
    return grid


def _heat(numbers: np.ndarray, masked: np.ndarray, scale: float) -> np.ndarray:
    colours = np.where((numbers < 0)[..., None], _COLOURS["negative"], _COLOURS["positive"]).astype(float)
    colours[..., 3] *= np.minimum(np.abs(np.nan_to_num(numbers, posinf=0, neginf=0)) / scale, 1)
    for name, lanes in (("infinite", np.isinf(numbers)), ("nan", np.isnan(numbers)), ("masked", masked)):
        colours[lanes] = _COLOURS[name]
    return colours.astype(np.uint8)


def value_picture(
    data: np.ndarray, masked: np.ndarray, corner: tuple[int, int], marked: np.ndarray | None, links: bool
) -> Html:
    """A heat map of a row or a matrix, and the exact numbers from `corner` on, `marked` ones outlined."""
    is_row = data.ndim < 2
    data, masked = np.atleast_2d(np.asarray(data)), np.atleast_2d(masked)
    marked = np.zeros(data.shape, bool) if marked is None else np.atleast_2d(marked)
    numbers = widened(data)
    ordinary = numbers[np.isfinite(numbers) & ~masked]
    if data.dtype.kind in "iu" and ordinary.size and ordinary.min() > 0:  # Offsets differ little, far from 0.
        numbers, ordinary = numbers - ordinary.min(), ordinary - ordinary.min()
    scale = float(np.abs(ordinary).max(initial=0)) or 1.0
    height, width = (1, WINDOW**2) if is_row else (WINDOW, WINDOW)
    top = min(corner[0], data.shape[0] - 1) // height * height
    left = min(corner[1], data.shape[1] - 1) // width * width
    part = np.s_[top : top + height, left : left + width]
    colours = _heat(numbers[part], masked[part], scale)
    table = _numbers(data[part], colours, masked[part], marked[part], (top, left), is_row)
    if data.shape[0] <= height and data.shape[1] <= (WINDOW * 2 if is_row else width):
        return table

    shown = np.where(masked, 0, numbers)
    with np.errstate(invalid="ignore"):  # A pixel of several lanes shows the most extreme.
        high, low = _pooled(shown, np.maximum), _pooled(shown, np.minimum)
        pixels = _heat(np.where(-low > high, low, high), _pooled(masked, np.logical_and), scale)
    windows = [
        tag(
            "rect.tx-window.tx-chosen",
            x=left,
            y=top,
            width=min(width, data.shape[1]),
            height=min(height, data.shape[0]),
        )
    ]
    windows += _windows(data.shape, height, width) if links else ()
    picture = stretched_svg(
        "svg.tx-picture",
        [bitmap(pixels, data.shape), windows],
        data.shape,
        size_for(data.shape, 300),
        "Heat map",
    )
    special = {
        "nan": ("NaN", np.isnan(shown)),
        "infinite": ("infinite", np.isinf(shown)),
        "masked": ("masked", masked),
    }
    legend = _legend({colour: words for colour, (words, lanes) in special.items() if lanes.any()})
    return tag("div.tx-beside", tag("figure", plot(picture, data.shape), legend), table)


def _windows(shape: tuple[int, ...], height: int, width: int) -> list[Html]:
    """What a click moves the numbers to. In a large block, not every window has one."""
    while math.ceil(shape[0] / height) * math.ceil(shape[1] / width) > _MOST_LINKS:
        height, width = (height * 2, width) if shape[0] / height > shape[1] / width else (height, width * 2)
    return [
        tag("rect.tx-window", x=x, y=y, width=width, height=height, data_corner=f"{y},{x}")
        for y in range(0, shape[0], height)
        for x in range(0, shape[1], width)
    ]


def _numbers(
    data: np.ndarray,
    colours: np.ndarray,
    masked: np.ndarray,
    marked: np.ndarray,
    at: tuple[int, int],
    is_row: bool,
) -> Html:
    cells = [
        tag(
            "td" + ".tx-masked" * bool(masked[lane]) + ".tx-marked" * bool(marked[lane]),
            exact(data[lane]),
            style=f"background:{_css(colours[lane].tolist(), 0.4)}",
        )
        for lane in np.ndindex(data.shape)
    ]
    width = min(WINDOW, data.shape[1])
    across = [f"+{each}" if is_row else at[1] + each for each in range(width)]
    rows = [
        tag(
            "tr", tag("th", at[1] + start if is_row else at[0] + start // width), cells[start : start + width]
        )
        for start in range(0, len(cells), width)
    ]
    return tag("table.tx-numbers", tag("tr", tag("th"), (tag("th", each) for each in across)), rows)


def _as_matrix(array: Array) -> tuple[int, int]:
    """Leading axes are stacked as rows."""
    return max(math.prod(array.shape[:-1]), 1), max(math.prod(array.shape[-1:]), 1)


def access_picture(array: Array, snapshot: Snapshot, others: Iterable[Snapshot]) -> Html:
    """The array, with a margin for what lies before and after it. `others` are the access's other trips."""
    rows, columns = _as_matrix(array)
    layers: list[tuple[str, np.ndarray]] = []
    drawn = 0
    for other in others:
        layers.append(("other", _positions(array, other, other.active)[0]))
        if (drawn := drawn + other.data.size) > _MOST_TRIP_LANES:
            break
    inside, outside = _positions(array, snapshot, snapshot.active)
    layers += [
        ("masked", np.concatenate(_positions(array, snapshot, ~snapshot.active))),
        ("touched", inside),
        ("outside", outside),
    ]

    # What is far outside is drawn at the margin's edge.
    unit, length = (columns, rows) if rows > 1 else (1, columns)
    everything, margin = np.concatenate([each for _, each in layers]) // unit, max(length // 2, 2)
    before = min(margin, -int(everything.min(initial=0)))
    after = min(margin, int(everything.max(initial=length - 1)) - length + 1)
    shape = (before + length + after, columns) if rows > 1 else (1, before + length + after)
    origin = (before, 0) if rows > 1 else (0, before)
    pixels = np.zeros((min(shape[0], _PIXELS[0]), min(shape[1], 2 * _PIXELS[1]), 4), np.uint8)
    for colour, flat in layers:
        along = np.clip(flat // unit + before, 0, before + length + after - 1)
        y, x = (along, flat % columns) if rows > 1 else (along * 0, along)
        pixels[y * pixels.shape[0] // shape[0], x * pixels.shape[1] // shape[1]] = _COLOURS[colour]
    frame = tag("rect.tx-array", x=origin[1], y=origin[0], width=columns, height=rows)
    picture = stretched_svg(
        "svg.tx-picture.tx-open",
        [frame, bitmap(pixels, shape)],
        shape,
        size_for(shape, 250),
        f"What it touches of {array.name}",
    )
    words = {"touched": "touched", "other": "on other trips", "masked": "masked", "outside": "outside"}
    legend = _legend(
        {name: words[name] for name in words if any(flat.size for each, flat in layers if each == name)}
    )
    caption = tag("figcaption", tag("code", array.name), f", {'×'.join(map(str, array.shape))}")
    return tag("figure", caption, plot(picture, shape, origin), legend)


def _positions(array: Array, snapshot: Snapshot, lanes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In the flattened array: of the lanes inside it, and of the others as if it went on."""
    reach = next((each for each in snapshot.reaches if each.array is array), None)
    offsets = reach.offsets[reach.lanes & lanes] if reach else np.zeros(0, np.int64)
    flat = elements_at(array, offsets)
    low, high = (edge - array.offset for edge in array.span)
    stray, size = offsets[flat < 0], math.prod(array.shape)
    # One between the elements of a strided view has no place of its own, and goes after the last.
    beyond = size + np.maximum(stray - high, 0) // array.itemsize
    return flat[flat >= 0], np.where(stray < low, (stray - low) // array.itemsize, beyond)


def tiling_picture(
    array: Array,
    programs: np.ndarray,
    chosen: int,
    caption: str,
    tile: Callable[[int], tuple[str, dict[str, str]]],
) -> Html:
    """Each element in its program's colour. A pixel is blank if any of its elements has none.

    `tile` gives a program's name, and the attributes of a link to it.
    """
    shape = _as_matrix(array)
    owners = laid_over(array, programs).reshape(shape)
    grid = _pooled(owners, np.minimum, (_PIXELS[0], 2 * _PIXELS[1]))
    grid = np.where(
        _pooled(owners == chosen, np.logical_or, (_PIXELS[0], 2 * _PIXELS[1])) & (grid >= 0), chosen, grid
    )
    pixels = np.array(_TILES, np.uint8)[grid % len(_TILES)]
    pixels[grid == chosen], pixels[grid < 0] = _COLOURS["touched"], _COLOURS["empty"]
    areas, links = [each for each in rectangles(grid) if each[4] >= 0], []
    for y, x, height, width, number in areas if len(areas) <= _MOST_LINKS else []:
        name, link = tile(number)
        links.append(tag("rect.tx-window", tag("title", name), x=x, y=y, width=width, height=height, **link))
    picture = stretched_svg(
        "svg.tx-picture", [bitmap(pixels, grid.shape), links], grid.shape, size_for(shape, 250), caption
    )
    missed = int((owners < 0).sum())
    own = {"touched": "this program"} if (grid == chosen).any() else {}
    legend = _legend(own | ({"empty": f"no program: {missed:,} elements"} if missed else {}))
    return tag("figure", tag("figcaption", caption), plot(picture, shape), legend)
