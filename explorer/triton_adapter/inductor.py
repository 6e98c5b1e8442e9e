"""The one thing that Inductor's kernels need besides an ordinary backend."""

from __future__ import annotations

import copy
from typing import Any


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
