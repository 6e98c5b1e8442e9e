"""A kernel's code in memory, and its launch."""

from __future__ import annotations

import ctypes
import functools
import math
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from ctypes import CFUNCTYPE, c_char_p, c_int32, c_void_p
from typing import Any

from explorer.cpu import abi
from explorer.cpu.arguments import WRONG_ARGUMENT, ArgumentSlots, llvm_type
from explorer.cpu.runtime import linking, memory_checks
from explorer.cpu.runtime.memory_checks import Fault, MemoryChecker
from explorer.cpu.runtime.pool import MAX_THREADS, get_num_threads, pool
from explorer.errors import KernelError

_Print = CFUNCTYPE(c_int32, c_char_p)
_HEADER = "=5Q5q"  # The fields of `%Launch` before the arguments.
_MAX_AXIS = 2**31 - 1


class Kernel:
    """`signature` maps each parameter's name to its type, as Triton spells it.

    `code` is the assembly text, or an object file made from it. Bad code raises KernelError.
    """

    def __init__(
        self, code: str | bytes, symbol: str, signature: Mapping[Any, Any], also_export: Iterable[str] = ()
    ) -> None:
        object_file = linking.assemble_apart(code) if isinstance(code, str) else code
        self._signature = ArgumentSlots(signature)
        self._types = tuple(llvm_type(slot.type) for slot in self._signature.slots)
        defined, needed = linking.symbols(object_file)
        exports = [symbol, *also_export, *defined & {abi.SITES}]
        with linking.LOCK:
            self._run = pool().launch
            checks = memory_checks.symbols()[0] if abi.SITES in defined else {}
            self._library = linking.load(object_file, exports, pool().symbols | checks)
            self._caller = _caller(self._types)
        self.sites = abi.read_sites(ctypes.string_at(self._library[abi.SITES])) if checks else ()
        self._prints = abi.PRINT in needed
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
        order: tuple[int, int] | None = None,
        checker: MemoryChecker | None = None,
    ) -> None:
        """Run every program of a three-dimensional grid, on one argument for each parameter.

        A kernel that prints, or checks its accesses, runs its programs in order on one thread. A
        `cooperative` launch gives each program a thread, so that they can wait for one another.
        With an `order` of a program's number and 1 or -1, they run one at a time from there, wrapping round.
        Instrumented code raises at a fault, unless it is given a `checker` to keep what it finds.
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
        threads = 1 if self._prints or self.sites or order else threads or get_num_threads()
        if cooperative or threads > programs:
            threads = programs

        printer = _Printer(on_print) if self._prints else None
        debugger = self.checker(grid, arguments) if self.sites and not checker else None
        checker = checker or debugger
        watchers = (printer.address if printer else 0, checker.address_for(threads) if checker else 0)
        try:
            values = self._signature.values(arguments)
            record = self._pack(*self._code, *watchers, threads, cooperative, x, y, z, *values)
        except WRONG_ARGUMENT:
            self._signature.explain(arguments)
            raise TypeError(f"The sizes of a grid must be integers, not {tuple(grid)}.") from None
        if order:
            with linking.LOCK:
                caller = _caller(self._types, reordering=True)
            record = struct.pack("=Q", caller["call"]) + record[8:] + struct.pack("=2q", *order)
        message = ""
        if failure := self._run(record):
            message = ctypes.string_at(failure).decode(errors="replace")
            linking.LIBC.free(c_void_p(failure))
        if printer and printer.errors:
            raise printer.errors[0]
        for finding in debugger.findings() if debugger else ():
            if finding.fault is not Fault.CAST:
                raise KernelError(str(finding), place=finding.place)
        if message:
            raise KernelError(message, place=abi.place_of_failure(message))

    def checker(
        self,
        grid: Sequence[int],
        arguments: Sequence[Any],
        others: Iterable[tuple[str, Any]] = (),
        margin: int | None = None,
    ) -> MemoryChecker:
        """A checker for one launch of this code on these arguments."""
        self._signature.explain(arguments)
        return MemoryChecker(self.sites, grid, self._signature.named(arguments), others, margin)


class _Printer:
    """The Python side of one launch's prints. An exception there stops the launch, and is kept."""

    def __init__(self, on_print: Callable[[str], object]) -> None:
        errors: list[BaseException] = []

        def callback(text: bytes) -> int:
            try:
                on_print(text.decode(errors="replace"))
            except BaseException as error:
                errors.append(error)
            return len(errors)

        self.errors, self._callback = errors, _Print(callback)
        self.address = c_void_p.from_buffer(self._callback).value


# Puts another program in the place of (x, y, z). The order is in the two slots after the arguments.
_REORDERING = """
%order = getelementptr i64, ptr %arguments, i64 {slots}
%first = load i64, ptr %order
%step.at = getelementptr i64, ptr %order, i64 1
%step = load i64, ptr %step.at
%plane = mul i64 %gx, %gy
%total = mul i64 %plane, %gz
%by.y = mul i64 %y, %gx
%by.z = mul i64 %z, %plane
%by.yz = add i64 %by.y, %by.z
%turn = add i64 %by.yz, %x
%moved = mul i64 %turn, %step
%start = add i64 %first, %total
%unwrapped = add i64 %start, %moved
%number = urem i64 %unwrapped, %total
%row = udiv i64 %number, %gx
%other.x = urem i64 %number, %gx
%other.y = urem i64 %row, %gy
%other.z = udiv i64 %row, %gy
"""


@functools.lru_cache(maxsize=256)
def _caller(types: tuple[str, ...], reordering: bool = False) -> Any:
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
    passed = (*place[:3], "other.x", "other.y", "other.z") if reordering else place
    lines += [_REORDERING.format(slots=len(types))] * reordering
    lines += [f"%{name}.narrow = trunc i64 %{name} to i32" for name in passed]
    operands += [f"i32 %{name}.narrow" for name in passed]
    head = f"define void @call(ptr %kernel, ptr %arguments, {', '.join(f'i64 %{name}' for name in place)}) {{"
    text = "\n".join([head, *lines, f"call void %kernel({', '.join(operands)})", "ret void", "}"])
    return linking.load(linking.compile_ir(text), ["call"], pool().symbols)
