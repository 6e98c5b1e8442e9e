"""Kernels of the kinds in Triton's tutorials, each with arguments and the answer NumPy gives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import triton
import triton.language as tl


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    total = tl.load(x + offsets, mask=inside) + tl.load(y + offsets, mask=inside)
    tl.store(out + offsets, total, mask=inside)


@triton.jit
def softmax(x, out, width, BLOCK: tl.constexpr):
    start = tl.program_id(0) * width
    columns = tl.arange(0, BLOCK)
    row = tl.load(x + start + columns, mask=columns < width, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, axis=0))
    tl.store(out + start + columns, weights / tl.sum(weights, axis=0), mask=columns < width)


@triton.jit
def matmul(
    a, b, out, M, N, K, a_row, a_col, b_row, b_col,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, GROUP: tl.constexpr,
):  # fmt: skip
    tiles_down, tiles_across = tl.cdiv(M, BLOCK_M), tl.cdiv(N, BLOCK_N)
    group, place = tl.program_id(0) // (GROUP * tiles_across), tl.program_id(0) % (GROUP * tiles_across)
    height = min(tiles_down - group * GROUP, GROUP)
    rows = (group * GROUP + place % height) * BLOCK_M + tl.arange(0, BLOCK_M)
    columns = (place // height) * BLOCK_N + tl.arange(0, BLOCK_N)
    depth = tl.arange(0, BLOCK_K)
    a_tile = a + (rows % M)[:, None] * a_row + depth[None, :] * a_col
    b_tile = b + depth[:, None] * b_row + (columns % N)[None, :] * b_col
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for k in range(0, K, BLOCK_K):
        left = tl.load(a_tile, mask=depth[None, :] < K - k, other=0.0)
        right = tl.load(b_tile, mask=depth[:, None] < K - k, other=0.0)
        total = tl.dot(left, right, total)
        a_tile += BLOCK_K * a_col
        b_tile += BLOCK_K * b_row
    inside = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(out + rows[:, None] * N + columns[None, :], total, mask=inside)


@triton.jit
def layer_norm(x, weight, bias, out, width, eps, BLOCK: tl.constexpr):
    x += tl.program_id(0) * width
    out += tl.program_id(0) * width
    sums = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        sums += tl.load(x + columns, mask=columns < width, other=0.0)
    mean = tl.sum(sums, axis=0) / width
    squares = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        centred = tl.where(columns < width, tl.load(x + columns, mask=columns < width) - mean, 0.0)
        squares += centred * centred
    scale = 1 / tl.sqrt(tl.sum(squares, axis=0) / width + eps)
    for start in range(0, width, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        inside = columns < width
        normal = (tl.load(x + columns, mask=inside) - mean) * scale
        result = normal * tl.load(weight + columns, mask=inside) + tl.load(bias + columns, mask=inside)
        tl.store(out + columns, result, mask=inside)


@triton.jit
def attention(q, k, v, out, length, scale, DIM: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    head = tl.program_id(1) * length * DIM
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    dims = tl.arange(0, DIM)
    tile = head + rows[:, None] * DIM + dims[None, :]
    queries = tl.load(q + tile, mask=rows[:, None] < length, other=0.0)
    peak = tl.full((BLOCK_M,), -float("inf"), tl.float32)
    mass = tl.zeros((BLOCK_M,), tl.float32)
    total = tl.zeros((BLOCK_M, DIM), tl.float32)
    for start in range(0, length, BLOCK_N):
        columns = start + tl.arange(0, BLOCK_N)
        block = head + columns[:, None] * DIM + dims[None, :]
        keys = tl.load(k + block, mask=columns[:, None] < length, other=0.0)
        scores = tl.dot(queries, tl.trans(keys)) * scale
        scores = tl.where(columns[None, :] < length, scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, axis=1))
        weights = tl.exp(scores - new_peak[:, None])
        fade = tl.exp(peak - new_peak)
        mass = mass * fade + tl.sum(weights, axis=1)
        values = tl.load(v + block, mask=columns[:, None] < length, other=0.0)
        total = tl.dot(weights.to(values.dtype), values, total * fade[:, None])
        peak = new_peak
    tl.store(out + tile, total / mass[:, None], mask=rows[:, None] < length)


@dataclass
class Case:
    """One launch: `kernel[grid](*args, **constants)` must leave `expected` in the argument named `out`."""

    kernel: Callable
    grid: tuple
    args: tuple
    constants: dict
    expected: np.ndarray

    @property
    def out(self):
        return self.args[self.kernel.arg_names.index("out")]


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape, np.float32).astype(dtype)


def numpy_softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def add_case(n=1000, block=256):
    x, y = normal(n), normal(n, seed=1)
    return Case(add, (triton.cdiv(n, block),), (x, y, np.zeros_like(x), n), {"BLOCK": block}, x + y)


def softmax_case(rows=7, width=781):
    x = normal(rows, width)
    block = triton.next_power_of_2(width)
    return Case(softmax, (rows,), (x, np.zeros_like(x), width), {"BLOCK": block}, numpy_softmax(x))


def matmul_case(m=100, n=90, k=70, blocks=(64, 64, 32), dtype=np.float32):
    a, b = normal(m, k, dtype=dtype), normal(k, n, seed=1, dtype=dtype)
    grid = (triton.cdiv(m, blocks[0]) * triton.cdiv(n, blocks[1]),)
    constants = dict(zip(("BLOCK_M", "BLOCK_N", "BLOCK_K"), blocks, strict=True), GROUP=4)
    args = (a, b, np.zeros((m, n), np.float32), m, n, k, k, 1, n, 1)
    return Case(matmul, grid, args, constants, a.astype(np.float32) @ b.astype(np.float32))


def layer_norm_case(rows=5, width=300, block=128):
    x, weight, bias = normal(rows, width), normal(width, seed=1), normal(width, seed=2)
    expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * weight + bias
    args = (x, weight, bias, np.zeros_like(x), width, 1e-5)
    return Case(layer_norm, (rows,), args, {"BLOCK": block}, expected)


def attention_case(heads=2, length=100, dim=64, blocks=(64, 64), dtype=np.float32):
    q, k, v = (normal(heads, length, dim, seed=seed, dtype=dtype) for seed in range(3))
    wide_q, wide_k, wide_v = (array.astype(np.float32) for array in (q, k, v))
    expected = numpy_softmax(wide_q @ wide_k.transpose(0, 2, 1) * dim**-0.5) @ wide_v
    constants = {"DIM": dim, "BLOCK_M": blocks[0], "BLOCK_N": blocks[1]}
    args = (q, k, v, np.zeros_like(expected), length, dim**-0.5)
    return Case(attention, (triton.cdiv(length, blocks[0]), heads), args, constants, expected)


CASES = {
    "add": add_case,
    "softmax": softmax_case,
    "matmul": matmul_case,
    "layer_norm": layer_norm_case,
    "attention": attention_case,
}
