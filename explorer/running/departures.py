"""Whether a setting has changed what a launch writes.

A reference that runs the kernel follows its settings, so it cannot tell that one has broken it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from explorer.pipeline import Trace
from explorer.running.comparing import compare
from explorer.running.launching import outputs_of
from explorer.running.references import Answer
from explorer.running.rounding import Rounding, loosest
from explorer.running.specialisation import TIMEOUT, Specialisation


def departures(
    specialisation: Specialisation,
    outputs: Mapping[str, np.ndarray],
    roundings: Mapping[str, list[Rounding]],
    timeout: float = TIMEOUT,
    rtol: float | None = None,
    atol: float | None = None,
) -> Iterator[str]:
    """A warning for each output that differs from that of the launch as written."""
    as_written, inputs = specialisation.as_written, specialisation.inputs
    if not as_written or not inputs or (original := as_written.launch(timeout)).error:
        return
    for name, array in outputs_of(inputs, original.written).items():
        if count := compare(name, outputs[name], array, loosest(roundings[name]).rtol, rtol, atol).count:
            yield (
                f"With {as_written.settings}, {name} differs from what the launch as written gives, in "
                f"{count} of {array.size} elements. Does the kernel work with that setting?"
            )


def answer_to_save(specialisation: Specialisation, trace: Trace) -> Answer:
    """A file cannot make the launch as written, so its answer keeps what that has shown."""
    answer = specialisation.reference.answer(TIMEOUT)
    if not (answer.arrays and specialisation.as_written):
        return answer
    return replace(
        answer, doubts=tuple(departures(specialisation, answer.arrays, specialisation.roundings(trace)))
    )
