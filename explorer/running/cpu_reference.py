"""Our CPU backend as the reference for a GPU's run: a compiler that shares only Triton's first passes."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable

from explorer.running.launching import outputs_of
from explorer.running.references import Answer, Reference
from explorer.running.specialisation import Specialisation

CPU_BACKEND = "the CPU backend"


def is_installed() -> bool:
    return all(map(importlib.util.find_spec, ("torch_mlir", "llvmlite")))


class OnCpu(Reference):
    """`specialise` gives the same launch on the CPU, or None. Where that cannot run, `otherwise` answers."""

    def __init__(self, specialise: Callable[[], Specialisation | None], otherwise: Reference) -> None:
        super().__init__()
        self._specialise, self._otherwise = specialise, otherwise

    def answer(self, timeout: float) -> Answer:
        own = super().answer(timeout)
        return own if own.arrays else self._otherwise.answer(timeout)

    def _compute(self, timeout: float) -> Answer:
        on_cpu = self._specialise()
        if not on_cpu or not on_cpu.inputs or (launched := on_cpu.launch(timeout)).error:
            return Answer()
        arrays = outputs_of(on_cpu.inputs, launched.written)
        return Answer(arrays, CPU_BACKEND, seconds=launched.samples[0], interpreted=True)
