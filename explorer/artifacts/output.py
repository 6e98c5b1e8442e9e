"""Finds IR in what a program printed, among other lines and behind a logger's margin."""

from __future__ import annotations

import re
from collections.abc import Iterator

_MOST_MARGINS, _WIDEST_MARGIN = 64, 200
# 2025-04-24T06:46:09.0368804Z, or [12:03:44]
_TIME = re.compile(r"\d[\d/.T-]*:\d[\d:.,]*")
# module attributes {, or "builtin.module"() ({, which may follow a progress bar on its line
_MODULE = re.compile(r'module(?<![\w \t.]module)(?: attributes| @\S{1,200})? \{|"builtin\.module"\(')
# #blocked = #ttg.blocked<...>, or !ty = tensor<4xi32>
_ALIAS = re.compile(r"[#!][\w.$]+ = |\s*$")
_END = re.compile(r"\n\}.*")


def streams(text: str, marker: str) -> Iterator[str]:
    """For each margin before `marker`, such as "(Worker pid=726) ", the lines that have it, without it.

    Other lines are left blank, so that each keeps its number.
    """
    margins: dict[str, None] = {}
    for found in re.finditer(re.escape(marker), text):
        before = text[max(0, found.start() - _WIDEST_MARGIN) : found.start()]
        if len(margin := before.rpartition("\n")[2]) == _WIDEST_MARGIN:
            margin = ""
        margins[_TIME.pattern.join(map(re.escape, _TIME.split(margin)))] = None
        if len(margins) == _MOST_MARGINS:
            break
    for margin in margins:
        yield re.sub(rf"(?m)^(?:{margin}(.*)|.*)", r"\1", text) if margin else text


def module_in(text: str, start: int, stop: int, last: bool = False) -> tuple[int, int] | None:
    """The span of the first or last module between two offsets, with its aliases above and below."""
    head = _last_module(text, start, stop) if last else _MODULE.search(text, start, stop)
    if not head:
        return None
    first = head.start()
    while first > start and text[first - 1] == "\n":
        above = max(start, text.rfind("\n", start, first - 1) + 1)
        if not (_ALIAS.match(text, above, first) or text.startswith("//", above)):
            break
        first = above
    while text[first] == "\n":
        first += 1
    ends = _END.finditer(text, head.end(), stop)  # A paste may have lost its indentation.
    end = next(reversed(list(ends)) if last else ends, None)
    final = end.end() if end else stop
    while final + 1 < stop:
        below = text.find("\n", final + 1, stop)
        if not _ALIAS.match(text, final + 1, below := stop if below < 0 else below):
            break
        final = below
    return first, final


def _last_module(text: str, start: int, stop: int) -> re.Match[str] | None:
    while (stop := text.rfind("module", start, stop)) >= 0:
        if head := _MODULE.match(text, stop) or _MODULE.match(text, max(start, stop - len('"builtin.'))):
            return head
    return None


def failed_pass(text: str, start: int, stop: int) -> str | None:
    """The class of the pass that MLIR blames between two offsets."""
    # note: Pipeline failed while executing [`TritonGPUCoalesce` on 'builtin.module' operation]
    found = re.compile(r"Pipeline failed while executing \[?`([\w:()\s]+)`").search(text, start, stop)
    return found[1] if found else None
