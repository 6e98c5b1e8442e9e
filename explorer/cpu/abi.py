"""How compiled code is called, and what it calls.

The entry function runs one program. It takes the kernel's run-time arguments (pointers bare), then
`GRID_ARGUMENTS` as 32-bit integers, and keeps at most `STACK_BYTES` of buffers on the stack.
"""

from __future__ import annotations

import ctypes
import functools
import re

from explorer.pipeline import Place

GRID_ARGUMENTS = ("programs_x", "programs_y", "programs_z", "pid_x", "pid_y", "pid_z")
STACK_BYTES = 896 << 10

PRINT = "triton_cpu_print"
FAIL = "triton_cpu_fail"
ACCESS = "triton_cpu_access"
ACCESS_KINDS = ("load", "store", "atomic")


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


def place_of(site: str) -> Place | None:
    """The Python line that compiled code passes to FAIL and ACCESS, as text that starts "softmax.py:14"."""
    found = re.match(r"([^:]+):(\d+)", site)
    return Place(found[1], int(found[2])) if found else None
