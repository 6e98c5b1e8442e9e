"""Triton's own CUDA and HIP pipelines, recorded from the installed backends, and third-party backends."""

from explorer.targets.gpu.discovery import find, names

__all__ = ["find", "names"]
