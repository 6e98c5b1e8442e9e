"""What a diverted launch returns in place of Triton's compiled kernel."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any


class LazyKernel:
    """Triton's compiled kernel, made only if something is asked of it."""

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


class BesideCard(LazyKernel):
    """The CPU's kernel, for host code that has heard of a card, and so may ask for that card's stages."""

    def __init__(self, make: Callable[[], Any], make_for_card: Callable[[Any], Any]) -> None:
        super().__init__(make)
        self._for_card = functools.cache(lambda: make_for_card(self._make()))

    @property
    def asm(self) -> dict[str, Any]:
        for_card = self._for_card

        class Stages(dict[str, Any]):
            def __missing__(self, stage: str) -> Any:
                return for_card().asm[stage]

        return Stages(self._make().asm)
