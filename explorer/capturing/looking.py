"""Collects launches and runs none of them."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any

from explorer.capturing.collector import NOT_TUNED, Capture, identity
from explorer.capturing.compiled import LazyKernel
from explorer.frontend.values import allowing_no_memory, stand_ins, without_memory
from explorer.investigations import fit
from explorer.triton_adapter import inductor, kernels
from explorer.triton_adapter.autotuning import is_autotuner
from explorer.triton_adapter.backends import parse_options
from explorer.triton_adapter.calls import KernelCall
from explorer.variants.origins import option_names
from explorer.variants.variant import Variant

_NOT_RUN = "No kernel was run, so their outputs were not computed: each array holds what it held before."
_NO_MEMORY = (
    "Some tensors have no memory: they are meta, fake or mock tensors, or large ones made for the GPU. "
    "Their launches can be looked at but not run."
)


class Look(Capture):
    """A capture with `run=False`."""

    runs = False

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._notes[_NOT_RUN] = _NOT_RUN
        self._warmed: set[object] = set()  # The keys of those that no launch has used yet.

    def launch(self, call: KernelCall, decorated: KernelCall) -> None:
        if inductor.is_trying():
            return
        key = self._key(call)
        if key in self._shown and key not in self._warmed:
            return
        self._warmed.discard(key)
        self._add(key, decorated)
        code = _code_of(self._shown[key].variant)
        for same in [each for each in self._warmed if _code_of(self._shown[each].variant) == code]:
            self._warmed.remove(same)
            del self._shown[same]  # The launch has the true grid and arrays.

    def warm_up(self, call: KernelCall, decorated: KernelCall) -> None:
        if (key := self._key(call)) not in self._shown:
            self._add(key, decorated)
            self._warmed.add(key)

    def compiled(self, call: KernelCall, compile_for: Callable[[Mapping[str, Any]], Any]) -> Any:
        values, surroundings = stand_ins(allowing_no_memory(call.values)), self._host.surroundings()

        def make() -> Any:
            with surroundings():
                return compile_for(values)

        return LazyKernel(make)

    def time(self, call: KernelCall) -> float:
        """Nothing is timed: a config takes no time if the card can launch it, and for ever if not."""
        with redirect_stdout(io.StringIO()):
            variant = self._variant(_allowed(call), self._target)
        if variant.specialisation.failure or variant.compile_through(fit.allocates).error:
            return math.inf
        return math.inf if fit.shortfalls(variant) else 0.0

    def _key(self, call: KernelCall) -> object:
        key, mentioned = identity(_allowed(call), self._target)
        if key not in self._shown:
            self._mentioned.append(mentioned)
        return key

    def _add(self, key: object, decorated: KernelCall) -> None:
        call = _allowed(decorated)
        layers, function = kernels.unwrap(call.kernel)
        self._show(key, call)
        variant = self._shown[key].variant
        if not call.signature:
            self._check_keywords(variant, call.keywords - set(function.arg_names))
        if failure := variant.specialisation.failure:
            self._notes[key] = f"{function.__name__} does not compile for {self._target.name}: {failure}"
        if any(is_autotuner(layer) and len(layer.configs) > 1 for layer in layers):
            self._notes[NOT_TUNED] = NOT_TUNED
        if without_memory(call.values):
            self._notes[_NO_MEMORY] = _NO_MEMORY

    def _check_keywords(self, variant: Variant, keywords: frozenset[str]) -> None:
        """As in a running capture, an option must be the target's or one that the CPU takes."""
        variant.origin.check_names(self._target, sorted(keywords - set(option_names(self._cpu))))


def _allowed(call: KernelCall) -> KernelCall:
    return replace(call, values=allowing_no_memory(call.values))


def _code_of(variant: Variant) -> object:
    return variant.program.text, parse_options(variant.target.backend(), variant.program.options)
