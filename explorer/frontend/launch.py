"""One `kernel[grid](...)`, kept so that it can be specialised again with other constexprs and options."""

from __future__ import annotations

import copy
import inspect
import operator
import types
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from explorer.frontend.arguments import Inputs
from explorer.frontend.memory import Buffer
from explorer.frontend.program import Program
from explorer.frontend.values import Snapshot, argument_of, stand_ins, without_memory
from explorer.triton_adapter import kernels
from explorer.triton_adapter.arguments import is_descriptor, with_base
from explorer.triton_adapter.autotuning import allowed_configs, chosen_configs, is_autotuner
from explorer.triton_adapter.calls import KernelCall, Surroundings
from explorer.triton_adapter.frontend import Signature, ambient_options


@dataclass(frozen=True, eq=False)
class Launch:
    """A kernel with its decorators, its grid, and a snapshot of what it was passed."""

    decorators: Sequence[Any]  # Autotuners and heuristics, outermost first.
    function: Any
    grid: Any
    snapshot: Snapshot
    keywords: frozenset[str]
    signature: Signature | None
    # After `bind`: all that may be a backend option.
    options: Mapping[str, Any] = field(default_factory=dict)
    surroundings: Surroundings = nullcontext

    @classmethod
    def of(cls, call: KernelCall, indirect: Sequence[Buffer] = ()) -> Launch:
        decorators, function = kernels.unwrap(call.kernel)
        snapshot, grid = Snapshot.of(call.values, indirect), _freeze_grid(call.grid)
        launch = cls(decorators, kernels.freeze(function), grid, snapshot, call.keywords, call.signature)
        return replace(launch, surroundings=call.surroundings) if decorators or callable(grid) else launch

    @property
    def configs(self) -> list[dict[str, Any]]:
        """The settings that the kernel's autotuner would try."""
        tuners = [layer for layer in self.decorators if is_autotuner(layer)]
        with self.surroundings():
            return [
                config.all_kwargs()
                for tuner in tuners
                for config in allowed_configs(tuner, self.snapshot.views(), self.keywords)
            ]

    @property
    def chosen_configs(self) -> list[dict[str, Any]]:
        """Those that it chose at an earlier launch with such arguments."""
        tuners, views = filter(is_autotuner, self.decorators), self.snapshot.views()
        return [config.all_kwargs() for tuner in tuners for config in chosen_configs(tuner, views)]

    def bind(self, settings: Mapping[str, Any]) -> Launch:
        """The launch with its decorators applied: one value for each parameter, and a grid of three numbers.

        `settings` win over the launch's own values, the autotuner's and the heuristics'.
        """
        with self.surroundings():
            return replace(self._bound(settings), surroundings=nullcontext)

    def _bound(self, settings: Mapping[str, Any]) -> Launch:
        function = self.function
        snapshot = replace(self.snapshot, values={**self.snapshot.values, **stand_ins(settings)})
        positional = set(self.snapshot.values) - self.keywords - set(settings)
        for layer in self.decorators:
            if is_autotuner(layer):
                snapshot = _apply_config(layer, snapshot, set(snapshot.values) - positional)
                continue
            for name, rule in layer.values.items():
                if name not in settings:
                    decided = stand_ins({name: rule(snapshot.views())})
                    snapshot = replace(snapshot, values={**snapshot.values, **decided})

        given = snapshot.values
        parameters = inspect.signature(function.fn).parameters
        values = {name: given.get(name, parameter.default) for name, parameter in parameters.items()}
        if missing := [name for name, value in values.items() if value is inspect.Parameter.empty]:
            raise ValueError(f"The launch of {function.fn.__name__} has no value for {', '.join(missing)}.")
        snapshot = replace(snapshot, values=values)
        options = ambient_options(function) | {name: given[name] for name in given if name not in positional}
        grid = self.grid(snapshot.views()) if callable(self.grid) else self.grid
        return replace(self, decorators=(), grid=_check_grid(grid), snapshot=snapshot, options=options)

    def inputs(self, program: Program) -> Inputs | None:
        """The arguments of a bound launch, as the program takes them. None if an array has no memory."""
        if without_memory(self.snapshot.values):
            return None
        passed: dict[str, Any] = {}

        def collect(name: str, value: Any) -> None:
            passed[name] = value
            for index, item in enumerate(value if isinstance(value, tuple) else ()):
                collect(f"{name}[{index}]", item)

        for name, value in self.snapshot.values.items():
            collect(name, value)
        arguments = tuple(argument_of(passed[parameter.name]) for parameter in program.parameters)
        snapshot = self.snapshot
        return Inputs(self.grid, arguments, snapshot.regions, snapshot.indirect, program.casts_addresses)


def _check_grid(grid: Any) -> tuple[int, int, int]:
    try:
        sizes = [operator.index(size) for size in grid]
    except TypeError:
        sizes = []
    if not 1 <= len(sizes) <= 3 or not all(0 <= size < 2**31 for size in sizes):
        raise ValueError(f"A grid is a tuple of one to three integers from 0 to 2**31 - 1, not {grid!r}.")
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z


def _freeze_grid(grid: Any) -> Any:
    """A grid function that keeps seeing today's values of the variables that it names."""
    if not inspect.isfunction(grid):
        return copy.copy(grid)
    codes = [grid.__code__]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
    names = ["__name__", *(name for code in codes for name in code.co_names)]
    scope = {name: grid.__globals__[name] for name in names if name in grid.__globals__}
    cells = tuple(map(_copy_cell, grid.__closure__ or ()))
    frozen = types.FunctionType(grid.__code__, scope, grid.__name__, grid.__defaults__, cells)
    frozen.__kwdefaults__ = grid.__kwdefaults__
    return frozen


def _copy_cell(cell: types.CellType) -> types.CellType:
    try:
        return types.CellType(cell.cell_contents)
    except ValueError:  # The variable is not assigned, as when only another branch needs it.
        return cell


def _apply_config(tuner: Any, snapshot: Snapshot, keywords: set[str]) -> Snapshot:
    """Apply the config that the values agree with: the tuner's earlier choice if any, else its first."""
    values, views = snapshot.values, snapshot.views()
    configs = [*chosen_configs(tuner, views), *allowed_configs(tuner, views, keywords)]
    agreeing = (
        c for c in configs if all(values.get(name, own) == own for name, own in c.all_kwargs().items())
    )
    config = next(agreeing, configs[0])
    snapshot = replace(snapshot, values={**config.all_kwargs(), **values})
    if not config.pre_hook:
        return snapshot

    hooked = snapshot.copied()
    views = hooked.views()
    config.pre_hook(views)  # It may fill an array, or set the block shape of a descriptor.
    descriptors = {
        name: with_base(views[name], old.base) for name, old in values.items() if is_descriptor(old)
    }
    # A search binds hundreds of configs, and must not keep a copy of the arrays for each.
    return replace(hooked.sharing(snapshot), values={**snapshot.values, **descriptors})
