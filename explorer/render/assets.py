"""The front end's files. A widget's module cannot import its neighbours, so they are joined into one."""

from __future__ import annotations

import re
from functools import cache

from explorer.system.bundled import bundled

_REPORT_STYLES = ("theme", "reports", "pictures", "values")
_EXPLORER_STYLES = ("explorer", "controls", "toolbar", "passes", "pane", "code", "heat", "editor", "tools")
# import { h, keys } from "./dom.js";
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export (?!default)", re.MULTILINE)
_CSS_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)


def _read(name: str) -> str:
    return (bundled("widgets") / name).read_text("utf-8")


@cache
def script(entry: str) -> str:
    """A module, after all that it imports. They share one scope, so their top-level names must differ."""
    modules: dict[str, str] = {}

    def add(name: str) -> None:
        text = _read(name)
        for imported in _IMPORT.findall(text):
            if imported not in modules:
                add(imported)
        modules[name] = _EXPORT.sub("", _IMPORT.sub("", text))

    add(entry)
    return "\n".join(modules.values())


@cache
def styles(interactive: bool = True) -> str:
    """The whole explorer's CSS, or only what a report needs."""
    names = [f"{name}.css" for name in _REPORT_STYLES + _EXPLORER_STYLES * interactive]
    return " ".join(_CSS_COMMENT.sub("", "".join(map(_read, names))).split()) + "\n"
