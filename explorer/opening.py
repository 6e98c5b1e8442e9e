"""`explorer.open`: the kernels of any file or folder that we know."""

from __future__ import annotations

import os
from pathlib import Path

from explorer.exploration.chooser import Explorations
from explorer.exploration.starting import explore_files


def open(
    path: str | os.PathLike[str], target: str | None = None, *, as_written: bool = False
) -> Explorations:
    """An exploration for each kernel in Triton's cache, a dump, a log, a reproducer, a trace or a saved file.

    Each has the target and options that its file names, and is read when it is first used. With `as_written`,
    its stages are the file's own texts, where they would be compiled afresh from the first.
    """
    if not isinstance(path, str | os.PathLike) or "\n" in os.fspath(path).strip() or not os.fspath(path):
        raise ValueError("open takes the path of a file or folder. For IR in a string, use explore_ir(text).")
    return explore_files(Path(path).expanduser(), target, as_written)
