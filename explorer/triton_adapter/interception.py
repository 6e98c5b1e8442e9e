"""Diverts the launches of `@triton.jit` kernels to a listener, for the length of a block."""

from __future__ import annotations

import functools
import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, Protocol

from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.jit import JITFunction

from explorer.triton_adapter.calls import KernelCall
from explorer.triton_adapter.patching import holding, wrapping


class Listener(Protocol):
    def launch(self, call: KernelCall, decorated: KernelCall) -> None:
        """Carry out a launch on host memory. `decorated` is the same, with its autotuner and heuristics."""

    def notice(self, call: KernelCall, decorated: KernelCall) -> None:
        """A launch is about to run on the GPU, in the usual way."""

    def time(self, call: KernelCall) -> float:
        """The seconds that a launch would take, for an autotuner. Its arrays must be left as they are."""


class _Context(threading.local):
    """The decorators that this thread's launch is passing through."""

    outermost: Any = None
    trials: list[float] | None = None


@contextmanager
def intercepted(listener: Listener) -> Iterator[None]:
    context = _Context()

    def run(original: Any, function: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        if warmup:
            return original(function, *args, grid=grid, warmup=True, **kwargs)
        call = KernelCall.of(function, grid, args, kwargs)
        decorated = replace(call, kernel=context.outermost or function)
        if not call.is_on_host:
            if context.trials is None:
                listener.notice(call, decorated)
            return original(function, *args, grid=grid, warmup=False, **kwargs)
        for hook in function.pre_run_hooks:
            hook(*args, **kwargs)
        if context.trials is not None:
            return context.trials.append(listener.time(call))
        listener.launch(call, decorated)
        return _LazyKernel(lambda: original(function, *args, grid=grid, warmup=True, **kwargs))

    def run_decorator(original: Any, decorator: Any, *args: Any, **kwargs: Any) -> Any:
        with holding(context, "outermost", context.outermost or decorator):
            return original(decorator, *args, **kwargs)

    def try_config(original: Any, tuner: Any, *args: Any, config: Any, **meta: Any) -> Any:
        trials: list[float] = []
        with holding(context, "trials", trials):
            if not KernelCall.of(tuner, None, args, meta).is_on_host:
                return original(tuner, *args, config=config, **meta)
            chosen = {**meta, **config.all_kwargs()}
            if config.pre_hook:
                config.pre_hook({**tuner.nargs, **chosen})
            tuner.fn.run(*args, **chosen)
            return [min(trials, default=math.inf) * 1000] * 3  # Three quantiles, in milliseconds.

    interpreter = sys.modules.get("triton.runtime.interpreter")
    with ExitStack() as patches:
        for owner in (JITFunction, *([interpreter.InterpretedFunction] if interpreter else [])):
            patches.enter_context(wrapping(owner, "run", run))
        for owner in (Autotuner, Heuristics):
            patches.enter_context(wrapping(owner, "run", run_decorator))
        patches.enter_context(wrapping(Autotuner, "_bench", try_config))
        yield


class _LazyKernel:
    """What a diverted launch returns: Triton's compiled kernel, made only if something is asked of it."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = functools.cache(make)

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("_ipython", "_repr", "__")):
            raise AttributeError(name)
        return getattr(self._make(), name)

    def __getitem__(self, grid: Any) -> Any:
        return self._make()[grid]

    def _ipython_display_(self) -> None:
        """A launch on a cell's last line shows nothing."""
