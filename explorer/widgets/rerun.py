"""Carries a person's work from one run of a cell to the next."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from explorer.investigations.base import with_values
from explorer.ir.listing import listing_of
from explorer.pipeline.changes import Edit
from explorer.variants.opened import Unread
from explorer.variants.variant import Variant
from explorer.widgets.controls import with_only
from explorer.widgets.editing import edit, redo_edit
from explorer.widgets.history import History, Revision
from explorer.widgets.messages import Draft, Reply

_RUNS_ON_OFFER = 5


def pair_up(launches: Sequence[Variant], earlier: Sequence[History]) -> list[History | None]:
    """For each launch, its earlier self: the nth launch of a kernel follows the nth of that name."""
    by_name: dict[str, deque[History]] = defaultdict(deque)
    for each in earlier:
        by_name[each.launch.name].append(each)
    pairs = (by_name[launch.name].popleft() if by_name[launch.name] else None for launch in launches)
    # A kernel of a folder that nobody chose has no work to carry on, and stays unread.
    return [None if each and isinstance(each.launch, Unread) else each for each in pairs]


def carry_on(launch: Variant, earlier: History) -> History:
    """Keeps the target, unless the cell names another. The rest of the earlier work is only offered."""
    old, variant = earlier.launch, launch
    if launch.target.name == old.target.name:
        with suppress(ValueError):
            variant = launch.with_target(earlier.variant.target)
    history = History(launch, variant)
    history.previous = earlier.previous if old.specialisation.failure else old
    done = [earlier.current.without_texts()] * (
        earlier.current.start is old and bool(earlier.current.phrases)
    )
    history.offered = (*earlier.offered, *done)[-_RUNS_ON_OFFER:]
    return history


def differs_from_previous(history: History) -> bool:
    """Locations do not count: a cell's file name changes with any of its characters."""
    old, new = history.previous, history.launch
    if old is None or new.specialisation.failure:
        return False
    rows = [listing_of(each.program.text).rows for each in (old, new)]
    options = old.target.name == new.target.name and old.program.options != new.program.options
    return rows[0] != rows[1] or options or Revision(old, new).phrases != []


def previous_alike(history: History) -> Variant:
    """The previous run with the present target, options and switches, so a diff shows the cell's edit."""
    assert history.previous
    old, now = history.previous, history.current
    variant = with_only(old.with_target(now.variant.target), {**old.settings, **now.settings})
    kept = [change for change in old.changes if change not in now.dropped]
    return replace(variant, changes=(*kept, *now.added))


def restore(variant: Variant, offered: Sequence[Revision]) -> tuple[Variant, Reply]:
    """Does the earlier work again. An edit that no longer fits comes back as a draft."""
    if variant.specialisation.failure:
        raise ValueError("The kernel does not compile. They will be offered again on the next run.")
    remarks: list[str] = []
    drafts: list[Draft] = []
    for revision in offered:
        for name, value in revision.settings.items():
            try:
                variant = _with_setting(variant, revision, name, value)
            except ValueError as error:
                remarks.append(f"{name}={value} was not restored. {error}")
        variant = replace(variant, changes=tuple(c for c in variant.changes if c not in revision.dropped))
        for change in (change for change in revision.added if change not in variant.changes):
            try:
                variant = variant.changed(change)
            except ValueError:
                draft = _draft_of(change, revision.variant) if isinstance(change, Edit) else None
                if not draft:  # As after a change of target, the variant's notes say that it is set aside.
                    variant = replace(variant, changes=(*variant.changes, change))
                    continue
                try:
                    variant = _redo(variant, draft)
                except ValueError as error:
                    remarks.append(f"The edit after {draft['step']} is kept as a draft. {error}")
                    drafts.append(draft)
    return variant, {"remarks": remarks, "drafts": drafts}


def _with_setting(variant: Variant, revision: Revision, name: str, value: Any) -> Variant:
    """A constexpr may have been renamed. An option may be another target's, and is kept for that."""
    if name in revision.variant.specialisation.constexprs:
        return with_values(variant, {name: value})
    return with_only(variant, {**variant.settings, name: value})


def _draft_of(change: Edit, variant: Variant) -> Draft | None:
    """The edit beside the text that it replaced, unless it was set aside."""
    if change not in variant.replayed.applied:
        return None
    before = replace(variant, changes=variant.changes[: variant.changes.index(change)])
    return {"step": change.step, "text": change.text, "original": before.through(change.step)[1].text}


def _redo(variant: Variant, draft: Draft) -> Variant:
    present = variant.through(draft["step"])[1].text
    return edit(variant, draft["step"], redo_edit(draft["original"], draft["text"], present))
