"""How far two real crashes of Triton 3.6 reduce, and whether their reproducers fail with Triton alone."""

import subprocess
import sys
import tempfile

import numpy as np
import triton
import triton.language as tl

from explorer import explore
from explorer.investigations.reduce import reduce
from explorer.ir.listing import listing_of
from tests.crashes import attention, under_3_6


@triton.jit
def masked_attention(q, k, v, biases, keep, out, length, M: tl.constexpr):
    """With four stages, Triton 3.6's pipeliner for AMD erases a load that is still used."""
    rows, square = tl.arange(0, M), tl.arange(0, M)[:, None] * M + tl.arange(0, M)[None, :]
    query, keep = tl.load(q + square), keep + rows
    top, total = tl.full((M,), -1e30, tl.float32), tl.zeros((M,), tl.float32)
    result = tl.zeros((M, M), tl.float32)
    for start in range(0, length, M):
        scores = tl.dot(query, tl.load(k + start * M + tl.trans(square))) + tl.load(
            biases + start * M + square
        )
        scores = tl.where(tl.load(keep)[None, :] > 0, scores, -1e9)
        higher = tl.maximum(top, tl.max(scores, axis=1))
        weights, decay = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        result = tl.dot(weights.to(tl.float16), tl.load(v + start * M + square), result * decay[:, None])
        total, top, keep = total * decay + tl.sum(weights, axis=1), higher, keep + M
    tl.store(out + square, result / total[:, None])


def main():
    arrays = np.zeros((6, 64, 32), np.float16)
    on_amd = explore(masked_attention, "hip:gfx942")[(1,)](*arrays, 64, M=32, num_stages=4)
    for ex in map(under_3_6, (attention(), on_amd)):
        found = reduce(ex.variant)
        print(
            f"{ex.name} on {ex.target}, {len(listing_of(ex.stages['ttir']))} lines of TTIR\n{found.message}"
        )
        with tempfile.TemporaryDirectory() as folder:
            print(ex.reproducer(folder).message)
            own = subprocess.run([sys.executable, "reproducer.py"], cwd=folder, capture_output=True)
        print(f"With Triton {triton.__version__} it exits with status {own.returncode}.\n")


if __name__ == "__main__":
    main()
