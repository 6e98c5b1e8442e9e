"""Random kernels, with random addresses, masks, loops, types and overlaps, against NumPy."""

import os

import numpy as np
import pytest

from tests.cpu.generated import generate

SEEDS = range(int(os.environ.get("GENERATED_KERNELS", "50")))


@pytest.mark.parametrize("seed", SEEDS)
def test_both_presets_leave_memory_as_numpy_does(seed, tmp_path):
    generated = generate(seed, tmp_path)
    expected = generated.expected()
    for preset in ("reference", "fast"):
        np.testing.assert_array_equal(generated.run(preset=preset), expected, f"{preset}\n{generated.source}")
