"""Loads a kernel's assembly into this process and runs its grid."""

from explorer.cpu.runtime.kernel import Kernel
from explorer.cpu.runtime.pool import get_num_threads, set_num_threads
from explorer.errors import KernelError

__all__ = ["Kernel", "KernelError", "get_num_threads", "set_num_threads"]
