"""One matmul written in several ways, in several types and at ten times the work, against the plain one.

Every figure is a speed on one thread: near 1, the way it is written does not matter.
"""

import ml_dtypes
import numpy as np
import triton
import triton.language as tl

from benchmarks.cpu_kernels import MATMUL_BLOCKS, add, aligned, checked_launch, softmax, threads
from benchmarks.timing import best_times, cpu_name
from tests import kernels
from tests.kernels import Case

SIZE = 1024
WAYS = ("advanced pointers", "recomputed pointers", "acc +=", "comparison turned round", "tensor descriptors")


@triton.jit
def matmul(
    a, b, out, M, N, K, WAY: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr
):
    top, left = tl.program_id(0) * BLOCK_M, tl.program_id(1) * BLOCK_N
    rows, columns = top + tl.arange(0, BLOCK_M)[:, None], left + tl.arange(0, BLOCK_N)[None, :]
    depth = tl.arange(0, BLOCK_K)
    a_tile, b_tile = a + rows * K + depth[None, :], b + depth[:, None] * N + columns
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for k in range(0, K, BLOCK_K):
        if WAY == "tensor descriptors":
            x = tl.make_tensor_descriptor(a, [M, K], [K, 1], [BLOCK_M, BLOCK_K]).load([top, k])
            y = tl.make_tensor_descriptor(b, [K, N], [N, 1], [BLOCK_K, BLOCK_N]).load([k, left])
        elif WAY == "recomputed pointers":
            deep = k + depth
            x = tl.load(a + rows * K + deep[None, :], (rows < M) & (deep[None, :] < K), 0.0)
            y = tl.load(b + deep[:, None] * N + columns, (deep[:, None] < K) & (columns < N), 0.0)
        elif WAY == "comparison turned round":
            x = tl.load(a_tile, (M > rows) & (K - k > depth[None, :]), 0.0)  # noqa: SIM300
            y = tl.load(b_tile, (K - k > depth[:, None]) & (N - 1 >= columns), 0.0)  # noqa: SIM300
        else:
            x = tl.load(a_tile, (rows < M) & (depth[None, :] < K - k), 0.0)
            y = tl.load(b_tile, (depth[:, None] < K - k) & (columns < N), 0.0)
        if WAY == "acc +=":
            total += tl.dot(x, y)
        else:
            total = tl.dot(x, y, total)
        a_tile += BLOCK_K
        b_tile += BLOCK_K * N
    tl.store(out + rows * N + columns, total, (rows < M) & (columns < N))


def tutorial(blocks: tuple[int, int, int] = MATMUL_BLOCKS, dtype: type = np.float32) -> Case:
    return aligned(kernels.matmul_case(SIZE, SIZE, SIZE, blocks, dtype))


def written(way: str) -> Case:
    case = tutorial()
    grid = (SIZE // MATMUL_BLOCKS[0], SIZE // MATMUL_BLOCKS[1])
    blocks = {name: size for name, size in case.constants.items() if name.startswith("BLOCK")}
    return Case(matmul, grid, case.args[:6], {"WAY": way, **blocks}, case.expected)


def transposed(operand: int) -> Case:
    case = tutorial()
    args = list(case.args)
    args[operand] = np.ascontiguousarray(args[operand].T)
    args[6 + 2 * operand : 8 + 2 * operand] = 1, SIZE
    case.args = tuple(args)
    return aligned(case)


def main() -> None:
    print(cpu_name())
    cases = {way: written(way) for way in WAYS}
    cases |= {"the tutorial's % M, strides as arguments": tutorial()}
    cases |= {"left operand transposed": transposed(0), "right operand transposed": transposed(1)}
    cases |= {"fp16 inputs": tutorial(dtype=np.float16), "bf16 inputs": tutorial(dtype=ml_dtypes.bfloat16)}
    cases |= {
        f"blocks {'×'.join(map(str, b))}": tutorial(b) for b in ((128, 128, 32), (64, 64, 32), (32, 32, 32))
    }
    with threads(1):
        times = best_times({name: checked_launch(case) for name, case in cases.items()})
        for name, seconds in times.items():
            print(f"{name:42}{2e-9 * SIZE**3 / seconds:6.0f} GFLOP/s{times[WAYS[0]] / seconds:7.2f}×")
        for make, small, *rest in ((add, 1 << 24), (softmax, 4096, 4096)):
            times = best_times({str(n): checked_launch(make(n * small, *rest)[0]) for n in (1, 10)})
            print(f"{make.__name__}: ten times the data takes {times['10'] / times['1']:.1f}× the time")


if __name__ == "__main__":
    main()
