"""The native thread pool of `grid.ll`, loaded once, and the number of threads it uses."""

from __future__ import annotations

import ctypes
import functools
import os
from importlib.resources import files

from explorer.cpu.runtime import linking

MAX_THREADS = 1024  # The size of `@workers`.
THREADS_VARIABLE = "EXPLORER_NUM_THREADS"

_chosen_threads: int | None = None


def set_num_threads(count: int | None) -> None:
    """Set how many threads a CPU launch may use. None goes back to the default."""
    global _chosen_threads
    _chosen_threads = count if count is None else _checked(count, "The number of threads")
    get_num_threads.cache_clear()


@functools.cache
def get_num_threads() -> int:
    """The number set, or else EXPLORER_NUM_THREADS, or else the cores that this process may run on."""
    if _chosen_threads:
        return _chosen_threads
    if setting := os.environ.get(THREADS_VARIABLE, "").strip():
        return _checked(setting, THREADS_VARIABLE)
    return min(len(os.sched_getaffinity(0)), MAX_THREADS)


def _checked(count: int | str, what: str) -> int:
    if not str(count).isdecimal() or not 1 <= int(count) <= MAX_THREADS:
        raise ValueError(f"{what} must be a whole number from 1 to {MAX_THREADS}, not {count!r}.")
    return int(count)


def source() -> str:
    """The runtime's LLVM IR."""
    return "".join(
        files(__package__).joinpath(name).read_text("utf-8") for name in ("grid.ll", "half_floats.ll")
    )


class ThreadPool:
    """`launch` takes a packed `%Launch`; `symbols` are the addresses of what kernels may call."""

    def __init__(self) -> None:
        object_file = linking.compile_ir(source())
        names, _ = linking.symbols(object_file)
        self._library = library = linking.load(object_file, names)
        self.symbols = {name: library[name] for name in names}
        self.launch = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(library["triton_cpu_launch"])
        ctypes.CFUNCTYPE(None)(library["triton_cpu_initialise"])()
        os.register_at_fork(after_in_child=ctypes.CFUNCTYPE(None)(library["triton_cpu_forget_workers"]))
        os.register_at_fork(after_in_child=get_num_threads.cache_clear)


@functools.cache
def pool() -> ThreadPool:
    """Call this with `linking.LOCK` held, so that there is only ever one."""
    return ThreadPool()
