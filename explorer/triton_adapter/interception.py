"""Diverts the launches of `@triton.jit` kernels to a listener, for the length of a block."""

from __future__ import annotations

import math
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, Protocol

from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.jit import JITFunction

from explorer.triton_adapter.autotuning import first_that_fits, tuning_apart
from explorer.triton_adapter.calls import KernelCall
from explorer.triton_adapter.patching import holding, wrapping


class Listener(Protocol):
    runs: bool  # If not, it is given every launch, also those on a GPU, and none takes effect.

    def launch(self, call: KernelCall, decorated: KernelCall) -> None:
        """Carry out a launch on host memory. `decorated` is the same, with its autotuner and heuristics."""

    def warm_up(self, call: KernelCall, decorated: KernelCall) -> None:
        """Where no launch runs, a `warmup` is collected like one."""

    def compiled(self, call: KernelCall, compile_for: Callable[[Mapping[str, Any]], Any]) -> Any:
        """What a diverted launch returns. `compile_for` gives Triton's kernel for some arguments by name."""

    def warmed(self, kernel: Any, keywords: Mapping[str, Any]) -> Any:
        """What `warmup` returns where launches run, given Triton's own kernel."""

    def written_for(self, target: str, is_tuned: bool) -> None:
        """The next launch is one that Inductor wrote for this card. If tuned, its config was not timed."""

    def notice(self, call: KernelCall, decorated: KernelCall) -> None:
        """A launch is about to run on the GPU, in the usual way."""

    def time(self, call: KernelCall) -> float:
        """The seconds that a launch would take, for an autotuner. Its arrays must be left as they are."""


class _Context(threading.local):
    """The decorators that this thread's launch is passing through."""

    outermost: Any = None
    trials: list[float] | None = None

    def outermost_round(self, kernel: Any) -> Any:
        """The kernel with those decorators, if they are its own: a config's hook may launch another."""
        layer = self.outermost
        while layer is not None and layer is not kernel:
            layer = getattr(layer, "fn", None)
        return kernel if layer is None else self.outermost


@contextmanager
def intercepted(listener: Listener) -> Iterator[None]:
    context = _Context()

    def run(original: Any, function: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        if warmup and listener.runs:
            return listener.warmed(original(function, *args, grid=grid, warmup=True, **kwargs), kwargs)
        if warmup and grid is None:
            grid = (1,)
        call = KernelCall.of(function, grid, args, kwargs)
        decorated = replace(call, kernel=context.outermost_round(function))
        if listener.runs and not call.is_on_host:
            if context.trials is None:
                listener.notice(call, decorated)
            return original(function, *args, grid=grid, warmup=False, **kwargs)
        for hook in function.pre_run_hooks:
            hook(*args, **kwargs)
        if context.trials is not None:
            return context.trials.append(listener.time(call))
        (listener.warm_up if warmup else listener.launch)(call, decorated)
        return listener.compiled(call, lambda values: original(function, grid=grid, warmup=True, **values))

    def run_decorator(original: Any, decorator: Any, *args: Any, **kwargs: Any) -> Any:
        with holding(context, "outermost", context.outermost_round(decorator)):
            return original(decorator, *args, **kwargs)

    def try_config(original: Any, tuner: Any, *args: Any, config: Any, **meta: Any) -> Any:
        trials: list[float] = []
        if listener.runs and not KernelCall.of(tuner, None, args, meta).is_on_host:
            with holding(context, "trials", trials):
                return original(tuner, *args, config=config, **meta)
        chosen = {**meta, **config.all_kwargs()}
        if config.pre_hook:  # What it launches is no trial of this config.
            config.pre_hook({**tuner.nargs, **chosen})
        with holding(context, "trials", trials):
            tuner.fn.run(*args, **chosen)
        return [min(trials, default=math.inf) * 1000] * 3  # Three quantiles, in milliseconds.

    def fits(tuner: Any, config: Any, args: Any, kwargs: Any) -> bool:
        return math.isfinite(try_config(None, tuner, *args, config=config, **kwargs)[0])

    interpreter = sys.modules.get("triton.runtime.interpreter")
    with ExitStack() as patches:
        for owner in (JITFunction, *([interpreter.InterpretedFunction] if interpreter else [])):
            patches.enter_context(wrapping(owner, "run", run))
        patches.enter_context(tuning_apart() if listener.runs else first_that_fits(fits))
        for owner in (Autotuner, Heuristics):
            patches.enter_context(wrapping(owner, "run", run_decorator))
        patches.enter_context(wrapping(Autotuner, "_bench", try_config))
        yield
