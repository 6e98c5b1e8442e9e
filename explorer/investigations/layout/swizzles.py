"""Where each element of a buffer lies in shared memory, for each of Triton's shared encodings.

Triton 3.6 aborts if asked for this, and no release answers for AMD's own encodings.
"""

from __future__ import annotations

import json
import math
import re
from typing import Any

import numpy as np

_LONGEST_BOX = 256  # Of a descriptor copy, along any axis. A longer buffer is several boxes.
_CHUNK_BITS = 128  # What the copy engine's swizzle moves as a whole.

# vec = 8, transposed = false, order = [1, 0], offset = [[0, 1], [1, 0]]
_FIELD = re.compile(r"(\w+) = (\[\[.*?\]\]|\[[^]]*\]|\w+)")
# 128:+4
_PADDING = re.compile(r"(\d+):\+(\d+)")


def fields_of(encoding: str) -> dict[str, Any]:
    return {name: json.loads(value) for name, value in _FIELD.findall(encoding)}


def positions(kind: str, encoding: str, shape: tuple[int, ...]) -> np.ndarray:
    """Of each element of one stage, counted in elements. Leading axes beyond the encoding's are stages."""
    if kind not in _KINDS:
        raise ValueError(f"its encoding, {kind}, is not one that can be drawn.")
    fields = fields_of(encoding)
    blocks = np.array(fields.get("CGALayout", fields.get("block", [])))
    if blocks.any() or math.prod(fields.get("CTASplitNum", [])) > 1:
        raise ValueError("it is split between the blocks of a cluster.")
    if fields.get("fp4Padded"):
        raise ValueError("it holds padded fp4, which is not drawn.")
    axes = fields.get("order") or next(iter(fields.get("offset", [])), None)
    found = _KINDS[kind](fields, shape[-(len(axes) if axes else fields.get("rank", 2)) :])
    return found + sum(found // int(every) * int(added) for every, added in _PADDING.findall(encoding))


def _in_order(index: Any, shape: tuple[int, ...], order: Any) -> np.ndarray:
    """`order` begins with the axis that is contiguous."""
    slowest_first = list(order)[::-1]
    return np.asarray(
        np.ravel_multi_index([index[axis] for axis in slowest_first], [shape[axis] for axis in slowest_first])
    )


def _swizzled(fields: dict[str, Any], shape: tuple[int, ...], rotates: bool = False) -> np.ndarray:
    index, order = np.indices(shape), fields["order"]
    if len(shape) > 1:
        period = index[order[1]] // fields["perPhase"]
        phase = (period ^ (period // fields["maxPhase"] if rotates else 0)) % fields["maxPhase"]
        index[order[0]] ^= fields["vec"] * phase % shape[order[0]]
    return _in_order(index, shape, order)


def _for_tensor_cores(fields: dict[str, Any], shape: tuple[int, ...]) -> np.ndarray:
    bits, row_bits = fields["elementBitWidth"], 8 * fields["swizzlingByteWidth"]
    if fields["transposed"] and (not row_bits or len(shape) > 2):
        raise ValueError("a transposed buffer is drawn only if it is swizzled and has two axes.")
    order = [0, 1] if fields["transposed"] else list(range(len(shape)))[::-1]
    box = [min(size, _LONGEST_BOX) for size in shape]
    box[order[0]] = row_bits // bits or box[order[0]]
    outer, inner = np.divmod(np.indices(shape), np.reshape(box, [-1] + [1] * len(shape)))
    within = _in_order(inner, tuple(box), order)
    if row_bits:  # A chunk's place in its row is XORed with the number of its 128-byte line.
        within ^= within * bits // 1024 % (row_bits // _CHUNK_BITS) * (_CHUNK_BITS // bits)
    boxes = tuple(size // each for size, each in zip(shape, box, strict=True))
    return within + math.prod(box) * _in_order(outer, boxes, sorted(order) if row_bits else order)


def _linear(fields: dict[str, Any], shape: tuple[int, ...]) -> np.ndarray:
    if "offset" not in fields:
        return _in_order(np.indices(shape), shape, fields["order"])
    elements = np.zeros(1, np.int64)
    for basis in fields["offset"]:
        elements = np.concatenate([elements, elements ^ np.ravel_multi_index(basis, shape)])
    return np.unique(elements, return_index=True)[1].reshape(shape)


_KINDS = {
    "swizzled_shared": _swizzled,
    "amd_rotating_shared": lambda fields, shape: _swizzled(fields, shape, rotates=True),
    "nvmma_shared": _for_tensor_cores,
    "shared_linear": _linear,
    "padded_shared": _linear,
}
