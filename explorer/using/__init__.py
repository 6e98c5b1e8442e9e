"""`explorer.use`: plain launches of a kernel run a variant's code."""

from __future__ import annotations

import functools
import os
import threading
from contextlib import ExitStack
from typing import Any

from explorer import targets
from explorer.exploration import Exploration
from explorer.triton_adapter import substitution
from explorer.triton_adapter.autotuning import is_autotuner
from explorer.triton_adapter.backends import active_target
from explorer.triton_adapter.plugin import GPUTarget
from explorer.using import compiling, pinning
from explorer.using.recipe import Recipe, VariantNotUsed
from explorer.variants import saving

__all__ = ["Use", "VariantNotUsed", "use"]

_lock = threading.RLock()
_held: dict[str, _Kernels] = {}  # By the kernel's name.
_listening = ExitStack()


def use(variant: Exploration | str | os.PathLike[str]) -> Use:
    """Plain launches of that kernel use this variant or saved file, until `undo()` or for a `with` block."""
    if not isinstance(variant, Exploration | str | os.PathLike):
        hint = " Pass its `best`." if hasattr(variant, "best") else ""
        raise TypeError(f"use() takes an exploration or a saved file, not {type(variant).__name__}.{hint}")
    return Use(Recipe.of(variant.variant if isinstance(variant, Exploration) else saving.load(variant)))


class Use:
    """A variant in use, by every thread. Of several that suit a launch, the latest wins."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        with _lock:
            _hold(recipe.name, (recipe, *_recipes_for(recipe.name)))

    def undo(self) -> None:
        """Launches get the code that they had before."""
        with _lock:
            if self._recipe in (recipes := _recipes_for(self._recipe.name)):
                _hold(self._recipe.name, tuple(each for each in recipes if each is not self._recipe))

    def __enter__(self) -> Use:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()

    def __repr__(self) -> str:
        state = "in use" if self._recipe in _recipes_for(self._recipe.name) else "no longer in use"
        return f"<A variant of {self._recipe.name} for {self._recipe.architecture}, {state}>"


def _recipes_for(name: str) -> tuple[Recipe, ...]:
    return _held[name].recipes if name in _held else ()


def _hold(name: str, recipes: tuple[Recipe, ...]) -> None:
    if name in _held:
        _held.pop(name).hooks.close()
    _listening.close()
    if recipes:
        _held[name] = _Kernels(recipes)
        for kernel in substitution.existing_kernels():
            _take_on(kernel, name)
    if _held:
        _listening.enter_context(substitution.hearing_of_kernels(_take_on))


def _take_on(kernel: Any, only: str | None = None) -> None:
    name = getattr(substitution.function_in(kernel), "__name__", None)
    with _lock:
        if name in _held and only in (None, name):
            _held[name].hook(kernel)


class _Kernels:
    """The kernels of one name. Which recipe is whose is settled at a launch, when its callees exist."""

    def __init__(self, recipes: tuple[Recipe, ...]) -> None:
        self.recipes, self.hooks = recipes, ExitStack()

    def hook(self, kernel: Any) -> None:
        function, enter = substitution.function_in(kernel), self.hooks.enter_context

        suited = functools.cache(functools.partial(self._suited, function))

        def recipes() -> list[Recipe]:
            return suited(active_target())

        if is_autotuner(kernel):
            enter(substitution.tuning_aside(kernel))
            enter(substitution.launching_through(kernel, pinning.pin_config(kernel, recipes)))
            return
        enter(substitution.compiling_with(kernel, self._compile))
        if any(set(pinning.changed_constexprs(each)) - set(each.written.tuned) for each in self.recipes):
            enter(substitution.launching_through(kernel, pinning.pin_constexprs(kernel, recipes)))

    def _suited(self, function: Any, triton_target: GPUTarget) -> list[Recipe]:
        target = targets.for_triton(triton_target)
        objections = {recipe: recipe.objection(function, target) for recipe in self.recipes}
        if all(objections.values()):
            latest = self.recipes[0]
            latest.warn("unsuited", f"{latest.name} gets Triton's own code, because {objections[latest]}.")
        return [recipe for recipe, objection in objections.items() if not objection]

    def _compile(self, source: Any, target: GPUTarget, options: dict[str, Any], **rest: Any) -> Any:
        if not (suited := self._suited(source.fn, target)):
            return substitution.stock_compile(source, target=target, options=options, **rest)
        recipe = next((each for each in suited if compiling.has_constexprs(each, source)), suited[0])
        return compiling.compile_with(recipe, source, target, options)
