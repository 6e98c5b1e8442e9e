"""Gives a launch the variant's constexprs, where that is known to be right.

A block size that was right for one length may be wrong for another, and the grid must follow it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from operator import attrgetter
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from explorer.triton_adapter import kernels
from explorer.triton_adapter.arguments import is_descriptor
from explorer.triton_adapter.substitution import Config, function_in
from explorer.using.recipe import Recipe
from explorer.variants.written import gist_of

Run = Callable[..., Any]
_REMEMBERED = 4096
_OWN_KEYS = frozenset([int, bool, float, str, type(None)])


class _Call(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    grid: Any


def changed_constexprs(recipe: Recipe) -> list[str]:
    written = recipe.written.arguments
    return [name for name, value in recipe.constexprs.items() if written.get(name, str(value)) != str(value)]


def _choose_keyer(kind: type) -> Callable[[Any], object]:
    """Gives all of an argument or a grid that a decision rests on, and keeps no array alive."""
    if issubclass(kind, tuple | list):
        return lambda items: tuple(_keyer(type(each))(each) for each in items)
    if issubclass(kind, np.generic):
        return kind.item
    if kind is FunctionType:
        return attrgetter("__code__")
    return attrgetter("dtype") if hasattr(kind, "dtype") else _key_of_another


_keyer: Callable[[type], Callable[[Any], object]] = functools.cache(_choose_keyer)


def _key_of_another(value: Any) -> object:
    if is_descriptor(value):
        return value.base.dtype, *value.shape
    return getattr(value, "dtype", value if isinstance(value, Hashable) else type(value))


def _remembering(decide: Callable[[_Call], Any]) -> Callable[[tuple[Any, ...], dict[str, Any]], Any]:
    """Every launch comes here, so a decision is looked up by the call's types, numbers and grid."""
    known: dict[object, Any] = {}

    def decision(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        values = (*args, *kwargs.values())
        key = (*[each if type(each) in _OWN_KEYS else _keyer(type(each))(each) for each in values], *kwargs)
        try:
            return known[key]
        except KeyError:
            if len(known) >= _REMEMBERED:
                known.clear()
        known[key] = decided = decide(_Call(args, kwargs, kwargs["grid"]))
        return decided

    return decision


def _differing(recipe: Recipe, function: Any, call: _Call) -> set[str]:
    """The arguments that are neither as they were written, nor as the variant has them."""
    given, written = dict(zip(function.arg_names, call.args, strict=False)) | call.kwargs, recipe.written
    constexprs = kernels.constexpr_names(function)
    gists = {
        name: gist_of(each, name in constexprs) for name, each in given.items() if name in written.arguments
    }
    return {
        name
        for name, gist in gists.items()
        if gist != written.arguments[name]
        and (name not in constexprs or gist != str(recipe.constexprs[name]))
    }


def pin_constexprs(function: Any, recipes: Callable[[], Sequence[Recipe]]) -> Run:
    """The `run` of a jit function whose variant has other constexprs than its launch was written with."""
    places = {name: place for place, name in enumerate(function.arg_names)}

    def decide(call: _Call) -> dict[str, Any] | None:
        candidates = recipes()
        for recipe in candidates:
            if (values := _values_for(recipe, function, call)) is not None:
                return values
        given = dict(zip(places, call.args, strict=False)) | call.kwargs
        for recipe in (each for each in candidates[:1] if not each.written.tuned):
            own = {name: recipe.constexprs[name] for name in changed_constexprs(recipe)}
            if lost := [
                f"{name}={value}" for name, value in own.items() if str(given.get(name)) != str(value)
            ]:
                recipe.warn(
                    "constexprs",
                    f"{', '.join(lost)} was for other arguments or another grid, so this launch of "
                    f"{recipe.name} keeps its own. If it is right for all, write it in the launch.",
                )
        return None

    decision = _remembering(decide)

    def run(*args: Any, **kwargs: Any) -> Any:
        if values := decision(args, kwargs):
            for name, value in values.items():
                if (place := places[name]) < len(args):
                    args = (*args[:place], value, *args[place + 1 :])
                else:
                    kwargs[name] = value
        return type(function).run(function, *args, **kwargs)

    return run


def _values_for(recipe: Recipe, function: Any, call: _Call) -> dict[str, Any] | None:
    """None unless they make this the very launch that the variant is."""
    names, plain = changed_constexprs(recipe), recipe.written.constexprs
    if _differing(recipe, function, call) or not plain.keys() >= set(names):
        return None
    values, grid = {name: plain[name] for name in names}, call.grid
    if callable(grid):
        defaults = {each.name: each.default for each in function.params if each.has_default}
        grid = grid(defaults | dict(zip(function.arg_names, call.args, strict=False)) | call.kwargs | values)
    return values if grid is None or (*grid, 1, 1)[:3] == recipe.written.grid else None


def pin_config(tuner: Any, recipes: Callable[[], Sequence[Recipe]]) -> Run:
    """The `run` of an autotuner. It is passed by for the variant's key, and tunes as usual for others."""
    function = function_in(tuner)

    def decide(call: _Call) -> tuple[Any, dict[str, Any]] | None:
        configs = (_config_for(recipe, tuner, function, call) for recipe in recipes())
        return next(((config, config.all_kwargs()) for config in configs if config), None)

    decision = _remembering(decide)

    def run(*args: Any, **kwargs: Any) -> Any:
        if not (decided := decision(args, kwargs)):
            return type(tuner).run(tuner, *args, **kwargs)
        config, settings = decided
        tuner.best_config = config
        if config.pre_hook:
            config.pre_hook({**dict(zip(tuner.arg_names, args, strict=False)), **kwargs, **settings})
        return tuner.fn.run(*args, **kwargs, **settings)

    return run


def _config_for(recipe: Recipe, tuner: Any, function: Any, call: _Call) -> Any:
    own: Mapping[str, Any] = {**recipe.program.options, **recipe.constexprs}
    names = {name for config in tuner.configs for name in config.all_kwargs()}
    if not recipe.written.tuned or not names >= set(recipe.written.tuned):
        return None
    listed = [
        config
        for config in tuner.configs
        if all(str(own.get(name, value)) == str(value) for name, value in config.kwargs.items())
    ]
    differing = _differing(recipe, function, call)
    if listed:  # The tuner itself would use one choice for all the integers that are not in its key.
        given = dict(zip(function.arg_names, call.args, strict=False)) | call.kwargs
        differing -= {name for name in given if type(given[name]) is int} - {*tuner.keys, *recipe.constexprs}
    model = (listed or tuner.configs)[0]
    constexprs = {name: recipe.written.constexprs.get(name, value) for name, value in model.kwargs.items()}
    constexprs |= {name: own[name] for name in constexprs if name in recipe.program.options}
    if differing or any(str(own.get(name, value)) != str(value) for name, value in constexprs.items()):
        return None
    options = {name: own[name] for name in recipe.written.tuned if name in own and name not in constexprs}
    return Config(constexprs, pre_hook=model.pre_hook, **options)
