"""Drives Triton's NumPy interpreter on raw addresses. It needs a process with TRITON_INTERPRET=1."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from explorer.triton_adapter.patching import wrapping


@dataclass(frozen=True)
class Address:
    """An array argument."""

    dtype: str
    address: int

    def data_ptr(self) -> int:
        return self.address


def scalar(value: Any, type_: str) -> Any:
    """A number as a kernel receives it. The interpreter would ignore its type, and leave a float Python's."""
    dtype = tl.str_to_ty(type_, None)
    if dtype.is_bf16() or dtype.is_fp8():
        return value
    return tl.tensor(
        interpreter.TensorHandle(np.array([value]).astype(interpreter._get_np_dtype(dtype)), dtype), dtype
    )


class _Executor(interpreter.GridExecutor):
    """The arrays are on the host already, and are not torch's."""

    def _init_args_hst(self, args: Any, kwargs: Any) -> Any:
        return args, kwargs

    def _restore_args_dev(self, *_: Any) -> None:
        pass


def launch(
    function: Any, grid: tuple[int, int, int], arguments: Mapping[str, Any], on_program: Callable[[], None]
) -> None:
    def next_program(set_ids: Callable[..., None], *ids: int) -> None:
        set_ids(*ids)
        on_program()

    with wrapping(interpreter.interpreter_builder, "set_grid_idx", next_program):
        _Executor(function.rewrite(), function.arg_names, grid)(**arguments)
