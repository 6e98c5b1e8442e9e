"""Finds which lines of a kernel's assembly its time goes to, with a timer's signal on each of its threads."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import platform
import re
import signal
import struct
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import Any

import numpy as np

from explorer.cpu.runtime import linking
from explorer.cpu.runtime.kernel import Kernel
from explorer.errors import KernelError

# The clocks of CPU time tick only with the scheduler, so this is real time. A thread that is kept waiting
# for a core gets one signal for the whole wait.
_INTERVAL_NS = 251_000
_CLOCK_MONOTONIC, _SIGEV_THREAD_ID, _SA_SIGINFO, _SA_RESTART = 1, 4, 4, 0x10000000
# Where ucontext_t has the program counter, stack pointer and link register. x86 has none of the last.
_REGISTERS = {"x86_64": (168, 160, 168), "aarch64": (440, 432, 424)}
_TABLE = "triton_cpu_instruction_bounds"
# .LBB0_3:  vaddps %zmm0, %zmm1, %zmm2
_LINE = re.compile(r"(?P<labels>(?:\s*[\w.$]+:)*)\s*(?P<mnemonic>[A-Za-z{][\w.]*)?")
# .Ltmp12:
_DEBUG_LABEL = re.compile(r"\.L(?:tmp|func_\w+)\d+:")
_CALLS = ("call", "callq", "bl", "blr")
# Each `%Thread` is kept for good: an idle thread may be held up in the handler after its timer ends.
_threads: list[Any] = []


class SampledKernel(Kernel):
    """The same machine code as a `Kernel`'s: labels round each instruction say where it was loaded."""

    def __init__(self, assembly: str, symbol: str, signature: Mapping[Any, Any]) -> None:
        self._lines: list[int] = []  # Of each instruction, as are the next two.
        self._calls: list[bool] = []
        self._jumped_to: list[bool] = []
        super().__init__("\n".join(self._labelled(assembly)), symbol, signature, also_export=[_TABLE])
        table = ctypes.string_at(self._library[_TABLE], 16 * len(self._lines))
        bounds = np.frombuffer(table, np.int64).reshape(-1, 2)
        self._base = int(bounds.min())
        self._starts, self._ends = (bounds - self._base).T

    def _labelled(self, assembly: str) -> Iterator[str]:
        jumped_to = True
        for number, line in enumerate(assembly.split("\n"), 1):
            found = _LINE.match(line)
            assert found
            labels, mnemonic = found["labels"], found["mnemonic"]
            jumped_to |= bool(_DEBUG_LABEL.sub("", labels))
            if not mnemonic:
                yield line
                continue
            self._lines.append(number)
            self._calls.append(mnemonic in _CALLS)
            self._jumped_to.append(jumped_to)
            jumped_to = False
            yield f".Lsampled_start{number}: {line}\n.Lsampled_end{number}:"
        yield f".data\n.p2align 3\n.globl {_TABLE}\n{_TABLE}:"
        yield from (f".quad .Lsampled_start{number}, .Lsampled_end{number}" for number in self._lines)

    @contextlib.contextmanager
    def sampling(self) -> Iterator[Counter[int | None]]:
        """After the block, its launches' samples by line. None has those in the code that calls programs."""
        size = int(self._ends.max())
        calls, counts = np.zeros(size, np.uint8), np.zeros(size + 1, np.int64)
        calls[self._ends[self._calls] - 1] = 1
        found: Counter[int | None] = Counter()
        usual = self._code
        with _timers(usual[:2], (self._base, size, calls.ctypes.data, counts.ctypes.data)) as sampler:
            self._code = (_runtime()["call_sampled"], sampler, usual[2])
            try:
                yield found
            finally:
                self._code = usual
        found[None] = int(counts[size])
        order = np.argsort(self._starts, kind="stable")
        offsets = np.flatnonzero(counts[:size])
        for offset, place in zip(
            offsets, np.searchsorted(self._starts[order], offsets, "right"), strict=True
        ):
            # A core finishes the instruction that holds it up before it takes the signal.
            index = order[place - 1]
            if place > 1 and offset == self._starts[index] and not self._jumped_to[index]:
                index = order[place - 2]
            found[self._lines[index]] += int(counts[offset])


@functools.cache
def _runtime() -> Any:
    text = files(__package__).joinpath("sampler.ll").read_text("utf-8")
    return linking.load(linking.compile_ir(text), ["call_sampled", "on_tick"])


@contextlib.contextmanager
def _timers(callee: tuple[int, ...], code: tuple[int, ...]) -> Iterator[int]:
    """The address of a `%Sampler`. Each thread that runs a program through it gets a timer."""
    if platform.machine() not in _REGISTERS:
        raise KernelError(f"Profiling needs an x86-64 or AArch64 machine, and this is {platform.machine()}.")
    library = ctypes.CDLL("librt.so.1", use_errno=True)  # Part of libc only since glibc 2.34.
    key, sampler = ctypes.c_uint(), (ctypes.c_uint64 * 11)()
    timers: list[ctypes.c_void_p] = []
    failures: list[int] = []

    @ctypes.CFUNCTYPE(ctypes.c_void_p)
    def enrol() -> int:
        _threads.append(thread := (ctypes.c_uint64 * 2)(ctypes.addressof(sampler), 0))
        address, timer = ctypes.addressof(thread), ctypes.c_void_p()
        event = struct.pack("Piii44x", address, signal.SIGPROF, _SIGEV_THREAD_ID, threading.get_native_id())
        if library.timer_create(_CLOCK_MONOTONIC, event, ctypes.byref(timer)):
            failures.append(ctypes.get_errno())
        else:
            timers.append(timer)
            library.timer_settime(timer, 0, struct.pack("4l", 0, _INTERVAL_NS, 0, _INTERVAL_NS), None)
        return address

    linking.LIBC.pthread_key_create(ctypes.byref(key), None)
    callback = ctypes.c_void_p.from_buffer(enrol).value or 0
    sampler[:] = [*callee, callback, key.value, *code, *_REGISTERS[platform.machine()]]
    _handle_with(_runtime()["on_tick"])
    try:
        yield ctypes.addressof(sampler)
    finally:
        for timer in timers:
            library.timer_delete(timer)
        _handle_with(signal.SIG_IGN)  # This also discards a signal that is on its way.
        linking.LIBC.pthread_key_delete(key)
    if failures:
        raise KernelError(f"Profiling needs a timer, which the system refuses: {os.strerror(failures[0])}.")


def _handle_with(handler: int) -> None:
    action = struct.pack("P128xiP", handler, _SA_SIGINFO | _SA_RESTART, 0)
    linking.LIBC.sigaction(signal.SIGPROF, action, None)
