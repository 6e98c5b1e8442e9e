"""Jupyter gives each cell a file name like 3261579920.py, which means nothing to the cell's author."""

import re
import sys

_PLACE = re.compile(r"(?:/\S+/ipykernel_\d+/)?\b\d{6,10}\.py:(\d+)(?::\d+)?")


def with_cell_lines(message: str) -> str:
    """In a notebook, the message with each such place written as "cell line 8"."""
    return _PLACE.sub(r"cell line \1", message) if "ipykernel" in sys.modules else message
