"""The ways to get an exploration."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from explorer import targets
from explorer.exploration.facade import Exploration, File
from explorer.frontend.ir_text import read_ir
from explorer.running.references import Expect
from explorer.running.worker import compilers
from explorer.triton_adapter import kernels
from explorer.triton_adapter.calls import KernelCall
from explorer.variants import origins, saving
from explorer.variants.variant import Variant


class Explorable:
    """A kernel waiting for its `[grid](...)`."""

    def __init__(self, kernel: Any, target: str, expect: Expect) -> None:
        kernels.unwrap(kernel)
        self._kernel, self._target, self._expect = kernel, targets.find(target), expect

    def __getitem__(self, grid: Iterable[int] | Callable[..., Iterable[int]]) -> Callable[..., Exploration]:
        def launch(*args: Any, **kwargs: Any) -> Exploration:
            compilers.warm()
            request = KernelCall.of(self._kernel, grid, args, kwargs)
            return Exploration(Variant.of_call(request, self._target, self._expect))

        return launch

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        raise ValueError("The grid is missing. Write it as in a launch: explore(kernel)[grid](arguments).")


def explore(kernel: Any, target: str = "cpu", expect: Expect = None) -> Explorable:
    """Explore a launch: `explore(kernel)[grid](*args, **kwargs)`. The arrays are copied, and never written.

    `expect` says what arrays should hold afterwards: a dict by parameter name, or a function from the
    launch's arguments, by name, to such a dict. Without it, runs are compared with Triton's interpreter.
    """
    return Explorable(kernel, target, expect)


def explore_ir(text: str, target: str | None = None) -> Exploration:
    """Explore TTIR, TTGIR or linalg text. It has no arguments, so it can be looked at but not run."""
    program, suggested = read_ir(text)
    chosen = targets.find(target or suggested)
    home = chosen if program.stage == "ttir" else targets.find(suggested)
    return Exploration(Variant.of(origins.FromText(program, home.name), chosen))


def load(path: File) -> Exploration:
    """Open what `Exploration.save` wrote. Nothing is compiled or run until it is asked for."""
    return Exploration(saving.load(path))


def explore_source(source: Any, target: str = "cpu", **options: Any) -> Exploration:
    """Explore a `triton.compiler.ASTSource`: a kernel with a signature, and no arguments."""
    chosen = targets.find(target)
    return Exploration(Variant.of(origins.from_source(source, chosen, options), chosen))
