"""Launches that need what only a GPU pipeline has: tensor cores, Gluon, descriptors and scratch."""

import ml_dtypes
import numpy as np
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from tests.kernels import CASES, Case, attention_case, matmul_case, normal


@gluon.jit
def gluon_double(x, out, n, BLOCK: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([2], [32], [4], [0])
    offsets = gl.program_id(0) * BLOCK + gl.arange(0, BLOCK, layout=layout)
    gl.store(out + offsets, gl.load(x + offsets, mask=offsets < n) * 2, mask=offsets < n)


@triton.jit
def double_through_host_descriptor(source, out, width, BLOCK: tl.constexpr):
    row, column = tl.program_id(0) * BLOCK, tl.program_id(1) * BLOCK
    offsets = (row + tl.arange(0, BLOCK))[:, None] * width + (column + tl.arange(0, BLOCK))[None, :]
    tl.store(out + offsets, source.load([row, column]) * 2)


@triton.jit
def double_through_device_descriptors(x, out, height, width, BLOCK: tl.constexpr):
    source = tl.make_tensor_descriptor(x, [height, width], [width, 1], [BLOCK, BLOCK])
    result = tl.make_tensor_descriptor(out, [height, width], [width, 1], [BLOCK, BLOCK])
    corner = [tl.program_id(0) * BLOCK, tl.program_id(1) * BLOCK]
    result.store(corner, source.load(corner) * 2)


@triton.jit
def total_of(x, out, BLOCK: tl.constexpr):
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, BLOCK)).to(tl.float32), axis=0))


def gluon_case(n=1000):
    x = normal(n)
    return Case(gluon_double, (triton.cdiv(n, 256),), (x, np.zeros_like(x), n), {"BLOCK": 256}, x * 2)


def bfloat16_sum_case():
    x = normal(1024, dtype=ml_dtypes.bfloat16)
    return Case(
        total_of, (1,), (x, np.zeros(1, np.float32)), {"BLOCK": 1024}, x.astype(np.float32).sum(keepdims=True)
    )


def device_descriptor_case():
    x = normal(100, 72)
    return Case(
        double_through_device_descriptors, (4, 3), (x, np.zeros_like(x), 100, 72), {"BLOCK": 32}, x * 2
    )


def half_matmul_case(size=128, blocks=(64, 64, 32)):
    """Sizes that are multiples of 16, so loads are vectorised and pipelined."""
    return matmul_case(size, size, size, blocks, np.float16)


HALF_CASES = {
    **CASES,
    "matmul": half_matmul_case,
    "attention": lambda: attention_case(dim=32, blocks=(64, 32), dtype=np.float16),
}
