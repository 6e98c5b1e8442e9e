"""On an NVIDIA GPU: an untouched matmul against stock Triton's, and what its passes are worth.

Both sides are timed by the same loop, with events and a cold L2 cache, in alternating rounds, and their
results are checked. Triton's `do_bench` is shown too.
"""

import statistics
import time

import numpy as np
import torch
from triton.testing import do_bench

from explorer.targets.gpu import driver, timing
from tests.targets.gpu.cases import half_matmul_case
from tests.targets.gpu.stock import explored

SIZE, BLOCKS = 4096, (128, 128, 64)
ROUNDS, BUDGET = 7, 0.05
REST = 0.3  # The card idles about this long while the explorer copies arrays, and its clock depends on that.
SWITCHES = ("tritongpu-coalesce", "tritongpu-pipeline", "tritongpu-remove-layout-conversions")


def seconds(ex):
    bench = ex.bench(seconds=BUDGET)
    assert bench.result.ok, bench.result.message
    return bench.seconds


def main():
    gpu = driver.present()
    if not gpu:
        print("Skipped: this machine has no NVIDIA GPU.")
        return
    case = half_matmul_case(SIZE, BLOCKS)
    on_gpu = [torch.from_numpy(arg).cuda() if isinstance(arg, np.ndarray) else arg for arg in case.args]
    out = on_gpu[2]

    def stock():
        case.kernel[case.grid](*on_gpu, **case.constants)

    def stock_seconds():
        time.sleep(REST)
        return statistics.median(timing.timings(stock, [(out.data_ptr(), out.nbytes)], BUDGET))

    stock()
    np.testing.assert_allclose(out.cpu().numpy(), case.expected, rtol=1e-3, atol=1e-2)
    ex = explored(case, "cuda")
    rounds = [(seconds(ex), stock_seconds()) for _ in range(ROUNDS)]
    ours, theirs = (statistics.median(side) for side in zip(*rounds, strict=True))
    print(f"{gpu.name}, fp16 matmul {SIZE}³")
    print(f"  untouched: {ours * 1e6:.0f} µs, stock Triton {theirs * 1e6:.0f} µs: {ours / theirs:.3f}×")
    print(f"  stock Triton by do_bench: {do_bench(stock, return_mode='median') * 1e3:.0f} µs")
    for name in SWITCHES:
        print(f"  without {name}: {seconds(ex.without(name)) / ours:.2f}×")


if __name__ == "__main__":
    main()
