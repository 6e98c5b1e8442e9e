"""The worker's own side: it calls what it is sent, until it is killed or its parent goes."""

from __future__ import annotations

import os
import resource
import socket
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

from explorer.running.channel import Channel, decode
from explorer.system.native import end_with_parent, libc

_channel: Channel


def main() -> None:
    global _channel
    descriptor, parent = map(int, sys.argv[1:3])
    end_with_parent()
    if os.getppid() != parent:
        return
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # If memory runs out, let this process be the one to go.
        Path("/proc/self/oom_score_adj").write_text("1000")
    _channel = Channel(socket.socket(fileno=descriptor))
    _channel.connection.set_inheritable(False)
    import explorer.triton_adapter  # noqa: F401  (loads Triton while the first request is awaited)

    with suppress(EOFError):
        while True:
            _answer(_channel.receive())
    os._exit(0)  # The compilers' native libraries complain if they are torn down.


def _answer(request: list[memoryview]) -> None:
    try:
        function, args = decode(request)
        tell("returned", function(*args))
    except Exception as error:
        plain = type(error).__module__.partition(".")[0] in ("builtins", "explorer")
        sent = error if plain else RuntimeError(f"{type(error).__name__}: {error}")
        if not isinstance(error, ValueError):  # A ValueError is a refusal, and needs no traceback.
            sent.add_note(f"In the worker:\n{traceback.format_exc()}")
        tell("raised", sent)


def tell(kind: str, value: Any = None) -> None:
    _flush()
    _channel.send((kind, value))


def start_clock(seconds: float) -> None:
    """From now, the parent waits this long. So loading and copying do not count towards a timeout."""
    tell("clock", seconds)


def die_with(error: Exception) -> NoReturn:
    tell("dying", error)
    os._exit(1)


@contextmanager
def silenced() -> Iterator[None]:
    """Discard what is printed, by Python or by native code."""
    _flush()
    with open(os.dup(1), "wb") as real, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            _flush()
            os.dup2(real.fileno(), 1)


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    libc.fflush(None)
