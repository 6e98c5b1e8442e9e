"""Calls the GPU's Python code for a `torch.library` operator, where torch would call a fake, or nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

_FOR_ANY_DEVICE = "CompositeExplicitAutograd"


def is_written_for_gpu(torch: Any, function: object, runs: bool) -> bool:
    """Only Python counts: an extension's own CUDA code would crash on the CPU's tensors."""
    if isinstance(function, torch._ops.OpOverloadPacket):
        overloads = (getattr(function, name) for name in function.overloads())
        return any(is_written_for_gpu(torch, each, runs) for each in overloads)
    if not isinstance(function, torch._ops.OpOverload) or function.namespace in ("aten", "prims"):
        return False

    def has(key: str) -> bool:
        return torch._C._dispatch_has_kernel_for_dispatch_key(function.name(), key)

    if runs and (has("CPU") or has(_FOR_ANY_DEVICE)):
        return False  # It runs on the CPU as it is.
    name = f"{function.namespace}/{function.name().partition('::')[2]}"
    return f"{name}/{'CUDA' if has('CUDA') else _FOR_ANY_DEVICE}" in torch.library._impls


def call_as_on_gpu(
    torch: Any,
    function: Callable[..., Any],
    args: Sequence[Any],
    named: Mapping[str, Any],
    mapped: AbstractContextManager[object],
    runs: bool,
) -> Any:
    """A dispatch mode is below autograd, so the operator keeps its backward."""

    class AsOnGpu(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if not is_written_for_gpu(torch, operator, runs):
                return operator(*args, **kwargs or {})
            with mapped:
                return operator.redispatch(
                    torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA), *args, **kwargs or {}
                )

    with AsOnGpu():
        return function(*args, **named)
