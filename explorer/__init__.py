"""See, change and teach what the Triton compiler does."""

from importlib import import_module
from typing import TYPE_CHECKING

# `open` is left out, so that `from explorer import *` does not hide Python's own.
__all__ = [
    "Cancelled",
    "Exploration",
    "ExplorerWidget",
    "Job",
    "KernelError",
    "VariantNotUsed",
    "capture",
    "explore",
    "explore_ir",
    "explore_source",
    "get_num_threads",
    "load",
    "set_num_threads",
    "use",
    "use_cpu",
]

# Every `import triton` runs this file, so each public name is imported at its first use.
_HOMES = {
    "Cancelled": "explorer.running.jobs",
    "Exploration": "explorer.exploration",
    "ExplorerWidget": "explorer.widgets.widget",
    "Job": "explorer.running.jobs",
    "KernelError": "explorer.errors",
    "VariantNotUsed": "explorer.using",
    "capture": "explorer.capturing",
    "explore": "explorer.exploration",
    "explore_ir": "explorer.exploration",
    "explore_source": "explorer.exploration",
    "get_num_threads": "explorer.cpu.runtime",
    "load": "explorer.exploration",
    "open": "explorer.opening",
    "set_num_threads": "explorer.cpu.runtime",
    "use": "explorer.using",
    "use_cpu": "explorer.cpu.driver",
}

if TYPE_CHECKING:
    from explorer.capturing import capture
    from explorer.cpu.driver import use_cpu
    from explorer.cpu.runtime import get_num_threads, set_num_threads
    from explorer.errors import KernelError
    from explorer.exploration import Exploration, explore, explore_ir, explore_source, load
    from explorer.opening import open as open
    from explorer.running.jobs import Cancelled, Job
    from explorer.using import VariantNotUsed, use
    from explorer.widgets.widget import ExplorerWidget
else:  # Hidden from type checkers, which would take any misspelt name for valid.

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'explorer' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext explorer` calls."""
    from explorer.magics import register
    from explorer.running.worker import compilers

    compilers.warm()
    register(shell)
