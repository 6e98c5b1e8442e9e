"""Collects the launches of a block of code as explorations, and runs them where they can do no harm."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from explorer import targets
from explorer.cpu import plain_launch
from explorer.exploration import Exploration
from explorer.frontend import generate, intercept, kernels, memory
from explorer.frontend.arguments import Inputs
from explorer.frontend.launch import Launch, Request
from explorer.frontend.values import behind_addresses, buffers_in, stand_ins
from explorer.running import launching
from explorer.running.subject import TIMEOUT
from explorer.running.worker import compilers
from explorer.targets.base import Target
from explorer.variant import Variant

_TUNING_BUDGET = 0.05
_LOOKS_LIKE_A_BENCHMARK = 20


class KernelError(RuntimeError):
    """A captured launch did not compile, or stopped with an error. Its arrays are as they were before it."""

    def __init__(self, message: str, exploration: Exploration) -> None:
        super().__init__(message)
        self.exploration = exploration


class Capture:
    """The distinct launches so far. Two are the same if Triton would compile one kernel for both."""

    def __init__(self, target: Target, timeout: float) -> None:
        self._target, self._timeout, self._cpu = target, timeout, targets.find("cpu")
        self._shown: dict[object, Exploration] = {}
        self._compiled: dict[object, tuple[Variant, object]] = {}
        self._counts: Counter[object] = Counter()

    @property
    def explorations(self) -> list[Exploration]:
        return list(self._shown.values())

    @property
    def notes(self) -> list[str]:
        if max(self._counts.values(), default=0) < _LOOKS_LIKE_A_BENCHMARK:
            return []
        return [
            "Each launch here copies its arrays to a worker and back, so time kernels with bench() instead."
        ]

    def notice(self, request: Request, decorated: Request) -> None:
        key, _ = _identity(request, self._target)
        if key not in self._shown:
            self._shown[key] = Exploration(Variant.of_request(decorated, self._target, strict=False))

    def launch(self, request: Request, decorated: Request) -> None:
        key, variant = self._for_cpu(request)
        self._counts[key] += 1
        if key not in self._shown:
            self._show(key, decorated, variant)
        if error := variant.compile().error or variant.subject.why_not_runnable:
            raise KernelError(f"{variant.subject.program.name}: {error}", self._shown[key])
        inputs, buffers, launched = self._run(request, variant, budget=0.0)
        print(launched.printed, end="")
        problem = launched.error or _read_only(inputs, buffers, launched)
        if problem:
            failed = Variant.of_request(decorated, self._cpu, strict=False)
            self._show(key, decorated, failed)  # The launch that failed is the one worth exploring.
            place = failed.locate_stray(self._timeout) if launched.strayed else ""
            raise KernelError(f"{variant.subject.program.name}: {problem}\n{place}".strip(), self._shown[key])
        for number, data in launched.written.items():
            memory.write_back(inputs.regions[number], data)

    def time(self, request: Request) -> float:
        _, variant = self._for_cpu(request, keep=False)
        if variant.compile().error or variant.subject.why_not_runnable:
            return math.inf
        launched = self._run(request, variant, _TUNING_BUDGET)[2]
        if launched.error:
            self.launch(request, request)
        return statistics.median(launched.samples or [math.inf])

    def _show(self, key: object, decorated: Request, on_cpu: Variant) -> None:
        reusable = self._target == self._cpu and on_cpu.origin.launch.kernel is decorated.kernel  # type: ignore[attr-defined]
        self._shown[key] = Exploration(
            on_cpu if reusable else Variant.of_request(decorated, self._target, strict=False)
        )

    def _for_cpu(self, request: Request, keep: bool = True) -> tuple[object, Variant]:
        key, mentioned = _identity(request, self._cpu)
        if key in self._compiled:
            return key, self._compiled[key][0]
        variant = Variant.of_request(request, self._cpu, strict=False)
        names = request.keywords - {*request.kernel.arg_names, *generate.option_names(self._target.backend())}
        variant.origin.check_names(self._cpu, sorted(names))
        if keep:
            self._compiled[key] = variant, mentioned
        return key, variant

    def _run(
        self, request: Request, variant: Variant, budget: float
    ) -> tuple[Inputs, list[memory.Buffer], launching.Launched]:
        program = variant.subject.program
        indirect = behind_addresses(request.values) if program.casts_addresses else []
        inputs = Launch.of(request, indirect).bind({}).inputs(program)
        launched = launching.launch(self._cpu, program, variant.compile(), inputs, self._timeout, budget)
        return inputs, [*buffers_in(request.values), *indirect], launched


def _identity(request: Request, target: Target) -> tuple[object, object]:
    """A key for the code that a launch needs, and the objects whose ids are in it, to be kept alive."""
    function, values = request.kernel, stand_ins(request.values)
    passed = {name: value for name, value in values.items() if name in function.arg_names}
    signature = request.signature or generate.signature_of(function, target.backend(), passed)
    functions = kernels.called_by(function, signature.constants.values())
    mentioned = [*functions, *(value for caller in functions for value in kernels.scope_of(caller).values())]
    known = generate.option_names(target.backend())
    options = sorted((name, repr(values[name])) for name in request.keywords if name in known)
    return (repr(signature), repr(options), *map(id, mentioned)), mentioned


def _read_only(inputs: Inputs, buffers: Sequence[memory.Buffer], launched: launching.Launched) -> str | None:
    """Memory may be written back only through an array that allows it."""
    writeable = {buffer.array.name for buffer in buffers if buffer.writeable}
    for number, data in launched.written.items():
        changed = data != inputs.regions[number].data
        arrays = [array for array in inputs.arrays if array.region == number]
        for array in (array for array in arrays if array.name in writeable):
            changed[slice(*array.span)] = False
        for array in arrays:
            if changed[slice(*array.span)].any():
                return f"The kernel wrote to {array.name}, which is read-only."
    return None


@contextmanager
def capture(target: str = "cpu", timeout: float = TIMEOUT) -> Iterator[Capture]:
    """Within the block, each distinct launch becomes an exploration on `target`.

    A launch whose tensors are on a GPU runs there. Any other runs on the CPU, in the worker, and its results
    are copied back if it succeeds; if not, it raises KernelError.
    """
    found = Capture(targets.find(target), timeout)

    def launch_compiled(source: Any, options: Mapping[str, Any], grid: Any, arguments: Sequence[Any]) -> None:
        request = Request.compiled(source, options, grid, arguments)
        found.launch(request, request)

    compilers.warm()
    with intercept.intercepted(found), plain_launch.intercepted(launch_compiled):
        yield found
