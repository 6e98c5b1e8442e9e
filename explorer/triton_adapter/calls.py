"""One `kernel[grid](...)` as it was written."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from explorer.triton_adapter import kernels
from explorer.triton_adapter.arguments import held_by, leaves_of
from explorer.triton_adapter.frontend import Signature

Surroundings = Callable[[], AbstractContextManager[object]]


@dataclass(frozen=True, eq=False)
class KernelCall:
    """A launch as it was written, with the user's own arrays."""

    kernel: Any
    grid: Any
    values: Mapping[str, Any]  # All that it passed, options included, by name.
    keywords: frozenset[str]  # The names that it did not pass by position.
    signature: Signature | None = None  # Given by whoever compiled the kernel ahead of the launch.
    surroundings: Surroundings = nullcontext  # What its grid function and decorators must be called within.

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
        return all(_device_of(leaf) in ("cpu", "meta") for leaf in leaves_of(self.values).values())


def _device_of(leaf: Any) -> str:
    torch = sys.modules.get("torch")
    if torch and hasattr(leaf, "data_ptr") and not isinstance(leaf, torch.Tensor):
        leaf = next((held for held in held_by(leaf) if issubclass(type(held), torch.Tensor)), leaf)
    if torch and isinstance(leaf, torch.Tensor) and leaf.layout == torch.strided:
        return str(leaf.untyped_storage().device)  # A fake tensor names a device that it is not on.
    return str(getattr(leaf, "device", "cpu"))
