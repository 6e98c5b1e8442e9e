"""A cubin and what it takes to launch it, all read from a trace."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field

from explorer.pipeline import Trace
from explorer.targets.base import LaunchError
from explorer.targets.gpu import cards
from explorer.targets.gpu.occupancy import needs_of, shortfalls_of
from explorer.triton_adapter import modules
from explorer.triton_adapter.ptxas import Ptxas, assemble


@dataclass(frozen=True)
class Binary:
    """Its parameters are the kernel's, then a pointer to global scratch, then one to profile scratch."""

    name: str
    cubin: bytes = field(repr=False)
    threads: int
    shared: int  # Bytes of dynamic shared memory.
    num_ctas: int  # Blocks in a cluster. The grid's first axis is multiplied by it.
    global_scratch: int  # Bytes for each block. The pointer may be null when this is 0.
    profile_scratch: int
    cooperative: bool
    parameter_count: int  # As the PTX declares them, the scratch pointers included.


def of(ptxas: Ptxas, trace: Trace) -> Binary:
    """Raises LaunchError if the code is only a trap, or its SASS was changed and so is not the PTX's."""
    ptx, lowered = trace.stages["ptx"], trace.stages["llvm-mlir"]
    if any(step.edited or (step.inserted and step.changed) for step in trace.steps if step.stage == "sass"):
        raise LaunchError(
            "Changed SASS cannot run, since NVIDIA offers no assembler for it. Edit the PTX instead."
        )
    if card := cards.find(f"cuda:{ptxas.target.arch}"):
        for shortfall in shortfalls_of(needs_of(trace.stages), card):
            if shortfall.is_trap:  # The driver would load it. It refuses the others itself.
                raise LaunchError(str(shortfall))
    code = re.sub(r"//.*", "", ptx)
    # .visible .entry add(.param .u64 add_param_0, .param .u32 add_param_1) .reqntid 128 {
    entry = re.search(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?([^{]*)", code)
    if not entry:
        raise LaunchError("The PTX has no .entry to launch.")

    def number(attribute: str) -> int:
        return int(modules.attribute(lowered, attribute) or 0)

    if required := re.search(r"\.reqntid\s+([\d, ]+)", entry[3]):
        threads = math.prod(int(count) for count in required[1].split(","))
    else:
        threads = 32 * (number("ttg.total-num-warps") or number("ttg.num-warps"))
    return Binary(
        name=entry[1],
        cubin=assemble(ptxas, ptx)[0],
        threads=threads,
        shared=number("ttg.shared"),
        num_ctas=number("ttg.num-ctas") or 1,
        global_scratch=number("ttg.global_scratch_memory_size"),
        profile_scratch=number("ttg.profile_scratch_memory_size"),
        cooperative=dict(ptxas.options)["launch_cooperative_grid"],
        parameter_count=len(re.findall(r"\.param\b", entry[2] or "")),
    )
