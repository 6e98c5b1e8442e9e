"""Opens LLVM's O3 step: the passes inside it, and what its optimisers say of each loop."""

from __future__ import annotations

import functools
import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from explorer.analysis.tables import aligned
from explorer.display import RichDisplay
from explorer.pipeline import Action
from explorer.running import serve

if TYPE_CHECKING:
    from explorer.analysis.diff import Diff

_BANNER = re.compile(r"^(?:; )?\*\*\* (.*) \*\*\*\n", re.MULTILINE)
_CHATTER = re.compile(r"^(?:Running|Invalidating|Clearing|Skipping) ", re.MULTILINE)
_DUMP = re.compile(r"IR Dump After (.+?) on (.+)")
_REMARK = re.compile(r"^remark: (.*?):(\d+):\d+: (.*)", re.MULTILINE)
_NODE = re.compile(r"^(!\d+) = (?:distinct )?(!DI.*)", re.MULTILINE)

# A remark's text names neither its pass nor its kind, so each of these is asked for alone.
_FLAGS = {"passed": "-pass-remarks", "missed": "-pass-remarks-missed", "analysis": "-pass-remarks-analysis"}
_ASKED = (
    *(("loop-vectorize", kind) for kind in _FLAGS),
    *((name, "passed") for name in ("slp-vectorizer", "loop-unroll", "loop-idiom")),
)


@dataclass(frozen=True)
class LlvmPass:
    """One pass that changed the module. `unit` is the function or loop that it ran on."""

    name: str
    unit: str
    before: str = field(repr=False)
    after: str = field(repr=False)

    @functools.cached_property
    def diff(self) -> Diff:
        from explorer.analysis.diff import Diff

        return Diff(self.before, self.after, f"before {self.name}", f"after {self.name}")


@dataclass(frozen=True)
class LlvmPasses(RichDisplay):
    passes: tuple[LlvmPass, ...]

    def __str__(self) -> str:
        rows = ([place, one.name, one.unit, one.after.count("\n")] for place, one in enumerate(self.passes))
        return aligned([["", "pass", "on", "lines after"], *rows])


@dataclass(frozen=True)
class Remark:
    """`kind` is "passed", "missed", or "analysis" for a reason. `count` is how many loops it was said of."""

    pass_name: str
    kind: str
    message: str
    file: str
    line: int | None
    count: int = 1


@dataclass(frozen=True)
class Remarks(RichDisplay):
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


def passes_of(optimise: Action, text: str, in_triton: bool) -> LlvmPasses:
    """In the worker. The LLVM that optimises is Triton's own, or else llvmlite's."""
    switch_on = (
        _dump_in_triton if in_triton else lambda: _set_options("-print-changed", "-print-module-scope")
    )
    _, *parts = _BANNER.split(_overheard(switch_on, optimise, text))
    passes, before = [], ""
    for banner, body in zip(parts[::2], parts[1::2], strict=True):
        if "ModuleID" not in body[:200]:  # A pass that changed nothing, or that deleted its loop.
            continue
        after, dump = _CHATTER.split(body, 1)[0].strip() + "\n", _DUMP.fullmatch(banner)
        if dump and before and after != before:
            passes.append(LlvmPass(dump[1].removesuffix("Pass"), dump[2], before, after))
        before = before if after == before else after
    return LlvmPasses(tuple(passes))


def remarks_of(optimise: Action, text: str) -> Remarks:
    """In the worker, for llvmlite's LLVM."""
    text = _located_in_user_code(text)

    def remarks() -> Iterator[tuple[str, str, str, str, int | None]]:
        for name, kind in _ASKED:
            said = _overheard(functools.partial(_set_options, f"{_FLAGS[kind]}=^{name}$"), optimise, text)
            for file, line, message in _REMARK.findall(said):
                yield name, kind, message, os.path.basename(file) if int(line) else "", int(line) or None

    rows = (Remark(*fields, count) for fields, count in Counter(remarks()).items())
    return Remarks(tuple(sorted(rows, key=lambda row: (row.line is None, row.file, row.line))))


def _set_options(*options: str) -> None:
    from llvmlite import binding

    for option in options:
        binding.set_option("explorer", option)


def _dump_in_triton() -> None:
    # Despite its name, the second variable switches on any of LLVM's flags that it lists.
    os.environ.update(LLVM_IR_ENABLE_DUMP="1", DISABLE_LLVM_OPT="print-module-scope")


def _overheard(switch_on: Callable[[], None], optimise: Action, text: str) -> str:
    """What LLVM writes to standard error. Its options cannot be unset, so a fork of the worker sets them."""
    with tempfile.TemporaryFile() as log:
        if not (child := os.fork()):
            try:
                serve.end_with_parent()
                os.dup2(log.fileno(), 2)
                switch_on()
                optimise(text)
                os._exit(0)
            finally:
                os._exit(1)
        if os.waitpid(child, 0)[1]:
            raise RuntimeError("LLVM failed while reporting on its passes.")
        log.seek(0)
        return log.read().decode(errors="replace")


def _located_in_user_code(text: str) -> str:
    """The same module, with each location inside Triton's library moved to the line that called it."""
    import triton

    nodes, library = dict(_NODE.findall(text)), str(Path(triton.__file__).parent)

    def linked(node: str, name: str) -> str:
        link = re.search(rf"\b{name}: (!\d+)", node)
        return nodes.get(link[1], "") if link else ""

    def outermost(definition: re.Match[str]) -> str:
        node = definition[2]
        while library in linked(linked(node, "scope"), "file") and linked(node, "inlinedAt"):
            node = linked(node, "inlinedAt")
        return definition[0].replace(definition[2], node)

    return _NODE.sub(outermost, text)
