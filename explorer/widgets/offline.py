"""Writes the offline page."""

from __future__ import annotations

import os

from explorer.render.page import offline_page
from explorer.system.files import replacing
from explorer.variants.variant import Variant
from explorer.widgets.workbench import Workbench


def write_page(variant: Variant, path: str | os.PathLike[str]) -> None:
    """One HTML file with the widget's panes, diffs, links and reports. It needs no kernel and no network."""
    state, answers = Workbench([variant]).snapshot()
    with replacing(path) as file:
        file.write(offline_page(f"{variant.program.name} on {variant.target.name}", state, answers).encode())
