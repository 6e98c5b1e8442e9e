"""What exploring costs on cuda:90, against stock Triton's compile of the same launch. Needs no GPU.

Every round renames the kernel, so that no cache on either side has seen it. Both sides are warm.
"""

import itertools
import statistics
import time
from dataclasses import replace

import numpy as np
import triton

from tests.kernels import attention_case, softmax_case
from tests.targets.gpu.cases import half_matmul_case
from tests.targets.gpu.stock import compiled_by_triton, explored

TARGET = "cuda:90"
ROUNDS = 7
CASES = {
    "attention": attention_case(length=128, blocks=(128, 64), dtype=np.float16),
    "matmul": half_matmul_case(256, (128, 128, 64)),
    "softmax": softmax_case(),
}
_serial = itertools.count()


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def renamed(case):
    name = f"{case.kernel.__name__}{next(_serial)}"
    return replace(case, kernel=triton.jit(case.kernel.fn, repr=lambda _: name))


def through_ptx(case):
    ex = explored(case, TARGET)
    return ex, ex.stages["ptx"]


def toggled(ex, step):
    return ex.without(step).stages.get("ptx")


def measure(name, case):
    stocks, to_ptx, to_sass, all_in = [], [], [], []
    for _ in range(ROUNDS):
        fresh = renamed(case)
        stock, kernel = timed(compiled_by_triton, fresh, TARGET)
        ours, (ex, ptx) = timed(through_ptx, fresh)
        assert ptx == kernel.asm["ptx"]
        stock_sass, _ = timed(kernel.asm.__getitem__, "sass")
        our_sass, _ = timed(ex.stages.__getitem__, "sass")
        stocks.append(stock)
        to_ptx.append(ours / stock)
        to_sass.append((ours + our_sass) / (stock + stock_sass))
        all_in.append((ours + our_sass) / stock)
    stock = statistics.median(stocks)
    switches = [step.id for step in ex.pipeline.steps if not step.required]
    toggles = [timed(toggled, ex, step)[0] / stock for step in switches]
    again = [timed(toggled, ex, step)[0] / stock for step in switches]
    print(f"{name}: a stock compile takes {stock:.2f} s")
    rows = {
        "first exploration, every snapshot, through to PTX": to_ptx,
        "the same with SASS, against stock with its SASS": to_sass,
        "the same with SASS, against stock without": all_in,
        f"a toggle, through to PTX, median of {len(switches)}": toggles,
        "the slowest toggle": [max(toggles)],
        "a toggle already seen": again,
    }
    for label, ratios in rows.items():
        print(f"  {label:<52} {statistics.median(ratios):6.3f}×")


def main():
    warm_up = renamed(CASES["softmax"])
    compiled_by_triton(warm_up, TARGET)
    explored(warm_up, TARGET).compile()
    for name, case in CASES.items():
        measure(name, case)


if __name__ == "__main__":
    main()
