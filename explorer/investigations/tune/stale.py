"""After an earlier launch the outputs hold the answer, and a variant that skipped work would look right."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from explorer.frontend.arguments import Inputs, Region
from explorer.running.pointers import Pointers, module_of
from explorer.running.specialisation import Specialisation

Written = Mapping[int, np.ndarray]  # The bytes of each region that a launch has changed.


@dataclass(frozen=True)
class Spoiler:
    """Puts a wrong value wherever the start stores one, so that only doing the work gives the answer."""

    wrong: Written
    stored: Written  # True at each byte that the start stores to.
    unseen: tuple[str, ...]  # Arrays that it reads too, and so must keep, and that its stores do not change.

    @classmethod
    def of(cls, start: Specialisation, written: Written, launch: Callable[[Inputs], Written]) -> Spoiler:
        """`written` is from the start's plain launch, and `launch` makes another."""
        inputs, module = start.inputs, module_of(start.program, start.usual_ttir)
        assert inputs
        if not module:
            return cls({}, {}, ())
        stored, used = Pointers(module, inputs).stored_and_used()
        region = {array.name: array.region for array in inputs.arrays}
        outputs = {region[name] for name in stored} - {region[name] for name in used}
        wrong = {n: _opposite(inputs, n, written.get(n, inputs.regions[n].data)) for n in outputs}
        after = launch(_with_contents(inputs, wrong)) if wrong else {}
        unseen = tuple(name for name in sorted(stored) if region[name] not in {*outputs, *written})
        return cls(wrong, {n: after[n] != wrong[n] for n in outputs & after.keys()}, unseen)

    def spoil(self, inputs: Inputs) -> Inputs:
        contents = {
            number: np.where(stored, self.wrong[number], inputs.regions[number].data)
            for number, stored in self.stored.items()
        }
        return _with_contents(inputs, contents)


def _opposite(inputs: Inputs, region: int, data: np.ndarray) -> np.ndarray:
    """With every bit flipped, a float has the other sign and is far off, however near zero it was."""
    is_bool = all(array.dtype == "bool" for array in inputs.arrays if array.region == region)
    return data ^ np.uint8(1 if is_bool else 0xFF)


def _with_contents(inputs: Inputs, contents: Written) -> Inputs:
    regions = (Region(each.address, contents.get(n, each.data)) for n, each in enumerate(inputs.regions))
    return replace(inputs, regions=tuple(regions))
