"""Whether rounding could explain a mismatch: does a last place in the inputs move the results as far?"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from explorer.frontend.arguments import Inputs
from explorer.running import launching
from explorer.running.comparing import TOLERANCES, ArrayComparison, bias
from explorer.running.specialisation import Specialisation

_TRIES = 8
_MARGIN = 3


def could_be_rounding(
    specialisation: Specialisation, comparisons: Sequence[ArrayComparison], timeout: float
) -> bool:
    """True if nine wrong elements in ten move about as far as they are off, and so does the worst.

    What moves is the usual pipeline's code, so a pass that makes a kernel unstable cannot excuse itself.
    """
    target, program, inputs = specialisation.target, specialisation.program, specialisation.inputs
    assert inputs
    wrong = [each for each in comparisons if each.count]
    trace = specialisation.compile(specialisation.baseline.pipeline)
    rtol = min(each.rtol or TOLERANCES["float32"] for each in wrong)

    def values(arrays: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate([a[c.wrong].astype(np.float64) for a, c in zip(arrays, wrong, strict=True)])

    def results(given: Inputs) -> np.ndarray | None:
        launched = launching.launch(target, program, trace, given, timeout)
        outputs = launching.outputs_of(given, launched.written)
        return None if launched.error else values(outputs[each.name] for each in wrong)

    if trace.error or any(math.isinf(each.max_error) or abs(bias(each)) > each.rtol for each in wrong):
        return False
    errors = np.abs(values(each.actual for each in wrong) - values(each.expected for each in wrong))
    usual, room = results(inputs), np.zeros_like(errors)
    again = results(inputs)
    if usual is None or again is None or not np.array_equal(usual, again):
        return False  # What moves by itself may be a race.
    for seed in range(_TRIES):
        if (other := results(_nudged(inputs, rtol, seed))) is None:
            return False
        with np.errstate(invalid="ignore"):
            room = np.maximum(room, _MARGIN * np.nan_to_num(np.abs(other - usual), posinf=0))
        share = (errors <= room).mean()
        if share >= 0.9 and errors.max() <= room.max():
            return True
        if share < 0.1 and errors.size > 64:
            break
    return False


def _nudged(inputs: Inputs, rtol: float, seed: int) -> Inputs:
    """Each float moves a last place up or down, or not at all. Zeros and what is not finite stay.

    So do the types coarser than `rtol`: nothing rounds to those, and reading them loses nothing.
    """
    random = np.random.default_rng(seed)
    regions = [replace(region, data=region.data.copy()) for region in inputs.regions]
    for array in (array for array in inputs.arrays if TOLERANCES.get(array.dtype, math.inf) <= rtol):
        floats = array.view(regions[array.region].data)
        steps = random.integers(-1, 2, floats.shape, np.int8) * (np.isfinite(floats) & (floats != 0))
        floats.view(f"i{array.itemsize}")[...] += steps
    return replace(inputs, regions=tuple(regions))
