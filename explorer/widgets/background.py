"""Does a widget's work on another thread, so that the page never waits for it and a newer click wins."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from explorer.running import Cancelled, Job, Progress

Work = Callable[[], None]
_log = logging.getLogger(__name__)


class Background:
    """Changes are all made, in order. After them `catch_up` runs, which the next request cancels."""

    def __init__(self, catch_up: Work, on_progress: Callable[[Progress], None], on_idle: Work) -> None:
        self._catch_up, self._on_progress, self._on_idle = catch_up, on_progress, on_idle
        self._changes: list[Work] = []
        self._job: Job | None = None
        self._lock = threading.RLock()
        self._idle = threading.Event()
        self._idle.set()

    @property
    def busy(self) -> bool:
        return not self._idle.is_set()

    def request(self, change: Work, interrupt: bool = True) -> None:
        with self._lock:
            self._changes.append(change)
            if interrupt and self._job:
                self._job.cancel()
            if not self.busy:
                self._idle.clear()
                threading.Thread(target=self._work, name="explorer", daemon=True).start()

    def wait(self, timeout: float | None = None) -> bool:
        return self._idle.wait(timeout)

    def _work(self) -> None:
        while True:
            with self._lock:
                change = self._changes.pop(0) if self._changes else None
                self._job = None if change else Job(self._on_progress)
            with self._job or Job():
                _attempt(change or self._catch_up)
            with self._lock:
                if not change and not self._changes:
                    self._job = None
                    self._idle.set()
                    break
        _attempt(self._on_idle)


def _attempt(work: Work) -> None:
    """Nothing may end the thread, since a cell can be waiting for it. Even printing may fail there."""
    try:
        work()
    except Cancelled:
        pass
    except BaseException:
        with suppress(Exception):
            _log.exception("The widget's thread met an error")
