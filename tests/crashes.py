"""A kernel that crashes Triton 3.6, and where the tests find that release."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore

# `make test` installs it.
OLDEST = Path(sys.prefix) / "oldest"


def under_3_6(ex):
    if ex.triton_version.startswith("3.6."):
        return ex
    if not OLDEST.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs Triton 3.6 in {OLDEST}")
    return ex.with_triton(OLDEST)


@triton.jit
def rotate(x, cos, sin):
    even, odd = tl.split(tl.reshape(x, (x.shape[0], x.shape[1] // 2, 2)))
    return tl.reshape(tl.join(even * cos - odd * sin, odd * cos + even * sin), x.shape)


@triton.jit
def windowed_attention(
    q, k, v, angles, energies, out, lse, length, window, epochs, cap, M: tl.constexpr, D: tl.constexpr
):
    """Causal attention with rotary positions and capped scores, scaled by each row's latest energy."""
    first, head = tl.program_id(0) * M, tl.program_id(1)
    if first >= length:
        return
    rows, columns, pairs = first + tl.arange(0, M), tl.arange(0, D), tl.arange(0, D // 2)
    base, inside = head * length * D, rows < length

    energy = tl.full((M,), 1.0, tl.float32)
    for epoch in range(epochs):
        history = tl.load(energies + (epoch * length + rows[:, None]) * 256 + tl.arange(0, 256)[None, :])
        energy = tl.sqrt(tl.sum(history, axis=1))  # Triton 3.6 expects an update with two operands.

    turn = tl.load(angles + rows[:, None] * (D // 2) + pairs[None, :], inside[:, None], 0.0)
    query = tl.load(q + base + rows[:, None] * D + columns[None, :], inside[:, None], 0.0).to(tl.float32)
    query = query * tl.rsqrt(tl.sum(query * query, axis=1) / D + 1e-6)[:, None]
    query = (rotate(query, tl.cos(turn), tl.sin(turn)) / energy[:, None]).to(tl.float16)

    top, total = tl.full((M,), -1e30, tl.float32), tl.zeros((M,), tl.float32)
    result = tl.zeros((M, D), tl.float32)
    for start in range(tl.maximum(first - window, 0), first + M, M):
        others = start + tl.arange(0, M)
        present, places = others[:, None] < length, base + others[:, None] * D + columns[None, :]
        spin = tl.load(angles + others[:, None] * (D // 2) + pairs[None, :], present, 0.0)
        key = rotate(tl.load(k + places, present, 0.0).to(tl.float32), tl.cos(spin), tl.sin(spin))
        scores = tl.dot(query, tl.trans(key.to(tl.float16)))
        if cap > 0:
            scores = cap * (2 * tl.sigmoid(2 * scores / cap) - 1)
        distance = rows[:, None] - others[None, :]
        scores = tl.where((distance >= 0) & (distance <= window), scores, -1e30)
        higher = tl.maximum(top, tl.max(scores, axis=1))
        weights, decay = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        total, top = total * decay + tl.sum(weights, axis=1), higher
        result = tl.dot(weights.to(tl.float16), tl.load(v + places, present, 0.0), result * decay[:, None])

    tl.store(lse + head * length + rows, top + tl.log(total), inside)
    tl.store(out + base + rows[:, None] * D + columns[None, :], result / total[:, None], inside[:, None])


def attention(target="cuda:90"):
    q, k, v, out = np.zeros((4, 64, 32), np.float16)
    angles, energies, lse = (np.zeros(shape, np.float32) for shape in ((64, 16), (2, 64, 256), 64))
    launch = explore(windowed_attention, target)[(4, 1)]
    return launch(q, k, v, angles, energies, out, lse, 64, 32, 2, 30.0, M=16, D=32)
