"""The machines that a kernel can be compiled for."""

from __future__ import annotations

from explorer.pipeline import unknown_name
from explorer.targets.base import Target
from explorer.triton_adapter.plugin import GPUTarget


def names() -> list[str]:
    """The targets worth offering. `find` takes other architectures too."""
    from explorer.targets import gpu

    return list(dict.fromkeys(["cpu", *gpu.names()]))


def find(name: str) -> Target:
    """Raises ValueError if there is no such target."""
    if name == "cpu":
        from explorer.targets.cpu import CpuTarget

        return CpuTarget()
    from explorer.targets import gpu

    target = gpu.find(name) if isinstance(name, str) else None
    if target is None:
        raise unknown_name("target", name, ["cuda", *names()])
    return target


def for_triton(target: GPUTarget) -> Target | None:
    """The target that a plain launch is for, if it is one of ours."""
    from explorer.cpu.compiler import CpuBackend
    from explorer.targets import gpu

    if CpuBackend.supports_target(target):
        return find("cpu")
    try:
        return gpu.find(f"{target.backend}:{target.arch}")
    except ValueError:  # A card that we do not know.
        return None
