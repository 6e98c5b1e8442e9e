"""The compiler half of the Triton plug-in. Every `import triton` loads this, so the rest is imported late."""

from __future__ import annotations

from types import ModuleType
from typing import TYPE_CHECKING, Any

from explorer.triton_adapter.plugin import CPU, UNCONTESTED_CPU, GPUTarget, HostBackend, Language

if TYPE_CHECKING:
    from explorer.cpu.options import CpuOptions

TARGET = GPUTarget(CPU, "native", 32)


def host_target() -> GPUTarget:
    """Triton wants exactly one compiler for a target, so ours has another name where "cpu" is taken."""
    from explorer.triton_adapter.backends import other_cpu_backends

    return GPUTarget(UNCONTESTED_CPU, "native", 32) if other_cpu_backends() else TARGET


class CpuBackend(HostBackend):
    """Tells Triton's frontend what the CPU takes, and gives it the stages from TTIR to an object file."""

    def __init__(self, target: GPUTarget | None = None) -> None:
        super().__init__(target or host_target())

    @property
    def binary_ext(self) -> str:
        """Under TRITON_STORE_BINARY_ONLY, Triton keeps a binary only if it is named like a GPU's."""
        from explorer.triton_adapter.knobs import stores_binary_only

        return "hsaco" if stores_binary_only() else "o"

    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        return target.backend in (UNCONTESTED_CPU, host_target().backend)

    def hash(self) -> str:
        from explorer.cpu.stages import fingerprint

        # A cached kernel holds its target's name, and its binary under that extension.
        return f"{self.target.backend}-{self.binary_ext}-{fingerprint()}"

    def parse_options(self, options: dict[str, Any]) -> CpuOptions:
        from explorer.cpu.options import CpuOptions
        from explorer.triton_adapter.knobs import forbids_fp_fusion

        if forbids_fp_fusion(options.get("enable_fp_fusion")):
            options = options | {"enable_fp_fusion": False}
        # Inductor names no architecture, and sets `debug` on every kernel only to keep its own assertions.
        defaults = {"arch": self.target.arch} if self.target.arch else {"sanitize_memory": False}
        return CpuOptions.of(defaults | options)

    def add_stages(self, stages: dict[str, Any], options: CpuOptions, language: Language) -> None:
        from explorer.cpu.stages import triton_stages

        stages.update(triton_stages(options, language, self.binary_ext))

    def load_dialects(self, context: Any) -> None:
        """The CPU needs none beyond Triton's own."""

    def get_target_name(self, options: CpuOptions) -> str:
        """Gluon's frontend asks, on its way to being refused."""
        return "cpu"

    def pack_metadata(self, metadata: Any) -> tuple[()]:
        return ()

    def get_codegen_implementation(self, options: CpuOptions) -> dict[str, Any]:
        from explorer.cpu.fp8e4b15 import convert

        return {"min_dot_size": lambda left, right: (1, 1, 1), "convert_custom_types": convert}

    def get_module_map(self) -> dict[str, ModuleType]:
        from explorer.cpu import libdevice

        return {f"triton.language.extra.{vendor}libdevice": libdevice for vendor in ("", "cuda.", "hip.")}
