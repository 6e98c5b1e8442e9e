"""Which lanes of its operands each lane of an operation's result comes from."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator

import numpy as np

from explorer.investigations.values import memory
from explorer.investigations.values.code import Code
from explorer.ir.dataflow import Operation, Value

_ELEMENTWISE = (
    *("arith.", "math.", "tt.addptr", "tt.bitcast", "tt.clampf", "tt.fp_to_fp", "tt.mulhiui", "tt.precise_"),
    *("tt.approx_", "tt.extern_elementwise", "tt.elementwise_inline_asm", "tt.map_elementwise"),
    *("tt.int_to_ptr", "tt.ptr_to_int"),
)
_UNIFORM = ("tt.splat", "arith.constant")
# order = array<i32: 1, 0>
_ORDER = re.compile(r"order = array<i32: ([\d, ]+)>")


@functools.lru_cache(maxsize=8)
def masks_in(code: Code) -> dict[Value, tuple[Value, ...]]:
    """For what is computed lane by lane from masked loads alone, their masks. A lane on in any is kept."""
    masks: dict[Value, tuple[Value, ...]] = {}
    for operation in (each for each in code.steps() if each.results):
        if mask := memory.mask_of(operation):
            masks[operation.results[0]] = (mask,)
        elif operation.name.startswith(_ELEMENTWISE) and operation.name != "arith.select":
            varying = [each for each in operation.operands if not _is_uniform(each)]
            if varying and all(each in masks for each in varying):
                together = tuple(dict.fromkeys(mask for each in varying for mask in masks[each]))
                masks |= dict.fromkeys(operation.results, together)
    return masks


def _is_uniform(value: Value) -> bool:
    return bool(value.operation and value.operation.name in _UNIFORM)


def steering(operation: Operation) -> list[Value]:
    """The operands whose values `used_lanes` needs."""
    if operation.name == "arith.select":
        return operation.operands[:1]
    if operation.name == "tt.gather":
        return operation.operands[1:]
    return list(filter(None, [memory.mask_of(operation)]))


def used_lanes(
    operation: Operation, used: list[np.ndarray], read: Callable[[Value], np.ndarray | None]
) -> Iterator[tuple[Value, np.ndarray]]:
    """Given the lanes that matter of each result, those of each operand. Memory is not followed."""
    operands, name = operation.operands, operation.name
    wanted, axis = used[0], operation.number("axis") or 0
    if all(each.shape == wanted.shape for each in used):
        wanted = np.asarray(np.logical_or.reduce(used))
    steers = next((read(value) for value in steering(operation)), None)
    lanes: list[np.ndarray]
    if name == "arith.select" and steers is not None:
        lanes = [wanted, wanted & steers, wanted & ~steers]
    elif memory.access_kind(operation):
        active = np.ones((), bool) if steers is None else steers
        is_load = memory.access_kind(operation) == "load"
        lanes = [wanted & active, wanted, wanted & ~active] if is_load else [wanted & active]
    elif name in ("tt.reshape", "tt.expand_dims", "tt.unsplat"):
        lanes = [wanted.reshape(operands[0].shape)]
    elif name == "tt.trans" and (order := _ORDER.search(operation.attributes)):
        lanes = [wanted.transpose(np.argsort([int(each) for each in order[1].split(",")]))]
    elif name == "tt.reduce":
        lanes = [np.expand_dims(wanted, axis)] * len(operands)
    elif name == "tt.scan":
        way = (
            (lambda each: each)
            if "reverse = true" in operation.attributes
            else lambda each: np.flip(each, axis)
        )
        lanes = [way(np.logical_or.accumulate(way(wanted), axis))] * len(operands)
    elif name in ("tt.dot", "tt.dot_scaled"):
        rows, columns = (np.asarray(wanted.any(along, keepdims=True)) for along in (-1, -2))
        lanes = [rows, columns, wanted, *[np.asarray(wanted.any())] * (len(operands) - 3)]
    elif name == "tt.join":
        lanes = [wanted[..., 0], wanted[..., 1]]
    elif name == "tt.split":
        lanes = [np.stack(used, -1)]
    elif name == "tt.gather" and steers is not None:
        source, at = np.zeros(operands[0].shape, bool), list(np.nonzero(wanted))
        at[axis] = np.clip(steers[wanted], 0, source.shape[axis] - 1)
        source[tuple(at)] = True
        lanes = [source, wanted]
    elif name.startswith((*_ELEMENTWISE, "tt.broadcast", "tt.splat")):
        lanes = [wanted] * len(operands)
    else:
        lanes = [np.asarray(wanted.any())] * len(operands)
    for operand, each in zip(operands, lanes, strict=False):
        yield operand, fitted(each, operand.shape)


def fitted(lanes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Gathered or spread along the axes that a broadcast or a reduction changes."""
    if lanes.ndim != len(shape):
        return np.full(shape, lanes.any())
    narrow = tuple(axis for axis, size in enumerate(shape) if size == 1)
    return np.broadcast_to(lanes.any(narrow, keepdims=True), shape)
