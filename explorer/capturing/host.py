"""The machine that a block's host code sees: this one, or one with the target's card."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext

from explorer.capturing import torch_cuda
from explorer.capturing.stand_in import StandIn, callers_of_the_block
from explorer.capturing.torch_mapping import CudaMapping, cuda_on_cpu
from explorer.targets.base import Target
from explorer.targets.gpu import cards
from explorer.triton_adapter.calls import Surroundings
from explorer.triton_adapter.card_driver import present_target
from explorer.triton_adapter.patching import on_import
from explorer.triton_adapter.plugin import CPU, UNCONTESTED_CPU, GPUTarget


class Host:
    def __init__(self, target: Target, runs: bool, all_are_cuda: bool) -> None:
        self._target, self._gpu = target.name, present_gpu()
        card = cards.find(target.name)
        # A GPU that is to run the launches must be described as it is.
        stands_in = card is not None and (self._gpu is None or (not runs and self._gpu != target.name))
        self._mapping = CudaMapping(all_are_cuda or not runs, runs, names_the_card=stands_in and not runs)
        self._stand_in = (
            StandIn(card, runs, self._mapping, callers_of_the_block()) if card and stands_in else None
        )
        if self._stand_in:
            self._mapping.is_probe = self._stand_in.is_better_refused

    @property
    def has_gpu(self) -> bool:
        return self._gpu is not None

    @contextmanager
    def entered(self) -> Iterator[None]:
        with ExitStack() as patches:
            patches.enter_context(cuda_on_cpu(self._mapping))
            if self._stand_in:
                patches.enter_context(self._stand_in.standing_in())
            elif not self.has_gpu:
                patches.enter_context(on_import("torch", torch_cuda.with_one_device))
            yield

    @property
    def card_heard_of(self) -> GPUTarget | None:
        return self._stand_in.triton_target if self._stand_in and self._stand_in.has_told else None

    def surroundings(self) -> Surroundings:
        return self._stand_in.surroundings() if self._stand_in else nullcontext

    def notes(self, has_launches: bool) -> list[str]:
        notes = self._mapping.notes
        if self._stand_in:
            notes += self._stand_in.notes
        elif has_launches and self._target not in ("cpu", self._gpu):
            notes.append(f"Host code saw this machine's {self._gpu or 'CPU'}, not {self._target}.")
        if self._stand_in and self._mapping.denied:
            notes.append('Host code saw that a tensor\'s is_cuda is False. Make it with device="cuda".')
        return notes


def present_gpu() -> str | None:
    """The target of the GPU that Triton launches on here."""
    if (target := present_target()) is None or target.backend in (CPU, UNCONTESTED_CPU):
        return None
    return f"{target.backend}:{target.arch}"
