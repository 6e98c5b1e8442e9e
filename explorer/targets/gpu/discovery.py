"""From a target's name to the target, among the backends that Triton has discovered."""

from __future__ import annotations

import re

from explorer.pipeline import unknown_name
from explorer.targets.base import Target
from explorer.targets.gpu import driver
from explorer.targets.gpu.cuda import CudaTarget
from explorer.targets.gpu.target import BackendTarget, HipTarget
from explorer.triton_adapter.backends import backends, gpu_target, other_backends
from explorer.triton_adapter.plugin import GPUTarget
from explorer.triton_adapter.ptxas import assemblable_targets

# Triton's name for each of its own backends, and the architectures that are offered. Others are accepted.
OFFERED = {
    "nvidia": ("cuda:80", "cuda:90", "cuda:100", "cuda:120"),
    "amd": ("hip:gfx942", "hip:gfx950", "hip:gfx1100"),
}
# gfx90a, gfx942 or gfx1201
_AMD_ARCH = re.compile(r"gfx(90[68a]|942|950|1(0[13]|1[0157]|2[05])\d)(-strict)?")


def find(name: str) -> Target | None:
    """None if no backend knows the part before the colon. An unknown architecture is a ValueError."""
    family, _, arch = name.partition(":")
    if family == "cuda" and "nvidia" in backends:
        return CudaTarget(gpu_target(family, str(_capability(arch, name))))
    if family == "hip" and "amd" in backends:
        arch = arch or "gfx942"
        if not _AMD_ARCH.fullmatch(arch):
            raise unknown_name("target", name, OFFERED["amd"])
        return HipTarget(gpu_target(family, arch))
    target = _third_party(family, arch)
    return BackendTarget(target) if target else None


def names() -> list[str]:
    """The targets worth offering, this machine's GPU among them."""
    return [
        name for backend in sorted(backends, key=lambda name: name != "nvidia") for name in names_of(backend)
    ]


def names_of(backend: str) -> list[str]:
    """The targets that one of Triton's backends serves, our own CPU backend aside."""
    if backend == "nvidia" and (gpu := driver.present()):
        return list(dict.fromkeys([f"cuda:{gpu.capability}", *OFFERED[backend]]))
    if backend in OFFERED:
        return list(OFFERED[backend])
    return [backend] if _third_party(backend, "") else []


def _capability(arch: str, name: str) -> int:
    if not arch:
        gpu = driver.present()
        return gpu.capability if gpu else 90
    if name not in OFFERED["nvidia"] and name not in assemblable_targets():
        raise unknown_name("target", name, assemblable_targets())
    return int(arch)


def _third_party(family: str, arch: str) -> GPUTarget | None:
    """`family` is the backend's name in its targets, or the name of its entry point."""
    for name, backend in other_backends().items():
        if name in OFFERED:
            continue
        if name == family and not arch and backend.driver.is_active():
            return backend.driver().get_current_target()
        target = gpu_target(family, arch)
        if backend.compiler.supports_target(target):
            return target
    return None
