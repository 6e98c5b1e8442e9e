"""Collects the launches of a block of code as explorations, and runs them where they can do no harm."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from explorer import targets
from explorer.capturing.collector import Capture
from explorer.cpu import plain_launch
from explorer.running.references import Expect, check_expect
from explorer.running.specialisation import TIMEOUT, check_seconds
from explorer.running.worker import compilers
from explorer.triton_adapter import autotuning, interception, precompiled
from explorer.triton_adapter.host_patches import host_patches


@contextmanager
def capture(target: str = "cpu", expect: Expect = None, timeout: float = TIMEOUT) -> Iterator[Capture]:
    """Within the block, each distinct launch becomes an exploration on `target`.

    A launch whose tensors are on a GPU runs there. Any other runs on the CPU, in the worker, and its results
    are copied back if it succeeds; if not, it raises KernelError. `expect` serves the launches that it fits.
    """
    check_expect(expect)
    found = Capture(targets.find(target), expect, check_seconds("timeout", timeout))
    compilers.warm()
    with (
        host_patches(),  # An autotuner's `reset_to_zero` would otherwise refuse NumPy arrays.
        autotuning.tuning_apart(),
        interception.intercepted(found),
        precompiled.intercepted(found),
        plain_launch.intercepted(found.launch_compiled),
    ):
        yield found
