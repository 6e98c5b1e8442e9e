"""Whether rounding could explain a mismatch: does a last place in the inputs move the results as far?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from explorer.frontend.arguments import Inputs
from explorer.pipeline import Trace
from explorer.running import launching
from explorer.running.comparing import TOLERANCES, ArrayComparison
from explorer.running.specialisation import Specialisation

_TRIES = 8
_MARGIN = 4


def could_be_rounding(
    specialisation: Specialisation, trace: Trace, comparisons: Sequence[ArrayComparison], timeout: float
) -> bool:
    """True if nine wrong elements in ten move about as far as they are off."""
    target, program, inputs = specialisation.target, specialisation.program, specialisation.inputs
    assert inputs
    wrong = [each for each in comparisons if each.count]

    def values(arrays: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate([a[c.wrong].astype(np.float64) for a, c in zip(arrays, wrong, strict=True)])

    actual = values([each.actual for each in wrong])
    with np.errstate(invalid="ignore"):
        errors, moved = np.abs(actual - values([each.expected for each in wrong])), np.zeros_like(actual)
        for seed in range(_TRIES if np.isfinite(errors).all() else 0):
            nudged = _nudged(inputs, np.random.default_rng(seed))
            launched = launching.launch(target, program, trace, nudged, timeout)
            if launched.error:
                return False
            outputs = launching.outputs_of(nudged, launched.written)
            moved = np.fmax(moved, np.abs(values([outputs[each.name] for each in wrong]) - actual))
            share = (errors <= _MARGIN * moved).mean()
            if share >= 0.9 or (errors.size > 64 and share < 0.1):
                return bool(share >= 0.9)
    return False


def _nudged(inputs: Inputs, random: np.random.Generator) -> Inputs:
    """Each float moves a last place up or down, or not at all. Zeros and what is not finite stay."""
    regions = [replace(region, data=region.data.copy()) for region in inputs.regions]
    for array in (array for array in inputs.arrays if array.dtype in TOLERANCES and array.itemsize > 1):
        floats = array.view(regions[array.region].data)
        steps = random.integers(-1, 2, floats.shape, np.int8) * (np.isfinite(floats) & (floats != 0))
        floats.view(f"i{array.itemsize}")[...] += steps
    return replace(inputs, regions=tuple(regions))
