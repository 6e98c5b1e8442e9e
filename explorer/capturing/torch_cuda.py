"""Makes `torch.cuda` answer host code as a card that is not there. Torch's own code hears the truth."""

from __future__ import annotations

import functools
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from types import FrameType, ModuleType, SimpleNamespace
from typing import Any, Protocol

from explorer.capturing.torch_mapping import is_the_users
from explorer.targets.gpu.cards import Card

_DOING_NOTHING = (
    *("init", "set_stream", "synchronize", "empty_cache", "ipc_collect"),
    *("reset_peak_memory_stats", "reset_max_memory_allocated"),
)
_NO_BYTES = ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved")
# Code takes these as leave to use anything of a GPU's, such as graphs, NCCL or its own CUDA extension.
_WHETHER_THERE_IS_ONE = ("is_available", "device_count", "cuda", "hip", "current_accelerator")
_CUDA_RELEASE, _ROCM_RELEASE = "12.8", "7.0.0"
NOMINAL_KHZ, NOMINAL_BUS_BITS = 1_500_000, 4096  # The table of cards has no speeds.


class Asked(Protocol):
    card: Card
    runs: bool

    def serves_this_thread(self) -> bool: ...

    def is_better_refused(self, asker: FrameType) -> bool: ...

    def tell(self, asker: FrameType) -> None: ...

    def deny(self, asker: FrameType, reason: str) -> None: ...


@dataclass(frozen=True, eq=False)
class _Block:
    answers: Mapping[str, Mapping[str, Any]]  # By module, then by name.
    asked: Asked | None = None


_lock = threading.Lock()
_blocks: list[_Block] = []


def answering_as(torch: Any, asked: Asked) -> AbstractContextManager[None]:
    answers = {
        "torch.cuda": _choosing_a_device() | _cuda(asked.card),
        "torch.version": _version(asked.card),
        "torch.accelerator": _accelerator(torch),
    }
    return _answering(_Block(answers, asked))


def with_one_device(torch: Any) -> AbstractContextManager[None]:
    """With no card to describe, code may still choose the device that its mapped tensors are on."""
    if torch.cuda.is_available():
        return nullcontext()
    return _answering(_Block({"torch.cuda": _choosing_a_device()}))


@contextmanager
def _answering(block: _Block) -> Iterator[None]:
    """Nothing in the modules is replaced. They get a class that looks at who is reading an attribute."""
    modules = {name: sys.modules[name] for name in block.answers if name in sys.modules}
    with _lock:
        _blocks.append(block)
        for module in modules.values():
            module.__class__ = _Answering
    try:
        yield
    finally:
        with _lock:
            _blocks.remove(block)
            for name in modules.keys() - {name for other in _blocks for name in other.answers}:
                modules[name].__class__ = ModuleType


