"""The toolbar's options and constexprs: what they show, and what typing in one does."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from explorer import targets
from explorer.investigations.base import typed_value, with_values
from explorer.variants.variant import Variant
from explorer.widgets.history import Revision
from explorer.widgets.messages import ControlState, SetOption

_PROMINENT_OPTIONS = ("preset", "num_warps", "num_stages")
_PROMINENT_CONTROLS = 3  # The rest are behind a button.


def controls_of(revision: Revision, pane_targets: Sequence[str]) -> list[ControlState]:
    """The variant's own, and then the main or changed options that act only on a pane's target."""
    variant, changed = revision.variant, revision.settings
    first = _values(revision.start.with_target(variant.target)) if changed else {}
    controls = list(_describe(variant, _values(variant), first, changed))
    for name in pane_targets:
        with suppress(ValueError):  # The pane says why it cannot show that target.
            start = revision.start.with_target(targets.find(name))
            first, known = _values(start), {control["name"] for control in controls}
            controls += [
                control | {"target": name, "prominent": True}
                for control in _describe(start, {**first, **variant.settings}, first, changed)
                if control["name"] in start.option_values.keys() - known
                and (control["prominent"] or control["name"] in changed)
            ]
    return controls


def _values(variant: Variant) -> dict[str, Any]:
    return {**variant.option_values, **variant.specialisation.constexprs}


def _describe(
    variant: Variant, values: Mapping[str, Any], first: Mapping[str, Any], changed: Mapping[str, Any]
) -> Iterator[ControlState]:
    """Values travel as Python source. One that cannot be typed in, such as a dtype, is only shown."""
    choices = {option.name: option.choices for option in variant.options}
    constexprs = [name for name in values if name not in choices]
    prominent = [name for name in _PROMINENT_OPTIONS if name in choices]
    if len(prominent) + len(constexprs) <= _PROMINENT_CONTROLS:
        prominent += constexprs
    for name in dict.fromkeys([*prominent, *constexprs, *choices]):
        value, began = repr(values[name]), repr(first.get(name))
        offered = [*map(repr, choices.get(name, ()))]
        yield {
            "name": name,
            "value": value,
            "first": began if name in changed and began != value else None,
            "choices": offered and list(dict.fromkeys([*offered, value])),
            "prominent": name in prominent,
            "constexpr": name in constexprs,
            "fixed": repr(typed_value(value)) != value,
            "target": None,
        }


def set_option(revision: Revision, command: SetOption) -> Variant:
    variant, name = revision.variant, command.name
    if command.value is None:
        rest = {other: value for other, value in variant.settings.items() if other != name}
        given = {name: revision.start.settings[name]} if name in revision.start.settings else {}
        return with_only(variant, rest | given)
    owner = variant.with_target(targets.find(command.target)) if command.target else variant
    changed = with_values(owner, {name: typed_value(command.value)})
    return changed if owner is variant else with_only(variant, changed.settings)


def with_only(variant: Variant, settings: Mapping[str, Any]) -> Variant:
    """These settings in place of its own. They may include options of other targets."""
    return variant if settings == variant.settings else replace(variant, settings=settings).with_settings({})
