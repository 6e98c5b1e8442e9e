"""A backend that supports nothing, for when `import explorer` would find somebody else's module."""

from importlib.util import find_spec
from typing import Any

from triton.backends.compiler import BaseBackend
from triton.backends.driver import DriverBase


class NoCompiler(BaseBackend):
    @staticmethod
    def supports_target(target: Any) -> bool:
        return False


class NoDriver(DriverBase):
    """Where no other driver is active, a launch gets the reason."""

    def __init__(self) -> None:
        spec = find_spec("explorer")
        raise RuntimeError(
            "The CPU backend of triton-ir-explorer cannot load, because `import explorer` finds "
            f"{spec and (spec.origin or spec.submodule_search_locations)}. Rename that to launch on the CPU."
        )

    @classmethod
    def is_active(cls) -> bool:
        from triton.backends import backends

        return not any(each.driver.is_active() for each in backends.values() if each.driver is not cls)


# Triton takes only concrete classes, and their other methods are never called.
NoCompiler.__abstractmethods__ = NoDriver.__abstractmethods__ = frozenset()
