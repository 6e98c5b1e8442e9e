"""The ways to get an exploration."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from explorer import artifacts, targets
from explorer.exploration.chooser import Explorations
from explorer.exploration.facade import Exploration, File
from explorer.running.references import Expect
from explorer.running.worker import compilers
from explorer.triton_adapter import kernels
from explorer.triton_adapter.calls import KernelCall
from explorer.variants import opened, origins, saving
from explorer.variants.variant import Variant


class Explorable:
    """A kernel waiting for its `[grid](...)`."""

    def __init__(self, kernel: Any, target: str, expect: Expect) -> None:
        kernels.unwrap(kernel)
        self._kernel, self._target, self._expect = kernel, targets.find(target), expect

    def __getitem__(self, grid: Iterable[int] | Callable[..., Iterable[int]]) -> Callable[..., Exploration]:
        def launch(*args: Any, **kwargs: Any) -> Exploration:
            compilers.warm()
            call = KernelCall.of(self._kernel, grid, args, kwargs)
            return Exploration(Variant.of_call(call, self._target, self._expect))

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
    """Explore one kernel's text, of any kind that `open` reads. It can be looked at but not run."""
    if isinstance(text, Path) or (isinstance(text, str) and "\n" not in text and os.path.exists(text)):
        raise ValueError("explore_ir takes the IR itself. For a file or folder, use explorer.open(path).")
    first, *others = explorations = explore_text(text, target)
    if others:
        raise ValueError(
            f"This text has several modules, {len(explorations)} in all, and explore_ir takes one. "
            "Use explorer.open(path) or %%mlir."
        )
    return first


def explore_text(text: str, target: str | None = None, as_written: bool = False) -> Explorations:
    """An exploration for each kernel in a text."""
    found = artifacts.kernels_in(text)
    return Explorations(map(Exploration, opened.variants_of(found, target, as_written, titled=False)))


def explore_files(path: Path, target: str | None = None, as_written: bool = False) -> Explorations:
    """An exploration for each kernel in a file or folder. Nothing in it is run."""
    if path.suffix == ".explorer" or (path.is_file() and saving.is_saved(path)):  # A pipe is read only once.
        loaded = load(path)
        return Explorations([loaded.with_target(target) if target else loaded])
    try:
        found = artifacts.kernels_at(path)
        return Explorations(map(Exploration, opened.variants_of(found, target, as_written, titled=True)))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def load(path: File) -> Exploration:
    """Open what `Exploration.save` wrote. Nothing is compiled or run until it is asked for."""
    return Exploration(saving.load(path))


def explore_source(source: Any, target: str = "cpu", **options: Any) -> Exploration:
    """Explore a `triton.compiler.ASTSource`: a kernel with a signature, and no arguments."""
    chosen = targets.find(target)
    return Exploration(Variant.of(origins.from_source(source, chosen, options), chosen))
