"""See, change and teach what the Triton compiler does."""

# Every `import triton` runs this file, so each public name is imported at its first use.
_HOMES = {
    "Cancelled": "explorer.running.jobs",
    "Exploration": "explorer.exploration",
    "ExplorerWidget": "explorer.widgets.widget",
    "Job": "explorer.running.jobs",
    "KernelError": "explorer.errors",
    "capture": "explorer.capturing",
    "explore": "explorer.exploration",
    "explore_ir": "explorer.exploration",
    "explore_source": "explorer.exploration",
    "get_num_threads": "explorer.cpu.runtime",
    "load": "explorer.exploration",
    "set_num_threads": "explorer.cpu.runtime",
    "use_cpu": "explorer.cpu.driver",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module 'explorer' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext explorer` calls."""
    from explorer.running.worker import compilers
    from explorer.widgets.magics import register

    compilers.warm()
    register(shell)
