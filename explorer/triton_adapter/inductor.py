"""What the launches of Inductor's kernels need besides an ordinary backend."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType
from typing import Any

from explorer.triton_adapter.patching import on_import, wrapping

# Modules, each with the function that tries kernels out, or None if all its launches are trials.
_TRYING = {
    "torch._inductor.runtime.triton_heuristics": "bench",
    "torch._inductor.compile_fx": "_compile_fx_inner",
    "torch._inductor.autotune_process": None,
}


def is_trying() -> bool:
    """Whether this thread's launch is one that Inductor makes only to choose a config or a template."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if _TRYING.get(frame.f_globals.get("__name__", ""), "") in (None, frame.f_code.co_name):
            return True
        frame = frame.f_back
    return False


def with_python(source: Any) -> Any:
    """An `ASTSource` whose kernel has its Python function, which Inductor drops in its compile pool."""
    kernel = getattr(source, "fn", None)
    if kernel is None or kernel.fn is not None:
        return source
    from torch._inductor import codecache

    key = kernel.__module__.rpartition(".")[2]
    module = codecache.PyCodeCache.load_by_key_path(key, codecache.get_path(key, "py")[2])
    restored = copy.copy(source)
    restored.fn = getattr(module, kernel.__name__).fn
    return restored


def not_timing() -> AbstractContextManager[None]:
    """Where no launch runs, a kernel takes its first config, and Inductor's cache must not hear of that."""

    def choose(usual: Any, tuner: Any, *args: Any, **kwargs: Any) -> None:
        tuner.launchers = tuner.launchers[:1]

    @contextmanager
    def patched(module: Any) -> Iterator[None]:
        with (
            wrapping(module.CachingAutotuner, "autotune_to_one_config", choose),
            wrapping(
                module.CachingAutotuner, "coordinate_descent_tuning", lambda _, __, first, *a, **k: first
            ),
        ):
            yield

    return on_import("torch._inductor.runtime.triton_heuristics", patched)
