"""Triton's own remarks and warnings, which its passes print only when asked to."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from explorer.ir.languages.base import PlaceChain, place_in

_SWITCH = "MLIR_ENABLE_DIAGNOSTICS"
# /home/me/add.py:14:9: remark: Warning: vectorization fails vec = 1 origin vec = 4 numElems = 8 mask is 1
# Its source line and a caret follow, and then any notes, such as "add.py:20:5: note: called from".
_HEAD = re.compile(r"(?:(.*?):(\d+)(?::\d+)?: |loc\(.*\): )?(remark|warning|note|error): (.*)")
_CARET = re.compile(r"\s*\^\s*")


class Diagnostic(NamedTuple):
    kind: str  # "remark" or "warning".
    message: str
    places: PlaceChain


@contextmanager
def holding_variable(name: str, value: str) -> Iterator[None]:
    """Triton reads its switches for logs from the environment, each time that it runs passes."""
    previous = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if previous is None:
            del os.environ[name]
        else:
            os.environ[name] = previous


def remarks_printed() -> AbstractContextManager[None]:
    return holding_variable(_SWITCH, ",".join(filter(None, (os.environ.get(_SWITCH), "warnings,remarks"))))


def split_log(log: str) -> tuple[list[Diagnostic], str]:
    """The remarks and warnings in what a pass printed, and all the rest of it."""
    lines = log.split("\n")
    found: list[Diagnostic] = []
    rest, is_in_one = [], False
    for line, after in zip(lines, [*lines[1:], ""], strict=True):
        head = _HEAD.fullmatch(line)
        places = (place_in(head[1], head[2]),) if head and head[1] else ()
        if head and head[3] in ("remark", "warning"):
            found.append(Diagnostic(head[3], head[4].strip(), places))
            is_in_one = True
        elif head and head[3] == "note" and is_in_one:
            kind, message, inner = found[-1]
            is_call = head[4] == "called from"
            note = "" if is_call or head[4].startswith("see current op") else f" {head[4].strip()}"
            found[-1] = Diagnostic(kind, message + note, inner + places * is_call)
        elif not (is_in_one and (not line.strip() or _CARET.fullmatch(line) or _CARET.fullmatch(after))):
            rest.append(line)
            is_in_one = False
    return found, "\n".join(rest).strip()


def condense(log: str) -> str:
    """The log with each remark once, on a line of its own. `split_log` finds the same remarks in it."""
    found, rest = split_log(log)
    lines = []
    for kind, message, places in dict.fromkeys(found):
        where = [f"{place.file}:{place.line}: " for place in places] or [""]
        lines += [f"{where[0]}{kind}: {message}", *(f"{caller}note: called from" for caller in where[1:])]
    return "\n".join([*lines, rest]).strip()
