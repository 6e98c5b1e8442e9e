"""The innermost loops of LLVM IR, and whether each works on vectors."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from explorer.ir.dataflow import reached
from explorer.ir.listing import listing_of

# vector.body:          ; preds = %entry
_LABEL = re.compile(r'([\w.$-]+|"[^"]*"):')
# br i1 %17, label %middle.block, label %vector.body, !dbg !7, !llvm.loop !12
_TARGET = re.compile(r'\blabel %([\w.$-]+|"[^"]*")')
_LOOP_ID = re.compile(r"!llvm\.loop (!\d+)")
# <16 x float>, or <vscale x 4 x i32>
_VECTOR = re.compile(r"<(?:vscale x )?\d+ x ")
# !13 = !{!"llvm.loop.isvectorized", i32 1}
_MARK = re.compile(r'^(!\d+) = !\{!"llvm\.loop\.isvectorized"', re.MULTILINE)
# !12 = distinct !{!12, !13, !14}
_PROPERTIES = re.compile(r"^(!\d+) = distinct !\{(.*)\}", re.MULTILINE)


@dataclass(frozen=True)
class Loop:
    lines: tuple[int, ...]  # Of its instructions, from 1.
    is_vectorised: bool  # True also for the scalar loop that finishes what a vector loop leaves over.


@dataclass(eq=False)
class _Block:
    lines: list[int] = field(default_factory=list)
    successors: list[_Block] = field(default_factory=list, repr=False)
    predecessors: list[_Block] = field(default_factory=list, repr=False)


def innermost_loops(text: str) -> list[Loop]:
    rows, marks = listing_of(text).lines, set(_MARK.findall(text))
    marked = {name for name, properties in _PROPERTIES.findall(text) if marks & set(properties.split(", "))}
    loops = []
    for entry in _functions(rows):
        bodies = _loop_bodies(entry)
        for header, body in bodies.items():
            if not any(block in bodies and block is not header for block in body):
                lines = sorted(line for block in body for line in block.lines)
                code = "\n".join(rows[line - 1] for line in lines)
                is_vectorised = bool(_VECTOR.search(code) or marked & set(_LOOP_ID.findall(code)))
                loops.append(Loop(tuple(lines), is_vectorised))
    return sorted(loops, key=lambda loop: loop.lines)


def _functions(rows: Sequence[str]) -> Iterator[_Block]:
    """The first block of each."""
    blocks: dict[str, _Block] = defaultdict(_Block)
    entry = block = None
    for number, row in enumerate(rows, 1):
        if row.startswith("define "):
            blocks, entry = defaultdict(_Block), _Block()
            block = entry
        elif entry and row.startswith("}"):
            yield entry
            entry = block = None
        elif entry and block and (label := _LABEL.match(row)):
            block = blocks[label[1]] if entry.lines else entry
        elif block and row.strip():
            block.lines.append(number)
            for target in _TARGET.findall(row):
                block.successors.append(blocks[target])
                blocks[target].predecessors.append(block)


def _loop_bodies(entry: _Block) -> dict[_Block, set[_Block]]:
    """By header: the block that an edge leads back to, on a walk from the entry."""
    bodies: dict[_Block, set[_Block]] = {}
    path, seen = {entry: iter(entry.successors)}, {entry}
    while path:
        block = next(reversed(path))
        successor = next(path[block], None)
        if successor is None:
            del path[block]
        elif successor in path:
            bodies.setdefault(successor, set()).update(_leading_to(block, successor))
        elif successor not in seen:
            seen.add(successor)
            path[successor] = iter(successor.successors)
    return bodies


def _leading_to(latch: _Block, header: _Block) -> list[_Block]:
    return reached([latch], lambda block: () if block is header else block.predecessors)
