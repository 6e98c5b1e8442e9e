"""Stock Triton's own launch, stopped once it has compiled, on a machine that need not have the GPU."""

from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from triton import knobs
from triton.backends.compiler import GPUTarget
from triton.runtime import driver

from explorer import explore


def explored(case, target, **options):
    launch = explore(case.kernel, target=target, expect={"out": case.expected})[case.grid]
    return launch(*case.args, **case.constants, **options)


def as_tensor(array):
    return torch.from_numpy(array.view(np.uint8)).view(getattr(torch, array.dtype.name))


def compiled_by_triton(case, target, **options):
    backend, arch = target.split(":")
    gpu = GPUTarget(backend, int(arch), 32) if backend == "cuda" else GPUTarget(backend, arch, 64)
    absent_gpu = SimpleNamespace(
        get_current_target=lambda: gpu, get_current_device=lambda: target, get_current_stream=lambda device: 0
    )
    arguments = [as_tensor(arg) if isinstance(arg, np.ndarray) else arg for arg in case.args]
    with mock.patch.object(driver, "_active", absent_gpu), knobs.compilation.scope():
        knobs.compilation.always_compile = True
        try:
            return case.kernel.warmup(*arguments, grid=case.grid, **case.constants, **options)
        finally:
            del case.kernel.device_caches[target]
