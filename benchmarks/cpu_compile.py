"""A first compile for the CPU, against stock Triton's compile of the same launch for cuda:90. Needs no GPU.

Every round renames the kernel, so that no cache on either side has seen it. Imports are not counted.
"""

import os
import statistics
import tempfile

import numpy as np
import triton

import explorer
from benchmarks.gpu_toggles import ROUNDS, TARGET, renamed, timed
from tests.kernels import Case, attention_case, matmul_case, softmax_case
from tests.targets.gpu.stock import compiled_by_triton

CASES = {
    "attention, fp32": attention_case(length=128, blocks=(128, 64)),
    "attention, fp16": attention_case(length=128, blocks=(128, 64), dtype=np.float16),
    "matmul, fp32": matmul_case(256, 256, 256, (128, 128, 32)),
    "softmax": softmax_case(),
}


def first_launch(case: Case) -> None:
    with explorer.use_cpu(), triton.knobs.compilation.scope():
        triton.knobs.compilation.always_compile = True  # The disk cache is not keyed on the name.
        case.kernel[case.grid](*case.args, **case.constants)
    np.testing.assert_allclose(case.out, case.expected, atol=2e-3)


def main() -> None:
    with tempfile.TemporaryDirectory() as os.environ["TRITON_CACHE_DIR"]:
        for name, case in CASES.items():
            rounds = [renamed(case) for _ in range(ROUNDS + 1)]
            times = [(timed(first_launch, c)[0], timed(compiled_by_triton, c, TARGET)[0]) for c in rounds][1:]
            ours, stock = (statistics.median(side) for side in zip(*times, strict=True))
            print(f"{name:18}{ours:6.2f} s against {stock:5.2f} s: {ours / stock:.2f}× the time")


if __name__ == "__main__":
    main()
