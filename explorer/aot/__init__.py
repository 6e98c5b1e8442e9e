"""Ahead of time: kernels as C sources, and the dispatcher that picks among their variants."""

from explorer.aot.building import Build, Comparison, build, compare, export
from explorer.aot.dispatching import Branch, Library
from explorer.aot.headers import LinkerError
from explorer.aot.linking import link
from explorer.aot.signatures import specialise

__all__ = [
    "Branch",
    "Build",
    "Comparison",
    "Library",
    "LinkerError",
    "build",
    "compare",
    "export",
    "link",
    "specialise",
]
