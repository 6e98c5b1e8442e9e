"""Lets the `output_code.py` that Inductor writes for a GPU run as a script on a machine without one."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any
from unittest.mock import patch

from triton.compiler import ASTSource

from explorer.triton_adapter import old_output_code
from explorer.triton_adapter.calls import KernelCall
from explorer.triton_adapter.interception import Listener
from explorer.triton_adapter.patching import holding, on_import, wrapping

_GPUS = ("cuda", "hip")


@contextmanager
def without_gpu(listener: Listener) -> Iterator[None]:
    """For a machine with no GPU. Each of Inductor's modules is patched only if the block comes to use it."""

    def run(usual: Callable[..., Any], tuner: Any, *args: Any, **kwargs: Any) -> Any:
        if tuner.device_props.type not in _GPUS:
            return usual(tuner, *args, **kwargs)
        return _launch(listener, tuner, args, kwargs.get("grid"))

    @contextmanager
    def launching(heuristics: Any) -> Iterator[None]:
        with (
            wrapping(heuristics.CachingAutotuner, "run", run),
            wrapping(heuristics, "_persistent_reduction_configs", _as_beside_a_gpu),
            old_output_code.with_grids(heuristics),
        ):
            yield

    patches: dict[str, Callable[[Any], AbstractContextManager[object]]] = {
        "torch": _allocating,
        "torch._inductor.async_compile": lambda module: wrapping(module.AsyncCompile, "triton", _load),
        "torch._inductor.utils": lambda module: wrapping(module, "print_performance", _call_once),
        "torch._inductor.runtime.triton_helpers": lambda module: wrapping(
            module, "set_driver_to_gpu", lambda usual: None
        ),
        "torch._inductor.runtime.triton_heuristics": launching,
    }

    def patched(module: Any) -> AbstractContextManager[object]:
        has_gpu = sys.modules["torch"].cuda.is_available()  # As it may, under `use_cpu`.
        return nullcontext() if has_gpu else patches[module.__name__](module)

    with ExitStack() as stack:
        for name in patches:
            stack.enter_context(on_import(name, patched))
        yield


@contextmanager
def _allocating(torch: Any) -> Iterator[None]:
    def empty(size: Sequence[int], stride: Sequence[int], dtype: Any) -> Any:
        return torch.empty_strided(size, stride, dtype=dtype, device="cuda")  # Which the block maps.

    with (
        patch.object(torch._C, "_cuda_getCurrentRawStream", lambda device: 0, create=True),
        patch.object(torch._C._dynamo.guards, "_empty_strided_cuda", empty, create=True),
    ):
        yield


def _load(usual: Callable[..., Any], compiler: Any, name: str, source: str, device_str: str = "cuda") -> Any:
    """Inductor would compile every config at once, and load each onto the card."""
    if device_str != "cuda":
        return usual(compiler, name, source, device_str)
    from torch._inductor.codecache import PyCodeCache

    return getattr(PyCodeCache.load(old_output_code.modernised(source)), name)


def _as_beside_a_gpu(
    usual: Callable[..., Any],
    size_hints: Any,
    reduction_hint: Any = False,
    inductor_meta: Any = None,
    triton_meta: Any = None,
) -> Any:
    """Inductor takes a machine with no CUDA for one with an Intel GPU, and gives it other configs."""
    is_for_gpu = bool(triton_meta) and triton_meta["device"].type in _GPUS
    with holding(sys.modules["torch"].cuda, "is_available", lambda: is_for_gpu):
        return usual(size_hints, reduction_hint, inductor_meta, triton_meta)


def _call_once(
    usual: Callable[..., Any], model: Any, example_inputs: Any = (), *args: Any, **kwargs: Any
) -> float:
    """The script ends by timing a hundred calls."""
    if not kwargs.get("device", "cuda").startswith("cuda"):
        return float(usual(model, example_inputs, *args, **kwargs))
    model(*example_inputs)
    return math.nan


def _launch(listener: Listener, tuner: Any, args: Sequence[Any], grid: Any) -> None:
    calls = [_call_of(tuner, config, args, grid) for config in tuner.configs]
    fitting = (call for call in calls if listener.runs or len(calls) == 1 or listener.time(call) < math.inf)
    call, card = next(fitting, calls[0]), tuner.device_props
    listener.written_for(f"{card.type}:{card.cc}", is_tuned=len(calls) > 1)
    listener.launch(call, call)


def _call_of(tuner: Any, config: Any, args: Sequence[Any], grid: Any) -> KernelCall:
    """Only an old script gives a grid."""
    from torch._inductor.runtime.triton_heuristics import GridExpr

    meta, function = tuner._create_compile_meta(config), tuner.fn
    source = ASTSource(function, meta["signature"], meta["constants"], meta["configs"][0])
    settled = [each.name for each in function.params if each.is_constexpr and each.name in meta["constants"]]
    names = [name for name in function.arg_names if name not in settled]
    passed = dict(zip([*names, *tuner.inductor_meta.get("extra_launcher_args", ())], args, strict=True))
    if grid is None:
        grid = GridExpr.from_meta(tuner.inductor_meta, config).eval_slow(passed)
    arguments = [passed.get(name) for name in function.arg_names if name in source.signature]
    return KernelCall.compiled(source, tuner._create_compile_options(config, meta), grid, arguments)
