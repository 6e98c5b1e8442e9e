"""The options of a CPU compilation."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

PRESETS = ("fast", "reference")


@dataclass(frozen=True)
class CpuOptions:
    """The first five change the code. The rest are read by Triton's frontend or passed by GPU programs."""

    preset: str = "fast"
    arch: str = "native"
    debug: bool = False
    enable_fp_fusion: bool = True
    sanitize_overflow: bool = True

    def hash(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()
