"""Stands in for a card: decides which code hears of it, and keeps what host code saw for the notes."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any

from explorer.capturing import torch_cuda
from explorer.capturing.torch_mapping import CudaMapping, mapped, module_of, package_of
from explorer.cpu.compiler import CpuBackend
from explorer.cpu.driver import CpuDriver
from explorer.pipeline.places import with_cell_lines
from explorer.targets.gpu.cards import Card
from explorer.triton_adapter import card_driver, gpu_only
from explorer.triton_adapter.backends import active_driver, gpu_target
from explorer.triton_adapter.calls import Surroundings
from explorer.triton_adapter.patching import on_import
from explorer.triton_adapter.plugin import GPUTarget

# Host code asks the driver through these, as in `tl.target_info.is_cuda()`.
_GO_BETWEENS = ("triton.language.target_info", "triton._internal_testing", "triton.tools.")
_OURS = ("explorer.triton_adapter.patching", "explorer.triton_adapter.card_driver", "explorer.capturing.")


@dataclass
class StandIn:
    card: Card
    runs: bool
    mapping: CudaMapping
    outside: tuple[int, ...] = ()  # The ids of the frames that called the one with the block.
    thread: int | None = None  # If given, no other thread hears of the card.
    obstacle: str | None = None  # Why host code that heard of the card might not finish on the CPU.
    is_active: bool = field(default=False, init=False)
    _told: str | None = field(default=None, init=False)  # Where host code first heard of the card.
    _denied: dict[str, str] = field(default_factory=dict, init=False)  # Where it first did not, by reason.
    _harmless: set[object] = field(default_factory=set, init=False)

    @property
    def triton_target(self) -> GPUTarget:
        return gpu_target(self.card.backend, self.card.arch)

    @property
    def capability(self) -> tuple[int, int]:
        return self.card.capability

    @property
    def limits(self) -> Mapping[str, int]:
        card = self.card
        return {
            "shared memory": card.shared_per_block,
            "tensor memory": card.tensor_memory_columns,
            "threads": card.threads_per_block,
        }

    @property
    def triton_properties(self) -> Mapping[str, Any]:
        card = self.card
        amd = {
            "arch": card.arch,
            "max_threads_per_sm": card.threads_per_multiprocessor,
            "cooperativeLaunch": 1,
        }
        return {
            "max_shared_mem": card.shared_per_block,
            "max_num_regs": min(card.registers_per_multiprocessor, 65536),
            "multiprocessor_count": card.multiprocessors,
            "warpSize": card.warp_size,
            "sm_clock_rate": torch_cuda.NOMINAL_KHZ,
            "mem_clock_rate": torch_cuda.NOMINAL_KHZ,
            "mem_bus_width": torch_cuda.NOMINAL_BUS_BITS,
            **(amd if card.backend == "hip" else {}),
        }

    @property
    def notes(self) -> list[str]:
        card = f"{self.card.name} ({self.card.target})"
        told = [f"Host code asked about the GPU, first at {self._told}, and was answered as by the {card}."]
        denied = [
            f"Host code saw no GPU at {place}. {reason}. It may have chosen other kernels than it would for "
            f"{self.card.target}. With run=False, or --no-run, it sees the card."
            for reason, place in self._denied.items()
        ]
        return list(map(with_cell_lines, told * bool(self._told) + denied))

    @property
    def has_told(self) -> bool:
        return self._told is not None

    @contextmanager
    def standing_in(self) -> Iterator[None]:
        with ExitStack() as patches:
            if card_driver.present_target() is None:
                patches.enter_context(active_driver(CpuDriver(patch_for_good=False), CpuBackend))
            patches.enter_context(card_driver.answering_as(self))
            patches.enter_context(on_import("torch", lambda torch: torch_cuda.answering_as(torch, self)))
            self.is_active = True
            patches.callback(setattr, self, "is_active", False)
            yield

    def surroundings(self) -> Surroundings:
        """A launch's grid function and decorators run again for each variant, and must hear what they did."""
        obstacle = self.obstacle

        @contextmanager
        def again() -> Iterator[None]:
            with ExitStack() as patches:
                if not self.is_active:
                    twin = replace(self, thread=threading.get_ident(), obstacle=obstacle)
                    patches.enter_context(twin.standing_in())
                    if self.mapping.is_in_force and (torch := sys.modules.get("torch")):
                        patches.enter_context(mapped(torch, replace(self.mapping)))
                yield

        return again

    def is_for_triton(self) -> bool:
        return package_of(_asker()) == "triton"

    def is_told(self, question: str) -> bool:
        """For a question to Triton's driver, which answered for the CPU before there was a stand-in."""
        asker = _asker()
        package = package_of(asker)
        if not self.serves_this_thread() or package in ("torch", "explorer"):
            return False
        if package == "triton":
            return not self.runs
        if self.runs and any(module_of(frame).startswith("triton.compiler.") for frame in _frames(asker)):
            return False  # A kernel is asking, while it is compiled for the CPU.
        if self.runs and question != "get_device_capability" and (obstacle := self._find_obstacle(asker)):
            self.deny(asker, f"Triton's driver answered for the CPU, because {obstacle}")
            return False
        self.tell(asker)
        return True

    def is_better_refused(self, asker: FrameType) -> bool:
        """Torch raises with no GPU, and code that catches this has a way to go on without one."""
        if not gpu_only.is_in_try(asker) or not (obstacle := self._find_obstacle(asker)):
            return False
        self.deny(asker, f"Torch raised its usual error, because {obstacle}")
        return True

    def serves_this_thread(self) -> bool:
        return self.thread in (None, threading.get_ident())

    def tell(self, asker: FrameType) -> None:
        self._told = self._told or _place(asker)

    def deny(self, asker: FrameType, reason: str) -> None:
        self._denied.setdefault(reason, _place(asker))

    def _find_obstacle(self, asker: FrameType) -> str | None:
        """Once there is one, every later answer is the CPU's too."""
        for frame in _frames(asker) if self.thread is None else ():
            if self.obstacle or id(frame) in self.outside:
                break
            code = frame.f_code.co_filename, frame.f_code
            if code not in self._harmless and package_of(frame) not in gpu_only.WITHOUT_KERNELS:
                if name := gpu_only.within_reach(frame):
                    self.obstacle = f"{name} has code that only a GPU can run"
                elif frame is asker and gpu_only.has_cpu_branch(frame):
                    self.obstacle = "that code has a branch for it"
                self._harmless.add(code)
        return self.obstacle


def callers_of_the_block() -> tuple[int, ...]:
    """Test runners and notebooks are above a block, and what they can reach does not count."""
    opening = ("contextlib", "explorer.capturing")
    frames = [frame for frame in _frames(sys._getframe()) if not module_of(frame).startswith(opening)]
    return tuple(map(id, frames[1:]))


def _asker() -> FrameType:
    def passes_it_on(frame: FrameType) -> bool:
        is_constexpr_call = (module_of(frame), frame.f_code.co_name) == ("triton.runtime.jit", "__call__")
        return is_constexpr_call or module_of(frame).startswith((*_OURS, *_GO_BETWEENS))

    here = sys._getframe()
    return next((frame for frame in _frames(here) if not passes_it_on(frame)), here)


def _frames(innermost: FrameType | None) -> Iterator[FrameType]:
    while innermost:
        yield innermost
        innermost = innermost.f_back


def _place(frame: FrameType) -> str:
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
