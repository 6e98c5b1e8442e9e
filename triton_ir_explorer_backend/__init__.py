"""What Triton's entry point `cpu` names. Every `import triton` runs this, so it must not raise.

It stands outside `explorer`, a name that a user's own module may have taken.
"""

from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType


def module_for(part: str) -> ModuleType:
    """The module that Triton is to take its "compiler" or its "driver" from."""
    # Of two entry points with one name, the later wins. Naming the other's modules makes it always theirs.
    for entry in entry_points(group="triton.backends", name="cpu"):
        if entry.value not in (__name__, "explorer.cpu"):
            return import_module(f"{entry.value}.{part}")
    return import_module(f"explorer.cpu.{part}" if _explorer_is_ours() else f"{__name__}.shadowed")


def _explorer_is_ours() -> bool:
    """Found without importing it, which would run a user's module."""
    try:
        spec = find_spec("explorer")
    except ValueError:  # Something with no spec is in `sys.modules` under that name.
        return False
    return bool(spec and spec.origin and (Path(spec.origin).parent / "triton_adapter").is_dir())
