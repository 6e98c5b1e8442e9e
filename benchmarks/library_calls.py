"""Calls into libraries that ask about the card, written as for a GPU. `card_libraries` makes them."""

import torch

BF16 = {"device": "cuda", "dtype": torch.bfloat16}


def weights(*shape, **how):
    return torch.randn(*shape, **(BF16 | how)).requires_grad_()


def backward(result):
    result.backward(torch.ones_like(result))


def liger_kernel():
    from liger_kernel.ops.cross_entropy import LigerCrossEntropyFunction
    from liger_kernel.ops.geglu import LigerGELUMulFunction
    from liger_kernel.ops.layer_norm import LigerLayerNormFunction
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction
    from liger_kernel.ops.swiglu import LigerSiLUMulFunction

    x, gate = weights(8192, 4096), weights(8192, 4096)
    backward(LigerRMSNormFunction.apply(x, weights(4096), 1e-6))
    backward(LigerLayerNormFunction.apply(x, weights(4096), weights(4096), 1e-6))
    backward(LigerSiLUMulFunction.apply(x, gate))
    backward(LigerGELUMulFunction.apply(x, gate))
    labels = torch.randint(32000, (4096,), device="cuda")
    LigerCrossEntropyFunction.apply(weights(4096, 32000), labels, None)


def fla():
    from fla.ops.gla import chunk_gla, fused_recurrent_gla

    q, k, v = (weights(4, 4096, 8, 128) for _ in range(3))
    gate = torch.nn.functional.logsigmoid(weights(4, 4096, 8, 128))
    backward(chunk_gla(q, k, v, gate)[0])
    fused_recurrent_gla(q, k, v, gate)


def mamba_ssm():
    from mamba_ssm.ops.triton.layernorm_gated import rmsnorm_fn
    from mamba_ssm.ops.triton.ssd_combined import mamba_chunk_scan_combined

    x, step = weights(4, 4096, 32, 64), weights(4, 4096, 32)
    decay, b, c = -torch.rand(32, device="cuda"), weights(4, 4096, 1, 128), weights(4, 4096, 1, 128)
    mamba_chunk_scan_combined(x, step, decay, b, c, chunk_size=256, dt_softplus=True)
    backward(rmsnorm_fn(weights(8192, 2048), weights(2048), None, z=weights(8192, 2048)))


def cut_cross_entropy():
    from cut_cross_entropy import linear_cross_entropy

    labels = torch.randint(32000, (4096,), device="cuda")
    linear_cross_entropy(weights(4096, 4096), weights(32000, 4096), labels).backward()


def gemlite():
    from gemlite.helper import A16W8_INT8

    layer = A16W8_INT8(device="cuda").from_weights(torch.randn(2048, 1024, device="cuda").half())
    for rows in (1, 16, 512):
        layer(torch.randn(rows, 1024, device="cuda").half())


def conch():
    from conch.ops.attention.paged_attention import paged_attention
    from conch.ops.attention.varlen_attention import varlen_attention

    keys, values = (torch.randn(4096, 16, 8, 128, **BF16) for _ in range(2))
    table = torch.arange(8 * 256, device="cuda", dtype=torch.int32).view(8, 256)
    lengths = torch.full((8,), 4096, device="cuda", dtype=torch.int32)
    paged_attention(torch.randn(8, 32, 128, **BF16), keys, values, table, lengths)
    starts = torch.arange(9, device="cuda", dtype=torch.int32) * 512
    varlen_attention(torch.randn(4096, 32, 128, **BF16), keys, values, starts, 512, lengths, 4096, table)


CALLS = {call.__name__: call for call in (liger_kernel, fla, mamba_ssm, cut_cross_entropy, gemlite, conch)}
