"""Which lines of PTX, SASS or AMDGCN can run more than once, by following the branches."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from explorer.ir.dataflow import reached

# $L__BB0_2:    .L_x_3:    .LBB0_2:
_LABEL = re.compile(r"([$.]L[\w$]+):")
# @%p3 bra $L__BB0_2;    @!P0 BRA `(.L_x_3) ;    BRA.U !UP0, `(.L_x_3) ;    s_cbranch_scc1 .LBB0_2
_JUMP = re.compile(r"(@\S+\s+)?\b(bra|BRA|s_branch|s_cbranch)\S*\s+(\S+, )?`?\(?([$.]L[\w$]+)")
# ret;    /*0a10*/ EXIT ;    s_endpgm
_END = re.compile(r"\s*(?:/\*\w+\*/\s+)?(?:ret|EXIT|RET|BRX|brx|s_endpgm)\b")


def lines_in_loops(lines: Sequence[str]) -> set[int]:
    """Counted from 1. A jump backwards is not enough: cold code is moved to the end, and jumps back."""
    starts, labels = [0], {}
    jumps: dict[int, str] = {}
    closed = set()  # Blocks that do not run on into the next.
    for index, line in enumerate(lines):
        if label := _LABEL.match(line):
            labels[label[1]] = len(starts)
            starts.append(index)
        elif ("L_" in line or ".LBB" in line) and (jump := _JUMP.search(line)):
            jumps[len(starts) - 1] = jump[4]
            if not (jump[1] or jump[3] or jump[2] == "s_cbranch"):
                closed.add(len(starts) - 1)
            starts.append(index + 1)
        elif _END.match(line):
            closed.add(len(starts) - 1)
            starts.append(index + 1)
    edges = [(block, block + 1) for block in range(len(starts) - 1) if block not in closed]
    edges += [(block, labels[label]) for block, label in jumps.items() if label in labels]
    after, before = defaultdict(list), defaultdict(list)
    for source, target in edges:
        after[source].append(target)
        before[target].append(source)
    looping: set[int] = set()
    for source, target in edges:
        if target <= source and source not in looping:
            looping |= set(reached([target], after.__getitem__)) & set(reached([source], before.__getitem__))
    ends = [*starts[1:], len(lines)]
    return {index + 1 for block in looping for index in range(starts[block], ends[block])}
