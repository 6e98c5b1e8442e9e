"""One `kernel[grid](...)` as it was written."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from explorer.triton_adapter import kernels
from explorer.triton_adapter.arguments import map_leaves
from explorer.triton_adapter.frontend import Signature


@dataclass(frozen=True, eq=False)
class KernelCall:
    """A launch as it was written, with the user's own arrays."""

    kernel: Any
    grid: Any
    values: Mapping[str, Any]  # All that it passed, options included, by name.
    keywords: frozenset[str]  # The names that it did not pass by position.
    signature: Signature | None = None  # Given by whoever compiled the kernel ahead of the launch.

    @classmethod
    def of(cls, kernel: Any, grid: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> KernelCall:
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
    def compiled(cls, source: Any, options: Mapping[str, Any], grid: Any, args: Sequence[Any]) -> KernelCall:
        """The launch of a kernel that `triton.compile` made from an ASTSource, as Inductor's are."""
        signature, names = Signature.of_source(source), source.fn.arg_names
        constants = {names[path[0]]: value for path, value in signature.constants.items() if len(path) == 1}
        passed = dict(zip((name for name in names if name in source.signature), args, strict=True))
        return cls(source.fn, grid, {**options, **passed, **constants}, frozenset(options), signature)

    @property
    def is_on_host(self) -> bool:
        """Whether none of its tensors is on a GPU."""
        devices = set()
        for name, value in self.values.items():
            map_leaves(name, value, lambda _, leaf: devices.add(str(getattr(leaf, "device", "cpu"))))
        return devices <= {"cpu"}
