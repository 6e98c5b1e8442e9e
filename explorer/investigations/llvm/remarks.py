"""Remarks at their Python lines: those of LLVM's optimisers on the CPU, and of Triton's passes on a GPU."""

from __future__ import annotations

import functools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from explorer.investigations.base import LineNote, Question, Report, investigation
from explorer.investigations.llvm.loops import innermost_loops
from explorer.investigations.llvm.rerun import log_of, rerun_o3, set_options
from explorer.investigations.quoting import python_lines
from explorer.ir.source_map import kernel_file, kernel_places
from explorer.pipeline import Action, Place
from explorer.pipeline.places import with_cell_lines
from explorer.render.markup import Html, paragraph, python_line, table, tag
from explorer.render.text import aligned
from explorer.triton_adapter.backends import TRITON_FOLDER
from explorer.triton_adapter.diagnostics import split_log
from explorer.variants.variant import Variant

# remark: add.py:14:20: vectorized loop (vectorization width: 16, interleaved count: 4)
_REMARK = re.compile(r"^remark: (.*?):(\d+):\d+: (.*)", re.MULTILINE)
# !7 = !DILocation(line: 14, column: 20, scope: !5, inlinedAt: !9)
_NODE = re.compile(r"^(!\d+) = (?:distinct )?(!DI.*)", re.MULTILINE)
# A remark's text names neither its pass nor its kind, so each of these is asked for alone.
_FLAGS = {"passed": "-pass-remarks", "missed": "-pass-remarks-missed", "analysis": "-pass-remarks-analysis"}
_WANTED = (
    *(("loop-vectorize", kind) for kind in _FLAGS),
    *((name, "passed") for name in ("slp-vectorizer", "loop-unroll", "loop-idiom")),
)
_SIGNS = {"passed": "✔", "missed": "✖", "analysis": "•", "remark": "•", "warning": "⚠"}
_TONES: dict[str, Any] = {"passed": "good", "missed": "bad", "warning": "bad"}


@dataclass(frozen=True)
class Remark:
    """`count` is how many loops it was said of.

    LLVM's `kind` is "passed", "missed", or "analysis" for a reason. Triton's is "remark" or "warning".
    """

    pass_name: str
    kind: str
    message: str
    file: str
    line: int | None
    count: int = 1
    python: str = ""  # The line's text.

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
                row.python,
            ]
            for row in self.rows
        )
        return with_cell_lines(aligned(rows)) or "The compiler made no remark."

    def html(self) -> Html:
        rows = [
            (
                [python_line(row.file, row.line), " ", tag("code.tx-wraps", row.python)] if row.line else "",
                tag("code", row.pass_name),
                tag("span.tx-wraps", row.text),
            )
            for row in self.rows
        ]
        return table(["Python", "Pass", "Remark"], rows) if rows else paragraph(str(self))

    def line_notes(self) -> Iterable[LineNote]:
        return [
            LineNote(Place(row.file, row.line), _TONES.get(row.kind, "plain"), row.text)
            for row in self.rows
            if row.line
        ]


def remarks_of(optimise: Action, text: str, wanted: Sequence[tuple[str, str]] = _WANTED) -> list[Remark]:
    """In the worker, for llvmlite's LLVM."""
    text = _locate_in_user_code(text)

    def found() -> Iterator[tuple[str, str, str, str, int | None]]:
        for name, kind in wanted:
            said = log_of(functools.partial(set_options, f"{_FLAGS[kind]}=^{name}$"), optimise, text)
            for file, line, message in _REMARK.findall(said):
                yield name, kind, message, os.path.basename(file) if int(line) else "", int(line) or None

    return [Remark(*fields, count) for fields, count in Counter(found()).items()]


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


@investigation("Remarks", Question.SLOW, "Ask the compiler")
def remarks(variant: Variant) -> Remarks:
    """Shows what the compiler remarks on: which loops it vectorised on the CPU, what it missed on a GPU."""
    if variant.target.llvm == "llvmlite":
        rows = _beside_own_vectors(variant, rerun_o3(variant, remarks_of))
    else:
        rows = tritons_remarks(variant)
    texts = python_lines(variant)
    rows = [replace(row, python=texts.get(Place(row.file, row.line or 0), "")) for row in rows]
    return Remarks(tuple(sorted(rows, key=lambda row: (row.line is None, row.file, row.line))))


def tritons_remarks(variant: Variant) -> list[Remark]:
    """From the steps' diagnostics. An old saved file has none there, so a saved one is compiled afresh."""
    if variant.program.stage in ("llvm-mlir", "llvm-ir", "ptx", "amdgcn", "sass"):
        raise ValueError(f"Remarks come from Triton's passes, and this starts from {variant.program.stage}.")
    trace = (replace(variant) if variant.is_as_saved else variant).compile()
    file, rows = kernel_file(variant.program.text), []
    for step in trace.steps:
        for kind, message, places in split_log(step.diagnostics)[0]:
            place = next((place for place in places if place.file == file), places[-1] if places else None)
            rows.append(Remark(step.name, kind, message, *(place or ("", None))))
    if trace.error and not rows:
        raise ValueError(f"There are no remarks up to where {trace.error}")
    return list(dict.fromkeys(rows))


def refusals(variant: Variant) -> dict[Place, list[str]]:
    """Why LLVM's vectoriser left each line's loops, in its own words."""
    found: dict[Place, list[str]] = {}
    for row in rerun_o3(variant, remarks_of, [("loop-vectorize", "analysis"), ("loop-vectorize", "missed")]):
        reason = row.message.removeprefix("loop not vectorized").lstrip(": ").partition(". Use #pragma")[0]
        if row.line and reason and "interleaving" not in reason:
            found.setdefault(Place(row.file, row.line), []).append(reason.rstrip("."))
    return found


def _beside_own_vectors(variant: Variant, rows: list[Remark]) -> list[Remark]:
    """LLVM says "not vectorized" of loops round code that is vectors already. This says who made it so."""
    trace, source = variant.compile(), variant.program.text
    ours: dict[Place, str] = {}
    for step in trace.steps:
        if step.changed and step.name.startswith("vectorize-"):
            for line, place in zip(step.text.split("\n"), kernel_places(step.text, source), strict=False):
                if place and "vector<" in line:
                    ours.setdefault(place, step.name)
    if ours and (code := trace.stages.get("llvm-ir")):
        places = kernel_places(code, source)
        scalar = {
            places[line - 1]
            for loop in innermost_loops(code)
            if not loop.is_vectorised
            for line in loop.lines
        }
        done = ours.keys() - scalar
        rows = [row for row in rows if row.kind == "passed" or (row.file, row.line) not in done]
    return rows + [Remark(name, "passed", "vectorised before LLVM", *place) for place, name in ours.items()]
