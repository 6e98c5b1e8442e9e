"""Replaces an attribute for the length of a block."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any


@contextmanager
def holding(owner: Any, name: str, value: Any) -> Iterator[None]:
    previous = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, previous)


@contextmanager
def wrapping(owner: Any, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """Calls go to `wrapper(original, ...)`. If someone patches over it, it stays as a pass-through."""
    original, active, is_own = getattr(owner, name), True, name in vars(owner)

    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs) if active else original(*args, **kwargs)

    setattr(owner, name, method)
    try:
        yield
    finally:
        active = False
        if getattr(owner, name) is method:
            if is_own:
                setattr(owner, name, original)
            else:
                delattr(owner, name)


@contextmanager
def on_import(name: str, patch: Callable[[Any], AbstractContextManager[object]]) -> Iterator[None]:
    """Holds `patch(module)` from now if the module is loaded, or else from when this thread imports it."""
    thread = threading.get_ident()

    class Finder:
        def find_spec(self, wanted: str, path: Any = None, target: Any = None) -> Any:
            if wanted != name or threading.get_ident() != thread:
                return None
            later = [
                each for each in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(each, "find_spec")
            ]
            spec = next(filter(None, (each.find_spec(name, path, target) for each in later)), None)
            if spec and spec.loader:
                patches.enter_context(wrapping(spec.loader, "exec_module", load))
            return spec

    def load(execute: Callable[[Any], None], module: Any) -> None:
        execute(module)
        if module.__name__ == name:
            patches.enter_context(patch(sys.modules[name]))

    with ExitStack() as patches:
        if module := sys.modules.get(name):
            patches.enter_context(patch(module))
        else:
            sys.meta_path.insert(0, finder := Finder())
            patches.callback(sys.meta_path.remove, finder)
        yield
