"""Displays explorations in a notebook."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from explorer.exploration import Exploration
    from explorer.widgets.widget import ExplorerWidget


def show(*explorations: Exploration, notes: Sequence[str] = ()) -> ExplorerWidget | None:
    """Displays the widget, and after it a static copy for readers with no kernel. A terminal gets text."""
    from IPython import get_ipython
    from IPython.display import display

    if not hasattr(get_ipython(), "kernel"):
        print(*notes, *map(repr, explorations), sep="\n")
        return None

    from explorer.widgets.widget import ExplorerWidget

    widget = ExplorerWidget(*explorations, notes=notes)
    display(widget)
    display({"text/html": widget.static_copy(), "text/plain": repr(explorations[0])}, raw=True)
    return widget
