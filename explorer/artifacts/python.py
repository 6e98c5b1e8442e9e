"""Finds a cached kernel's Python, where its file is on this machine and has not changed since."""

from __future__ import annotations

import ast
import re
import tokenize
from pathlib import Path

from explorer.ir.languages.base import unescape
from explorer.triton_adapter.kernels import Source

# #loc = loc("/home/me/add.py":12:0)
_LOCATION = re.compile(r'"([^"\n]+\.py)":(\d{1,9}):')
_LARGEST = 4 << 20


def sources_of(name: str, ttir: str, written: float) -> tuple[Source, ...]:
    """The kernel, and the functions in its file that its IR has lines of. `written` is the IR's time."""
    places = _LOCATION.findall(ttir)
    if not places:
        return ()
    file, lines = Path(unescape(places[0][0])), {int(line) for path, line in places if path == places[0][0]}
    try:
        if not file.is_file() or file.stat().st_mtime > written or file.stat().st_size > _LARGEST:
            return ()
        with tokenize.open(file) as opened:
            code = opened.read()
        functions = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.FunctionDef)]
    except (OSError, SyntaxError, ValueError, RecursionError):
        return ()
    rows, sources = code.split("\n"), []
    for function in sorted(functions, key=lambda each: each.name != name):
        first = min((each.lineno for each in function.decorator_list), default=function.lineno)
        last = function.end_lineno
        if function.decorator_list and last and any(first <= line <= last for line in lines):
            sources.append(Source(function.name, str(file), first, "\n".join(rows[first - 1 : last]) + "\n"))
    return tuple(sources) if sources and sources[0].name == name else ()
