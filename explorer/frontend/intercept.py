"""Diverts Triton's launches for a while. The methods that it replaces are named here alone."""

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

from explorer.frontend.launch import Request
from explorer.frontend.values import mapped


class Listener(Protocol):
    def launch(self, request: Request, decorated: Request) -> None:
        """Carry out a launch on host memory. `decorated` is the same, with its autotuner and heuristics."""

    def notice(self, request: Request, decorated: Request) -> None:
        """A launch is about to run on the GPU, in the usual way."""

    def time(self, request: Request) -> float:
        """The seconds that a launch would take, for an autotuner. Its arrays must be left as they are."""


class _Context(threading.local):
    """The decorators that this thread's launch is passing through."""

    outermost: Any = None
    trials: list[float] | None = None


def is_on_host(request: Request) -> bool:
    devices = set()
    for name, value in request.values.items():
        mapped(name, value, lambda _, leaf: devices.add(str(getattr(leaf, "device", "cpu"))))
    return devices <= {"cpu"}


@contextmanager
def intercepted(listener: Listener) -> Iterator[None]:
    context = _Context()

    def run(original: Any, function: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        if warmup:
            return original(function, *args, grid=grid, warmup=True, **kwargs)
        request = Request.of(function, grid, args, kwargs)
        decorated = replace(request, kernel=context.outermost or function)
        if not is_on_host(request):
            if context.trials is None:
                listener.notice(request, decorated)
            return original(function, *args, grid=grid, warmup=False, **kwargs)
        for hook in function.pre_run_hooks:
            hook(*args, **kwargs)
        if context.trials is not None:
            return context.trials.append(listener.time(request))
        listener.launch(request, decorated)
        return _Compiled(lambda: original(function, *args, grid=grid, warmup=True, **kwargs))

    def run_decorator(original: Any, decorator: Any, *args: Any, **kwargs: Any) -> Any:
        with holding(context, "outermost", context.outermost or decorator):
            return original(decorator, *args, **kwargs)

    def try_config(original: Any, tuner: Any, *args: Any, config: Any, **meta: Any) -> Any:
        trials: list[float] = []
        with holding(context, "trials", trials):
            if not is_on_host(Request.of(tuner, None, args, meta)):
                return original(tuner, *args, config=config, **meta)
            chosen = {**meta, **config.all_kwargs()}
            if config.pre_hook:
                config.pre_hook({**tuner.nargs, **chosen})
            tuner.fn.run(*args, **chosen)
            return [min(trials, default=math.inf) * 1000] * 3  # Three quantiles, in milliseconds.

    interpreter = sys.modules.get("triton.runtime.interpreter")
    with ExitStack() as patches:
        for owner in (JITFunction, *([interpreter.InterpretedFunction] if interpreter else [])):
            patches.enter_context(_wrapped(owner, "run", run))
        for owner in (Autotuner, Heuristics):
            patches.enter_context(_wrapped(owner, "run", run_decorator))
        patches.enter_context(_wrapped(Autotuner, "_bench", try_config))
        yield


@contextmanager
def holding(owner: Any, name: str, value: Any) -> Iterator[None]:
    previous = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, previous)


@contextmanager
def _wrapped(owner: type, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """Someone may wrap the wrapper meanwhile. It then stays in place, and only passes calls on."""
    original, active = getattr(owner, name), True

    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs) if active else original(*args, **kwargs)

    setattr(owner, name, method)
    try:
        yield
    finally:
        active = False
        if getattr(owner, name) is method:
            setattr(owner, name, original)


class _Compiled:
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
