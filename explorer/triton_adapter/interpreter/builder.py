"""The operations that Triton's interpreter lacks or gets wrong, in 3.6 or in 3.9, on NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import triton.language as tl
from triton._C.libtriton import interpreter as native
from triton._C.libtriton import ir
from triton.runtime import interpreter
from triton.runtime.interpreter import TensorHandle

from explorer.triton_adapter.inline_ptx import OtherAssembly, read_instruction
from explorer.triton_adapter.interpreter import numbers, ptx
from explorer.triton_adapter.interpreter.numbers import held_as, widened
from explorer.triton_adapter.patching import holding


class _CorrectedBuilder(interpreter.InterpreterBuilder):
    on_program: Callable[[], None]

    def set_grid_idx(self, x: int, y: int, z: int) -> None:
        """The interpreter counts along z first. Compiled code that takes turns counts along x first."""
        width, height, depth = self.grid_dim
        rest, x = divmod((x * height + y) * depth + z, width)
        super().set_grid_idx(x, rest % height, rest // height)
        self.on_program()

    def get_bf16(self, value: float) -> TensorHandle:
        return self.cast_impl(self.get_fp32(value), tl.bfloat16)

    def create_masked_load(
        self, pointers: TensorHandle, mask: TensorHandle, other: TensorHandle | None, *_: Any, **__: Any
    ) -> TensorHandle:
        element = pointers.get_element_ty()
        padding = np.zeros(pointers.data.shape, held_as(element)) if other is None else other.data
        bits = _bits(padding)
        return TensorHandle(
            native.load(pointers.data, mask.data, bits, bits.dtype).view(padding.dtype), element
        )

    def create_masked_store(
        self, pointers: TensorHandle, values: TensorHandle, mask: TensorHandle, *_: Any
    ) -> None:
        native.store(pointers.data, _bits(values.data), mask.data)

    def cast_impl(self, source: TensorHandle, type_: Any) -> TensorHandle:
        return TensorHandle(numbers.cast(source.data, held_as(type_)), type_.scalar)

    def create_fp_trunc(self, source: TensorHandle, type_: Any) -> TensorHandle:
        """Only a constant comes to fp8 this way, and it does not saturate."""
        if type_.scalar.is_fp8():
            return TensorHandle(source.data.astype(held_as(type_)), type_.scalar)
        return self.cast_impl(source, type_)

    def create_fp_to_fp(self, source: TensorHandle, type_: Any, rounding: Any) -> TensorHandle:
        if source.dtype.scalar.is_fp8e4b15() or type_.scalar.is_fp8e4b15():
            return super().create_fp_to_fp(source, type_, rounding)
        data = numbers.cast(source.data, held_as(type_), toward_zero=rounding == ir.ROUNDING_MODE.RTZ)
        return TensorHandle(data, type_.scalar)

    def binary_op(
        self, left: TensorHandle, right: TensorHandle, operation: Callable[..., Any]
    ) -> TensorHandle:
        if left.data.dtype.kind == "b":  # They are integers of one bit, where NumPy's True + True is True.
            data = (operation(left.data.view(np.int8), right.data.view(np.int8)) & 1).astype(bool)
        else:
            data = operation(left.data, right.data)
        return TensorHandle(data, tl.int1 if data.dtype.kind == "b" else left.dtype.scalar)

    def create_minnumf(self, left: TensorHandle, right: TensorHandle) -> TensorHandle:
        return self.binary_op(left, right, np.fmin)

    def create_maxnumf(self, left: TensorHandle, right: TensorHandle) -> TensorHandle:
        return self.binary_op(left, right, np.fmax)

    def create_clampf(
        self, x: TensorHandle, low: TensorHandle, high: TensorHandle, nans: Any
    ) -> TensorHandle:
        larger, smaller = (np.fmax, np.fmin) if nans == ir.PROPAGATE_NAN.NONE else (np.maximum, np.minimum)
        return self.binary_op(self.binary_op(x, low, larger), high, smaller)

    def create_fabs(self, x: TensorHandle) -> TensorHandle:
        return self.unary_op(x, np.abs)

    def create_fma(self, x: TensorHandle, y: TensorHandle, z: TensorHandle) -> TensorHandle:
        return TensorHandle(numbers.fma(x.data, y.data, z.data), z.dtype.scalar)

    def create_umulhi(self, left: TensorHandle, right: TensorHandle) -> TensorHandle:
        unsigned = getattr(tl, f"uint{left.dtype.primitive_bitwidth}")
        factors = (self.create_bitcast(factor, unsigned) for factor in (left, right))
        return self.create_bitcast(super().create_umulhi(*factors), left.dtype)

    def create_dot(
        self, left: TensorHandle, right: TensorHandle, total: TensorHandle, *_: Any
    ) -> TensorHandle:
        if left.dtype.is_fp8e4b15() or right.dtype.is_fp8e4b15():
            left, right = (self.create_fp_to_fp(side, tl.float16, None) for side in (left, right))
        return _accumulated(widened(left.data), widened(right.data), total)

    def create_dot_scaled(
        self,
        left: TensorHandle,
        left_scales: TensorHandle | None,
        left_format: Any,
        right: TensorHandle,
        right_scales: TensorHandle | None,
        right_format: Any,
        fast_math: bool,
        left_packed_along_k: bool,
        right_packed_along_k: bool,
        total: TensorHandle,
    ) -> TensorHandle:
        rows = _scaled_rows(left.data, left_scales, left_format, left_packed_along_k)
        columns = _scaled_rows(right.data.mT, right_scales, right_format, right_packed_along_k)
        return _accumulated(rows, columns.mT, total)

    def create_atomic_cas(
        self, pointers: TensorHandle, expected: TensorHandle, values: TensorHandle, *order: Any
    ) -> TensorHandle:
        bits = (TensorHandle(_bits(handle.data), handle.dtype) for handle in (expected, values))
        return self.create_bitcast(super().create_atomic_cas(pointers, *bits, *order), values.dtype)

    def create_atomic_rmw(
        self, operation: Any, pointers: TensorHandle, values: TensorHandle, mask: TensorHandle, *order: Any
    ) -> TensorHandle:
        if operation != ir.ATOMIC_OP.FADD or not values.dtype.is_bf16():
            return super().create_atomic_rmw(operation, pointers, values, mask, *order)
        before, waiting = None, mask.data.copy()
        while before is None or waiting.any():  # Lanes that share an address take turns.
            lanes, turn = np.flatnonzero(waiting), TensorHandle(np.zeros_like(waiting), tl.int1)
            turn.data.flat[lanes[np.unique(pointers.data.flat[lanes], return_index=True)[1]]] = True
            before = self.create_masked_load(pointers, turn, before)
            self.create_masked_store(pointers, self.create_fadd(before, values), turn)
            waiting &= ~turn.data
        return before

    def create_inline_asm(
        self, text: str, constraints: str, values: Sequence[TensorHandle], types: Any, pure: bool, pack: int
    ) -> Any:
        results, arguments = (
            [0 if type_.scalar.is_ptr() else type_.scalar.primitive_bitwidth for type_ in some]
            for some in (types, [value.dtype for value in values])
        )
        try:
            instruction = read_instruction(text, constraints, pack, results, arguments)
        except OtherAssembly as reason:
            raise NotImplementedError(f"tl.inline_asm_elementwise {reason}") from None
        data = ptx.execute(instruction, [value.data for value in values]).view(held_as(types[0]))
        return SimpleNamespace(get_result=lambda _: TensorHandle(data, types[0].scalar))

    def create_grid_dependency_wait(self) -> None:
        """There is no other grid to wait for, or to let start."""

    create_grid_dependency_launch_dependents = create_grid_dependency_wait


def _bits(data: np.ndarray) -> np.ndarray:
    """The interpreter's native code takes only NumPy's own types."""
    return data.view(f"u{data.itemsize}")


def _accumulated(left: np.ndarray, right: np.ndarray, total: TensorHandle) -> TensorHandle:
    start = widened(total.data)
    data = np.matmul(left, right, dtype=start.dtype) + start
    return TensorHandle(data.astype(total.data.dtype, copy=False), total.dtype.scalar)


def _scaled_rows(data: np.ndarray, scales: TensorHandle | None, format_: Any, along_k: bool) -> np.ndarray:
    """An operand of `tl.dot_scaled` as fp32, with K as its last dimension."""
    if format_ == ir.ScaleDotElemTypeTY.E2M1:  # Two to a byte, the first in the low half.
        axis = -1 if along_k else -2
        shape = list(data.shape)
        shape[axis] *= 2
        data = np.stack([data & 15, data >> 4], axis).reshape(shape).view(numbers.named("fp4"))
    values = data.astype(np.float32)
    if scales is None:
        return values
    factors = scales.data.view(numbers.named("fp8e8m0")) if scales.dtype.is_int() else scales.data
    return values * np.repeat(factors.astype(np.float32), values.shape[-1] // factors.shape[-1], -1)


@contextmanager
def installed(on_program: Callable[[], None]) -> Iterator[None]:
    builder = _CorrectedBuilder()
    builder.on_program = on_program
    builder.options = replace(
        builder.options,
        sanitize_overflow=False,  # It computes every sum twice, for an assertion that is then left out.
        allowed_dot_input_precisions=(*builder.options.allowed_dot_input_precisions, "bf16x3", "bf16x6"),
    )
    with (
        holding(interpreter, "interpreter_builder", builder),
        holding(interpreter.interpreter_semantic, "builder", builder),
        holding(interpreter, "_get_np_dtype", held_as),
    ):
        yield
