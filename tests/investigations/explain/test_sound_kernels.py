"""Kernels that are well configured have no finding, from any detector."""

import numpy as np
import pytest

from tests.explorations import explored
from tests.sweeps import sweep

SIZES = {
    "add": {"n": 4096, "block": 1024},
    "softmax": {"rows": 2, "width": 1024},
    "layer_norm": {"rows": 2, "width": 2048, "block": 1024},
    "matmul": {"m": 128, "n": 128, "k": 128, "blocks": (64, 64, 32), "dtype": np.float16},
    "attention": {"heads": 1, "length": 128, "dim": 64, "blocks": (64, 32), "dtype": np.float16},
}


@pytest.mark.parametrize(
    "target", sweep(["cpu", "cuda:90", "hip:gfx942"], ["cuda:80", "cuda:100", "cuda:120"])
)
@pytest.mark.parametrize("name", SIZES)
def test_a_sound_kernel_has_no_finding(name, target):
    report = explored(name, target, **SIZES[name]).explain()
    assert str(report).startswith("No known cause of slowness is in this code. Checked for: ")
    assert ("bank-conflicts" in report.checked) == target.startswith("cuda")
