"""Resident memory after a thousand launches of each tutorial kind, against what it was before them."""

import gc
import os
from pathlib import Path

import numpy as np

import explorer
from tests.kernels import CASES, add_case

LAUNCHES = 1000


def resident() -> int:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def main() -> None:
    # Blocks too large for the stack come from the heap, where they could leak.
    cases = {name: make() for name, make in CASES.items()} | {"add, 2^19 block": add_case(1000, 2**19)}
    print(f"Resident memory after {LAUNCHES} launches")
    for name, case in cases.items():
        for preset in ("fast", "reference"):
            launch = case.kernel[case.grid]
            for _ in range(10):
                launch(*case.args, **case.constants, preset=preset)
            np.testing.assert_allclose(case.out, case.expected, atol=1e-4)
            before = resident()
            for _ in range(LAUNCHES):
                launch(*case.args, **case.constants, preset=preset)
            after = resident()
            print(f"  {name:16} {preset:10} {after / before:.4f}×  ({(after - before) >> 10:+} KiB)")


if __name__ == "__main__":
    with explorer.use_cpu():
        main()
