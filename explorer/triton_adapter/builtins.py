"""What it takes to add a function to Triton's language, as our libdevice does."""

from triton.language.core import builtin, extern_elementwise
from triton.runtime.jit import JITFunction

__all__ = ["JITFunction", "builtin", "extern_elementwise"]
