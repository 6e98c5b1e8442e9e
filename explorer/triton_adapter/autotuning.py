"""Asks an autotuner what it would try and what it has chosen, without running anything."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping
from typing import Any

from triton.runtime.autotuner import Autotuner


def is_autotuner(decorator: object) -> bool:
    """A kernel's other decorators are heuristics."""
    return isinstance(decorator, Autotuner)


def allowed_configs(tuner: Any, arguments: Mapping[str, Any], keywords: Collection[str]) -> list[Any]:
    """The configs that are left after pruning. `keywords` names the arguments not passed by position."""
    pruner = copy.copy(tuner)
    tuned = {name for config in tuner.configs for name in config.all_kwargs()}
    pruner.nargs = {name: value for name, value in arguments.items() if name not in keywords}
    kwargs = {name: value for name, value in arguments.items() if name in keywords and name not in tuned}
    return tuner.configs if len(tuner.configs) == 1 else pruner.prune_configs(kwargs)


def chosen_configs(tuner: Any, arguments: Mapping[str, Any]) -> list[Any]:
    """The config that an earlier launch chose for such arguments, if there was one."""
    passed = [value for name, value in arguments.items() if name in tuner.arg_names]
    key = [arguments[name] for name in tuner.keys if name in arguments]
    key += [str(value.dtype) for value in passed if hasattr(value, "dtype")]
    return [config for known, config in tuner.cache.items() if repr(known) == repr(tuple(key))]
