"""Random kernels, with random addresses, masks, loops, types and overlaps, against NumPy."""

import os
import random

import numpy as np
import pytest

from explorer.cpu.options import CpuOptions
from explorer.cpu.passes import pipeline
from tests.cpu.generated import RowWriter, TotalWriter, generate
from tests.sweeps import sweep

SEEDS = range(int(os.environ.get("GENERATED_KERNELS", "50")))
ROW_SEEDS = SEEDS[: len(SEEDS) // 2]


@pytest.mark.parametrize("seed", sweep(SEEDS[:30], SEEDS[30:]))
def test_both_presets_leave_memory_as_numpy_does(seed, tmp_path):
    generated = generate(seed, tmp_path)
    expected = generated.expected()
    for preset in ("reference", "fast"):
        np.testing.assert_array_equal(generated.run(preset=preset), expected, f"{preset}\n{generated.source}")


@pytest.mark.parametrize("writer", [RowWriter, TotalWriter])
@pytest.mark.parametrize("seed", sweep(ROW_SEEDS[:15], ROW_SEEDS[15:]))
def test_row_kernels_leave_memory_as_numpy_does_whichever_passes_are_off(seed, writer, tmp_path):
    generated = generate(seed, tmp_path, writer)
    expected = generated.expected()
    np.testing.assert_array_equal(generated.run(), expected, generated.source)
    if seed % 3 == 0:
        optional = [step.name for step in pipeline(CpuOptions()).steps if step.optimisation]
        off = random.Random(seed).sample(optional, 5)
        np.testing.assert_array_equal(generated.run_without(off), expected, f"{off}\n{generated.source}")
