"""The one table of cards: the limits of each architecture, and the best-known product that has it.

NVIDIA's limits are those of `cuda::arch_traits` in CCCL and of `cuda_occupancy.h`. AMD's are from ROCm's
"GPU hardware specifications". Sizes are in bytes.
"""

from __future__ import annotations

from dataclasses import dataclass

KIB, MIB, GIB = 2**10, 2**20, 2**30


@dataclass(frozen=True)
class Card:
    target: str
    # These four belong to the product. Other cards of the same target differ in them.
    name: str
    multiprocessors: int  # SMs, CDNA's compute units, or RDNA's work-group processors, as HIP counts them.
    memory: int  # As advertised. A driver reports a little less.
    l2_cache: int
    # The rest belong to the architecture.
    warp_size: int
    shared_per_block: int  # The most that a kernel can opt in to. Triton refuses a launch above it.
    shared_per_multiprocessor: int
    shared_reserved_per_block: int  # The driver's, on top of what each resident block asks for.
    registers_per_multiprocessor: int  # Of 32 bits.
    threads_per_multiprocessor: int
    blocks_per_multiprocessor: int  # On AMD, blocks of one warp need no barrier, and are not held to this.
    tensor_memory_columns: int  # Each is 128 lanes of 32 bits. 0 where there is no tensor memory.
    widest_access_bits: int  # Of one thread's global load or store. A given Triton may stop at 128.
    threads_per_block: int = 1024

    @property
    def backend(self) -> str:
        return self.target.partition(":")[0]

    @property
    def arch(self) -> str:
        return self.target.partition(":")[2]

    @property
    def capability(self) -> tuple[int, int]:
        """As torch gives it: (9, 0) for cuda:90, and (9, 4) for hip:gfx942."""
        digits = self.arch if self.backend == "cuda" else self.arch.removeprefix("gfx")[:-1]
        return divmod(int(digits), 10)


def find(target: str) -> Card | None:
    """The card for a target's full name, such as "cuda:90". None if the table has none."""
    return CARDS.get(target)


def _nvidia(
    arch: int, name: str, sms: int, memory_gib: int, l2_mib: float, shared_kib: int, threads: int, blocks: int
) -> Card:
    reserved = KIB if arch >= 80 else 0
    return Card(
        f"cuda:{arch}",
        name,
        sms,
        memory_gib * GIB,
        int(l2_mib * MIB),
        warp_size=32,
        shared_per_block=shared_kib * KIB - reserved,
        shared_per_multiprocessor=shared_kib * KIB,
        shared_reserved_per_block=reserved,
        registers_per_multiprocessor=65536,
        threads_per_multiprocessor=threads,
        blocks_per_multiprocessor=blocks,
        tensor_memory_columns=512 if 100 <= arch < 120 else 0,
        widest_access_bits=256 if arch >= 100 else 128,
    )


def _amd(arch: str, name: str, units: int, memory_gib: int, l2_mib: int, lds_kib: int, vgpr_kib: int) -> Card:
    # An RDNA work-group processor is two compute units. A block may use the LDS of only one of them.
    halves = 1 if arch.startswith("gfx9") else 2
    return Card(
        f"hip:{arch}",
        name,
        units,
        memory_gib * GIB,
        l2_mib * MIB,
        warp_size=64 // halves,
        shared_per_block=lds_kib * KIB // halves,
        shared_per_multiprocessor=lds_kib * KIB,
        shared_reserved_per_block=0,
        registers_per_multiprocessor=vgpr_kib * KIB // 4,
        threads_per_multiprocessor=2048,
        blocks_per_multiprocessor=16 * halves,
        tensor_memory_columns=0,
        widest_access_bits=128,
    )


CARDS = {
    card.target: card
    for card in (
        _nvidia(70, "Tesla V100-SXM2-32GB", 80, 32, 6, shared_kib=96, threads=2048, blocks=32),
        _nvidia(72, "Xavier", 8, 32, 0.5, shared_kib=96, threads=2048, blocks=32),
        _nvidia(75, "Tesla T4", 40, 16, 4, shared_kib=64, threads=1024, blocks=16),
        _nvidia(80, "NVIDIA A100-SXM4-80GB", 108, 80, 40, shared_kib=164, threads=2048, blocks=32),
        _nvidia(86, "NVIDIA GeForce RTX 3090", 82, 24, 6, shared_kib=100, threads=1536, blocks=16),
        _nvidia(87, "Orin", 16, 64, 4, shared_kib=164, threads=1536, blocks=16),
        _nvidia(89, "NVIDIA GeForce RTX 4090", 128, 24, 72, shared_kib=100, threads=1536, blocks=24),
        _nvidia(90, "NVIDIA H100 80GB HBM3", 132, 80, 50, shared_kib=228, threads=2048, blocks=32),
        _nvidia(100, "NVIDIA B200", 148, 180, 126.5, shared_kib=228, threads=2048, blocks=32),
        # Thor is 101 to CUDA 12, and 110 to CUDA 13.
        _nvidia(101, "NVIDIA Thor", 20, 128, 32, shared_kib=228, threads=1536, blocks=24),
        _nvidia(103, "NVIDIA B300 SXM6 AC", 148, 270, 126.5, shared_kib=228, threads=2048, blocks=32),
        _nvidia(110, "NVIDIA Thor", 20, 128, 32, shared_kib=228, threads=1536, blocks=24),
        _nvidia(120, "NVIDIA GeForce RTX 5090", 170, 32, 96, shared_kib=100, threads=1536, blocks=24),
        _nvidia(121, "NVIDIA GB10", 48, 128, 24, shared_kib=100, threads=1536, blocks=24),
        _amd("gfx90a", "AMD Instinct MI210", 104, 64, 8, lds_kib=64, vgpr_kib=512),
        _amd("gfx942", "AMD Instinct MI300X", 304, 192, 4, lds_kib=64, vgpr_kib=512),
        _amd("gfx950", "AMD Instinct MI355X", 256, 288, 4, lds_kib=160, vgpr_kib=512),
        _amd("gfx1100", "Radeon RX 7900 XTX", 48, 24, 6, lds_kib=128, vgpr_kib=768),
    )
}
