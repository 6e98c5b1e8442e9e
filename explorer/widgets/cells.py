"""Remembers each notebook cell's latest run: the explorers shown, and the variables made for them."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from IPython import get_ipython

from explorer.variants.variant import Variant

if TYPE_CHECKING:
    from explorer.exploration import Exploration
    from explorer.widgets.widget import ExplorerWidget


@dataclass
class CellRun:
    request: str | None
    namespace: dict[str, Any]
    earlier: list[ExplorerWidget] = field(default_factory=list)  # What the cell showed last time.
    shown: list[ExplorerWidget] = field(default_factory=list)
    variables: dict[str, Exploration] = field(default_factory=dict)

    def code_for(self, exploration: Exploration) -> str:
        """Python that rebuilds the exploration when it is pasted into another cell."""
        name, start = self.variable_for(exploration)
        # `start` has the same origin, so a reduction is part of it already.
        variant = replace(
            exploration.variant, first_target=start.target.name, first_triton=start.triton, reduced_from=None
        )
        return variant.as_code(name)

    def variable_for(self, exploration: Exploration) -> tuple[str, Variant]:
        """A variable that holds the launch with no changes. If the user has none, `ex_KERNEL` is made."""
        variant = exploration.variant
        for name, value in list(self.namespace.items()):
            if type(value) is type(exploration) and name[0] != "_" and _leads_to(value.variant, variant):
                return name, value.variant
        stem = "ex_" + re.sub(r"\W", "_", variant.program.name)
        names = (f"{stem}_{number}" if number > 1 else stem for number in itertools.count(1))
        name = next(name for name in names if name not in self.namespace)
        start = type(exploration)(variant.reset()) if variant.changes else exploration
        self.namespace[name] = self.variables[name] = start
        return name, start.variant

    def end(self) -> None:
        """Closes the explorers that no variable holds, and frees the names for the next run."""
        for widget in self.shown:
            if not any(value is widget for value in self.namespace.values()):
                widget.close()
        for name, start in self.variables.items():
            if self.namespace.get(name) is start:
                del self.namespace[name]


def _leads_to(start: Variant, variant: Variant) -> bool:
    """Whether the calls that `variant.as_code` writes make it out of `start`."""
    return (
        start.origin is variant.origin
        and not start.changes
        and start.settings.keys() <= variant.settings.keys()
    )


_latest: dict[str, CellRun] = {}  # By the cell's id.


def running_cell() -> CellRun | None:
    """None outside a notebook. Where the front end gives no cell's id, each run stands alone."""
    shell = get_ipython()
    if not hasattr(shell, "kernel"):
        return None
    try:
        request = shell.get_parent()
    except LookupError:  # ipykernel 7.0.0, on another thread.
        request = {}
    metadata = request.get("metadata") or {}
    cell = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")
    run = CellRun(request.get("header", {}).get("msg_id"), shell.user_ns)
    if not cell:
        return run
    if last := _latest.get(cell):
        if last.request == run.request:
            return last
        last.end()
        run.earlier = last.shown or last.earlier
    _latest[cell] = run
    return run
