"""Kernels that crowd a multiprocessor in one way each: its memory, its banks or its registers."""

import numpy as np
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from tests.kernels import Case, normal


@gluon.jit
def through_shared(x, out, SIZE: gl.constexpr, VEC: gl.constexpr, PHASES: gl.constexpr):
    by_rows: gl.constexpr = gl.BlockedLayout([1, VEC], [1, 32], [4, 1], [1, 0])
    by_columns: gl.constexpr = gl.BlockedLayout([1, 1], [32, 1], [1, 4], [0, 1])
    rows = gl.arange(0, SIZE, layout=gl.SliceLayout(1, by_rows))[:, None]
    columns = gl.arange(0, SIZE, layout=gl.SliceLayout(0, by_rows))[None, :]
    start = gl.program_id(0) * SIZE * SIZE
    tile = gl.allocate_shared_memory(
        x.dtype.element_ty, [SIZE, SIZE], gl.SwizzledSharedLayout(VEC, 1, PHASES, [1, 0])
    )
    tile.store(gl.load(x + start + rows * SIZE + columns))
    turned = tile.load(by_columns)
    down = gl.arange(0, SIZE, layout=gl.SliceLayout(1, by_columns))[:, None]
    across = gl.arange(0, SIZE, layout=gl.SliceLayout(0, by_columns))[None, :]
    gl.store(out + start + across * SIZE + down, turned)


@triton.jit
def transpose(x, out, SIZE: tl.constexpr):
    rows, columns = tl.arange(0, SIZE)[:, None], tl.arange(0, SIZE)[None, :]
    start = tl.program_id(0) * SIZE * SIZE
    tl.store(out + start + columns * SIZE + rows, tl.load(x + start + rows * SIZE + columns))


@triton.jit
def sum_of_products(x, y, out, count, SIZE: tl.constexpr, TURNED: tl.constexpr):
    rows, columns = tl.arange(0, SIZE)[:, None], tl.arange(0, SIZE)[None, :]
    straight = rows * SIZE + columns
    other = columns * SIZE + rows if TURNED else straight
    total = tl.zeros((SIZE, SIZE), tl.float32)
    for tile in range(tl.program_id(0) * count, (tl.program_id(0) + 1) * count):
        total += tl.load(x + tile * SIZE * SIZE + straight) * tl.load(y + tile * SIZE * SIZE + other)
    tl.store(out + tl.program_id(0) * SIZE * SIZE + straight, total)


@triton.jit
def look_up(x, indices, out, SIZE: tl.constexpr, STRIDE: tl.constexpr):
    places = tl.arange(0, SIZE)
    start = tl.program_id(0) * SIZE
    wanted = places * STRIDE % SIZE if STRIDE else tl.load(indices + places)
    tl.store(out + start + places, tl.gather(tl.load(x + start + places), wanted, 0))


@triton.jit
def running_sum(x, out, SIZE: tl.constexpr):
    places = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    tl.store(out + places, tl.cumsum(tl.load(x + places), 0))


@triton.jit
def product(
    a, b, out, size, b_row, b_column,
    BLOCK: tl.constexpr, STEP: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, size, STEP):
        depth = start + tl.arange(0, STEP)
        left = tl.load(a + rows * size + depth[None, :])
        right = tl.load(b + depth[:, None] * b_row + columns * b_column)
        total = tl.dot(left, right, total, input_precision=PRECISION)
    tl.store(out + rows * size + columns, total)


@triton.jit
def specialised_product(a, b, out, size, BLOCK: tl.constexpr):
    row, column = tl.program_id(0) * BLOCK, tl.program_id(1) * BLOCK
    lefts = tl.make_tensor_descriptor(a, [size, size], [size, 1], [BLOCK, 64])
    rights = tl.make_tensor_descriptor(b, [size, size], [size, 1], [64, BLOCK])
    results = tl.make_tensor_descriptor(out, [size, size], [size, 1], [BLOCK, BLOCK])
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in tl.range(0, size, 64, warp_specialize=True):
        total = tl.dot(lefts.load([row, start]), rights.load([start, column]), total)
    results.store([row, column], total)


def product_case(b_by_columns, precision="tf32", size=128, block=64, step=32):
    a, b = normal(size, size), normal(size, size, seed=1)
    stored = (np.ascontiguousarray(b.T), 1, size) if b_by_columns else (b, size, 1)
    arguments = (a, stored[0], np.zeros_like(a), size, *stored[1:])
    constants = {"BLOCK": block, "STEP": step, "PRECISION": precision}
    return Case(product, (size // block, size // block), arguments, constants, a @ b)


def specialised_product_case(size=256, block=128):
    a, b = (normal(size, size, seed=seed, dtype=np.float16) for seed in range(2))
    expected, grid = a.astype(np.float32) @ b.astype(np.float32), (size // block, size // block)
    return Case(specialised_product, grid, (a, b, np.zeros_like(expected), size), {"BLOCK": block}, expected)


def through_shared_case(phases, vec=1, size=32, tiles=2, dtype=np.float32):
    x = normal(tiles, size, size, dtype=dtype)
    constants = {"SIZE": size, "VEC": vec, "PHASES": phases}
    return Case(through_shared, (tiles,), (x, np.zeros_like(x)), constants, x.transpose(0, 2, 1))


def transpose_case(size=64, tiles=2, dtype=np.float32):
    x = normal(tiles, size, size, dtype=dtype)
    return Case(transpose, (tiles,), (x, np.zeros_like(x)), {"SIZE": size}, x.transpose(0, 2, 1))


def sum_of_products_case(turned, size=64, count=4, programs=2):
    x, y = (normal(programs, count, size, size, seed=seed) for seed in range(2))
    expected = (x * (y.transpose(0, 1, 3, 2) if turned else y)).sum(1)
    arguments = (x, y, np.zeros_like(expected), count)
    return Case(sum_of_products, (programs,), arguments, {"SIZE": size, "TURNED": turned}, expected)


def look_up_case(stride, size=1024, programs=2):
    """With a stride of 0, the indices are data."""
    x = normal(programs, size)
    indices = np.arange(size, dtype=np.int32) * (stride or 7) % size
    constants = {"SIZE": size, "STRIDE": stride}
    return Case(look_up, (programs,), (x, indices, np.zeros_like(x)), constants, x[:, indices])


def running_sum_case(size=2048, programs=2):
    x = normal(programs, size)
    return Case(running_sum, (programs,), (x, np.zeros_like(x)), {"SIZE": size}, x.cumsum(1))
