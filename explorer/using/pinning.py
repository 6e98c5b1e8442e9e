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
from explorer.variants.written import gist_of, shape_of

Run = Callable[..., Any]
Grid = tuple[int, ...]
_REMEMBERED = 4096
_OWN_KEYS = frozenset([int, bool, float, str, type(None)])


class _Call(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    own_grid: Grid | None  # With the constexprs that it passes.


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
    return (
        attrgetter("dtype", "shape") if hasattr(kind, "dtype") and hasattr(kind, "shape") else _key_of_another
    )


_keyer: Callable[[type], Callable[[Any], object]] = functools.cache(_choose_keyer)


def _key_of_another(value: Any) -> object:
    if is_descriptor(value):
        return value.base.dtype, *value.shape
    if hasattr(value, "dtype"):
        return value.dtype, shape_of(value)
    return value if isinstance(value, Hashable) else type(value)


def _remembering(decide: Callable[[_Call], Any]) -> Callable[..., Any]:
    """Every launch comes here, so a decision is looked up by the call's types, shapes, numbers and grid."""
    known: dict[object, Any] = {}

    def decision(args: tuple[Any, ...], kwargs: dict[str, Any], own_grid: Grid | None = None) -> Any:
        values = (*args, *kwargs.values())
        keys = [each if type(each) in _OWN_KEYS else _keyer(type(each))(each) for each in values]
        key = (*keys, *kwargs, own_grid)
        try:
            return known[key]
        except KeyError:
            if len(known) >= _REMEMBERED:
                known.clear()
        known[key] = decided = decide(_Call(args, kwargs, own_grid))
        return decided

    return decision


def _differing(recipe: Recipe, function: Any, given: Mapping[str, Any]) -> set[str]:
    """The arguments that are neither as they were written, nor as the variant has them."""
    written, constexprs = recipe.written, kernels.constexpr_names(function)
    gists = {
        name: gist_of(each, name in constexprs) for name, each in given.items() if name in written.arguments
    }
    return {
        name
        for name, gist in gists.items()
        if gist != written.arguments[name]
        and (name not in constexprs or gist != str(recipe.constexprs[name]))
    }


def _has_other_shapes(recipe: Recipe, given: Mapping[str, Any]) -> bool:
    """A kernel need not be told a length, and then only its arrays and its grid show it."""
    shapes = recipe.written.shapes
    return any(shape_of(each) != shapes[name] for name, each in given.items() if name in shapes)


def _grid_of(given: Mapping[str, Any]) -> Grid | None:
    """None for a warm-up, which launches nothing."""
    grid = given["grid"]
    return None if grid is None else (*(grid(given) if callable(grid) else grid), 1, 1)[:3]


def pin_constexprs(function: Any, recipes: Callable[[], Sequence[Recipe]]) -> Run:
    """The `run` of a jit function whose variant has other constexprs than its launch was written with."""
    places = {name: place for place, name in enumerate(function.arg_names)}
    defaults = {each.name: each.default for each in function.params if each.has_default}

    def named(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        return {**defaults, **dict(zip(places, args, strict=False)), **kwargs}

    def decide(call: _Call) -> dict[str, Any] | None:
        candidates, given = recipes(), named(call.args, call.kwargs)
        for recipe in candidates:
            if (values := _values_for(recipe, function, given, call.own_grid)) is not None:
                return values
        for recipe in (each for each in candidates[:1] if not each.written.tuned):
            if lost := [f"{name}={value}" for name, value in _wanting(recipe, given).items()]:
                recipe.warn(
                    "constexprs",
                    f"{', '.join(lost)} was for other arguments or another grid, so this launch of "
                    f"{recipe.name} keeps its own. If it is right for all, write it in the launch.",
                )
        return None

    decision = _remembering(decide)

    def run(*args: Any, **kwargs: Any) -> Any:
        # A grid function may read a length that is in no argument, so it is asked each time.
        if values := decision(args, kwargs, _grid_of(named(args, kwargs))):
            for name, value in values.items():
                if (place := places[name]) < len(args):
                    args = (*args[:place], value, *args[place + 1 :])
                else:
                    kwargs[name] = value
        return type(function).run(function, *args, **kwargs)

    return run


def _wanting(recipe: Recipe, given: Mapping[str, Any]) -> dict[str, Any]:
    """The constexprs that the variant has changed, and this launch does not pass."""
    own = {name: recipe.constexprs[name] for name in changed_constexprs(recipe)}
    return {name: value for name, value in own.items() if str(given.get(name)) != str(value)}


def _values_for(
    recipe: Recipe, function: Any, given: dict[str, Any], own_grid: Grid | None
) -> dict[str, Any] | None:
    """None unless this is the launch that was explored, and they make it the one that the variant is."""
    written, names = recipe.written, _wanting(recipe, given).keys()
    if _differing(recipe, function, given) or _has_other_shapes(recipe, given):
        return None
    if not names <= written.constexprs.keys() or (names and own_grid not in (None, written.own_grid)):
        return None
    values = {name: written.constexprs[name] for name in names}
    return values if _grid_of(given | values) in (None, written.grid) else None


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
    given = dict(zip(function.arg_names, call.args, strict=False)) | call.kwargs
    differing = _differing(recipe, function, given)
    if listed:  # The tuner itself would use one choice for all the integers that are not in its key.
        differing -= {name for name in given if type(given[name]) is int} - {*tuner.keys, *recipe.constexprs}
    elif _has_other_shapes(recipe, given):
        return None
    model = (listed or tuner.configs)[0]
    constexprs = {name: recipe.written.constexprs.get(name, value) for name, value in model.kwargs.items()}
    constexprs |= {name: own[name] for name in constexprs if name in recipe.program.options}
    if differing or any(str(own.get(name, value)) != str(value) for name, value in constexprs.items()):
        return None
    options = {name: own[name] for name in recipe.written.tuned if name in own and name not in constexprs}
    return Config(constexprs, pre_hook=model.pre_hook, **options)
