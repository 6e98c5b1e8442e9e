"""Progress and cancellation, for whatever the explorer does inside a `with Job():` block."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from contextvars import ContextVar, Token, copy_context
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

_QUIET_SECONDS = 3.0

_job: ContextVar[Job | None] = ContextVar("job", default=None)
_in_task: ContextVar[bool] = ContextVar("in_task", default=False)


class Cancelled(BaseException):
    """The job was cancelled. Like an interrupt, it passes through `except Exception`."""


@dataclass(frozen=True)
class Progress:
    label: str
    done: int
    total: int


class Job:
    """`on_progress` is called on the working thread. `cancel` may be called from any."""

    def __init__(self, on_progress: Callable[[Progress], None] | None = None) -> None:
        self.on_progress = on_progress
        self._cancelled = threading.Event()
        self._tokens: list[Token[Job | None]] = []

    def cancel(self) -> None:
        self._cancelled.set()

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def __enter__(self) -> Job:
        self._tokens.append(_job.set(self))
        return self

    def __exit__(self, *_: object) -> None:
        _job.reset(self._tokens.pop())


def submit(threads: Executor, job: Job, work: Callable[[], T]) -> Future[T]:
    """Does the work on another thread, as a part of this one's task, until `job` is cancelled."""

    def work_in_job() -> T:
        with job:
            stop_if_cancelled()
            return work()

    return threads.submit(copy_context().run, work_in_job)


def is_cancelled() -> bool:
    job = _job.get()
    return job is not None and job.cancelled


def stop_if_cancelled() -> None:
    if is_cancelled():
        raise Cancelled


@contextmanager
def task(total: int) -> Iterator[Callable[[str, int], None]]:
    """Gives a function to call with a label and the count done. Only the outermost task is reported."""
    job, outermost, line = _job.get(), not _in_task.get(), _StatusLine()
    listener = job.on_progress if job else line.show

    def report(label: str, done: int) -> None:
        if outermost and listener:
            listener(Progress(label, done, max(done, total)))
        stop_if_cancelled()

    token = _in_task.set(True)
    try:
        yield report
    finally:
        _in_task.reset(token)
        line.clear()


class _StatusLine:
    """Where no job listens, a long task shows one line in a terminal or a notebook, and then wipes it."""

    def __init__(self) -> None:
        self._next = time.monotonic() + _QUIET_SECONDS
        self._width = 0

    def show(self, progress: Progress) -> None:
        if time.monotonic() >= self._next and ("ipykernel" in sys.modules or sys.stdout.isatty()):
            self._next = time.monotonic() + 0.2
            text = f"{progress.label} ({progress.done} of {progress.total})"
            self._width = max(self._width, len(text))
            print(f"\r{text:<{self._width}}", end="", flush=True)

    def clear(self) -> None:
        if self._width:
            print(f"\r{'':<{self._width}}\r", end="", flush=True)
