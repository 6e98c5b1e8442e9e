"""The one error of loading and running a kernel."""

from typing import Any

from explorer.pipeline.places import Place, with_cell_lines


class KernelError(RuntimeError):
    """A kernel did not compile or load, or a program stopped: a failed assertion, a bad access or a race.

    `place` is its Python line, if that is known. For a captured launch, `exploration` is that launch, and
    its arrays are as they were before it.
    """

    def __init__(self, message: str, exploration: Any = None, place: Place | None = None) -> None:
        super().__init__(with_cell_lines(message))
        self.exploration, self.place = exploration, place
