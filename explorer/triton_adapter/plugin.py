"""The classes that a Triton backend is made of. This loads while `triton` itself is half loaded."""

from triton.backends.compiler import BaseBackend, GPUTarget, Language
from triton.backends.driver import DriverBase
from triton.errors import TritonError

__all__ = ["BaseBackend", "DriverBase", "GPUTarget", "HostBackend", "Language", "TritonError"]

# What our CPU targets call their backend. The second is for where another package has taken the first.
CPU, UNCONTESTED_CPU = "cpu", "explorer-cpu"


class HostBackend(BaseBackend):
    """Our own backend. Its kernels run on host memory, so they take NumPy arrays and cannot be Gluon."""
