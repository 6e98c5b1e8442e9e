"""Where the right answer comes from: the user's arrays, the user's function, or Triton's interpreter."""

from __future__ import annotations

import inspect
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.frontend import memory
from explorer.frontend.arguments import Array, Inputs
from explorer.frontend.launch import Launch
from explorer.frontend.program import Program
from explorer.frontend.values import Snapshot
from explorer.pipeline import unknown_name
from explorer.running.interpreting import interpret
from explorer.running.launching import outputs_of
from explorer.triton_adapter import shipping

Expect = Mapping[str, Any] | Callable[..., Mapping[str, Any]] | None

INTERPRETER = "Triton's interpreter"


@dataclass(frozen=True, eq=False)
class Answer:
    """What some arrays should hold, and who says so. With no arrays, `reason` says why there are none."""

    arrays: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)
    source: str = "nothing"
    reason: str = "`expect` names no array"
    seconds: float | None = None
    interpreted: bool = False  # It is the kernel's own result, for every array, and not from `expect`.
    doubts: tuple[str, ...] = ()  # Warnings for any run that is compared with it.


class Reference(ABC):
    """Works out its answer once, when first asked."""

    def __init__(self) -> None:
        self._known: Answer | None = None

    def answer(self, timeout: float) -> Answer:
        if self._known is None:
            self._known = self._compute(timeout)
        return self._known

    @abstractmethod
    def _compute(self, timeout: float) -> Answer: ...

    def time(self, budget: float, timeout: float) -> list[float]:
        """The seconds of some runs of the reference. Empty if it is not something that runs."""
        seconds = self.answer(timeout).seconds
        return [] if seconds is None else [seconds]


class Given(Reference):
    def __init__(self, answer: Answer) -> None:
        super().__init__()
        self._given = answer

    def _compute(self, timeout: float) -> Answer:
        return self._given


def answer_of(expected: Any, inputs: Inputs) -> Answer:
    """A private copy of what `expect` gave. Raises ValueError if it does not fit the launch."""
    shapes = {array.name: array.shape for array in inputs.arrays}
    if not isinstance(expected, Mapping):
        example = f'{{"{next(reversed(shapes), "out")}": ...}}'
        raise ValueError(
            f"`expect` must be or return a dict such as {example}, not {type(expected).__name__}."
        )
    arrays = {}
    for name, value in expected.items():
        if name not in shapes:
            raise unknown_name("array in `expect`,", name, shapes)
        array = memory.as_numpy(name, value)
        if array.dtype.name not in memory.DTYPES:
            raise ValueError(f"`expect` gives {name} as {array.dtype}, and it must be real numbers.")
        if array.size != 1 and array.shape != shapes[name]:
            raise ValueError(f"`expect` gives {name} the shape {array.shape}, but it has {shapes[name]}.")
        arrays[name] = np.broadcast_to(array if array.size != 1 else array.reshape(()), shapes[name])
    library = "PyTorch" if any(map(memory.is_tensor, expected.values())) else "NumPy"
    return Answer(arrays, f"{library} (from expect)" if arrays else "nothing")


def _required(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    named = (one for one in parameters if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL))
    return [one.name for one in named if one.default is one.empty]


def fits(expect: Any, names: Iterable[str], arrays: Iterable[Array]) -> bool:
    """Whether `expect` can be meant for a launch of these parameters and arrays."""
    if callable(expect):
        return set(_required(expect)) <= set(names)
    shapes = {array.name: array.shape for array in arrays}
    return isinstance(expect, Mapping) and all(
        name in shapes and tuple(np.shape(value)) in (shapes[name], ()) for name, value in expect.items()
    )


def check_expect(expect: object) -> None:
    if not (expect is None or callable(expect) or isinstance(expect, Mapping)):
        raise ValueError(
            f'`expect` must be a dict such as {{"out": ...}} or a function, not {type(expect).__name__}.'
        )


class Computed(Reference):
    """The user's function, called in their process on copies of the arguments."""

    def __init__(self, function: Callable[..., Any], snapshot: Snapshot, inputs: Inputs) -> None:
        super().__init__()
        self._function, self._snapshot, self._inputs = function, snapshot, inputs

    def _call(self) -> tuple[Any, float]:
        values = self._snapshot.copied().views(on_their_devices=True)
        accepted = inspect.signature(self._function).parameters
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
            values = {name: value for name, value in values.items() if name in accepted}
        for name in _required(self._function):
            if name not in values:
                raise unknown_name("parameter of `expect`,", name, self._snapshot.values)
        memory.synchronise()
        start = time.perf_counter()
        expected = self._function(**values)
        memory.synchronise()
        return expected, time.perf_counter() - start

    def _compute(self, timeout: float) -> Answer:
        return answer_of(self._call()[0], self._inputs)

    def time(self, budget: float, timeout: float) -> list[float]:
        end, samples = time.perf_counter() + budget, [self._call()[1]]
        while time.perf_counter() < end:
            samples.append(self._call()[1])
        return samples


class Interpreted(Reference):
    """Triton's interpreter, in a worker. After a timeout, it is tried again only if given longer."""

    def __init__(self, bound: Launch, program: Program, inputs: Inputs) -> None:
        super().__init__()
        self._inputs, self._patience, self.packed = inputs, 0.0, b""
        types = {parameter.name: parameter.type for parameter in program.parameters}
        if not inputs.arrays:
            self._known = Answer(reason="The launch has no arrays")
            return
        if program.language == "gluon":
            self._known = _unavailable("it does not take Gluon")
            return
        try:
            self.packed = shipping.pack((bound.function, dict(bound.snapshot.values), types))
        except Exception as error:
            self._known = _unavailable(f"the kernel uses an object that cannot be sent to it ({error})")

    def answer(self, timeout: float) -> Answer:
        if 0 < self._patience < timeout:
            self._known, self._patience = None, 0.0
        return super().answer(timeout)

    def _compute(self, timeout: float) -> Answer:
        launched = interpret(self.packed, self._inputs, timeout)
        if launched.error:
            self._patience = timeout if launched.timed_out else 0.0
            return _unavailable(launched.error)
        return Answer(
            outputs_of(self._inputs, launched.written),
            INTERPRETER,
            seconds=launched.samples[0],
            interpreted=True,
        )


def _unavailable(why: str) -> Answer:
    return Answer(
        reason=f"Triton's interpreter gave no reference: {why.rstrip('.')}. Pass `expect` to check the result"
    )
