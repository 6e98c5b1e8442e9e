"""Remembers what each action made of each text, within a memory limit."""

from __future__ import annotations

import threading
from collections import Counter, OrderedDict
from collections.abc import Hashable
from dataclasses import replace

from explorer.pipeline.step import Outcome

_ENTRY_OVERHEAD = 500


class Cache:
    """Outcomes by (action, input text). Each distinct text is held once. The least recently used go first."""

    def __init__(self, limit: int = 128 << 20) -> None:
        self.limit = limit
        self.size = 0
        self._entries: OrderedDict[tuple[Hashable, str], Outcome] = OrderedDict()
        self._texts: dict[str, str] = {}
        self._uses: Counter[str] = Counter()
        self._lock = threading.Lock()

    def get(self, action: Hashable, text: str) -> Outcome | None:
        with self._lock:
            outcome = self._entries.get((action, text))
            if outcome is not None:
                self._entries.move_to_end((action, text))
            return outcome

    def put(self, action: Hashable, text: str, outcome: Outcome) -> Outcome:
        """Returns the outcome as it is kept, sharing its text with any equal one."""
        with self._lock:
            if (action, text) in self._entries:
                return self._entries[action, text]
            outcome = replace(outcome, text=self._hold(outcome.text))
            self._entries[action, self._hold(text)] = outcome
            self.size += _ENTRY_OVERHEAD + len(outcome.diagnostics)
            while self.size > self.limit:
                (_, old_text), old = self._entries.popitem(last=False)
                self.size -= _ENTRY_OVERHEAD + len(old.diagnostics)
                self._release(old_text)
                self._release(old.text)
            return outcome

    def _hold(self, text: str) -> str:
        if text not in self._texts:
            self._texts[text] = text
            self.size += len(text)
        self._uses[text] += 1
        return self._texts[text]

    def _release(self, text: str) -> None:
        self._uses[text] -= 1
        if not self._uses[text]:
            del self._uses[text], self._texts[text]
            self.size -= len(text)
