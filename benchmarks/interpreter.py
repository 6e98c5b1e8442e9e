"""How long a first Run waits for its reference, against the same launch in Triton's stock interpreter.

Ours includes starting a worker and copying the arrays there and back. The stock time is the launch alone.
Both are processor time, which a busy machine stretches least, and the best of three alternating rounds.
"""

import math
import os
import subprocess
import sys

import numpy as np

from tests import kernels

ROUNDS = 3
CASES = {
    "softmax 4096×781": lambda: kernels.softmax_case(4096, 781),
    "layer norm 1024×1000": lambda: kernels.layer_norm_case(1024, 1000, block=512),
    "add 4M": lambda: kernels.add_case(1 << 22, block=1024),
    "matmul 1024": lambda: kernels.matmul_case(1024, 1024, 1024),
    "attention 4×1024": lambda: kernels.attention_case(4, 1024),
}


def processor_seconds() -> float:
    """This process's, and those of its children that have ended."""
    return sum(os.times()[:4])


def stock_seconds(case: kernels.Case) -> float:
    import torch

    arguments = [torch.from_numpy(a) if isinstance(a, np.ndarray) else a for a in case.args]
    start = processor_seconds()
    case.kernel[case.grid](*arguments, **case.constants)
    return processor_seconds() - start


def our_seconds(case: kernels.Case) -> float:
    from explorer import explore
    from explorer.running.worker import interpreters

    reference = explore(case.kernel)[case.grid](*case.args, **case.constants).variant.specialisation.reference
    interpreters.close()
    start = processor_seconds()
    answer = reference.answer(600)
    interpreters.close()
    seconds = processor_seconds() - start
    np.testing.assert_allclose(answer.arrays["out"], case.expected, atol=1e-3)
    return seconds


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Threads that spin would count.
    for name, make in CASES.items():
        command = [sys.executable, "-m", "benchmarks.interpreter", name]
        stock = ours = math.inf
        for _ in range(ROUNDS):
            printed = subprocess.check_output(command, env=os.environ | {"TRITON_INTERPRET": "1"})
            stock, ours = min(stock, float(printed)), min(ours, our_seconds(make()))
        print(f"{name:22}{ours:6.2f} s against {stock:5.2f} s: {stock / ours:.1f}× as fast", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(stock_seconds(CASES[sys.argv[1]]()))
    else:
        main()
