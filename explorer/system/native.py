"""Contains native code: captures what it prints, and runs it in a child process where it may abort."""

from __future__ import annotations

import ctypes
import os
import pickle
import signal
import tempfile
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

_PR_SET_PDEATHSIG = 1
libc = ctypes.CDLL(None, use_errno=True)

_stderr_lock = threading.RLock()
os.register_at_fork(
    before=_stderr_lock.acquire,
    after_in_parent=_stderr_lock.release,
    after_in_child=_stderr_lock._at_fork_reinit,  # type: ignore[attr-defined]
)


class ChildFailed(RuntimeError):
    """The child process raised or aborted. `stderr` is what it printed. `signal` is 0 if none ended it."""

    def __init__(self, stderr: str, signal: int = 0) -> None:
        super().__init__(stderr.strip()[-1000:])
        self.stderr, self.signal = stderr, signal


def end_with_parent() -> None:
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


@contextmanager
def capture_stderr() -> Iterator[Callable[[], str]]:
    """Divert file descriptor 2, where MLIR and LLVM report. Yields a function that reads it."""
    with _stderr_lock, tempfile.TemporaryFile() as log:
        original = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield lambda: os.pread(log.fileno(), log.tell(), 0).decode(errors="replace")
        finally:
            os.dup2(original, 2)
            os.close(original)


def call_in_child(function: Callable[[], T]) -> tuple[T, str]:
    """Call a function in a fork, and return its result and its standard error. Raises ChildFailed.

    This is for LLVM, which exits on bad assembly, and whose debug options cannot be switched off again.
    """
    with tempfile.TemporaryFile() as result, tempfile.TemporaryFile() as log:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # The child takes no other thread's lock.
            child = os.fork()
        if not child:
            try:
                end_with_parent()
                os.dup2(log.fileno(), 2)
                pickle.dump(function(), result)
                result.flush()
                os._exit(0)
            except Exception:
                os.write(2, traceback.format_exc().encode())
            finally:
                os._exit(1)
        status = os.waitpid(child, 0)[1]
        log.seek(0)
        stderr = log.read().decode(errors="replace")
        if status:
            raise ChildFailed(stderr, max(-os.waitstatus_to_exitcode(status), 0))
        result.seek(0)
        return pickle.load(result), stderr
