"""The errors that users meet, besides Python's own."""

from collections.abc import Mapping
from typing import Any, TypeVar

from explorer.pipeline.places import Place, with_cell_lines

Value = TypeVar("Value")


class KernelError(RuntimeError):
    """A kernel did not compile or load, or a program stopped: a failed assertion, a bad access or a race.

    `place` is its Python line, if that is known. For a captured launch, `exploration` is that launch, and
    its arrays are as they were before it.
    """

    def __init__(self, message: str, exploration: Any = None, place: Place | None = None) -> None:
        super().__init__(with_cell_lines(message))
        self.exploration, self.place = exploration, place


class NotAvailable(KeyError):
    """A failed look-up that says why, in a sentence. KeyError itself would show that sentence's repr."""

    def __str__(self) -> str:
        return str(self.args[0])


class Lookup(dict[str, Value]):
    """A dict that explains a missing key: by `reason` if there is one, or else by the keys that it has."""

    def __init__(self, items: Mapping[str, Value], reason: object = None) -> None:
        super().__init__(items)
        self.reason = reason

    def __missing__(self, key: object) -> Value:
        if self.reason:
            raise NotAvailable(f"There is no {key!r}, because {self.reason}")
        raise NotAvailable(f"There is no {key!r}. There is: {', '.join(self) or 'nothing'}.")
