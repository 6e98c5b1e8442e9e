"""Every investigation. The drawer, the command line and the offline page are made from this list."""

from __future__ import annotations

from explorer.investigations import (
    ablate,
    accesses,
    bench,
    bisect,
    diverges,
    explain,
    layout,
    reduce,
    reproducer,
    resources,
    run,
    sweep,
    tune,
    values,
)
from explorer.investigations.base import Investigation, Report
from explorer.investigations.llvm import passes, remarks
from explorer.investigations.profile import profile
from explorer.investigations.registers import registers
from explorer.investigations.shared_memory import shared_memory

_ALL: list[Investigation[..., Report]] = [
    run.run,
    values.values,
    values.first_nan,
    bisect.bisect,
    values.first_difference,
    explain.explain,
    profile,
    resources.resources,
    shared_memory,
    registers,
    accesses.accesses,
    layout.layout,
    remarks.remarks,
    bench.bench,
    sweep.sweep,
    ablate.ablate,
    tune.tune,
    diverges.diverges,
    reduce.reduce,
    reproducer.reproducer,
    passes.inside_llvm,
]
INVESTIGATIONS = {each.name: each for each in _ALL}
