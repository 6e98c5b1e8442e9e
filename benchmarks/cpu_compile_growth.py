"""How a first CPU compile's time grows with a kernel's size. It is CPU time, and imports are not counted."""

import os
import tempfile
import time

import numpy as np
import triton
import triton.language as tl

import explorer


@triton.jit
def unrolled(x, out, n, STEPS: tl.constexpr):
    i = tl.arange(0, 128)
    for step in tl.static_range(STEPS):
        tl.store(out + step * 128 + i, tl.load(x + step * 128 + i, i < n) * 2 + step, i < n)


@triton.jit
def sort(x, out, n, LENGTH: tl.constexpr):
    i = tl.arange(0, LENGTH)
    tl.store(out + i, tl.sort(tl.load(x + i)))


def seconds(kernel: triton.JITFunction, size: int) -> float:
    x, start = np.ones(1 << 16, np.float32), time.process_time()
    kernel[(1,)](x, x.copy(), 100, size)
    return time.process_time() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as os.environ["TRITON_CACHE_DIR"], explorer.use_cpu():
        seconds(unrolled, 1)
        few, many = seconds(unrolled, 25), seconds(unrolled, 250)
        print(f"25 steps unrolled: {few:.2f} s. 250: {many:.2f} s, {many / few:.1f}× the time")
        print(f"tl.sort of 512: {seconds(sort, 512):.2f} s")


if __name__ == "__main__":
    main()
