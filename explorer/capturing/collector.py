"""Turns each distinct launch into an exploration, and runs those on host memory in the worker."""

from __future__ import annotations

import io
import math
import statistics
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from typing import Any

from explorer import targets
from explorer.capturing.compiled import BesideCard, LazyKernel
from explorer.capturing.host import Host
from explorer.cpu.options import CpuOptions
from explorer.errors import KernelError
from explorer.exploration import Exploration
from explorer.frontend import memory
from explorer.frontend.arguments import Inputs
from explorer.frontend.launch import Launch
from explorer.frontend.program import Program
from explorer.frontend.values import behind_addresses, buffers_in, stand_ins
from explorer.pipeline import Trace
from explorer.pipeline.places import with_cell_lines
from explorer.running import launching
from explorer.running.examining import Doubt, Examination, Launched, examine
from explorer.running.launching import LaunchResult
from explorer.running.references import Expect, fits
from explorer.running.rounding import roundings
from explorer.targets.base import Target
from explorer.triton_adapter import card_driver, inductor, kernels
from explorer.triton_adapter.calls import KernelCall
from explorer.triton_adapter.frontend import signature_of
from explorer.variants.origins import option_names
from explorer.variants.variant import Variant

_TUNING_BUDGET = 0.05
_LOOKS_LIKE_A_BENCHMARK = 20
_TIMING_NOTE = "Each launch here copies its arrays to a worker and back. For timings, use bench()."
_UNUSED_EXPECT_NOTE = (
    "`expect` fits no launch here, so Run compares with Triton's interpreter instead. "
    "Its names must be parameters of the kernel, and its arrays must have their shapes."
)
NOT_TUNED = "Configs were not timed. Each kernel has its first that fits, and a GPU may choose another."
_OFFER = "To look at it without running anything, use capture({target!r}, run=False), or --no-run."


@dataclass(frozen=True)
class _Code:
    program: Program
    trace: Trace
    why_not_runnable: str | None


