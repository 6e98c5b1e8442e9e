"""From a target's name to the target, among the backends that Triton has discovered."""

from __future__ import annotations

import functools
import re
import subprocess

from triton.backends import backends
from triton.backends.compiler import GPUTarget

from explorer.pipeline import unknown_name
from explorer.targets.base import Target
from explorer.targets.gpu import driver
from explorer.targets.gpu.cuda import CudaTarget
from explorer.targets.gpu.target import BackendTarget, HipTarget

# Triton's name for each of its own backends, and the architectures that are offered. Others are accepted.
OFFERED = {
    "nvidia": ("cuda:80", "cuda:90", "cuda:100", "cuda:120"),
    "amd": ("hip:gfx942", "hip:gfx950", "hip:gfx1100"),
}
_AMD_ARCH = re.compile(r"gfx(90[68a]|942|950|1(0[13]|1[0157]|2[05])\d)(-strict)?")


def find(name: str) -> Target | None:
    """None if no backend knows the part before the colon. An unknown architecture is a ValueError."""
    family, _, arch = name.partition(":")
    if family == "cuda" and "nvidia" in backends:
        return CudaTarget(GPUTarget("cuda", _capability(arch, name), 32))
    if family == "hip" and "amd" in backends:
        arch = arch or "gfx942"
        if not _AMD_ARCH.fullmatch(arch):
            raise unknown_name("target", name, OFFERED["amd"])
        return HipTarget(GPUTarget("hip", arch, 64 if arch.startswith("gfx9") else 32))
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
    if name not in OFFERED["nvidia"] and name not in _assemblable():
        raise unknown_name("target", name, _assemblable())
    return int(arch)


@functools.cache
def _assemblable() -> list[str]:
    """Triton ships more than one ptxas, and picks by the architecture."""
    from triton.backends.nvidia.compiler import get_ptxas

    found = []
    for ptxas in {get_ptxas(capability).path for capability in (80, 100)}:
        usage = subprocess.run([ptxas, "--help"], capture_output=True, text=True).stdout
        found += [
            int(arch) for arch in re.findall(r"'sm_(\d+)'", usage) if get_ptxas(int(arch)).path == ptxas
        ]
    return [f"cuda:{capability}" for capability in sorted(set(found)) if capability >= 70]


def _third_party(family: str, arch: str) -> GPUTarget | None:
    """`family` is the backend's name in its targets, or the name of its entry point."""
    for name, backend in backends.items():
        if name in OFFERED or backend.compiler.__module__.startswith("explorer."):
            continue
        if name == family and not arch and backend.driver.is_active():
            return backend.driver().get_current_target()
        target = GPUTarget(family, int(arch) if arch.isdecimal() else arch, 32)
        if backend.compiler.supports_target(target):
            return target
    return None
