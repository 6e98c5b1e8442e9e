"""A cached launch of a tiny kernel, against the same launch on a backend that does nothing."""

from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from triton.backends import Backend, backends
from triton.backends.compiler import GPUTarget

from benchmarks.timing import best_times, cpu_name
from explorer.cpu.compiler import CpuBackend
from explorer.cpu.driver import CpuDriver

LAUNCHES = 200
IDLE = GPUTarget("idle", "native", 32)


class IdleBackend(CpuBackend):
    """Compiles as ours does, which no cached launch notices. Its arguments are bound by Triton alone."""

    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        return target == IDLE


class IdleDriver(CpuDriver):
    def __init__(self) -> None:
        super().__init__()
        self.launcher_cls = lambda source, metadata: lambda *arguments: None

    def get_current_target(self) -> GPUTarget:
        return IDLE

    def get_current_device(self) -> str:
        return "idle"


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


def launches(driver: Any, x: Any, out: Any) -> Any:
    def run() -> None:
        triton.runtime.driver.set_active(driver)
        for _ in range(LAUNCHES):
            add[(4,)](x, x, out, 250, BLOCK=64)

    return run


def main() -> None:
    backends["idle"] = Backend(IdleBackend, IdleDriver)
    tensors, arrays = (torch.ones(250), torch.zeros(250)), (np.ones(250, "f"), np.zeros(250, "f"))
    contenders = {
        "nothing": launches(IdleDriver(), *tensors),
        "torch tensors": launches(CpuDriver(), *tensors),
        "NumPy arrays": launches(CpuDriver(), *arrays),
    }
    times = best_times(contenders)
    assert (tensors[1] == 2).all() and (arrays[1] == 2).all()
    print(f"A cached launch of four programs on {cpu_name()}")
    for name, seconds in times.items():
        print(f"  {name:14} {1e6 * seconds / LAUNCHES:6.2f} µs  {seconds / times['nothing']:.2f}×")


if __name__ == "__main__":
    main()
