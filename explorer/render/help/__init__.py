"""A sentence or two on each pass and each common operation, kept in the TOML files beside this one."""

from __future__ import annotations

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def all_help() -> dict[str, Any]:
    """`passes` by name, and `operations` by language and then by the start of their name."""
    tables = {
        file.name: tomllib.loads(file.read_text("utf-8"))
        for file in files(__name__).iterdir()
        if file.name.endswith(".toml")
    }
    operations = tables.pop("operations.toml")
    return {
        "passes": {name: text for table in tables.values() for name, text in table.items()},
        "operations": operations,
    }
