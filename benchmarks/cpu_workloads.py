"""The work that `cpu_real` times: layers of a transformer and a small CNN, forward and backward.

A workload is a PyTorch function and its arguments. Inductor writes its Triton kernels, unless it names a
library's function that does the same. No kernel, and no block size, is ours.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F

aten = torch.ops.aten
BATCH, LENGTH, WIDTH, HEADS, WORDS = 8, 256, 768, 12, 8000
TOKENS, WIDE = BATCH * LENGTH, 3000
IMAGES = (16, 32, 56, 56)


@dataclass(frozen=True)
class Workload:
    function: Callable[..., Any]
    arguments: tuple[torch.Tensor, ...]
    library: Callable[..., Any] | None = None


def normal(*shapes: tuple[int, ...]) -> tuple[torch.Tensor, ...]:
    return tuple(torch.randn(shape) for shape in shapes)


def embedding() -> Workload:
    tokens = torch.randint(WORDS, (BATCH, LENGTH))
    arguments = (tokens, *normal((WORDS, WIDTH), (LENGTH, WIDTH)))
    return Workload(lambda tokens, words, places: F.embedding(tokens, words) + places, arguments)


def residual_layer_norm() -> Workload:
    arguments = normal((TOKENS, WIDTH), (TOKENS, WIDTH), (WIDTH,), (WIDTH,))
    return Workload(lambda x, y, weight, bias: F.layer_norm(x + y, (WIDTH,), weight, bias), arguments)


def wide_layer_norm() -> Workload:
    arguments = normal((512, WIDE), (WIDE,), (WIDE,))
    return Workload(lambda x, weight, bias: F.layer_norm(x, (WIDE,), weight, bias), arguments)


def layer_norm_backward() -> Workload:
    def backward(*tensors: torch.Tensor) -> Any:
        return aten.native_layer_norm_backward(*tensors[:2], [WIDTH], *tensors[2:], [True] * 3)

    rows, each = (TOKENS, WIDTH), (TOKENS, 1)
    return Workload(backward, normal(rows, rows, each, each, (WIDTH,), (WIDTH,)))


def split_heads() -> Workload:
    def split(x: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        return (x + bias).view(BATCH, LENGTH, HEADS, -1).transpose(1, 2).contiguous()

    return Workload(split, normal((TOKENS, WIDTH), (WIDTH,)))


def transpose() -> Workload:
    return Workload(lambda x: x.t().contiguous(), normal((TOKENS, WIDTH)))


def masked_softmax() -> Workload:
    arguments = normal((4, HEADS, LENGTH, LENGTH), (LENGTH, LENGTH))
    return Workload(lambda scores, mask: (scores * 0.125 + mask).softmax(-1), arguments)


def softmax_backward() -> Workload:
    scores = (4, HEADS, LENGTH, LENGTH)
    return Workload(lambda dy, y: aten._softmax_backward_data(dy, y, -1, y.dtype), normal(scores, scores))


def bias_gelu() -> Workload:
    return Workload(lambda x, bias: F.gelu(x + bias), normal((512, 4 * WIDTH), (4 * WIDTH,)))


def gelu_backward() -> Workload:
    return Workload(lambda dy, x: aten.gelu_backward(dy, x), normal((512, 4 * WIDTH), (512, 4 * WIDTH)))


def bias_backward() -> Workload:
    return Workload(lambda dy: dy.sum(0), normal((TOKENS, WIDTH)))


def log_softmax() -> Workload:
    return Workload(lambda logits: logits.log_softmax(-1), normal((256, WORDS)))


def scaled_add() -> Workload:
    return Workload(lambda x, y: torch.add(x, y, alpha=-0.01), normal((1 << 22,), (1 << 22,)))


def bias_relu() -> Workload:
    return Workload(lambda x, bias: (x + bias).relu(), normal(IMAGES, (IMAGES[1], 1, 1)))


def batch_norm_relu() -> Workload:
    def forward(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        return F.batch_norm(x, None, None, weight, bias, training=True).relu()

    return Workload(forward, normal(IMAGES, IMAGES[1:2], IMAGES[1:2]))


def batch_norm_backward() -> Workload:
    def backward(dy: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, *statistics: torch.Tensor) -> Any:
        return aten.native_batch_norm_backward(dy, x, weight, None, None, *statistics, True, 1e-5, [True] * 3)

    return Workload(backward, normal(IMAGES, IMAGES, *[IMAGES[1:2]] * 3))


def max_pool() -> Workload:
    return Workload(lambda x: F.max_pool2d(x, 2), normal(IMAGES))


def average_pool() -> Workload:
    return Workload(lambda x: x.mean((2, 3)), normal(IMAGES))


def liger_rms_norm() -> Workload:
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction

    return Workload(
        lambda x, weight: F.rms_norm(x, (WIDE,), weight, 1e-6),
        normal((512, WIDE), (WIDE,)),
        lambda x, weight: LigerRMSNormFunction.apply(x, weight, 1e-6),
    )


def liger_layer_norm() -> Workload:
    from liger_kernel.ops.layer_norm import layer_norm_forward

    same = wide_layer_norm()
    return Workload(same.function, same.arguments, lambda *tensors: layer_norm_forward(*tensors, 1e-5)[0])


def liger_swiglu() -> Workload:
    from liger_kernel.ops.swiglu import swiglu_forward

    arguments = normal((512, WIDE), (512, WIDE))
    return Workload(lambda a, b: F.silu(a) * b, arguments, lambda a, b: swiglu_forward(a, b)[2])


def liger_geglu() -> Workload:
    from liger_kernel.ops.geglu import geglu_forward

    arguments = normal((512, WIDE), (512, WIDE))
    return Workload(
        lambda a, b: F.gelu(a, approximate="tanh") * b, arguments, lambda a, b: geglu_forward(a, b)[2]
    )


def liger_softmax() -> Workload:
    from liger_kernel.ops.softmax import LigerSoftmaxFunction

    return Workload(lambda x: x.softmax(-1), normal((512, WIDE)), LigerSoftmaxFunction.apply)


IN_FP32 = (
    *(embedding, residual_layer_norm, wide_layer_norm, layer_norm_backward, split_heads, transpose),
    *(masked_softmax, softmax_backward, bias_gelu, gelu_backward, bias_backward, log_softmax, scaled_add),
    *(bias_relu, batch_norm_relu, batch_norm_backward, max_pool, average_pool),
    *(liger_rms_norm, liger_layer_norm, liger_swiglu, liger_geglu, liger_softmax),
)
IN_BF16 = (embedding, residual_layer_norm, masked_softmax, bias_gelu, bias_relu, liger_rms_norm, liger_swiglu)
WORKLOADS = {make.__name__: (make, torch.float32) for make in IN_FP32}
WORKLOADS |= {f"{make.__name__}_bf16": (make, torch.bfloat16) for make in IN_BF16}
