"""Collects the launches of a block of code as explorations, and runs them where they can do no harm."""

from __future__ import annotations

import io
import math
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass

from explorer import precompiled, targets
from explorer.cpu import triton_patches
from explorer.errors import KernelError
from explorer.exploration import Expect, Exploration
from explorer.frontend import generate, intercept, kernels, memory
from explorer.frontend.arguments import Inputs
from explorer.frontend.launch import Launch, Request
from explorer.frontend.program import Program
from explorer.frontend.values import behind_addresses, buffers_in, stand_ins
from explorer.origins import option_names
from explorer.pipeline import Trace
from explorer.running import launching
from explorer.running.references import fits
from explorer.running.subject import TIMEOUT, checked_seconds
from explorer.running.worker import compilers
from explorer.targets.base import Target
from explorer.variant import Variant

_TUNING_BUDGET = 0.05
_LOOKS_LIKE_A_BENCHMARK = 20
_TIMING_NOTE = "Each launch here copies its arrays to a worker and back. For timings, use bench()."
_UNUSED_EXPECT_NOTE = (
    "`expect` fits no launch here, so Run compares with Triton's interpreter instead. "
    "Its names must be parameters of the kernel, and its arrays must have their shapes."
)


@dataclass(frozen=True)
class _Code:
    program: Program
    trace: Trace
    why_not_runnable: str | None


class Capture:
    """The distinct launches so far. Two are the same if Triton would compile one kernel for both."""

    def __init__(self, target: Target, expect: Expect, timeout: float) -> None:
        self._target, self._cpu = target, targets.find("cpu")
        self._expect, self._expect_was_used, self._timeout = expect, False, timeout
        self._shown: dict[object, Exploration] = {}
        self._compiled: dict[object, _Code] = {}
        self._mentioned: list[object] = []
        self._notes: dict[str, None] = {}
        self._counts: Counter[object] = Counter()

    @property
    def explorations(self) -> list[Exploration]:
        return list(self._shown.values())

    @property
    def notes(self) -> list[str]:
        unused = self._shown and self._expect is not None and not self._expect_was_used
        return [*self._notes, _UNUSED_EXPECT_NOTE] if unused else list(self._notes)

    def notice(self, request: Request, decorated: Request) -> None:
        try:
            key, mentioned = _identity(request, self._target)
            if key not in self._shown:
                self._mentioned.append(mentioned)
                self._show(key, decorated)
        except ValueError as error:  # The GPU may well run what cannot be explored.
            self._notes[f"A launch of {request.kernel.__name__} is not shown. {error}"] = None

    def launch(self, request: Request, decorated: Request) -> None:
        key, code = self._for_cpu(request)
        self._counts[key] += 1
        if self._counts[key] == _LOOKS_LIKE_A_BENCHMARK:
            self._notes[_TIMING_NOTE] = None
        if key not in self._shown:
            self._show(key, decorated)
        if error := code.trace.error or code.why_not_runnable:
            raise KernelError(f"{code.program.name}: {error}", self._shown[key])
        inputs, buffers, launched = self._run(request, code, budget=0.0)
        print(launched.printed, end="")
        if problem := launched.error or _read_only(inputs, buffers, launched):
            raise self._failure(key, request, decorated, problem, launched.strayed)
        for number, data in launched.written.items():
            memory.write_back(inputs.regions[number], data)

    def time(self, request: Request) -> float:
        key, code = self._for_cpu(request)
        if code.trace.error or code.why_not_runnable:
            return math.inf
        launched = self._run(request, code, _TUNING_BUDGET)[2]
        if launched.error:
            raise self._failure(key, request, request, launched.error, launched.strayed)
        return statistics.median(launched.samples)

    def _failure(
        self, key: object, request: Request, decorated: Request, problem: str, strayed: bool
    ) -> KernelError:
        self._show(key, decorated)  # The launch that failed is the one worth exploring.
        shown = self._shown[key]
        place = (
            Variant.of_request(request, self._cpu, strict=False).locate_stray(self._timeout)
            if strayed
            else ""
        )
        return KernelError(f"{shown.name}: {problem}\n{place}".strip(), shown)

    def _show(self, key: object, request: Request) -> None:
        expect = self._expect if fits(self._expect, request) else None
        self._expect_was_used |= expect is not None
        with redirect_stdout(io.StringIO()):  # The launch itself prints what `static_print` says.
            self._shown[key] = Exploration(Variant.of_request(request, self._target, expect, strict=False))

    def _for_cpu(self, request: Request) -> tuple[object, _Code]:
        key, mentioned = _identity(request, self._cpu)
        if key not in self._compiled:
            variant = Variant.of_request(request, self._cpu, strict=False)
            elsewhere = {*request.kernel.arg_names, *option_names(self._target)}
            variant.origin.check_names(self._cpu, sorted(request.keywords - elsewhere))
            self._compiled[key] = _Code(
                variant.subject.program, variant.compile(), variant.subject.why_not_runnable
            )
            self._mentioned.append(mentioned)
        return key, self._compiled[key]

    def _run(
        self, request: Request, code: _Code, budget: float
    ) -> tuple[Inputs, list[memory.Buffer], launching.Launched]:
        program = code.program
        indirect = behind_addresses(request.values) if program.casts_addresses else []
        inputs = Launch.of(request, indirect).bind({}).inputs(program)
        try:
            launched = launching.launch(self._cpu, program, code.trace, inputs, self._timeout, budget)
        except KeyboardInterrupt:
            raise KeyboardInterrupt(f"{program.name} was stopped. Its arrays are as they were.") from None
        return inputs, [*buffers_in(request.values), *indirect], launched


def _identity(request: Request, target: Target) -> tuple[object, object]:
    """A key for the code that a launch needs, and the objects whose ids are in it, to be kept alive."""
    function, values = request.kernel, stand_ins(request.values)
    passed = {name: value for name, value in values.items() if name in function.arg_names}
    signature = request.signature or generate.signature_of(function, target.backend(), passed)
    functions = kernels.called_by(function, signature.constants.values())
    mentioned = [*functions, *(value for caller in functions for value in kernels.scope_of(caller).values())]
    options = sorted((name, repr(values[name])) for name in request.keywords - set(function.arg_names))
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
def capture(target: str = "cpu", expect: Expect = None, timeout: float = TIMEOUT) -> Iterator[Capture]:
    """Within the block, each distinct launch becomes an exploration on `target`.

    A launch whose tensors are on a GPU runs there. Any other runs on the CPU, in the worker, and its results
    are copied back if it succeeds; if not, it raises KernelError. `expect` serves the launches that it fits.
    """
    if not (expect is None or callable(expect) or isinstance(expect, Mapping)):
        raise ValueError(
            f'`expect` must be a dict such as {{"out": ...}} or a function, not {type(expect).__name__}.'
        )
    found = Capture(targets.find(target), expect, checked_seconds("timeout", timeout))
    compilers.warm()
    triton_patches.install()  # An autotuner's `reset_to_zero` would otherwise refuse NumPy arrays.
    with intercept.intercepted(found), precompiled.intercepted(found):
        yield found
