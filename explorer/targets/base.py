"""What the explorer asks of a target."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from explorer.frontend.arguments import Argument, Array
from explorer.frontend.program import Program
from explorer.pipeline import Pipeline, Place, Step, Trace


@dataclass(frozen=True)
class Option:
    """A backend option that a user may set."""

    name: str
    default: Any
    choices: tuple[Any, ...] = ()


@dataclass(frozen=True, eq=False)
class PlacedInputs:
    """A launch as the worker hands it to a target.

    Each region is page-aligned host memory, with canaries round the arrays in it. A device that copies
    every region whole, to an address that is a multiple of 256, keeps aliasing, alignment and canaries.
    """

    grid: tuple[int, int, int]
    arguments: tuple[Argument, ...]  # One for each of `program.parameters`.
    regions: tuple[np.ndarray, ...]

    def address(self, array: Array) -> int:
        """The host address that the kernel's pointer has."""
        return self.regions[array.region].ctypes.data + array.offset


# `Target.time` for one piece of code. It crosses from worker to worker.
Timer = Callable[[PlacedInputs, tuple[int, ...], float], list[float]]


@dataclass(frozen=True)
class Samples:
    """How often running code was found at each line of a stage's text, and with which stall reason.

    The line is None for code that is not in that text. The reason is empty if the target gives none.
    """

    stage: str
    counts: Mapping[tuple[int | None, str], int]
    launches: int
    notes: tuple[str, ...] = ()
    awaited: Mapping[int, tuple[int, ...]] = field(default_factory=dict)  # The loads that a line waits for.


class LaunchError(Exception):
    """The kernel could not be launched, or stopped with an error. `place` is its Python line, if known."""

    def __init__(self, message: str | None, place: Place | None = None) -> None:
        super().__init__(message)
        self.place = place


class Target(ABC):
    """A machine to compile for. Instances are small and picklable: they cross to the worker."""

    name: str
    shares_host_memory = False  # Whether its code can follow a host address that it finds in a table.
    step_kind: ClassVar[str] = "passes"
    llvm: Literal["llvmlite", "triton"] = "triton"  # Whose LLVM runs its `llvm-O3` step.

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

    @property
    def architecture(self) -> str:
        """What its code is made for. Two machines with the same one can share a variant."""
        return self.name

    def launch_facts(self, program: Program, trace: Trace) -> dict[str, Any]:
        """What Triton's launcher must find in a kernel's metadata, to launch the trace's code."""
        raise LaunchError(f"plain launches on {self.name} cannot use a variant.")

    def why_not_loadable(self, metadata: Any) -> str | None:
        """Why Triton would refuse to launch a kernel that it has compiled, if it would."""
        return None

    def as_configured(self, program: Program) -> Target:
        """This target, with any setting of the program or of the user's process that the worker needs."""
        return self

    def prepare(self, program: Program, trace: Trace) -> None:  # noqa: B027
        """In the worker: load the code ahead of `launch`, so that loading is not timed."""

    @abstractmethod
    def launch(self, program: Program, trace: Trace, call: PlacedInputs) -> None:
        """In the worker: run the trace's code once, and leave what it wrote in `call.regions`."""

    @abstractmethod
    def time(
        self, program: Program, trace: Trace, call: PlacedInputs, written: tuple[int, ...], budget: float
    ) -> list[float]:
        """In the worker: the seconds of each of as many launches as fit in `budget` seconds, at least one.

        The regions numbered in `written` are put back before each launch, since a kernel may not be
        repeatable on its own output. Warm-up is not counted.
        """

    def timer(self, program: Program, trace: Trace) -> Timer:
        """In the worker: does the work that timing needs and that can be done away from the device."""
        return functools.partial(self.time, program, trace)

    def sample(
        self, program: Program, trace: Trace, call: PlacedInputs, written: tuple[int, ...], budget: float
    ) -> Samples:
        """In the worker: where the time goes, over launches such as `time` makes."""
        raise LaunchError(f"{self.name} has no profiler.")

    def uses_tf32(self, program: Program, trace: Trace) -> bool:
        """Whether some fp32 dot is computed with 10 bits of mantissa, which widens the tolerance."""
        return False

    def sums_in_order(self, trace: Trace) -> bool:
        """Whether a reduction adds its terms one by one to a single total, which widens the tolerance."""
        return False

    def resources(self, program: Program, trace: Trace) -> dict[str, Any]:
        """Figures of the compiled code, such as registers and spills."""
        return {}
