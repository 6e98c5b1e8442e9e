"""Displays explorations in a notebook."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from explorer.exploration import Exploration
    from explorer.widgets.widget import ExplorerWidget


def show(
    *explorations: Exploration, notes: Sequence[str] = (), failed: Exploration | None = None
) -> ExplorerWidget | None:
    """Displays the widget, and after it a static copy for readers with no kernel. A terminal gets text.

    The widget carries on from the one that this cell showed last time, but opens on a launch that `failed`.
    """
    from IPython.display import display

    from explorer.widgets.cells import running_cell

    if not (cell := running_cell()):
        print(*notes, *map(repr, explorations), sep="\n")
        return None

    from explorer.widgets.widget import ExplorerWidget

    earlier = next(iter(cell.earlier[len(cell.shown) :]), None)
    widget = ExplorerWidget(*explorations, notes=notes, _earlier=earlier, _opens_on=failed)
    cell.shown.append(widget)
    display(widget)
    display({"text/html": widget.static_copy(), "text/plain": repr(widget.exploration)}, raw=True)
    return widget
