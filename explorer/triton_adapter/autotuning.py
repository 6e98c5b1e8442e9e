"""What an autotuner would try and what it has chosen. Its choices on the CPU are kept from a GPU."""

from __future__ import annotations

import copy
from collections import ChainMap
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from typing import Any
from weakref import WeakKeyDictionary

from triton.runtime.autotuner import Autotuner

from explorer.triton_adapter.backends import active_target
from explorer.triton_adapter.calls import KernelCall
from explorer.triton_adapter.patching import wrapping
from explorer.triton_adapter.plugin import CPU, UNCONTESTED_CPU

_RESULTS = ("best_config", "configs_timings", "bench_time")  # For people to read. No launch does.
_cpu_choices: WeakKeyDictionary[Any, dict[Any, Any]] = WeakKeyDictionary()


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
    choices = [*tuner.cache.items(), *_cpu_choices.get(tuner, {}).items()]
    return [config for known, config in choices if repr(known) == repr(tuple(key))]


def tuning_apart() -> AbstractContextManager[None]:
    """An autotuner's cache does not know of devices, so a GPU would reuse what was fastest on the CPU."""
    return wrapping(Autotuner, "run", _tune_apart)


def _tune_apart(run: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    call = KernelCall(tuner, None, dict(zip(tuner.arg_names, args, strict=False)) | kwargs, frozenset(kwargs))
    if isinstance(tuner.cache, ChainMap) or not call.is_on_host:  # With a ChainMap, it is a twin already.
        return run(tuner, *args, **kwargs)
    twin = copy.copy(tuner)  # Another thread may be launching the tuner itself on a GPU.
    twin.cache = ChainMap(_cpu_choices.setdefault(tuner, {}), tuner.cache)
    # On disk, timings are filed under the active driver's target.
    twin.cache_results = tuner.cache_results and active_target().backend in (CPU, UNCONTESTED_CPU)
    try:
        return run(twin, *args, **kwargs)
    finally:
        vars(tuner).update({name: value for name, value in vars(twin).items() if name in _RESULTS})


def first_that_fits(fits: Callable[[Any, Any, Any, Any], bool]) -> AbstractContextManager[None]:
    """Autotuners time nothing and remember nothing. `fits` takes a tuner, a config and the arguments."""
    choices: WeakKeyDictionary[Any, dict[Any, Any]] = WeakKeyDictionary()

    def choose(run: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        twin = copy.copy(tuner)

        def prune(given: Any) -> list[Any]:
            configs = type(tuner).prune_configs(twin, given)
            return [next((config for config in configs if fits(twin, config, args, kwargs)), configs[0])]

        twin.cache, twin.cache_results = choices.setdefault(tuner, {}), False
        twin.prune_configs = prune
        twin._bench = lambda *_, **__: [0.0] * 3  # Triton 3.6 times even a single config,
        twin.pre_hook = lambda *_, **__: None  # and then zeroes the arrays in `reset_to_zero`.
        result = run(twin, *args, **kwargs)
        tuner.best_config = twin.best_config
        return result

    return wrapping(Autotuner, "run", choose)
