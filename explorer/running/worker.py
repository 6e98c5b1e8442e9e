"""Warm worker processes. A crash or a timeout in one is an exception here, and another takes its place."""

from __future__ import annotations

import atexit
import functools
import os
import queue
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from explorer.frontend.program import Program
from explorer.pipeline import Knobs, Step
from explorer.running import jobs, tritons
from explorer.running.channel import Channel, decode
from explorer.triton_adapter.knobs import knob_names, present_knobs

T = TypeVar("T")

PATIENCE = 120.0  # Seconds for anything that has no timeout of its own, such as a pass.
OUTPUT_LIMIT = 1 << 20
_GRACE = 0.3  # A cancelled call may still finish for this long, which is quicker than starting a worker.
_IDLE_LIMIT = 2  # For one Triton. Several have twice as many between them.
_CALLS_PER_WORKER = 20_000  # LLVM and MLIR never free some of their memory, so workers retire.
# Another Triton's folder may be a whole environment, so it is on the path only while Triton loads.
_START = """
import sys
sys.path[:] = sys.argv[4:]
if sys.argv[3]:
    import explorer, numpy, triton_ir_explorer_backend
    sys.path.insert(0, sys.argv[3])
    import triton
    if sys.path.pop(0) not in triton.__file__:
        sys.exit("It is no longer there.")
from explorer.running.serve import main
main()
"""


class WorkerLost(Exception):
    """The worker died, or was stopped for taking too long. `signal` is None for a timeout."""

    def __init__(self, what: str, signal: int | None, printed: str, diagnostics: str) -> None:
        super().__init__(what)
        self.signal, self.printed, self.diagnostics = signal, printed, diagnostics


@dataclass(frozen=True)
class Reply(Generic[T]):
    """How a call ended, and what it wrote to standard output and standard error."""

    value: T
    error: Exception | None
    printed: str
    diagnostics: str

    def result(self) -> T:
        if self.error:
            raise self.error
        return self.value


class _Worker:
    """Its knobs never change: Triton reads some only once, and LLVM cannot take others back."""

    def __init__(self, interpreting: bool, knobs: Knobs) -> None:
        ours, theirs = socket.socketpair()
        # The last folder finds this package when it runs from a checkout, uninstalled.
        path = [*map(os.path.abspath, sys.path), str(Path(__file__).parents[2])]
        settings = {"TRITON_INTERPRET": str(int(interpreting)), "PYTHONIOENCODING": "utf-8"}
        inherited = {name: os.environ[name] for name in os.environ.keys() - knob_names()}
        self.triton = tritons.named_in(knobs)
        folder = self.triton.folder if self.triton else ""
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), str(os.getpid()), folder, *path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=inherited | dict(tritons.variables_in(knobs)) | settings,
                start_new_session=True,  # An interrupt is for the user's process, which then ends this one.
            )
        self.channel, self.calls, self.knobs = Channel(ours), 0, knobs
        self._pipes: list[Any] = [self.process.stdout, self.process.stderr]
        for pipe in self._pipes:
            os.set_blocking(pipe.fileno(), False)

    def call(self, function: Callable[..., T], args: tuple[Any, ...], on_progress: Any) -> Reply[T]:
        self._output, self.is_sound = [bytearray(), bytearray()], False
        self.calls += 1
        limit, deadline = PATIENCE, time.monotonic() + PATIENCE
        try:
            self.channel.send((function, args))
            while self._wait_until(deadline):
                kind, value = decode(self.channel.receive())
                if kind == "clock":
                    limit, deadline = value, time.monotonic() + value
                elif kind == "progress":
                    on_progress(value)
                else:
                    self.is_sound = kind != "dying"
                    return Reply(value, None if kind == "returned" else value, *self._written())
        except (EOFError, ConnectionError):
            code = self.process.wait()
            cause = f"crashed ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
            raise WorkerLost(cause, max(-code, 0), *self._written()) from None
        raise WorkerLost(f"timed out after {limit:g} s", None, *self._written())

    def _wait_until(self, deadline: float) -> bool:
        """Whether a message came in time."""
        give_up = None
        with selectors.PollSelector() as selector:
            for source in (self.channel.connection, *self._pipes):
                selector.register(source, selectors.EVENT_READ)
            while True:
                ready = [key.fileobj for key, _ in selector.select(0.05)]
                if self.channel.connection in ready:
                    return True
                self._drain()
                if time.monotonic() > deadline:
                    return False
                if jobs.is_cancelled():
                    give_up = give_up or time.monotonic() + _GRACE
                    if time.monotonic() > give_up:
                        raise jobs.Cancelled

    def _drain(self) -> None:
        for pipe, kept in zip(self._pipes, self._output, strict=True):
            with suppress(BlockingIOError):
                kept += os.read(pipe.fileno(), OUTPUT_LIMIT)[: OUTPUT_LIMIT + 1 - len(kept)]

    def _written(self) -> list[str]:
        self._drain()
        cut = f"\n[cut after {OUTPUT_LIMIT >> 20} MiB]\n"
        return [
            kept.decode(errors="replace") + (cut if len(kept) > OUTPUT_LIMIT else "") for kept in self._output
        ]

    def end(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)  # With the tools that it runs, such as ptxas.
        self.process.wait()
        for resource in (self.channel.connection, *self._pipes):
            resource.close()


