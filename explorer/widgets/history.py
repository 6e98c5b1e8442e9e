"""What a person has done to one launch, as a list of revisions that can be undone and redone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from explorer.pipeline.changes import Change, Edit, Insert, Move, Switch
from explorer.variants.variant import Variant

_DEPTH = 100
_KEPT_WHOLE = 3  # Older revisions let go of their texts and reports, which can be large.


@dataclass(frozen=True)
class Revision:
    """A variant, and the `start` that the cell gave. The properties are what differs between them."""

    start: Variant
    variant: Variant

    @property
    def settings(self) -> dict[str, Any]:
        given = self.start.settings
        return {
            name: value
            for name, value in self.variant.settings.items()
            if name not in given or given[name] != value
        }

    @property
    def added(self) -> list[Change]:
        return _besides(self.variant.changes, self.start.changes)

    @property
    def dropped(self) -> list[Change]:
        return _besides(self.start.changes, self.variant.changes)

    @property
    def phrases(self) -> list[str]:
        """The differences in a few words each, the target apart."""
        return [
            *(f"{name}={value}" for name, value in self.settings.items()),
            *(f"{name} put back" for name in self.start.settings if name not in self.variant.settings),
            *map(_phrase, self.added),
            *(f"no longer {_phrase(change)}" for change in self.dropped),
        ]

    def without_texts(self) -> Revision:
        return self if self.variant is self.start else Revision(self.start, replace(self.variant))


def _besides(changes: Sequence[Change], others: Sequence[Change]) -> list[Change]:
    return [change for change in changes if change not in others]


def _phrase(change: Change) -> str:
    match change:
        case Switch(selector, enabled):
            return f"{selector} {'on' if enabled else 'off'}"
        case Edit(step):
            return f"an edit after {step}"
        case Move(step):
            return f"{step} moved"
        case Insert():
            return f"{change.name} inserted"


class History:
    def __init__(self, start: Variant, variant: Variant | None = None) -> None:
        self.launch = start
        self.current = Revision(start, variant or start)
        self.previous: Variant | None = None  # This launch, as the cell's previous run made it.
        self.offered: tuple[Revision, ...] = ()  # What was done to it then, and has not been restored.
        self._past: tuple[Revision, ...] = ()
        self._future: tuple[Revision, ...] = ()

    @property
    def variant(self) -> Variant:
        return self.current.variant

    def record(self, variant: Variant) -> None:
        """A variant of some other program, such as a reduced one, is its own start."""
        if variant is self.variant:
            return
        past = [*self._past, self.current][-_DEPTH:]
        if len(past) > _KEPT_WHOLE:
            past[-_KEPT_WHOLE - 1] = past[-_KEPT_WHOLE - 1].without_texts()
        start = self.current.start if variant.origin is self.variant.origin else variant
        self._past, self.current, self._future = tuple(past), Revision(start, variant), ()

    def undo(self) -> None:
        if self._past:
            self._future = (*self._future, self.current)
            self._past, self.current = self._past[:-1], self._past[-1]

    def redo(self) -> None:
        if self._future:
            self._past = (*self._past, self.current)
            self._future, self.current = self._future[:-1], self._future[-1]

    @property
    def to_undo(self) -> str | None:
        return next((_step(last.variant, self.variant) for last in self._past[-1:]), None)

    @property
    def to_redo(self) -> str | None:
        return next((_step(self.variant, following.variant) for following in self._future[-1:]), None)


def _step(before: Variant, after: Variant) -> str:
    if before.origin is not after.origin:
        return f"opening {after.program.name}"
    target = [f"target {after.target.name}"] * (before.target.name != after.target.name)
    triton = [f"Triton {after.compiler.triton}"] * (before.triton != after.triton)
    return ", ".join([*triton, *target, *Revision(before, after).phrases]) or "no change"
