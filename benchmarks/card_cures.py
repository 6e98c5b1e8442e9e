"""On an NVIDIA GPU: what following the advice of a finding gains, timed with stock Triton."""

from functools import partial

import numpy as np
import torch
from triton.testing import do_bench

from explorer.targets.gpu import driver
from tests.kernels import matmul_case, softmax_case
from tests.targets.gpu import crowded

WIDE_ROWS = partial(softmax_case, 512, 32768)
DEEP = partial(matmul_case, 2048, 2048, 2048, (64, 64, 128), np.float16)
# A slow launch and its cure, each as a function that makes the case, and options.
CURES = {
    "spills": ((WIDE_ROWS, {}), (WIDE_ROWS, {"num_warps": 8})),
    "low-occupancy, by registers": ((WIDE_ROWS, {"num_warps": 8}), (WIDE_ROWS, {"num_warps": 32})),
    "low-occupancy, by shared memory": ((DEEP, {"num_stages": 7}), (DEEP, {"num_stages": 3})),
    "layout-conversion": [
        (partial(crowded.sum_of_products_case, turned, count=4, programs=512), {}) for turned in (True, False)
    ],
    "bank-conflicts, fp32 matmul": [
        (partial(crowded.product_case, by_columns, size=2048), {}) for by_columns in (False, True)
    ],
    "bank-conflicts, Gluon": [
        (partial(crowded.through_shared_case, phases, size=64, tiles=2048), {}) for phases in (1, 32)
    ],
}


def milliseconds(make, options):
    case = make()
    on_gpu = [torch.from_numpy(arg).cuda() if isinstance(arg, np.ndarray) else arg for arg in case.args]
    taken = do_bench(
        lambda: case.kernel[case.grid](*on_gpu, **case.constants, **options), return_mode="median"
    )
    out = on_gpu[case.kernel.arg_names.index("out")].cpu().numpy()
    np.testing.assert_allclose(out, case.expected, atol=np.abs(case.expected).max() / 100)
    return taken


def main():
    gpu = driver.present()
    if not gpu:
        print("Skipped: this machine has no NVIDIA GPU.")
        return
    print(gpu.name)
    for kind, launches in CURES.items():
        slow, cured = (milliseconds(*launch) for launch in launches)
        print(f"  {kind}: {slow * 1e3:.0f} µs, cured {cured * 1e3:.0f} µs: {slow / cured:.2f}×")


if __name__ == "__main__":
    main()
