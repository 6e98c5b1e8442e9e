"""What explain() adds to a first exploration, with every detector. Needs no GPU.

Every round renames the kernel, so that no cache has seen it. The worker is warm, so its start is in neither.
"""

import statistics
import sys

import numpy as np

from benchmarks.gpu_toggles import renamed, timed
from explorer import explore
from tests.kernels import add_case, attention_case, layer_norm_case, matmul_case, softmax_case

TARGETS = ("cpu", "cuda:90", "cuda:100", "hip:gfx942")
ROUNDS = 3
MOST = 0.5
CASES = {
    "add": add_case(4096, 1024),
    "softmax": softmax_case(width=1024),
    "layer norm": layer_norm_case(width=4096, block=1024),
    "matmul": matmul_case(256, 256, 256, (128, 128, 64), np.float16),
    "attention": attention_case(length=256, blocks=(128, 64), dtype=np.float16),
    "softmax, 781 wide": softmax_case(width=781),
    "matmul, 255³": matmul_case(255, 255, 255, (64, 64, 32), np.float16),
}


def first_exploration(case, target):
    ex = explore(case.kernel, target)[case.grid](*case.args, **case.constants)
    ex.compile()
    return ex


def ratio(case, target):
    exploring, ex = timed(first_exploration, renamed(case), target)
    explaining, report = timed(ex.explain)
    assert not report.unchecked, report.unchecked
    return explaining / exploring


def main(targets):
    print(f"explain() as a share of a first exploration, median of {ROUNDS}")
    print(f"  {'':<20}" + "".join(f"{target:>12}" for target in targets))
    for target in targets:
        ratio(CASES["softmax, 781 wide"], target)
    worst = 0.0
    for name, case in CASES.items():
        row = [statistics.median(ratio(case, target) for _ in range(ROUNDS)) for target in targets]
        print(f"  {name:<20}" + "".join(f"{share:>11.2f}×" for share in row), flush=True)
        worst = max(worst, *row)
    print(
        f"The largest is {worst:.2f}×, which is {'within' if worst <= MOST else 'OVER'} the limit of {MOST}×."
    )


if __name__ == "__main__":
    main(sys.argv[1:] or TARGETS)
