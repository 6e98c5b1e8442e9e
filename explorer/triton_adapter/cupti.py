"""Where Triton keeps the CUPTI that it ships for its own profiler."""

from __future__ import annotations

import os
from pathlib import Path

from triton import knobs

_BLACKWELL = 100


def cupti_path(capability: int) -> Path:
    """As Proton chooses: the user's folder, or else the build that knows such a GPU."""
    folder = knobs.proton.cupti_lib_dir
    if capability >= _BLACKWELL and "TRITON_CUPTI_LIB_PATH" not in os.environ:
        folder = getattr(knobs.proton, "cupti_lib_blackwell_dir", folder)
    return Path(folder) / "libcupti.so"
