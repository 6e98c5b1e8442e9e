"""The space that is searched: how a variant may depart from the start, and the moves between variants."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from explorer.pipeline import Step
from explorer.pipeline.changes import replaced_steps
from explorer.running.compiling import switched_off
from explorer.targets.base import Option
from explorer.variants.variant import Variant

# These change how the work is done, and never what is computed.
_OPTIONS = ("preset", "num_warps", "num_stages", "num_ctas", "maxnreg", "ptx_options")
_ONLY_IF_LISTED = "num_ctas"  # With clusters, a later compile may not give the code that won.

# What an untried move is expected to do to the time, which decides only what is tried first.
_REPAIR, _GUESS, _BEATEN = 0.5, 0.95, 1.04
_FURTHER_DOWN = 0.001  # For each place in a list, so that the kinds of move take turns.
_FURTHER_OUT = 0.02  # For each of an option's values that is passed over.


@dataclass(frozen=True, eq=False)
class Changes:
    """Values for constexprs and options, and switches by step id."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    switches: Mapping[str, bool] = field(default_factory=dict)

    @property
    def phrases(self) -> tuple[str, ...]:
        settings = (f"{name}={self.settings[name]!r}" for name in sorted(self.settings))
        switches = (f"{step} {'on' if self.switches[step] else 'off'}" for step in sorted(self.switches))
        return (*settings, *switches)

    def __str__(self) -> str:
        return ", ".join(self.phrases)

    def without(self, names: Collection[str]) -> Changes:
        return Changes(
            {name: value for name, value in self.settings.items() if name not in names},
            {step: enabled for step, enabled in self.switches.items() if step not in names},
        )


@dataclass(frozen=True, eq=False)
class Move:
    changes: Changes
    hope: float
    nearer: Move | None = None  # The same option, one value closer to the start's.


class Space:
    """The moves that are open to a variant. `lists` give values for constexprs and options."""

    def __init__(self, start: Variant, lists: Mapping[str, Sequence[Any]]) -> None:
        self._values = {**start.program.options, **start.option_values, **start.specialisation.constexprs}
        self._steps = {step.id: step for step in start.replayed.pipeline.steps}
        replaced, replacement = replaced_steps(start.replayed.pipeline)
        if replaced and lists:
            raise ValueError(f"Other values for {', '.join(lists)} would set aside {replacement}.")
        self.notes = [f"Only the passes after {replacement} were searched."] * bool(replaced)
        configs = start.origin.configs
        self._together = {name for config in configs for name in config} - {*_OPTIONS, *lists}
        self.moves = [] if replaced else [*self._settings(start, lists), *self._configs(start)]
        off = switched_off(start.replayed.pipeline, start.baseline.pipeline)
        free = [
            step
            for step in list(self._steps.values())[len(replaced) :]
            if step.optimisation and not step.inserted and (step.enabled or step.id in off)
        ]
        self.moves += _switches(free)

    def _settings(self, start: Variant, lists: Mapping[str, Sequence[Any]]) -> Iterator[Move]:
        for name, values in lists.items():
            yield from _in_turn(({name: value} for value in values), _REPAIR if name == "preset" else _GUESS)
        for option in (each for each in start.options if each.name in _OPTIONS and each.name not in lists):
            if option.name == _ONLY_IF_LISTED or not _can_set(start, option.name):
                continue
            if option.name != "ptx_options":
                yield from _outwards(option, self._values[option.name])
            elif not self._values[option.name] and "PTXAS_OPTIONS" not in dict(start.compiler.knobs):
                yield from _in_turn(({option.name: each} for each in option.choices if each), _GUESS)

    def _configs(self, start: Variant) -> Iterator[Move]:
        """An autotuner that has chosen has seen the rest lose, though not beside our other changes."""
        chosen = start.origin.chosen_configs
        others = [config for config in start.origin.configs if config not in chosen]
        others.sort(key=lambda config: len(self._differing(config)))
        yield from _in_turn(chosen, _REPAIR)
        yield from _in_turn(others, _BEATEN if chosen else _GUESS)

    def _differing(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: value for name, value in settings.items() if repr(value) != repr(self._values.get(name))
        }

    def after(self, changes: Changes, move: Move) -> Changes:
        """What is as it was at the start is no change."""
        settings = {**changes.settings, **move.changes.settings}
        switches = {**changes.switches, **move.changes.switches}
        return Changes(
            self._differing(settings),
            {step: enabled for step, enabled in switches.items() if enabled != self._steps[step].enabled},
        )

    def parts(self, changes: Changes) -> list[set[str]]:
        """What can be taken back alone. The constexprs of an autotuner's config stand or fall together."""
        alone = [{name} for name in (*changes.settings, *changes.switches) if name not in self._together]
        return [*alone, *filter(None, [self._together & changes.settings.keys()])]


def _can_set(start: Variant, option: str) -> bool:
    """IR with no Python has some built in, such as its number of warps."""
    try:
        start.origin.check_names(start.target, [option])
    except ValueError:
        return False
    return True


def _in_turn(settings: Iterable[Mapping[str, Any]], hope: float) -> Iterator[Move]:
    return (Move(Changes(each), hope + _FURTHER_DOWN * place) for place, each in enumerate(settings))


def _outwards(option: Option, present: Any) -> Iterator[Move]:
    """Each way from the present value. Far ones are seldom faster, and are the slowest to compile."""
    if isinstance(option.default, str):  # The other preset is there to be read, and is never faster.
        yield Move(Changes({option.name: option.default}), _REPAIR)
        return
    choices = sorted(option.choices, key=_size)
    lower = [each for each in reversed(choices) if _size(each) < _size(present)]
    higher = [each for each in choices if _size(each) > _size(present)]
    for values in (lower, higher, [present]):  # A config may have taken a variant away from the present one.
        move = None
        for place, value in enumerate(values):
            yield (move := Move(Changes({option.name: value}), _GUESS + _FURTHER_OUT * place, move))


def _size(value: int | None) -> float:
    return math.inf if value is None else value  # None is no limit.


def _switches(steps: Sequence[Step]) -> Iterator[Move]:
    if off := [step.id for step in steps if not step.enabled]:
        yield Move(Changes(switches=dict.fromkeys(off, True)), _REPAIR**2)
    for step in steps:
        yield Move(Changes(switches={step.id: not step.enabled}), _GUESS if step.enabled else _REPAIR)
    for name in dict.fromkeys(step.name for step in steps):  # One run of a pass may cover for another.
        if len(together := [step.id for step in steps if step.name == name and step.enabled]) > 1:
            yield Move(Changes(switches=dict.fromkeys(together, False)), _GUESS + 0.01)
