"""Replaces an attribute for the length of a block."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
