"""On an NVIDIA GPU: an untouched matmul against stock Triton's, and what its passes are worth.

Both sides are timed with events and a cold L2 cache, in alternating rounds. Every result is checked.
"""

import statistics

import numpy as np
import torch
from triton.testing import do_bench

from explorer.targets.gpu import driver
from tests.targets.gpu.cases import half_matmul_case
from tests.targets.gpu.stock import explored

SIZE, BLOCKS = 4096, (128, 128, 64)
ROUNDS = 5
SWITCHES = ("tritongpu-coalesce", "tritongpu-pipeline", "tritongpu-remove-layout-conversions")


def seconds(ex):
    timing = ex.bench(seconds=0.1)
    assert timing.result.ok, timing.result.message
    return timing.seconds


def main():
    gpu = driver.present()
    if not gpu:
        print("Skipped: this machine has no NVIDIA GPU.")
        return
    case = half_matmul_case(SIZE, BLOCKS)
    on_gpu = [torch.from_numpy(arg).cuda() if isinstance(arg, np.ndarray) else arg for arg in case.args]

    def stock():
        case.kernel[case.grid](*on_gpu, **case.constants)

    stock()
    np.testing.assert_allclose(on_gpu[2].cpu().numpy(), case.expected, rtol=1e-3, atol=1e-2)
    ex = explored(case, "cuda")
    rounds = [(seconds(ex), do_bench(stock, return_mode="median") / 1000) for _ in range(ROUNDS)]
    ours, theirs = (statistics.median(side) for side in zip(*rounds, strict=True))
    print(f"{gpu.name}, fp16 matmul {SIZE}³")
    print(f"  untouched: {ours * 1e6:.0f} µs, stock Triton {theirs * 1e6:.0f} µs: {ours / theirs:.3f}×")
    for name in SWITCHES:
        print(f"  without {name}: {seconds(ex.without(name)) / ours:.2f}×")
    print(ex.ablate())


if __name__ == "__main__":
    main()
