"""The explorations of a file or folder: a list, which a notebook shows as one explorer with a chooser."""

from __future__ import annotations

from typing import NoReturn

from explorer.exploration.facade import Exploration

_LISTED = 20


class Explorations(list[Exploration]):
    def _ipython_display_(self) -> None:
        from explorer.widgets.cells import running_cell
        from explorer.widgets.showing import show

        if self and running_cell():
            show(*self)
        else:
            print(repr(self))

    def __getattr__(self, name: str) -> NoReturn:
        meant = not name.startswith("_") and hasattr(Exploration, name)
        advice = f" Choose one first, as in explorer.open(path)[0].{name}" * meant
        raise AttributeError(f"A list of explorations has no {name}.{advice}")

    def __repr__(self) -> str:
        """From the labels alone, so that no kernel is read."""
        rest = [f"and {len(self) - _LISTED:,} more"] * (len(self) > _LISTED)
        return (
            "[" + ",\n ".join([*(f"<Exploration of {each.label}>" for each in self[:_LISTED]), *rest]) + "]"
        )
