"""A line of the user's Python, and how messages name it."""

import re
import sys
from typing import NamedTuple

# Jupyter names a cell's file like /tmp/ipykernel_77/3261579920.py, which means nothing to its author.
_CELL = re.compile(r"(?:/\S+/ipykernel_\d+/)?\b\d{6,10}\.py:(\d+)(?::\d+)?")


def with_cell_lines(message: str) -> str:
    """In a notebook, the message with each such place written as "cell line 8"."""
    return _CELL.sub(r"cell line \1", message) if "ipykernel" in sys.modules else message


class Place(NamedTuple):
    """A line of Python. `file` has no folder, since each format spells folders its own way."""

    file: str
    line: int
