"""A launch's arguments as the bytes of a CUDA kernel's parameters."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from explorer.frontend.arguments import Argument, Array, Descriptor
from explorer.frontend.program import Parameter
from explorer.targets.base import LaunchError
from explorer.targets.gpu import driver
from explorer.triton_adapter.backends import DESCRIPTORS_ROUND_TO_TF32

_FLOATS = {"fp16": "float16", "fp32": "float32", "fp64": "float64"}
_TENSOR_MAP_BYTES = 128
_HOST_ELEMENT_TYPE = {8: 10, 9: 8, 10: 9}  # The GPU and the driver number three float types differently.
_TF32_ELEMENTS = 11


def packed(
    parameters: Sequence[Parameter],
    arguments: Sequence[Argument],
    address: Callable[[Array], int],
    tensor_maps: Sequence[dict[str, Any]],
) -> Iterator[bytes]:
    """`tensor_maps` is Triton's layout for each descriptor, or empty where a pass made them into pointers."""
    layouts = iter(tensor_maps)
    for parameter, argument in zip(parameters, arguments, strict=True):
        if isinstance(argument, Descriptor):
            yield from _descriptor(argument, address(argument.base), next(layouts, None))
        elif isinstance(argument, Array):
            yield scalar("u64", address(argument))
        else:
            yield scalar("u64" if parameter.type.startswith("*") else parameter.type, argument)


def scalar(kind: str, value: float) -> bytes:
    if kind == "bf16":  # Triton's launcher takes the top half of an fp32, and does not round.
        return scalar("fp32", value)[2:]
    if kind in _FLOATS:
        with np.errstate(over="ignore"):
            return np.array(value).astype(_FLOATS[kind]).tobytes()
    size = (int(kind[1:]) + 7) // 8
    return (int(value) % 256**size).to_bytes(size, "little")


def _descriptor(descriptor: Descriptor, base: int, layout: dict[str, Any] | None) -> Iterator[bytes]:
    if layout:
        yield _tensor_map(descriptor, base, layout)
    else:
        yield from (scalar("i64", number) for number in (base, *descriptor.shape, *descriptor.strides))
        yield scalar("i1", descriptor.padding == "nan")
        if DESCRIPTORS_ROUND_TO_TF32:
            yield scalar("i1", descriptor.round_f32_to_tf32)
    yield from (scalar("i32", size) for size in descriptor.shape)
    yield from (scalar("i64", stride) for stride in descriptor.strides)


def _tensor_map(descriptor: Descriptor, base: int, layout: dict[str, Any]) -> bytes:
    if layout.get("is_im2col"):
        raise LaunchError(f"{descriptor.base.name} is an im2col descriptor, which can be shown but not run.")
    cuda = driver.api()
    # The driver lists the innermost dimension first, and leaves out its stride.
    shape = list(descriptor.shape[::-1])
    shape[0] *= 2 if layout["fp4_padded"] else 1
    strides = [stride * layout["elem_size"] for stride in descriptor.strides[::-1]]
    elements = _HOST_ELEMENT_TYPE.get(layout["elem_type"], layout["elem_type"])
    tensor_map = driver.call(
        "cuTensorMapEncodeTiled",
        cuda.CUtensorMapDataType(_TF32_ELEMENTS if descriptor.round_f32_to_tf32 else elements),
        len(shape),
        base,
        [cuda.cuuint64_t(size) for size in shape],
        [cuda.cuuint64_t(stride) for stride in strides[1:] or [0]],
        [cuda.cuuint32_t(size) for size in layout["block_size"][::-1]],
        [cuda.cuuint32_t(1) for _ in shape],
        cuda.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        cuda.CUtensorMapSwizzle(layout["swizzle"]),
        cuda.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        cuda.CUtensorMapFloatOOBfill(int(descriptor.padding == "nan")),
    )
    words = np.frombuffer(ctypes.string_at(tensor_map.getPtr(), _TENSOR_MAP_BYTES), np.uint64).copy()
    # Drivers up to 13.1 set a bit that is wrong for small tensors. Triton and CUTLASS clear it too.
    reach = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if driver.call("cuDriverGetVersion") <= 13010 and reach + 1 < 128 << 10:
        words[1] &= ~np.uint64(1 << 21)
    return words.tobytes()
