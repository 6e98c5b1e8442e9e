"""Reads the files that Triton and its tools write. Nothing here compiles, or runs what it reads."""

from explorer.artifacts.reading import kernels_at, kernels_in
from explorer.artifacts.records import Dump, Found, Text

__all__ = ["Dump", "Found", "Text", "kernels_at", "kernels_in"]