class Capture:
    """The distinct launches so far. Two are the same if Triton would compile one kernel for both."""

    runs = True

    def __init__(self, target: Target, expect: Expect, timeout: float, host: Host) -> None:
        self._target, self._cpu, self._host = target, targets.find("cpu"), host
        self._expect, self._expect_was_used, self._timeout = expect, False, timeout
        self._shown: dict[object, Exploration] = {}
        self._compiled: dict[object, _Code] = {}
        self._mentioned: list[object] = []
        self._notes: dict[object, str] = {}  # By subject, so that a repeated launch adds none.
        self._counts: Counter[object] = Counter()
        self._turn = threading.RLock()  # From copying the arrays to writing them back.

    @property
    def explorations(self) -> list[Exploration]:
        return list(self._shown.values())

    @property
    def notes(self) -> list[str]:
        unused = self._shown and self._expect is not None and not self._expect_was_used
        notes = [*self._host.notes(bool(self._shown)), *self._notes.values()]
        return list(dict.fromkeys([*notes, *[_UNUSED_EXPECT_NOTE] * bool(unused)]))

    def notice(self, call: KernelCall, decorated: KernelCall) -> None:
        if inductor.is_trying():
            return
        try:
            key, mentioned = identity(call, self._target)
            if key not in self._shown:
                self._mentioned.append(mentioned)
                self._show(key, decorated)
        except ValueError as error:  # The GPU may well run what cannot be explored.
            note = f"A launch of {call.kernel.__name__} is not shown. {error}"
            self._notes[note] = note

    def launch(self, call: KernelCall, decorated: KernelCall) -> None:
        key, code = self._for_cpu(call)
        if inductor.is_trying():
            self.time(call)  # It is one of Inductor's trials, on copies of the arrays.
            return
        self._counts[key] += 1
        if self._counts[key] == _LOOKS_LIKE_A_BENCHMARK:
            self._notes[_TIMING_NOTE] = _TIMING_NOTE
        if key not in self._shown:
            self._show(key, decorated)
        if code.trace.error or code.why_not_runnable:
            raise self._refusal(code, self._shown[key])
        with self._turn:
            with _interruptible(code):
                inputs, buffers, launched = self._run(call, code, budget=0.0)
                print(launched.printed, end="")
                found = self._examine(code, inputs, launched)
            if problem := found.error or _read_only(inputs, buffers, launched):
                raise self._failure(key, decorated, problem)
            for number, data in launched.written.items():
                itemsize = min(array.itemsize for array in inputs.arrays if array.region == number)
                memory.write_back(inputs.regions[number], data, itemsize)
        name = code.program.name
        for number, (text, place) in enumerate(found.warnings):
            self._notes.setdefault((name, place, number), with_cell_lines(f"⚠ {name}: {text}"))
        if found.unchecked:
            self._notes.setdefault(name, f"{name}: {found.unchecked}")

    def warm_up(self, call: KernelCall, decorated: KernelCall) -> None:
        """Only a launch counts, where launches run."""

    def written_for(self, target: str, is_tuned: bool) -> None:
        if is_tuned:
            self._notes[NOT_TUNED] = NOT_TUNED
        if target != self._target.name:
            note = f"Inductor wrote these kernels for {target}, and they are shown for {self._target.name}."
            self._notes[note] = note

    def compiled(self, call: KernelCall, compile_for: Callable[[Mapping[str, Any]], Any]) -> Any:
        if card := self._host.card_heard_of:
            return BesideCard(
                lambda: compile_for(call.values), lambda own: card_driver.compile_for(card, own, call.values)
            )
        return LazyKernel(lambda: compile_for(call.values))

    def warmed(self, kernel: Any, keywords: Mapping[str, Any]) -> Any:
        if card := self._host.card_heard_of:
            return BesideCard(lambda: kernel, lambda own: card_driver.compile_for(card, own, keywords))
        return kernel

    def launch_compiled(
        self, source: Any, options: Mapping[str, Any], grid: Any, arguments: Sequence[Any]
    ) -> None:
        """A launch of a kernel that was compiled ahead for the CPU, as Inductor's are."""
        usual = vars(CpuOptions())
        settled = {
            name: tuple(value) if isinstance(value, list) else value for name, value in options.items()
        }
        chosen = {name: value for name, value in settled.items() if value != usual[name]}
        call = KernelCall.compiled(source, chosen, grid, arguments)
        self.launch(call, call)

    def time(self, call: KernelCall) -> float:
        key, code = self._for_cpu(call)
        if code.trace.error or code.why_not_runnable:
            return math.inf
        with _interruptible(code):
            inputs, _, launched = self._run(call, code, _TUNING_BUDGET)
        if launched.error and (error := self._examine(code, inputs, launched).error):
            raise self._failure(key, call, error)
        return statistics.median(launched.samples)

    def _examine(self, code: _Code, inputs: Inputs, launched: LaunchResult) -> Examination:
        program, trace = code.program, code.trace
        job = (self._cpu, program, trace.stages["ttir"], trace, inputs)
        return examine(Launched(program, trace, inputs, launched, lambda: roundings(*job)))

    def _refusal(self, code: _Code, shown: Exploration) -> KernelError:
        """Of a kernel that the CPU cannot compile or run."""
        program, reason = code.program, str(code.trace.error or code.why_not_runnable)
        if program.language == "gluon":
            reason = "It is a Gluon kernel, which only a GPU can run."
        needs_gpu = program.language == "gluon" or "tt.elementwise_inline_asm" in program.text
        if needs_gpu or (self._target.name != "cpu" and not shown.variant.specialisation.failure):
            reason += f"\n{self._offer}"
        return KernelError(f"{program.name}: {reason}", shown)

    @property
    def _offer(self) -> str:
        return _OFFER.format(target="cuda:90" if self._target.name == "cpu" else self._target.name)

    def _failure(self, key: object, call: KernelCall, problem: Doubt) -> KernelError:
        self._show(key, call)  # The launch that failed is the one worth exploring.
        shown = self._shown[key]
        return KernelError(f"{shown.name}: {problem.text}", shown, problem.place)

    def _show(self, key: object, call: KernelCall) -> None:
        expect = (
            self._expect
            if fits(self._expect, call.values, (buffer.array for buffer in buffers_in(call.values)))
            else None
        )
        self._expect_was_used |= expect is not None
        with redirect_stdout(io.StringIO()):  # The launch itself prints what `static_print` says.
            self._shown[key] = Exploration(self._variant(call, self._target, expect))

    def _variant(self, call: KernelCall, target: Target, expect: Expect = None) -> Variant:
        call = replace(call, surroundings=self._host.surroundings())
        return Variant.of_call(call, target, expect, strict=False)

    def _for_cpu(self, call: KernelCall) -> tuple[object, _Code]:
        try:
            key, mentioned = identity(call, self._cpu)
        except memory.NoMemory as error:
            raise ValueError(f"{error} {self._offer}") from None
        if key not in self._compiled:
            variant = self._variant(call, self._cpu)
            elsewhere = {*call.kernel.arg_names, *option_names(self._target)}
            if not call.signature:  # Its options were settled when it was compiled.
                variant.origin.check_names(self._cpu, sorted(call.keywords - elsewhere))
            self._compiled[key] = _Code(
                variant.specialisation.program, variant.compile(), variant.specialisation.why_not_runnable
            )
            self._mentioned.append(mentioned)
        return key, self._compiled[key]

    def _run(
        self, call: KernelCall, code: _Code, budget: float
    ) -> tuple[Inputs, list[memory.Buffer], launching.LaunchResult]:
        program = code.program
        indirect = behind_addresses(call.values) if program.casts_addresses else []
        inputs = Launch.of(call, indirect).bind({}).inputs(program)
        assert inputs
        launched = launching.launch(self._cpu, program, code.trace, inputs, self._timeout, budget)
        return inputs, [*buffers_in(call.values), *indirect], launched


@contextmanager
def _interruptible(code: _Code) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"{code.program.name} was stopped. Its arrays are as they were.") from None


def identity(call: KernelCall, target: Target) -> tuple[object, object]:
    """A key for the code that a launch needs, and the objects whose ids are in it, to be kept alive."""
    function, values = call.kernel, stand_ins(call.values)
    passed = {name: value for name, value in values.items() if name in function.arg_names}
    signature = call.signature or signature_of(function, target.backend(), passed)
    functions = kernels.called_by(function, signature.constants.values())
    mentioned = [*functions, *(value for caller in functions for value in kernels.scope_of(caller).values())]
    options = sorted((name, repr(values[name])) for name in call.keywords - set(function.arg_names))
    return (repr(signature), repr(options), *map(id, mentioned)), mentioned


def _read_only(
    inputs: Inputs, buffers: Sequence[memory.Buffer], launched: launching.LaunchResult
) -> Doubt | None:
    """Memory may be written back only through an array that allows it."""
    by_name = {buffer.array.name: buffer for buffer in buffers}
    for number, data in launched.written.items():
        arrays = [array for array in inputs.arrays if array.region == number]
        if frozen := [array for array in arrays if not by_name[array.name].writeable]:
            changed = data != inputs.regions[number].data
            for array in (array for array in arrays if array not in frozen):
                changed[slice(*array.span)] = False
            for array in frozen:
                if changed[slice(*array.span)].any():
                    return Doubt(f"The kernel wrote to {array.name}, which is read-only.")
    return None
