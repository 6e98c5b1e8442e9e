"""What a variant's launch was before its settings, so that `use` can know that launch again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.frontend.launch import Launch
from explorer.triton_adapter import kernels
from explorer.triton_adapter.arguments import is_descriptor


@dataclass(frozen=True)
class Written:
    """Plain data, which a saved file keeps even without its arrays. Empty for IR with no launch."""

    arguments: Mapping[str, str] = field(default_factory=dict)  # By parameter, as `gist_of` puts it.
    options: Mapping[str, Any] = field(default_factory=dict)
    tuned: tuple[str, ...] = ()  # The constexprs and options that its autotuner sets.
    constexprs: Mapping[str, Any] = field(default_factory=dict)  # With the settings: those that are plain.
    grid: tuple[int, ...] = ()  # With the settings.
    own_grid: tuple[int, ...] = ()  # With only those that its autotuner sets.
    shapes: Mapping[str, str] = field(default_factory=dict)  # By parameter, as `shape_of` puts it.

    @classmethod
    def of(cls, launch: Launch, settings: Mapping[str, Any]) -> Written:
        plain, bound = launch.bind({}), launch.bind(settings)
        constexprs = kernels.constexpr_names(launch.function)
        views = plain.snapshot.views()
        arguments = {name: gist_of(each, name in constexprs) for name, each in views.items()}
        shapes = {name: shape_of(each) for name, each in views.items() if name not in constexprs}
        options = {name: value for name, value in plain.options.items() if name not in arguments}
        tuned = dict.fromkeys(name for config in launch.configs for name in config)
        values = {name: bound.snapshot.values[name] for name in constexprs}
        configured = launch.bind({name: value for name, value in settings.items() if name in tuned})
        return cls(
            arguments, _plain(options), tuple(tuned), _plain(values), bound.grid, configured.grid, shapes
        )


def _plain(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if isinstance(value, str | int | float | None)}


def shape_of(argument: Any) -> str:
    if isinstance(argument, tuple):
        return f"({', '.join(map(shape_of, argument))})"
    return str(list(getattr(argument, "shape", ())))


def gist_of(argument: Any, is_constexpr: bool) -> str:
    """As much of an argument as an autotuner's choice may rest on: any integer, and an array's type."""
    if isinstance(argument, np.generic):
        argument = argument.item()
    if is_constexpr:
        return str(argument)
    if isinstance(argument, tuple):
        return f"({', '.join(gist_of(each, False) for each in argument)})"
    if is_descriptor(argument):
        return f"{gist_of(argument.base, False)}{list(argument.shape)}"
    if hasattr(argument, "dtype"):
        return str(argument.dtype).removeprefix("torch.")
    return "float" if isinstance(argument, float) else str(argument)
