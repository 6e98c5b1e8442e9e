"""Remembers what each action made of each text, within a memory limit."""

from __future__ import annotations

import threading
from collections import OrderedDict

from explorer.pipeline.step import Action, Outcome

_ENTRY_OVERHEAD = 500


class Cache:
    """Outcomes by (action, input text). The least recently used go first."""

    def __init__(self, limit: int = 128 << 20) -> None:
        self.limit = limit
        self.size = 0
        self._entries: OrderedDict[tuple[Action, str], Outcome] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, action: Action, text: str) -> Outcome | None:
        with self._lock:
            outcome = self._entries.get((action, text))
            if outcome is not None:
                self._entries.move_to_end((action, text))
            return outcome

    def put(self, action: Action, text: str, outcome: Outcome) -> None:
        with self._lock:
            if self._entries.setdefault((action, text), outcome) is not outcome:
                return
            self.size += _weight(text, outcome)
            while self.size > self.limit:
                (_, old_text), old = self._entries.popitem(last=False)
                self.size -= _weight(old_text, old)


def _weight(text: str, outcome: Outcome) -> int:
    return len(text) + len(outcome.text) + len(outcome.diagnostics) + _ENTRY_OVERHEAD
