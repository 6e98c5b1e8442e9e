"""How compiled code is called, and what it calls.

The entry function runs one program. It takes the kernel's run-time arguments (pointers bare), then
`GRID_ARGUMENTS` as 32-bit integers, and keeps at most `STACK_BYTES` of buffers on the stack.
"""

from __future__ import annotations

import ctypes
import enum
import functools
import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from explorer.pipeline import Place

GRID_ARGUMENTS = ("programs_x", "programs_y", "programs_z", "pid_x", "pid_y", "pid_z")
STACK_BYTES = 896 << 10

PRINT = "triton_cpu_print"
FAIL = "triton_cpu_fail"
CHECK_BEGIN = "triton_cpu_check_begin"
CHECK_ROW = "triton_cpu_check_row"
CHECK_CAST = "triton_cpu_check_cast"
SITES = "triton_cpu_sites"  # Instrumented code defines this text, and passes each check a place in its list.


class SiteKind(enum.IntEnum):
    LOAD = 0
    STORE = 1
    ATOMIC = 2
    POLL = 3  # An atomic load, or a volatile one in a `while` loop.
    CAST = 4


class Site(NamedTuple):
    """An operation that is checked."""

    kind: SiteKind
    where: str  # For messages: "softmax.py:14", or "no Python line".
    size: int = 0  # The bytes of an element accessed.
    argument: int | None = None  # The parameter of the entry function that its pointer derives from.
    acquires: bool = False  # It is an atomic or a poll whose result is used.
    integer: str = ""  # The type that a cast gives.
    place: Place | None = None


def write_sites(sites: Sequence[Site]) -> str:
    return json.dumps(sites, separators=(",", ":"))


def read_sites(text: bytes) -> tuple[Site, ...]:
    sites = (Site(SiteKind(kind), *rest) for kind, *rest in json.loads(text))
    return tuple(site._replace(place=Place(*site.place)) if site.place else site for site in sites)


@functools.cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL("libm.so.6")  # A look-up also searches libc, which it depends on.


def entry_symbol(kernel_name: str) -> str:
    """A kernel called `exp` or `free` must not take the place of the C function that it may call."""
    name = kernel_name.encode("ascii", "backslashreplace").decode().replace("\\", "_")
    try:
        _c_library()[name]
    except AttributeError:
        return name
    return f"{name}_kernel"


def place_of_failure(message: str) -> Place | None:
    """The Python line that a message to FAIL starts with. That string is all that compiled code passes."""
    # softmax.py:14: assertion failed: no such row, in pid (0, 0, 0) idx (3)
    found = re.match(r"(.+?):(\d+): assertion failed: ", message)
    return Place(found[1], int(found[2])) if found else None
