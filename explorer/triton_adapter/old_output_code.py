"""Reads the `output_code.py` of torch 2.4 to 2.6, which imports names that torch and Triton have dropped."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

_REPLACED = ("AttrsDescriptor", "instance_descriptor", "triton_heuristics")
_UNREAD_GRIDS = ("split_scan_grid", "grid_combo_kernels", "cooperative_reduction_grid")


def modernised(source: str) -> str:
    """A kernel's module, taking those names from here if it is an old one."""
    tree = ast.parse(source)
    imports = [node for node in tree.body if isinstance(node, ast.ImportFrom)]
    if not any(alias.name == "AttrsDescriptor" for node in imports for alias in node.names):
        return source
    for node in imports:
        node.names = [alias for alias in node.names if alias.name not in _REPLACED]
    kept = [node for node in tree.body if node not in imports or getattr(node, "names", None)]
    return "\n".join(
        [f"from {__name__} import AttrsDescriptor, triton_heuristics", *map(ast.unparse, kept), ""]
    )


class AttrsDescriptor:
    """Which arguments are multiples of 16, by position."""

    def __init__(self, divisible_by_16: Sequence[int] = (), **others: Any) -> None:
        self.divisible_by_16 = divisible_by_16

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> AttrsDescriptor:
        return cls(data["arg_properties"]["tt.divisibility"])


class _Heuristics:
    """Each of the installed torch's decorators, taking its arguments in the old form."""

    def __getattr__(self, kind: str) -> Callable[..., Any]:
        return lambda **settings: lambda function: _decorated(kind, function, settings)


triton_heuristics = _Heuristics()


def _decorated(kind: str, function: Any, settings: dict[str, Any]) -> Any:
    from torch._inductor.runtime import triton_heuristics as installed

    meta, names = settings["triton_meta"], function.arg_names

    def by_name(values: Mapping[Any, Any]) -> dict[str, Any]:
        return {names[key] if isinstance(key, int) else key: value for key, value in values.items()}

    types, constants = by_name(meta["signature"]), by_name(meta["constants"])
    settings["triton_meta"] = meta | {
        "signature": {
            name: "constexpr" if name in constants else types.get(name, "constexpr") for name in names
        },
        "constants": constants,
        "configs": [{(place,): [["tt.divisibility", 16]] for place in meta["configs"][0].divisible_by_16}],
    }
    if hints := settings.get("size_hints"):
        axes = ["x", "r"] if "rnumel" in names else list("zyx")[-len(hints) :]
        hints = hints if isinstance(hints, dict) else dict(zip(axes, hints, strict=True))
        settings["size_hints"] = {"r0_" if axis == "r" else axis: size for axis, size in hints.items()}
    tuner = getattr(installed, kind)(**settings)(function)
    for config in tuner.configs:
        config.kwargs = {name.replace("R0_", "R"): value for name, value in config.kwargs.items()}
    return tuner


@contextmanager
def with_grids(heuristics: Any) -> Iterator[None]:
    """The script imports its grid functions from Inductor's module of heuristics."""
    grids = {"grid": _grid, **dict.fromkeys(_UNREAD_GRIDS, _refuse)}
    with ExitStack() as patches:
        for name in grids.keys() - vars(heuristics).keys():
            patches.enter_context(patch.object(heuristics, name, grids[name], create=True))
        yield


def _grid(*sizes: int) -> Callable[[Mapping[str, int]], list[int]]:
    """The last size is that of x."""
    axes = list(zip("XYZ", reversed(sizes), strict=False))
    return lambda meta: [-(-size // meta.get(f"{axis}BLOCK", 1)) for axis, size in axes]


def _refuse(*args: Any, **kwargs: Any) -> None:
    raise NotImplementedError(
        "A split scan, a combo kernel or a cooperative reduction is read only from torch 2.7 or later. "
        "Generate this script again with a later torch."
    )
