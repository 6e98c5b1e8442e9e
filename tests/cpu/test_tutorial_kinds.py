"""The kinds of kernel in Triton's tutorials that `tests/kernels.py` lacks, as plain launches."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

from tests import kernels
from tests.kernels import normal


def briefly(call, quantiles):
    return triton.testing.do_bench(call, warmup=0, rep=2, quantiles=quantiles)


def test_autotuned_matmul_of_halves():
    sizes = [(32, 32, 16, 4), (32, 32, 16, 8), (16, 64, 32, 4)]
    configs = [triton.Config({"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k}, warps) for m, n, k, warps in sizes]
    tuned = triton.autotune(configs, key=["M", "N", "K"], do_bench=briefly)(kernels.matmul)
    case = kernels.matmul_case(100, 90, 70, dtype=np.float16)

    def grid(meta):
        return (triton.cdiv(100, meta["BLOCK_M"]) * triton.cdiv(90, meta["BLOCK_N"]),)

    tuned[grid](*case.args, GROUP=2)
    np.testing.assert_allclose(case.out, case.expected, atol=1e-4)
    assert len(tuned.configs_timings) == 3


@triton.jit
def dropout(x, out, n, share, seed, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    kept = tl.rand(seed, i) > share
    tl.store(out + i, tl.where(kept, tl.load(x + i, mask=i < n) / (1 - share), 0.0), mask=i < n)


def philox_uniform(seed, counters):
    """Philox 4×32 with ten rounds, as Salmon and others define it, scaled as `tl.rand` scales it."""
    words, key, low = [counters.astype(np.uint64), 0, 0, 0], [seed, 0], 2**32 - 1
    for _ in range(10):
        left, right = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
        words = [right >> 32 ^ words[1] ^ key[0], right & low, left >> 32 ^ words[3] ^ key[1], left & low]
        key = [key[0] + 0x9E3779B9 & low, key[1] + 0xBB67AE85 & low]
    signed = words[0].astype(np.uint32).view(np.int32)
    return np.where(signed < 0, ~signed, signed) / 2**31


def test_seeded_dropout(preset):
    x, out = normal(1000), np.zeros(1000, np.float32)
    dropout[(8,)](x, out, 1000, 0.25, 123, BLOCK=128, preset=preset)
    np.testing.assert_allclose(out, np.where(philox_uniform(123, np.arange(1000)) > 0.25, x / 0.75, 0), 1e-6)


@triton.jit
def layer_norm_backward(x, weight, d_out, d_x, d_weight, d_bias, locks, width, eps, BLOCK: tl.constexpr):
    """Rows take turns, under a lock, to add to one of two partial sums."""
    columns = tl.arange(0, BLOCK)
    inside, row = columns < width, tl.program_id(0) * width + columns
    values, incoming = tl.load(x + row, inside, 0.0), tl.load(d_out + row, inside, 0.0)
    centred = tl.where(inside, values - tl.sum(values) / width, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred) / width + eps)
    normalised, weighted = centred * scale, incoming * tl.load(weight + columns, inside, 0.0)
    correction = (normalised * tl.sum(normalised * weighted) + tl.sum(weighted)) / width
    tl.store(d_x + row, (weighted - correction) * scale, inside)

    group = tl.program_id(0) % 2
    partial = group * width + columns
    while tl.atomic_cas(locks + group, 0, 1) == 1:
        pass
    tl.store(d_weight + partial, tl.load(d_weight + partial, inside) + incoming * normalised, inside)
    tl.store(d_bias + partial, tl.load(d_bias + partial, inside) + incoming, inside)
    tl.debug_barrier()
    tl.atomic_xchg(locks + group, 0)


@pytest.mark.parametrize(
    ("rows", "options"), [(5000, {}), (9, {"preset": "reference"}), (9, {"debug": True})]
)
def test_layer_norm_backward_with_its_lock(rows, options):
    x, d_out = torch.from_numpy(normal(2, rows, 50))
    weight, bias = torch.from_numpy(normal(2, 50, seed=1))
    d_x, (d_weight, d_bias), locks = (
        torch.empty_like(x),
        torch.zeros(2, 2, 50),
        torch.zeros(2, dtype=torch.int32),
    )
    layer_norm_backward[(rows,)](
        x, weight, d_out, d_x, d_weight, d_bias, locks, 50, 1e-5, BLOCK=64, **options
    )

    inputs = [tensor.double().requires_grad_() for tensor in (x, weight, bias)]
    torch.nn.functional.layer_norm(inputs[0], (50,), *inputs[1:]).backward(d_out.double())
    for got, source in zip((d_x, d_weight.sum(0), d_bias.sum(0)), inputs, strict=True):
        torch.testing.assert_close(got.double(), source.grad, rtol=1e-4, atol=1e-3)


@triton.jit
def attention_backward(
    q, k, v, d_out, log_mass, delta, d_q, d_k, d_v, length, scale, DIM: tl.constexpr, BLOCK: tl.constexpr
):
    """Causal. A program owns a block of keys, and adds its share of each query's gradient atomically."""
    first, dims = tl.program_id(0) * BLOCK, tl.arange(0, DIM)[None, :]
    columns = first + tl.arange(0, BLOCK)
    own, own_inside = columns[:, None] * DIM + dims, columns[:, None] < length
    keys, values = tl.load(k + own, own_inside, 0.0), tl.load(v + own, own_inside, 0.0)
    d_keys, d_values = tl.zeros((BLOCK, DIM), tl.float32), tl.zeros((BLOCK, DIM), tl.float32)
    for start in range(first, length, BLOCK):
        rows = start + tl.arange(0, BLOCK)
        tile, inside = rows[:, None] * DIM + dims, rows < length
        queries, incoming = (
            tl.load(q + tile, inside[:, None], 0.0),
            tl.load(d_out + tile, inside[:, None], 0.0),
        )
        scores = tl.dot(keys, tl.trans(queries)) * scale - tl.load(log_mass + rows, inside, 0.0)[None, :]
        weights = tl.where(columns[:, None] <= rows[None, :], tl.exp(scores), 0.0)
        d_values += tl.dot(weights, incoming)
        d_weights = tl.dot(values, tl.trans(incoming)) - tl.load(delta + rows, inside, 0.0)[None, :]
        d_scores = weights * d_weights * scale
        d_keys += tl.dot(d_scores, queries)
        tl.atomic_add(d_q + tile, tl.dot(tl.trans(d_scores), keys), inside[:, None])
    tl.store(d_k + own, d_keys, own_inside)
    tl.store(d_v + own, d_values, own_inside)


