"""After an earlier launch the outputs hold the answer, and a variant that skipped work would look right."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from explorer.frontend.arguments import Inputs, Region
from explorer.running.pointers import Pointers, module_of
from explorer.running.specialisation import Specialisation

_NEAR = 0.1  # The earlier launch may have had another config, and rounded otherwise.


def arrays_written_by(start: Specialisation) -> set[str]:
    """As far as its TTIR tells. Gluon has none, and a pointer from a table may lead anywhere."""
    assert start.inputs
    if not (module := module_of(start.program, start.usual_ttir)):
        return set()
    pointers = Pointers(module, start.inputs)
    return {name for writer in pointers.writers for name in pointers.arguments_behind(writer.operands[0])}


def without_answers(inputs: Inputs, answers: Mapping[str, np.ndarray]) -> Inputs:
    """With zero for each element that holds its answer already. If none does, it is `inputs` itself."""
    regions = list(inputs.regions)
    for array in (each for each in inputs.arrays if each.name in answers):
        region = regions[array.region]
        before = array.view(region.data)
        with np.errstate(all="ignore"):
            held, answer = before.astype(np.float32), answers[array.name].astype(np.float32)
            stale = np.isclose(held, answer, _NEAR, atol=0, equal_nan=True) & (held != 0)
        if stale.any():
            regions[array.region] = cleared = Region(region.address, region.data.copy())
            array.view(cleared.data)[stale] = 0
    return inputs if tuple(regions) == inputs.regions else replace(inputs, regions=tuple(regions))
