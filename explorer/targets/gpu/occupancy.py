"""What one program needs of a multiprocessor, whether a card has that, and how many programs it holds.

NVIDIA's rules are those of `cuda_occupancy.h`. On AMD, LLVM states how many waves the registers allow.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from explorer.targets.gpu.cards import Card
from explorer.triton_adapter import modules

_PARTITIONS = 4  # Of a multiprocessor, each with its share of the registers. AMD calls them SIMDs.
_REGISTER_GRAIN = 8  # An NVIDIA thread's registers are rounded up to this.
_SHARED_GRAINS = {"cuda:70": 256, "cuda:72": 256, "cuda:75": 256, "hip:gfx950": 1280, "cuda": 128, "hip": 512}
_TWO_BARRIERS_A_BLOCK = ("70", "72", "75", "80", "90", "100", "103")  # The others have one.

# ptxas info    : Used 40 registers, used 1 barriers, 1024 bytes smem
_PTXAS_USED = re.compile(r"Used (\d+) registers(?:, used (\d+) barriers)?(?:.*?(\d+) bytes smem)?")
# .reqntid 128
_THREADS = re.compile(r"\.(?:req|max)ntid\s+(\d+)")
# .vgpr_count:     174
_VGPRS = re.compile(r"\.vgpr_count:\s*(\d+)")
# ; Occupancy: 2
_WAVES = re.compile(r"; Occupancy: (\d+)")


@dataclass(frozen=True)
class Needs:
    """Of one program, or of one block of its cluster. What the texts do not tell yet is 0."""

    warps: int
    warp_size: int
    shared_memory: int  # The bytes that Triton allocates.
    tensor_memory: int = 0  # Columns.
    registers: int = 0  # For each thread.
    static_shared_memory: int = 0  # The bytes that ptxas adds.
    barriers: int = 0
    waves_per_simd: int = 0  # On AMD, the most that the registers allow.

    @property
    def threads(self) -> int:
        return self.warps * self.warp_size


@dataclass(frozen=True)
class Shortfall:
    """A reason why a card cannot launch a kernel."""

    resource: str  # "shared memory", "tensor memory", "threads" or "registers".
    needed: int
    limit: int
    card: Card

    @property
    def message(self) -> str:
        unit = {"shared memory": "bytes of ", "tensor memory": "columns of "}.get(self.resource, "")
        trap = " Triton compiles it to a bare trap." * self.is_trap
        return (
            f"The kernel cannot launch on {self.card.target}: a program needs {self.needed:,} "
            f"{unit}{self.resource}, and the limit is {self.limit:,}.{trap}"
        )

    @property
    def is_trap(self) -> bool:
        """If so, the final code is not the kernel's, and figures about it mean nothing."""
        return self.resource == "tensor memory"

    @property
    def advice(self) -> str:
        return {
            "shared memory": "Lower num_stages, or use smaller blocks.",
            "tensor memory": "Use smaller blocks for the results of tl.dot.",
            "threads": f"Use num_warps={self.limit // self.card.warp_size} or fewer.",
            "registers": "Lower maxnreg or num_warps.",
        }[self.resource]

    def __str__(self) -> str:
        return f"{self.message} {self.advice}"


@dataclass(frozen=True)
class Occupancy:
    """`limits` has, for each resource that a program uses, how many programs it has room for."""

    limits: Mapping[str, int]
    warps_per_program: int
    most_warps: int  # That a multiprocessor can hold.

    @property
    def programs(self) -> int:
        return min(self.limits.values())

    @property
    def warps(self) -> int:
        return self.programs * self.warps_per_program

    @property
    def limited_by(self) -> tuple[str, ...]:
        return tuple(name for name, programs in self.limits.items() if programs == self.programs)

    def __str__(self) -> str:
        return (
            f"A multiprocessor holds {self.programs} program{'s' * (self.programs != 1)}, which is "
            f"{self.warps} of {self.most_warps} warps, limited by {' and '.join(self.limited_by)}."
        )


def needs_of(stages: Mapping[str, str]) -> Needs:
    """Memory is known from its allocation on, in the stage "llvm-mlir". Registers are known at the end."""

    def number(attribute: str) -> int:
        return int(modules.attribute(stages.get("llvm-mlir", ""), attribute) or 0)

    used = [[int(each or 0) for each in found] for found in _PTXAS_USED.findall(stages.get("sass", ""))]
    registers, barriers, static = max(used, default=(0, 0, 0))
    amdgcn = stages.get("amdgcn", "")
    return Needs(
        warps=number("ttg.total-num-warps")
        or number("ttg.num-warps")
        or _warps_of_ptx(stages.get("ptx", "")),
        warp_size=number("ttg.threads-per-warp") or 32,
        shared_memory=number("ttg.shared"),
        tensor_memory=number("ttg.tensor_memory_size"),
        registers=max(map(int, _VGPRS.findall(amdgcn)), default=registers),
        static_shared_memory=static,
        barriers=barriers,
        waves_per_simd=min(map(int, _WAVES.findall(amdgcn)), default=0),
    )


def shortfalls_of(needs: Needs, card: Card) -> tuple[Shortfall, ...]:
    """In the order in which Triton checks them before a launch."""
    amounts = {
        "shared memory": (needs.shared_memory, card.shared_per_block),
        "tensor memory": (needs.tensor_memory, card.tensor_memory_columns),
        "threads": (needs.threads, card.threads_per_block),
    }
    if card.backend == "cuda" and needs.threads <= card.threads_per_block:
        registers = _round_up(needs.warps, _PARTITIONS) * _registers_per_warp(needs)
        amounts["registers"] = (registers, card.registers_per_multiprocessor)
    return tuple(
        Shortfall(name, needed, limit, card) for name, (needed, limit) in amounts.items() if needed > limit
    )


def occupancy_of(needs: Needs, card: Card) -> Occupancy:
    warps, most_warps = max(needs.warps, 1), card.threads_per_multiprocessor // card.warp_size
    limits = {"threads": most_warps // warps}
    if card.backend == "cuda" or warps > 1:
        limits["program slots"] = card.blocks_per_multiprocessor
    if card.backend == "cuda" and needs.registers:
        in_partition = card.registers_per_multiprocessor // _PARTITIONS // _registers_per_warp(needs)
        limits["registers"] = _PARTITIONS * in_partition // warps
    elif 0 < _PARTITIONS * needs.waves_per_simd < most_warps:
        limits["registers"] = _PARTITIONS * needs.waves_per_simd // warps
    if shared := needs.shared_memory + needs.static_shared_memory:
        grain = _SHARED_GRAINS.get(card.target) or _SHARED_GRAINS[card.backend]
        taken = _round_up(shared + card.shared_reserved_per_block, grain)
        limits["shared memory"] = card.shared_per_multiprocessor // taken
    if needs.tensor_memory:
        limits["tensor memory"] = card.tensor_memory_columns // needs.tensor_memory
    if needs.barriers > 1:
        barriers = card.blocks_per_multiprocessor * (2 if card.arch in _TWO_BARRIERS_A_BLOCK else 1)
        limits["barriers"] = barriers // needs.barriers
    if shortfalls := shortfalls_of(needs, card):
        limits = {each.resource: 0 for each in shortfalls}
    return Occupancy(limits, needs.warps, most_warps)


def _warps_of_ptx(ptx: str) -> int:
    return int(found[1]) // 32 if (found := _THREADS.search(ptx)) else 0


def _registers_per_warp(needs: Needs) -> int:
    return _round_up(needs.registers, _REGISTER_GRAIN) * needs.warp_size


def _round_up(number: int, grain: int) -> int:
    return -(-number // grain) * grain
