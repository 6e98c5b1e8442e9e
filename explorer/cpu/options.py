"""The options of a CPU compilation."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from explorer.pipeline import unknown_name

PRESETS = ("fast", "reference")


@dataclass(frozen=True)
class CpuOptions:
    """The first group changes the code. The rest are read by Triton, or passed by code written for GPUs."""

    preset: str = "fast"
    arch: str = "native"
    debug: bool = False
    enable_fp_fusion: bool = True
    sanitize_overflow: bool = True
    sanitize_memory: bool = True  # Like `sanitize_overflow`, it counts only with `debug`.

    launch_cooperative_grid: bool = False
    ir_override: str | None = None
    # "fp8e4b8" and "fp8e4b15" work too, on request. Triton's tests expect a CPU to refuse them.
    supported_fp8_dtypes: tuple[str, ...] = ("fp8e4nv", "fp8e5", "fp8e5b16")

    # Triton refuses a launch's keyword unless it is a field here.
    num_warps: int = 4
    num_ctas: int = 1
    num_stages: int = 3
    warp_size: int = 32
    maxnreg: int | None = None
    launch_pdl: bool = False
    enable_reflect_ftz: bool = False
    extern_libs: Any = None
    waves_per_eu: int = 0
    matrix_instr_nonkdim: int = 0
    kpack: int = 1
    instrumentation_mode: str = ""
    fpsan_homomorphic_casts: bool = False

    backend_name: ClassVar = "cpu"
    deprecated_fp8_dot_operand_dtypes: ClassVar = ()
    default_dot_input_precision: ClassVar = "ieee"
    allowed_dot_input_precisions: ClassVar = ("ieee", "tf32", "tf32x3", "bf16x3", "bf16x6")
    max_num_imprecise_acc_default: ClassVar = 0

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> CpuOptions:
        """The options among a launch's keywords, which hold its constexprs too. None means the default."""
        chosen: dict[str, Any] = {name: given[name] for name in vars(cls()) if given.get(name) is not None}
        # Options that were kept as JSON have lists for tuples.
        chosen |= {name: tuple(value) for name, value in chosen.items() if isinstance(value, list)}
        options = cls(**chosen)
        if options.preset not in PRESETS:
            raise unknown_name("preset", options.preset, PRESETS)
        return options

    @property
    def checks_memory(self) -> bool:
        return self.debug and self.sanitize_memory

    def hash(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()
