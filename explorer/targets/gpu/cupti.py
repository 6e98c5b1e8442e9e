"""Samples where a GPU's warps are, and why they wait, through CUPTI. The structs are cupti_pcsampling.h's."""

from __future__ import annotations

import contextlib
import ctypes
import re
from collections import Counter
from collections.abc import Iterator
from ctypes import POINTER, addressof, c_char_p, c_size_t, c_uint8, c_uint32, c_uint64
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from explorer.targets.base import LaunchError

_RECORDS = 4096  # Instructions read at a time.
_NAME_BYTES = 128
# Of CUpti_PCSamplingConfigurationAttributeType.
_SAMPLING_PERIOD, _STALL_REASONS, _SCRATCH_SIZE, _HARDWARE_SIZE = 1, 2, 3, 4
_MODE, _START_STOP, _BUFFER = 5, 6, 8
_CONTINUOUS = 1  # Of CUpti_PCSamplingCollectionMode.
# smsp__pcsamp_warps_issue_stalled_long_scoreboard. Its twin, with _not_issued, counts some of those again.
_STALL = re.compile(r"smsp__pcsamp_warps_issue_stalled_(\w+)(?<!_not_issued)")

_CLOSED = (
    "This GPU's performance counters are closed to you, so it cannot be profiled. Run as root (in a "
    "container, with --cap-add=SYS_ADMIN), or have the driver loaded with "
    "NVreg_RestrictProfilingToAdminUsers=0."
)
_ADVICE = {
    "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES": _CLOSED,
    "CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES": "This virtual GPU's performance counters are "
    "closed, so it cannot be profiled. Its host's administrator can open them.",
    "CUPTI_ERROR_HARDWARE_BUSY": "Another profiler or monitor, such as ncu or DCGM, holds this GPU's "
    "performance counters. Profile again when it has stopped.",
    "CUPTI_ERROR_OUT_OF_MEMORY": "The samples do not fit in the GPU's free memory, or in their buffer.",
}
_UNAVAILABLE = (
    "This GPU's performance counters cannot be read here, so it cannot be profiled. They may be closed, "
    "as in many sandboxes, or the card or its driver may be too new for Triton's CUPTI: "
    "TRITON_CUPTI_LIB_PATH names the folder of another."
)


class Spot(NamedTuple):
    """An instruction, by its bytes from the start of a kernel, and what a warp there was waiting for."""

    kernel: str
    offset: int
    stall: str


@dataclass
class Recording:
    counts: Counter[Spot] = field(default_factory=Counter)
    dropped: int = 0  # Samples that the hardware had no room for.


class _Stall(ctypes.Structure):
    _fields_ = (("reason", c_uint32), ("samples", c_uint32))


class _Record(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("cubin_crc", c_uint64),
        ("offset", c_uint64),
        ("function_index", c_uint32),
        ("padding", c_uint32),
        ("function", c_char_p),
        ("stall_count", c_size_t),
        ("stalls", POINTER(_Stall)),
        ("correlation", c_uint32),
    )


class _Buffer(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("capacity", c_size_t),
        ("samples", c_uint64),
        ("dropped", c_uint64),
        ("count", c_size_t),
        ("remaining", c_size_t),
        ("range", c_uint64),
        ("records", POINTER(_Record)),
        ("samples_elsewhere", c_uint64),
        ("overflowed", c_uint8),
    )

    @classmethod
    def with_room_for(cls, reasons: int) -> _Buffer:
        records = (_Record * _RECORDS)()
        for record in records:
            record.size, record.stalls = ctypes.sizeof(_Record), (_Stall * reasons)()
        return cls(size=ctypes.sizeof(cls), capacity=_RECORDS, records=records)


class _Setting(ctypes.Structure):
    _fields_ = (("kind", c_uint32), ("status", c_uint32), ("values", c_uint64 * 3))


def load(path: Path) -> Any:
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise LaunchError(f"Profiling a GPU needs CUPTI, which cannot be loaded: {error}") from None


class Sampler:
    """Takes a sample every 2**`period` cycles. Raises LaunchError where the counters cannot be read."""

    def __init__(self, library: Any, context: int, period: int) -> None:
        self._library, self._context, self._period = library, context, period
        self.recording = Recording()

    def __enter__(self) -> Sampler:
        self._call("Enable")
        try:
            self._stalls = self._stall_reasons()
            self._configure()
        except LaunchError:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._status("Disable")  # Unchecked: after a failure it fails too, and the failure is the news.

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Adds to `recording` the kernels that start and finish in the block."""
        self._call("Start")
        yield
        self._call("Stop")
        buffer = self._buffer
        while True:
            self._call("GetData", addressof(buffer))
            self.recording.dropped += buffer.dropped
            for record in buffer.records[: buffer.count]:
                for stall in record.stalls[: record.stall_count]:
                    spot = Spot(record.function.decode(), record.offset, self._stalls[stall.reason])
                    self.recording.counts[spot] += stall.samples
            if not (buffer.count or buffer.remaining):
                return

    def _stall_reasons(self) -> dict[int, str]:
        count = c_size_t()
        self._call("GetNumStallReasons", addressof(count))
        indices, names = (c_uint32 * count.value)(), (ctypes.c_char * _NAME_BYTES * count.value)()
        if count.value:
            pointers = (c_uint64 * count.value)(*map(addressof, names))
            self._call("GetStallReasons", count.value, addressof(indices), addressof(pointers))
        found = (_STALL.fullmatch(name.value.decode()) for name in names)
        if stalls := {index: stall[1] for index, stall in zip(indices, found, strict=True) if stall}:
            return stalls
        raise LaunchError(f"{_UNAVAILABLE} (CUPTI offers no stall reasons.)")

    def _configure(self) -> None:
        # CUPTI keeps records in one buffer until it is asked to copy them to the other.
        self._held, self._buffer = (_Buffer.with_room_for(len(self._stalls)) for _ in range(2))
        self._indices = (c_uint32 * len(self._stalls))(*self._stalls)
        values = {
            _SAMPLING_PERIOD: (self._period,),
            _STALL_REASONS: (len(self._indices), addressof(self._indices)),
            _SCRATCH_SIZE: (16 << 20,),
            _HARDWARE_SIZE: (128 << 20,),
            _MODE: (_CONTINUOUS,),
            _START_STOP: (1,),
            _BUFFER: (addressof(self._held),),
        }
        settings = (_Setting * len(values))(*(_Setting(kind, 0, value) for kind, value in values.items()))
        self._call("SetConfigurationAttribute", len(settings), addressof(settings))

    def _status(self, function: str, *fields: int) -> int:
        """Each function takes a struct of words: its own size, a null, the context, and then `fields`."""
        words = 3 + len(fields)
        parameters = (c_uint64 * words)(8 * words, 0, self._context, *fields)
        return getattr(self._library, f"cuptiPCSampling{function}")(parameters)

    def _call(self, function: str, *fields: int) -> None:
        if status := self._status(function, *fields):
            text = c_char_p()
            self._library.cuptiGetResultString(status, ctypes.pointer(text))
            name = (text.value or b"error %d" % status).decode()
            raise LaunchError(f"{_ADVICE.get(name, _UNAVAILABLE)} (cuptiPCSampling{function}: {name})")
