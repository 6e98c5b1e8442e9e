"""Makes Triton's active driver answer as a card that is not there."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

import triton
from triton import knobs
from triton.compiler import CompiledKernel
from triton.runtime import driver
from triton.runtime.errors import OutOfResources

from explorer.triton_adapter.backends import active_target, default_options, make_backend, other_backends
from explorer.triton_adapter.host_patches import HostKernel
from explorer.triton_adapter.patching import wrapping
from explorer.triton_adapter.plugin import GPUTarget

_GPU_FILES = ("/dev/nvidiactl", "/dev/nvmap", "/dev/kfd", "/dev/dxg")  # NVIDIA, Jetson, AMD and WSL.

#  REG:40 STACK:8 SHARED:1024 LOCAL:0
_CUBIN_USES = re.compile(r"REG:(\d+) STACK:(\d+)")
# .vgpr_count:     174
_VGPRS = re.compile(r"\.vgpr_count:\s*(\d+)")
# .private_segment_fixed_size: 0
_SCRATCH = re.compile(r"\.private_segment_fixed_size:\s*(\d+)")


class AbsentCard(Protocol):
    runs: bool  # Whether the CPU runs the launches. If so, tensors and Triton's own compiling stay there.

    @property
    def triton_target(self) -> GPUTarget: ...

    @property
    def triton_properties(self) -> Mapping[str, Any]: ...

    @property
    def limits(self) -> Mapping[str, int]:
        """The most "shared memory", "tensor memory" and "threads" that a program may use."""

    @property
    def capability(self) -> tuple[int, int]: ...

    def is_told(self, question: str) -> bool:
        """Whether the code that is now asking the driver is to hear of the card."""

    def is_for_triton(self) -> bool:
        """Whether Triton's own code is asking."""


def present_target() -> GPUTarget | None:
    """That of Triton's driver. None if it has no driver, or would import torch only to find no GPU."""
    may_have_gpu = any(map(os.path.exists, _GPU_FILES)) or other_backends().keys() - {"nvidia", "amd"}
    if driver._active is None and "torch" not in sys.modules and not may_have_gpu:
        return None
    try:
        return active_target()
    except RuntimeError:  # Triton has skipped our entry point, or another package has taken its name.
        return None


def compile_for(target: GPUTarget, kernel: Any, keywords: Mapping[str, Any]) -> Any:
    """A compiled kernel's source, compiled again for another target."""
    known = default_options(make_backend(target)).keys() - {"arch"}
    return triton.compile(kernel.src, target, {name: keywords[name] for name in known & keywords.keys()})


@contextmanager
def answering_as(card: AbsentCard) -> Iterator[None]:
    """The driver stays the same object, so that code which keeps it hears the truth after the block."""
    active, target = driver.active, card.triton_target

    def device() -> object:
        # Triton files compiled kernels and limits under this, so each card needs its own.
        return f"{target.backend}:{target.arch}" if card.is_for_triton() else 0

    def torch_device() -> object:
        import torch

        return torch.device("cuda", 0)

    answers: list[tuple[Any, str, Callable[[], object]]] = [
        (active, "get_current_target", lambda: target),
        (active, "get_current_device", device),
        (active.utils, "get_device_properties", lambda: dict(card.triton_properties)),
    ]
    if not card.runs:
        answers += [
            (active, "get_current_stream", lambda: 0),
            (active, "get_active_torch_device", torch_device),
        ]

    def answer(name: str, reply: Callable[[], object]) -> Callable[..., Any]:
        return lambda usual, *args, **kwargs: reply() if card.is_told(name) else usual(*args, **kwargs)

    def load(usual: Callable[[Any], None], kernel: Any) -> None:
        if kernel.metadata.target != target:
            usual(kernel)
        elif kernel.module is None:
            _pretend_to_load(kernel, card)

    with ExitStack() as patches:
        if not hasattr(active, "get_device_capability"):
            active.get_device_capability = _no_capability
            patches.callback(vars(active).pop, "get_device_capability", None)
        for owner, name, reply in [*answers, (active, "get_device_capability", lambda: card.capability)]:
            patches.enter_context(wrapping(owner, name, answer(name, reply)))
        patches.enter_context(wrapping(CompiledKernel, "_init_handles", load))
        yield


def _no_capability(device: object = None) -> None:
    raise RuntimeError("There is no GPU here, so there is no compute capability.")


def refuse_launch(*arguments: Any) -> None:
    """The launcher of a kernel that was compiled for the card."""
    raise RuntimeError("This kernel was compiled for a card that is not here. Launch it under capture.")


def _pretend_to_load(kernel: Any, card: AbsentCard) -> None:
    """Host code reads `n_regs` to size its grid, and catches OutOfResources to try smaller blocks."""
    metadata = kernel.metadata
    needs = {
        "shared memory": metadata.shared,
        "tensor memory": getattr(metadata, "tmem_size", None) or 0,
        "threads": metadata.num_warps * metadata.target.warp_size,
    }
    for resource, needed in needs.items():
        if needed > card.limits[resource] and not card.runs:
            raise OutOfResources(needed, card.limits[resource], resource)
    kernel.n_regs, stack = _registers_and_stack(kernel)
    kernel.n_spills, kernel.n_max_threads = stack // 4, card.limits["threads"]
    kernel.module, kernel.function, kernel._run, kernel.__class__ = object(), 0, refuse_launch, HostKernel


def _registers_and_stack(kernel: Any) -> tuple[int, int]:
    if "amdgcn" in kernel.asm:
        registers, stack = (int(each.findall(kernel.asm["amdgcn"])[0]) for each in (_VGPRS, _SCRATCH))
        return registers, stack
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.kernel)
        file.flush()
        command = [knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        uses = _CUBIN_USES.findall(subprocess.check_output(command, text=True))
    return max((int(registers), int(stack)) for registers, stack in uses)
