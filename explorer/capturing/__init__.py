"""Collects the launches of a block of code as explorations, and runs them where they can do no harm."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from explorer import targets
from explorer.capturing.collector import Capture
from explorer.capturing.host import Host
from explorer.capturing.looking import Look
from explorer.capturing.torch_mapping import LARGEST_IN_MEMORY
from explorer.cpu import plain_launch
from explorer.running.references import Expect, check_expect
from explorer.running.specialisation import TIMEOUT, check_seconds
from explorer.running.worker import compilers
from explorer.triton_adapter import inductor, interception, output_code, precompiled
from explorer.triton_adapter.host_patches import host_patches

_NO_VALUES = (
    "This block runs no kernel, so their outputs were not computed. With no GPU, a CUDA tensor of over "
    f"{LARGEST_IN_MEMORY >> 20} MiB is a meta tensor, which has no values."
)


def capture(
    target: str = "cpu", expect: Expect = None, timeout: float = TIMEOUT, *, run: bool = True
) -> AbstractContextManager[Capture]:
    """Within the block, each distinct launch becomes an exploration on `target`.

    A launch whose tensors are on a GPU runs there. Any other runs on the CPU, in the worker, and its results
    are copied back if it succeeds; if not, it raises KernelError. `expect` serves the launches that it fits.
    With no GPU, `device="cuda"` stands for the CPU, and host code that asks hears of the target's card.

    With `run=False` no kernel runs, so tensors need no memory and kernels need not suit a CPU.
    """
    return _capture(target, expect, timeout, run, all_are_cuda=False)


def capture_script(
    target: str = "cpu", expect: Expect = None, timeout: float = TIMEOUT, *, run: bool = True
) -> AbstractContextManager[Capture]:
    """`capture` for a cell or a script, where with no GPU every tensor's `is_cuda` is true."""
    return _capture(target, expect, timeout, run, all_are_cuda=True)


@contextmanager
def _capture(name: str, expect: Expect, timeout: float, run: bool, all_are_cuda: bool) -> Iterator[Capture]:
    check_expect(expect)
    if not isinstance(run, bool):
        raise ValueError(f"run is True or False, not {run!r}.")
    target = targets.find(name)
    host = Host(target, run, all_are_cuda)
    found = (Capture if run else Look)(target, expect, check_seconds("timeout", timeout), host)
    compilers.warm()
    with (
        host_patches(),  # An autotuner's `reset_to_zero` would otherwise refuse NumPy arrays.
        host.entered(),
        interception.intercepted(found),
        precompiled.intercepted(found),
        nullcontext() if host.has_gpu else output_code.without_gpu(found),
        nullcontext() if run else inductor.not_timing(),
        plain_launch.intercepted(found.launch_compiled),
    ):
        try:
            yield found
        except Exception as error:
            if not run:
                error.add_note(_NO_VALUES)  # A script that checks its results stops here.
            raise
