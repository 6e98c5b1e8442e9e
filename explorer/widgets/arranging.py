"""Moves passes and removes inserted ones, keeping the list of changes as short as the result allows."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

from explorer.pipeline import Pipeline
from explorer.pipeline.changes import Baseline, Change, Edit, Insert, Move, Switch
from explorer.variants.variant import Variant

# Inserting and moving renumber ids, but a step's key stays: its usual id, or the number of its Insert.
Key = str | int


@dataclass(frozen=True)
class _Arrangement:
    baseline: Baseline
    pipeline: Pipeline
    keys: tuple[Key, ...]

    @classmethod
    def usual(cls, variant: Variant) -> _Arrangement:
        baseline = variant.baseline
        return cls(baseline, baseline.pipeline, tuple(step.id for step in baseline.pipeline.steps))

    @classmethod
    def of(cls, variant: Variant) -> _Arrangement:
        arrangement = cls.usual(variant)
        for number, change in enumerate(variant.changes):
            with suppress(ValueError):
                arrangement = arrangement.after(change, number)
        return arrangement

    def key_of(self, selector: str) -> Key:
        return self.keys[self.pipeline.steps.index(self.pipeline.one(selector))]

    def id_of(self, key: Key) -> str:
        return self.pipeline.steps[self.keys.index(key)].id

    def after(self, change: Change, number: int) -> _Arrangement:
        """Raises ValueError if the change does not fit."""
        pipeline, keys = self.baseline.apply(change, self.pipeline), list(self.keys)
        if isinstance(change, Insert | Move):
            placed = self.key_of(change.step) if isinstance(change, Move) else number
            keys = [key for key in keys if key != placed]
            keys.insert(keys.index(self.key_of(change.after)) + 1, placed)
        return _Arrangement(self.baseline, pipeline, tuple(keys))


def inserted_ids(variant: Variant) -> set[str]:
    """The steps that were inserted, as against moved."""
    arrangement = _Arrangement.of(variant)
    return {arrangement.id_of(key) for key in arrangement.keys if isinstance(key, int)}


def remove_pass(variant: Variant, step_id: str) -> Variant:
    key = _Arrangement.of(variant).key_of(step_id)
    if not isinstance(key, int):
        raise ValueError(f"{step_id} is the target's own, so it can only be switched off.")
    if variant.step(step_id).edited:
        raise ValueError(f"The IR after {step_id} is edited. Take that edit back first.")
    return _leave_out(variant, key)[0].changed()  # That refuses new input to a saved Python pass.


def move_pass(variant: Variant, step_id: str, by: int) -> tuple[Variant, str]:
    """One place earlier (-1) or later (1). Also gives the step's new id."""
    steps = variant.pipeline.steps
    place = steps.index(variant.step(step_id)) + by
    if not 0 <= place < len(steps):
        raise ValueError(f"{step_id} is already {'first' if place < 0 else 'last'}.")
    if place:
        moved = _prune(variant.moved(step_id, steps[place if by > 0 else place - 1].id))
    else:  # A move names the step to follow, so the first place is reached only by undoing one.
        moved = _prune(variant.moved(steps[0].id, step_id))
        if len(moved.changes) > len(variant.changes):
            raise ValueError(f"Nothing can be put before {steps[0].id}. Move that pass later instead.")
    return moved, moved.pipeline.steps[place].id


def _prune(variant: Variant) -> Variant:
    """Without each move that makes no difference to the final order."""
    order = _Arrangement.of(variant).keys
    for number, change in enumerate(variant.changes):
        if isinstance(change, Move):
            with suppress(ValueError):
                shorter, keys = _leave_out(variant, number)
                if keys == order:
                    return _prune(shorter)
    return variant


def _leave_out(variant: Variant, left_out: int) -> tuple[Variant, tuple[Key, ...]]:
    """Without one change, the later ones still meaning the same steps. Also gives the steps' old keys."""
    old = new = _Arrangement.usual(variant)
    kept: list[Change] = []
    for number, change in enumerate(variant.changes):
        try:
            following = old.after(change, number)
        except ValueError:  # It is for another target, and stays for when that comes back.
            kept.append(change)
            continue
        if number != left_out and (renamed := _rename(change, old, new)):
            new = new.after(renamed, number)
            kept.append(renamed)
        old = following
    return replace(variant, changes=tuple(kept)), new.keys


def _rename(change: Change, old: _Arrangement, new: _Arrangement) -> Change | None:
    """The change with the ids of `new`, or None if its step is not there."""

    def same(selector: str) -> str | None:
        key = old.key_of(selector)
        return new.id_of(key) if key in new.keys else None

    def anchor(selector: str) -> str:
        earlier = old.keys[: old.keys.index(old.key_of(selector)) + 1]
        return new.id_of(next((key for key in reversed(earlier) if key in new.keys), new.keys[0]))

    match change:
        case Switch(selector) if any(step.name == selector for step in old.pipeline.steps):
            return change if any(step.name == selector for step in new.pipeline.steps) else None
        case Switch(selector):
            return replace(change, selector=step) if (step := same(selector)) else None
        case Edit():
            return replace(change, step=step) if (step := same(change.step)) else None
        case Move():
            step, after = same(change.step), anchor(change.after)
            return Move(step, after) if step and step != after else None
        case Insert():
            return replace(change, after=anchor(change.after))