@functools.cache
def _starter(process: int) -> queue.SimpleQueue[tuple[Future[_Worker], bool, Knobs]]:
    """Where a process orders workers. Linux kills one when the thread that started it ends.

    So one thread starts them all. It is a daemon, which unlike an executor's outlasts the main thread.
    """
    orders: queue.SimpleQueue[tuple[Future[_Worker], bool, Knobs]] = queue.SimpleQueue()

    def start_workers() -> None:
        while True:
            started, interpreting, knobs = orders.get()
            try:
                started.set_result(_Worker(interpreting, knobs))
            except Exception as error:
                started.set_exception(error)

    threading.Thread(target=start_workers, name="explorer-workers", daemon=True).start()
    return orders


def _knobs_for(args: tuple[Any, ...]) -> Knobs:
    """A program or step with no knobs is this process's own Triton's."""
    carried = [arg.knobs for arg in args if isinstance(arg, Program | Step)]
    if not carried:
        return tritons.chosen_knobs()
    known = [knobs for knobs in carried if knobs is not None]
    return known[0] if known else present_knobs()


class WorkerPool:
    """Lends an idle worker to each call, or starts one, so threads never wait for each other."""

    def __init__(self, interpreting: bool = False) -> None:
        self._interpreting, self._idle_limit = interpreting, _IDLE_LIMIT
        self._forget()
        os.register_at_fork(after_in_child=self._forget)
        atexit.register(self.close)

    def _forget(self) -> None:
        self._idle: list[_Worker] = []
        self._lock = threading.Lock()

    def warm(self, knobs: Knobs | None = None) -> None:
        """Have a worker loading, if none is ready."""
        knobs = tritons.chosen_knobs() if knobs is None else knobs
        with self._lock:
            if all(worker.knobs != knobs for worker in self._idle):
                self._keep(self._start(knobs))

    @contextmanager
    def widened(self, count: int, knobs: Knobs | None = None) -> Iterator[None]:
        """Has this many workers ready, for a block whose threads all call."""
        knobs = tritons.chosen_knobs() if knobs is None else knobs
        try:
            with self._lock:
                self._idle_limit += count
                for _ in range(count - sum(worker.knobs == knobs for worker in self._idle)):
                    self._idle.insert(0, self._start(knobs))
            yield
        finally:
            with self._lock:
                self._idle_limit -= count
                idle, self._idle = self._idle, []
                for worker in idle:
                    self._keep(worker)

    def call(
        self,
        function: Callable[..., T],
        *args: Any,
        on_progress: Callable[[Any], None] | None = None,
        fragile: bool = False,
        knobs: Knobs | None = None,
    ) -> Reply[T]:
        """Raises WorkerLost. A `fragile` call that fails may have damaged its worker, which is replaced.

        Unless given, the knobs are those of a program or step among `args`, or else those chosen now.
        """
        jobs.stop_if_cancelled()
        worker, sound = self._borrow(_knobs_for(args) if knobs is None else knobs), False
        try:
            reply = worker.call(function, args, on_progress)
            sound = worker.is_sound and not (fragile and reply.error)
            return reply
        finally:
            self._take_back(worker, sound)

    def _start(self, knobs: Knobs) -> _Worker:
        started: Future[_Worker] = Future()
        _starter(os.getpid()).put((started, self._interpreting, knobs))
        return started.result()

    def _borrow(self, knobs: Knobs) -> _Worker:
        with self._lock:
            for worker in [worker for worker in reversed(self._idle) if worker.knobs == knobs]:
                self._idle.remove(worker)
                if worker.process.poll() is None:
                    return worker
                worker.end()
        return self._start(knobs)

    def _take_back(self, worker: _Worker, sound: bool) -> None:
        if sound and worker.calls < _CALLS_PER_WORKER:
            with self._lock:
                return self._keep(worker)
        worker.end()
        self.warm(worker.knobs)

    def _keep(self, worker: _Worker) -> None:
        self._idle.append(worker)
        alike = [each for each in self._idle if each.triton == worker.triton]
        if len(alike) > self._idle_limit or len(self._idle) > 2 * self._idle_limit:
            oldest = (alike if len(alike) > self._idle_limit else self._idle)[0]
            self._idle.remove(oldest)
            oldest.end()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().end()


compilers = WorkerPool()
# Triton's interpreter patches the language, so it is kept apart.
interpreters = WorkerPool(interpreting=True)


def ask(function: Callable[..., T], *args: Any, knobs: Knobs | None = None) -> T:
    """`function(*args)`, worked out in a worker."""
    try:
        return compilers.call(function, *args, knobs=knobs).result()
    except WorkerLost as lost:
        raise RuntimeError(f"The compiler {lost}. {lost.diagnostics[:300]}".strip()) from None
