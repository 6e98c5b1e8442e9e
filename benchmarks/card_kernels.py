"""The launches that the benchmarks for a card share: a name, a function that makes the case, and options."""

from functools import partial

import numpy as np

from tests.kernels import add_case, attention_case, layer_norm_case, matmul_case, softmax_case
from tests.targets.gpu import crowded


def product(blocks, dtype=np.float16, size=512):
    return partial(matmul_case, size, size, size, blocks, dtype)


def attend(blocks, dim=64, dtype=np.float16):
    return partial(attention_case, 2, 512, dim, blocks, dtype)


LAUNCHES = {
    "add": (partial(add_case, 1 << 16, 1024), {}),
    "add, one warp": (partial(add_case, 1 << 16, 128), {"num_warps": 1}),
    "softmax": (partial(softmax_case, 8, 4096), {"num_warps": 8}),
    "softmax, ragged": (partial(softmax_case, 8, 781), {}),
    "softmax, spilling": (partial(softmax_case, 8, 8192), {"maxnreg": 32}),
    "layer norm": (partial(layer_norm_case, 8, 4096, 1024), {}),
    "matmul": (product((128, 128, 64)), {}),
    "matmul, large tiles": (product((128, 256, 64)), {"num_warps": 8}),
    "matmul, small tiles": (product((32, 32, 32)), {"num_warps": 2}),
    "matmul, deep": (product((64, 64, 128)), {"num_stages": 7}),
    "matmul, ragged": (product((64, 64, 32), size=500), {}),
    "matmul, fp32": (product((64, 64, 32), np.float32), {}),
    "matmul, fp32, small tiles": (product((16, 32, 16), np.float32), {}),
    "matmul, fp32, b by columns": (partial(crowded.product_case, True), {}),
    "matmul, ieee": (partial(crowded.product_case, False, "ieee"), {}),
    "matmul, ieee, b by columns": (partial(crowded.product_case, True, "ieee"), {}),
    "matmul, descriptors": (crowded.specialised_product_case, {}),
    "attention": (attend((128, 64)), {"num_warps": 8}),
    "attention, small tiles": (attend((16, 32)), {}),
    "attention, fp32": (attend((64, 32), 32, np.float32), {}),
    "transpose": (crowded.transpose_case, {}),
    "transpose, fp16": (partial(crowded.transpose_case, 32, dtype=np.float16), {}),
    "sum of products": (partial(crowded.sum_of_products_case, True), {}),
    "running sum": (crowded.running_sum_case, {}),
    **{f"look-up, stride {stride}": (partial(crowded.look_up_case, stride), {}) for stride in (1, 2, 8, 33)},
    **{
        f"Gluon tile, {phases} phases of {vec}": (partial(crowded.through_shared_case, phases, vec, 64), {})
        for phases, vec in ((1, 1), (4, 1), (32, 1), (8, 2))
    },
}

# At and beyond the limits of a Hopper card.
OVERSIZED = {
    "matmul, 8 stages": (product((64, 64, 128)), {"num_stages": 8}),
    "matmul, large and deep": (product((128, 256, 64)), {"num_warps": 8, "num_stages": 5}),
    "attention, wide": (attend((128, 128), 256), {"num_warps": 8}),
    "add, 32 warps": (partial(add_case, 1 << 16, 4096), {"num_warps": 32}),
    "add, 64 warps": (partial(add_case, 1 << 16, 4096), {"num_warps": 64}),
    "softmax, 64 registers": (partial(softmax_case, 2, 65536), {"num_warps": 32, "maxnreg": 64}),
    "softmax, 255 registers": (partial(softmax_case, 2, 65536), {"num_warps": 32, "maxnreg": 255}),
    "look-up, large": (partial(crowded.look_up_case, 3, 65536), {"num_warps": 32}),
}