class _Answering(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        usual, asker = super().__getattribute__(name), sys._getframe(1)
        module = super().__getattribute__("__name__")
        if not is_the_users(asker) or not any(name in each.answers.get(module, ()) for each in _blocks):
            return usual
        if not {name, "getattr"} & set(asker.f_code.co_names):  # Dynamo checks its guards from C.
            return usual
        if callable(usual) and not str(getattr(usual, "__module__", "")).startswith("torch"):
            return usual  # The script has put its own fake there.
        if isinstance(usual, type) or not callable(usual):
            return _answer(module, name, usual, asker)
        return _function(module, name, usual)


@functools.cache
def _function(module: str, name: str, usual: Callable[..., Any]) -> Callable[..., Any]:
    """It may be kept beyond the block, as by `from torch.cuda import …`."""

    @functools.wraps(usual)
    def function(*args: Any, **kwargs: Any) -> Any:
        return _answer(module, name, usual, sys._getframe(1))(*args, **kwargs)

    return function


def _answer(module: str, name: str, usual: Any, asker: FrameType) -> Any:
    for block in _blocks[::-1]:
        asked, answers = block.asked, block.answers.get(module, {})
        if name not in answers or (asked and not asked.serves_this_thread()):
            continue
        if asked and asked.runs and name in _WHETHER_THERE_IS_ONE:
            asked.deny(asker, "Torch said that there is none, because the CPU runs the launches")
            return usual
        if asked and asked.runs and asked.is_better_refused(asker):
            return usual
        if asked and name not in (*_DOING_NOTHING, *_choosing_a_device()):
            asked.tell(asker)
        return answers[name]
    return usual


def _choosing_a_device() -> dict[str, Any]:
    return {"set_device": _always(None), **dict.fromkeys(("device", "device_of", "_DeviceGuard"), _Guard)}


def _always(value: object) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


def _cuda(card: Card) -> dict[str, Any]:
    values = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": card.name,
        "get_device_capability": card.capability,
        "get_device_properties": _properties(card),
        "get_arch_list": [f"sm_{card.arch}" if card.backend == "cuda" else card.arch],
        "is_tf32_supported": card.capability >= (8, 0) if card.backend == "cuda" else card.arch == "gfx942",
        "is_current_stream_capturing": False,
        "mem_get_info": (card.memory, card.memory),
        "current_stream": (stream := _Stream()),
        "default_stream": stream,
        "stream": nullcontext(),
        **dict.fromkeys(_DOING_NOTHING),
        **dict.fromkeys(_NO_BYTES, 0),
    }
    return {
        **{name: _always(value) for name, value in values.items()},
        "is_bf16_supported": lambda including_emulation=True: (
            including_emulation or card.capability >= (8, 0)
        ),
        "nvtx": SimpleNamespace(
            range=_range, **dict.fromkeys(("range_push", "range_pop", "mark"), _always(0))
        ),
        "Stream": _Stream,
        "Event": _Event,
    }


@contextmanager
def _range(*args: Any, **kwargs: Any) -> Iterator[None]:
    yield


def _version(card: Card) -> dict[str, Any]:
    is_amd = card.backend == "hip"
    return {"cuda": None if is_amd else _CUDA_RELEASE, "hip": _ROCM_RELEASE if is_amd else None}


def _accelerator(torch: Any) -> dict[str, Any]:
    values = {"is_available": True, "device_count": 1, "current_device_index": 0, "synchronize": None}
    answers = {name: _always(value) for name, value in values.items()}
    return answers | {"current_accelerator": lambda check_available=False: torch.device("cuda")}


def _properties(card: Card) -> SimpleNamespace:
    is_amd = card.backend == "hip"
    return SimpleNamespace(
        name=card.name,
        major=card.capability[0],
        minor=card.capability[1],
        total_memory=card.memory,
        multi_processor_count=card.multiprocessors,
        L2_cache_size=card.l2_cache,
        warp_size=card.warp_size,
        regs_per_multiprocessor=card.registers_per_multiprocessor,
        max_threads_per_multi_processor=card.threads_per_multiprocessor,
        max_threads_per_block=card.threads_per_block,
        shared_memory_per_block=card.shared_per_block if is_amd else 48 * 1024,
        shared_memory_per_block_optin=card.shared_per_block,
        shared_memory_per_multiprocessor=card.shared_per_multiprocessor,
        gcnArchName=card.arch if is_amd else card.name,
        clock_rate=NOMINAL_KHZ,
        memory_clock_rate=NOMINAL_KHZ,
        memory_bus_width=NOMINAL_BUS_BITS,
        is_integrated=0,
        is_multi_gpu_board=0,
    )


class _Guard(AbstractContextManager[None]):
    """There is only one device."""

    def __init__(self, device: object = None) -> None:
        self.idx = 0

    def __enter__(self) -> None:
        return None

    def __exit__(self, *error: object) -> None:
        return None


class _Event:
    """Times the host, where a launch has ended when it returns."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._seconds = 0.0

    def record(self, stream: object = None) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end: _Event) -> float:
        return (end._seconds - self._seconds) * 1000

    query = _always(True)
    wait = synchronize = _always(None)


class _Stream(_Guard):
    cuda_stream = stream_id = device_index = 0

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def record_event(self, event: _Event | None = None) -> _Event:
        event = event or _Event()
        event.record()
        return event

    query = _always(True)
    wait_event = wait_stream = synchronize = _always(None)