def test_attention_backward(preset):
    q, k, v, d_out = (torch.from_numpy(normal(100, 32, seed=seed)).requires_grad_() for seed in range(4))
    scores = (q @ k.T * 0.2).masked_fill(torch.ones(100, 100).triu(1) == 1, -torch.inf)
    out = scores.softmax(-1) @ v
    out.backward(d_out)
    gradients = torch.zeros(3, 100, 32)
    arguments = (q, k, v, d_out, scores.logsumexp(-1), (out * d_out).sum(-1), *gradients, 100, 0.2)
    attention_backward[(4,)](*arguments, DIM=32, BLOCK=32, preset=preset)
    torch.testing.assert_close(gradients, torch.stack([q.grad, k.grad, v.grad]), rtol=1e-4, atol=1e-4)


@triton.jit
def arcsine(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, libdevice.asin(tl.load(x + i, mask=i < n)), mask=i < n)


def test_libdevice_with_the_path_of_a_gpus_library(preset):
    x, out = np.linspace(-1, 1, 1000, dtype=np.float32), np.zeros(1000, np.float32)
    arcsine[(4,)](x, out, 1000, BLOCK=256, extern_libs={"libdevice": "libdevice.10.bc"}, preset=preset)
    np.testing.assert_allclose(out, np.arcsin(x), rtol=1e-6)


@triton.jit
def grouped_matmul(addresses, shapes, count, BLOCK: tl.constexpr):
    """A fixed number of programs share out the tiles of products whose matrices they find in a table."""
    tile, tiles_before, span = tl.program_id(0), 0, tl.arange(0, BLOCK)
    for product in range(count):
        M, N, K = (
            tl.load(shapes + 3 * product),
            tl.load(shapes + 3 * product + 1),
            tl.load(shapes + 3 * product + 2),
        )
        across = tl.cdiv(N, BLOCK)
        tiles = tl.cdiv(M, BLOCK) * across
        while tile < tiles_before + tiles:
            a = tl.load(addresses + 3 * product).to(tl.pointer_type(tl.float16))
            b = tl.load(addresses + 3 * product + 1).to(tl.pointer_type(tl.float16))
            out = tl.load(addresses + 3 * product + 2).to(tl.pointer_type(tl.float32))
            rows = ((tile - tiles_before) // across * BLOCK + span)[:, None]
            columns = ((tile - tiles_before) % across * BLOCK + span)[None, :]
            total = tl.zeros((BLOCK, BLOCK), tl.float32)
            for start in range(0, K, BLOCK):
                depth = start + span
                left = tl.load(a + rows * K + depth[None, :], (rows < M) & (depth[None, :] < K), 0.0)
                right = tl.load(b + depth[:, None] * N + columns, (depth[:, None] < K) & (columns < N), 0.0)
                total += tl.dot(left, right)
            tl.store(out + rows * N + columns, total, (rows < M) & (columns < N))
            tile += tl.num_programs(0)
        tiles_before += tiles


def test_grouped_matmul(preset):
    shapes = np.int32([[70, 50, 40], [5, 100, 33], [64, 32, 96]])
    products = [
        (normal(m, k, dtype=np.float16), normal(k, n, seed=1, dtype=np.float16), np.zeros((m, n), np.float32))
        for m, n, k in shapes
    ]
    addresses = np.array([[matrix.ctypes.data for matrix in product] for product in products])
    grouped_matmul[(5,)](addresses, shapes, 3, BLOCK=32, preset=preset)
    for a, b, out in products:
        np.testing.assert_allclose(out, a.astype(np.float32) @ b.astype(np.float32), atol=1e-4)
