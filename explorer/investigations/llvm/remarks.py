"""What LLVM's optimisers say of each loop, at its Python line."""

from __future__ import annotations

import functools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from explorer.investigations.base import LineNote, Question, Report, investigation
from explorer.investigations.llvm.rerun import log_of, rerun_o3, set_options
from explorer.pipeline import Action, Place
from explorer.render.markup import Html, paragraph, python_line, table, tag
from explorer.render.text import aligned
from explorer.triton_adapter.backends import TRITON_FOLDER
from explorer.variants.variant import Variant

# remark: add.py:14:20: vectorized loop (vectorization width: 16, interleaved count: 4)
_REMARK = re.compile(r"^remark: (.*?):(\d+):\d+: (.*)", re.MULTILINE)
_NODE = re.compile(r"^(!\d+) = (?:distinct )?(!DI.*)", re.MULTILINE)
# A remark's text names neither its pass nor its kind, so each of these is asked for alone.
_FLAGS = {"passed": "-pass-remarks", "missed": "-pass-remarks-missed", "analysis": "-pass-remarks-analysis"}
_WANTED = (
    *(("loop-vectorize", kind) for kind in _FLAGS),
    *((name, "passed") for name in ("slp-vectorizer", "loop-unroll", "loop-idiom")),
)
_SIGNS = {"passed": "✔", "missed": "✖", "analysis": "•"}
_TONES: dict[str, Any] = {"passed": "good", "missed": "bad", "analysis": "plain"}


@dataclass(frozen=True)
class Remark:
    """`kind` is "passed", "missed", or "analysis" for a reason. `count` is how many loops it was said of."""

    pass_name: str
    kind: str
    message: str
    file: str
    line: int | None
    count: int = 1

    @property
    def text(self) -> str:
        return f"{_SIGNS[self.kind]} {self.message}" + f" (×{self.count})" * (self.count > 1)


@dataclass(frozen=True)
class Remarks(Report):
    rows: tuple[Remark, ...]

    def __str__(self) -> str:
        rows = (
            [
                f"{row.file}:{row.line}" if row.line else "",
                row.kind,
                row.message + f" (×{row.count})" * (row.count > 1),
            ]
            for row in self.rows
        )
        return aligned(rows) or "LLVM made no remark on any loop."

    def html(self) -> Html:
        rows = [
            (
                python_line(row.file, row.line) if row.line else "",
                tag("code", row.pass_name),
                tag("span.tx-wraps", row.text),
            )
            for row in self.rows
        ]
        return table(["Python", "Pass", "Remark"], rows) if rows else paragraph(str(self))

    def line_notes(self) -> Iterable[LineNote]:
        return [
            LineNote(Place(row.file, row.line), _TONES[row.kind], row.text) for row in self.rows if row.line
        ]


def remarks_of(optimise: Action, text: str) -> Remarks:
    """In the worker, for llvmlite's LLVM."""
    text = _locate_in_user_code(text)

    def found() -> Iterator[tuple[str, str, str, str, int | None]]:
        for name, kind in _WANTED:
            said = log_of(functools.partial(set_options, f"{_FLAGS[kind]}=^{name}$"), optimise, text)
            for file, line, message in _REMARK.findall(said):
                yield name, kind, message, os.path.basename(file) if int(line) else "", int(line) or None

    rows = (Remark(*fields, count) for fields, count in Counter(found()).items())
    return Remarks(tuple(sorted(rows, key=lambda row: (row.line is None, row.file, row.line))))


def _locate_in_user_code(text: str) -> str:
    """The same module, with each location inside Triton's library moved to the line that called it."""
    nodes, library = dict(_NODE.findall(text)), TRITON_FOLDER

    def linked(node: str, name: str) -> str:
        link = re.search(rf"\b{name}: (!\d+)", node)
        return nodes.get(link[1], "") if link else ""

    def outermost(definition: re.Match[str]) -> str:
        node = definition[2]
        while library in linked(linked(node, "scope"), "file") and linked(node, "inlinedAt"):
            node = linked(node, "inlinedAt")
        return definition[0].replace(definition[2], node)

    return _NODE.sub(outermost, text)


@investigation("Remarks", Question.SLOW, "Ask LLVM", needs_stage="asm")
def remarks(variant: Variant) -> Remarks:
    """Shows which loops LLVM vectorised, and why not the others, at their Python lines."""
    if variant.target.llvm != "llvmlite":
        raise ValueError("Triton's build of LLVM has no switch for remarks, so they are for the CPU alone.")
    return rerun_o3(variant, remarks_of)
