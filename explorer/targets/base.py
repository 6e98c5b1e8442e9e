"""What the explorer asks of a target."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from explorer.frontend.program import Program
from explorer.pipeline import Pipeline, Step, Trace


@dataclass(frozen=True)
class Option:
    """A backend option that a user may set."""

    name: str
    default: Any
    choices: tuple[Any, ...] = ()


class LaunchError(Exception):
    """The kernel could not be launched, or stopped with an error. The message is for the user."""


class Target(ABC):
    """A machine to compile for. Instances are small and picklable: they cross to the worker."""

    name: str

    @abstractmethod
    def backend(self) -> Any:
        """The Triton backend whose frontend settings and specialisation this target uses."""

    @abstractmethod
    def options(self) -> tuple[Option, ...]:
        """The options worth a control."""

    @abstractmethod
    def pipeline(self, program: Program) -> Pipeline:
        """The steps from `program.text` to the last stage, switched as the options say."""

    @abstractmethod
    def parse_pass(self, pipeline_text: str, after: Step) -> Step:
        """The step for a pass that a user inserts. Raises ValueError if there is no such pass."""

    @abstractmethod
    def why_not_runnable(self, program: Program) -> str | None:
        """None if this machine can run the code."""

    @abstractmethod
    def launch(
        self, program: Program, trace: Trace, grid: tuple[int, int, int], arguments: Sequence[Any]
    ) -> Any:
        """In the worker: run the trace's last text on `arguments`, one for each of `program.parameters`."""

    def resources(self, program: Program, trace: Trace) -> dict[str, Any]:
        """Figures of the compiled code, such as registers and spills."""
        return {}
