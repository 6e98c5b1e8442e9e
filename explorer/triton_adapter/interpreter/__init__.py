"""Drives Triton's NumPy interpreter on raw addresses. It needs a process with TRITON_INTERPRET=1.

For the length of a launch, the interpreter is given what it lacks, and is put right where it differs from
compiled code. Nothing here shares any arithmetic with the CPU backend, whose results it judges.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.errors import InterpreterError

from explorer.triton_adapter.interpreter import builder, combining, language, numbers, replaying
from explorer.triton_adapter.scalars import truncated_to_bf16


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
    data = np.array([truncated_to_bf16(value) if dtype.is_bf16() else value]).astype(numbers.held_as(dtype))
    return tl.tensor(interpreter.TensorHandle(data, dtype), dtype)


class _Executor(interpreter.GridExecutor):
    """The arrays are on the host already, and are not torch's."""

    def _init_args_hst(self, args: Any, kwargs: Any) -> Any:
        return args, kwargs

    def _restore_args_dev(self, *_: Any) -> None:
        pass


def launch(
    function: Any, grid: tuple[int, int, int], arguments: Mapping[str, Any], on_program: Callable[[], None]
) -> None:
    with builder.installed(on_program), combining.installed(), replaying.installed(), language.installed():
        try:
            _Executor(function.rewrite(), function.arg_names, grid)(**arguments)
        except InterpreterError as error:
            raise RuntimeError(_explained(error, function.fn.__code__.co_filename)) from None


def _explained(error: BaseException, file: str) -> str:
    """The cause, which each call has wrapped again, and the last line of the kernel's file that led to it."""
    lines = []
    while isinstance(error, InterpreterError) and error.__cause__:
        error = error.__cause__
        lines += [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file
        ]
    reason = str(error) if isinstance(error, NotImplementedError) else f"{type(error).__name__}: {error}"
    return f"at line {lines[-1]}, {reason}" if lines else reason
