"""Recording one program's values on the CPU, against a first compile and run of the same launch.

Every round renames the kernel, so that no cache has seen it. The run is checked against NumPy's answer, which
is ready. The recording has every Python variable and every value of the last TTIR.
"""

import statistics

import numpy as np

from benchmarks.gpu_toggles import renamed, timed
from explorer import explore
from tests.kernels import Case, attention_case, matmul_case, softmax_case

ROUNDS = 3
CASES = {
    "attention, fp32": attention_case(length=512, blocks=(128, 64)),
    "attention, fp16": attention_case(length=512, blocks=(128, 64), dtype=np.float16),
    "matmul": matmul_case(512, 512, 512, (64, 64, 32)),
    "softmax": softmax_case(),
}


def measure(case: Case) -> tuple[float, float, float]:
    """The seconds of the first run, of a first recording, and of another program's."""

    def compile_and_run():
        ex = explore(case.kernel, expect={"out": case.expected})[case.grid](*case.args, **case.constants)
        assert ex.run().ok
        return ex

    first, ex = timed(compile_and_run)
    recording, values = timed(ex.values, 1)
    assert not values.warnings
    return first, recording, timed(ex.values, 2)[0]


def main() -> None:
    measure(renamed(CASES["softmax"]))  # The worker loads.
    for name, case in CASES.items():
        rounds = [measure(renamed(case)) for _ in range(ROUNDS)]
        first, recording, another = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"{name:18}{recording:6.2f} s against {first:5.2f} s: {recording / first:.2f}× the time. "
            f"Another program: {another / first:.2f}×"
        )


if __name__ == "__main__":
    main()
