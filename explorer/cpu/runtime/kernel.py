"""A kernel's code in memory, and its launch."""

from __future__ import annotations

import ctypes
import functools
import math
import struct
from collections.abc import Callable, Mapping, Sequence
from ctypes import CFUNCTYPE, c_char_p, c_int32, c_int64, c_void_p
from typing import Any

from explorer.cpu import abi
from explorer.cpu.arguments import WRONG_ARGUMENT, ArgumentSlots, llvm_type
from explorer.cpu.runtime import linking
from explorer.cpu.runtime.pool import MAX_THREADS, get_num_threads, pool
from explorer.errors import KernelError

_Print = CFUNCTYPE(c_int32, c_char_p)
_Access = CFUNCTYPE(c_int32, c_char_p, c_int32, c_int64, *[c_void_p] * 3, c_int64, *[c_int32] * 3)
_HEADER = "=5Q5q"  # The fields of `%Launch` before the arguments.
_MAX_AXIS = 2**31 - 1


class Kernel:
    """`signature` maps each parameter's name to its type, as Triton spells it.

    `code` is the assembly text, or an object file made from it. Bad code raises KernelError.
    """

    def __init__(self, code: str | bytes, symbol: str, signature: Mapping[Any, Any]) -> None:
        object_file = linking.assemble_apart(code) if isinstance(code, str) else code
        self._signature = ArgumentSlots(signature)
        types = tuple(llvm_type(slot.type) for slot in self._signature.slots)
        with linking.LOCK:
            self._run = pool().launch
            self._library = linking.load(object_file, [symbol], pool().symbols)
            self._caller = _caller(types)
        _, needed = linking.symbols(object_file)
        self._checks = "triton_cpu_access" in needed
        self._observed = self._checks or "triton_cpu_print" in needed
        self._cost = ctypes.c_double(math.inf)
        self._code = (self._caller["call"], self._library[symbol], ctypes.addressof(self._cost))
        self._pack = struct.Struct(_HEADER + self._signature.format).pack

    def launch(
        self,
        grid: Sequence[int],
        arguments: Sequence[Any],
        threads: int | None = None,
        cooperative: bool = False,
        on_print: Callable[[str], object] = print,
    ) -> None:
        """Run every program of a three-dimensional grid, on one argument for each parameter.

        A kernel that prints, or checks its accesses, runs its programs in order on one thread. A
        `cooperative` launch gives each program a thread, so that they can wait for one another.
        """
        x, y, z = grid
        if not (0 < x <= _MAX_AXIS and 0 < y <= _MAX_AXIS and 0 < z <= _MAX_AXIS):
            if min(grid) < 0 or max(grid) > _MAX_AXIS:
                raise ValueError(f"Each size of a grid must be from 0 to {_MAX_AXIS}, not {tuple(grid)}.")
            return
        programs = int(x) * int(y) * int(z)
        if programs >> 62 or (cooperative and programs > MAX_THREADS):
            limit = f"a cooperative launch takes {MAX_THREADS}" if cooperative else "it would never end"
            raise ValueError(f"A grid of {programs} programs is too large: {limit}.")
        threads = 1 if self._observed else threads or get_num_threads()
        if cooperative or threads > programs:
            threads = programs

        observer = _Observer(on_print, self._checker(arguments)) if self._observed else None
        callbacks = observer.addresses if observer else (0, 0)
        try:
            values = self._signature.values(arguments)
            record = self._pack(*self._code, *callbacks, threads, cooperative, x, y, z, *values)
        except WRONG_ARGUMENT:
            self._signature.explain(arguments)
            raise TypeError(f"The sizes of a grid must be integers, not {tuple(grid)}.") from None
        if failure := self._run(record):
            message = ctypes.string_at(failure).decode(errors="replace")
            linking.LIBC.free(c_void_p(failure))
            raise (observer and observer.error) or KernelError(message, place=abi.place_of(message))

    def _checker(self, arguments: Sequence[Any]) -> Callable[..., None] | None:
        if not self._checks:
            return None
        from explorer.cpu.runtime.memory_checks import MemoryChecker

        self._signature.explain(arguments)
        return MemoryChecker(self._signature.named(arguments)).check


class _Observer:
    """The Python side of one launch's callbacks. An exception in one stops the launch, and is kept."""

    def __init__(self, on_print: Callable[[str], object], on_access: Callable[..., None] | None) -> None:
        errors: list[BaseException] = []

        def stopping(function: Any) -> Callable[..., int]:
            def callback(text: bytes, *rest: Any) -> int:
                try:
                    function(text.decode(errors="replace"), *rest)
                except BaseException as error:
                    errors.append(error)
                return len(errors)

            return callback

        self._errors = errors
        self._callbacks = (_Print(stopping(on_print)), _Access(stopping(on_access)))
        self.addresses = [c_void_p.from_buffer(callback).value for callback in self._callbacks]

    @property
    def error(self) -> BaseException | None:
        return self._errors[0] if self._errors else None


@functools.lru_cache(maxsize=256)
def _caller(types: tuple[str, ...]) -> Any:
    """A function that unpacks eight-byte slots and calls a kernel of these types. Floats come as doubles."""
    lines, operands = [], []
    for i, type_ in enumerate(types):
        stored = "double" if type_ in ("half", "bfloat", "float") else type_
        lines.append(f"%slot{i} = getelementptr i64, ptr %arguments, i64 {i}")
        lines.append(f"%stored{i} = load {stored}, ptr %slot{i}")
        lines.append(
            f"%value{i} = {'bitcast' if stored == type_ else 'fptrunc'} {stored} %stored{i} to {type_}"
        )
        operands.append(f"{type_} %value{i}")
    place = ("gx", "gy", "gz", "x", "y", "z")
    lines += [f"%{name}.narrow = trunc i64 %{name} to i32" for name in place]
    operands += [f"i32 %{name}.narrow" for name in place]
    head = f"define void @call(ptr %kernel, ptr %arguments, {', '.join(f'i64 %{name}' for name in place)}) {{"
    text = "\n".join([head, *lines, f"call void %kernel({', '.join(operands)})", "ret void", "}"])
    return linking.load(linking.compile_ir(text), ["call"], pool().symbols)
