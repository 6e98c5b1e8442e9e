"""One `kernel[grid](...)`, kept so that it can be specialised again with other constexprs and options."""

from __future__ import annotations

import copy
import inspect
import operator
import types
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import KernelParam

from explorer.frontend import kernels
from explorer.frontend.arguments import Inputs
from explorer.frontend.generate import Signature, ambient_options
from explorer.frontend.memory import Buffer
from explorer.frontend.program import Program
from explorer.frontend.values import Snapshot, argument_of, is_descriptor, stand_ins, with_base


@dataclass(frozen=True, eq=False)
class Request:
    """A launch as it was written, with the user's own arrays."""

    kernel: Any
    grid: Any
    values: Mapping[str, Any]  # All that it passed, options included, by name.
    keywords: frozenset[str]  # The names that it did not pass by position.
    signature: Signature | None = None  # Given by whoever compiled the kernel ahead of the launch.

    @classmethod
    def of(cls, kernel: Any, grid: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Request:
        python = kernels.unwrap(kernel)[1].fn
        try:
            positional = inspect.signature(python).bind_partial(*args).arguments
        except TypeError as error:
            raise ValueError(f"The launch of {python.__name__} has {error}.") from None
        if twice := [name for name in positional if name in kwargs]:
            raise ValueError(
                f"The launch of {python.__name__} gives {twice[0]} both by position and by name."
            )
        return cls(kernel, grid, {**positional, **kwargs}, frozenset(kwargs))

    @classmethod
    def compiled(cls, source: Any, options: Mapping[str, Any], grid: Any, args: Sequence[Any]) -> Request:
        """The launch of a kernel that `triton.compile` made from an ASTSource, as Inductor's are."""
        signature, names = Signature.of_source(source), source.fn.arg_names
        constants = {names[path[0]]: value for path, value in signature.constants.items() if len(path) == 1}
        passed = dict(zip((name for name in names if name in source.signature), args, strict=True))
        return cls(source.fn, grid, {**options, **passed, **constants}, frozenset(options), signature)


@dataclass(frozen=True, eq=False)
class Bound:
    """A launch once its autotuner, heuristics and grid function have had their say."""

    function: Any
    snapshot: Snapshot  # It has a value for each parameter of the function, and no other.
    keywords: Mapping[str, Any]  # All that may be an option of the backend.
    grid: tuple[int, int, int]

    def inputs(self, program: Program) -> Inputs:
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


@dataclass(frozen=True, eq=False)
class Launch:
    """A kernel with its decorators, its grid, and a snapshot of what it was passed."""

    decorators: Sequence[Any]  # Autotuners and heuristics, outermost first.
    function: Any
    grid: Any
    snapshot: Snapshot
    keywords: frozenset[str]
    signature: Signature | None

    @classmethod
    def of(cls, request: Request, indirect: Sequence[Buffer] = ()) -> Launch:
        decorators, function = kernels.unwrap(request.kernel)
        snapshot, grid = Snapshot.of(request.values, indirect), _frozen(request.grid)
        return cls(decorators, kernels.frozen(function), grid, snapshot, request.keywords, request.signature)

    @property
    def constexpr_names(self) -> list[str]:
        parameters = enumerate(inspect.signature(self.function.fn).parameters.values())
        return [
            param.name for index, param in parameters if KernelParam(index, param, False, False).is_constexpr
        ]

    @property
    def configs(self) -> list[dict[str, Any]]:
        """The settings that the kernel's autotuner would try."""
        tuners = [layer for layer in self.decorators if isinstance(layer, Autotuner)]
        return [
            config.all_kwargs()
            for tuner in tuners
            for config in _allowed(tuner, self.snapshot, self.keywords)
        ]

    def bind(self, settings: Mapping[str, Any]) -> Bound:
        """`settings` win over the launch's own values, the autotuner's and the heuristics'."""
        function = self.function
        snapshot = replace(self.snapshot, values={**self.snapshot.values, **stand_ins(settings)})
        positional = set(self.snapshot.values) - self.keywords - set(settings)
        for layer in self.decorators:
            if isinstance(layer, Autotuner):
                snapshot = _configured(layer, snapshot, set(snapshot.values) - positional)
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
        keywords = ambient_options(function) | {name: given[name] for name in given if name not in positional}
        grid = self.grid(snapshot.views()) if callable(self.grid) else self.grid
        return Bound(function, snapshot, keywords, _checked_grid(grid))


def _checked_grid(grid: Any) -> tuple[int, int, int]:
    try:
        sizes = [operator.index(size) for size in grid]
    except TypeError:
        sizes = []
    if not 1 <= len(sizes) <= 3 or not all(0 <= size < 2**31 for size in sizes):
        raise ValueError(f"A grid is a tuple of one to three integers from 0 to 2**31 - 1, not {grid!r}.")
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z


def _frozen(grid: Any) -> Any:
    """A grid function that keeps seeing today's values of the variables that it names."""
    if not inspect.isfunction(grid):
        return copy.copy(grid)
    codes = [grid.__code__]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
    scope = {
        name: grid.__globals__[name] for code in codes for name in code.co_names if name in grid.__globals__
    }
    cells = tuple(types.CellType(cell.cell_contents) for cell in grid.__closure__ or ())
    frozen = types.FunctionType(grid.__code__, scope, grid.__name__, grid.__defaults__, cells)
    frozen.__kwdefaults__ = grid.__kwdefaults__
    return frozen


def _allowed(tuner: Autotuner, snapshot: Snapshot, keywords: frozenset[str] | set[str]) -> list[Any]:
    views, pruner = snapshot.views(), copy.copy(tuner)
    tuned = {name for config in tuner.configs for name in config.all_kwargs()}
    pruner.nargs = {name: view for name, view in views.items() if name not in keywords}
    kwargs = {name: view for name, view in views.items() if name in keywords and name not in tuned}
    return tuner.configs if len(tuner.configs) == 1 else pruner.prune_configs(kwargs)


def _configured(tuner: Autotuner, snapshot: Snapshot, keywords: set[str]) -> Snapshot:
    """Apply the config that the values agree with: the tuner's earlier choice if any, else its first."""
    values, views = snapshot.values, snapshot.views()
    passed = [view for name, view in views.items() if name in tuner.arg_names]
    key = [views[name] for name in tuner.keys if name in views]
    key += [str(view.dtype) for view in passed if hasattr(view, "dtype")]
    tuned = [config for known, config in tuner.cache.items() if repr(known) == repr(tuple(key))]
    configs = [*tuned, *_allowed(tuner, snapshot, keywords)]
    agreeing = (
        c for c in configs if all(values.get(name, own) == own for name, own in c.all_kwargs().items())
    )
    config = next(agreeing, configs[0])
    snapshot = replace(snapshot, values={**config.all_kwargs(), **values})
    if not config.pre_hook:
        return snapshot

    snapshot = snapshot.copied()
    views = snapshot.views()
    config.pre_hook(views)  # It may fill an array, or set the block shape of a descriptor.
    descriptors = {
        name: with_base(views[name], old.base) for name, old in values.items() if is_descriptor(old)
    }
    return replace(snapshot, values={**snapshot.values, **descriptors})
