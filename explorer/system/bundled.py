"""Finds the folders that a wheel carries inside the package, and that a checkout has beside it."""

from pathlib import Path


def bundled(name: str) -> Path:
    """The folder "widgets" or "notebooks"."""
    package = Path(__file__).parents[1]
    installed = package / "_bundled" / name
    return installed if installed.is_dir() else package.parent / name
