"""Samples a GPU, and puts the samples on lines of the SASS on show."""

from __future__ import annotations

import itertools
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from explorer.ir.languages.sass import ROUTINE, SASS
from explorer.targets.base import LaunchError, Samples
from explorer.targets.gpu import cupti, driver
from explorer.targets.gpu.sass_code import SassInstruction, awaited_loads, instructions_in
from explorer.triton_adapter.cupti import cupti_path

Counts = Counter[tuple[int | None, str]]

GLOBAL_MEMORY = "long_scoreboard"
# The GPU's buffer is emptied only between stretches. It holds ten million samples, and each multiprocessor
# takes one every 2**15 cycles, so a quarter of a second leaves room on the largest card.
_STRETCH, _PERIOD = 0.25, 15
_WORTH_A_NOTE = 0.05


def check_same_code(shown: str, assembled: str) -> None:
    ours, theirs = (
        [(each.offset, each.text) for each in instructions_in(text)] for text in (shown, assembled)
    )
    if ours != theirs:
        raise LaunchError(
            "This SASS was saved from another ptxas than this machine's, so it is not what would run. "
            "with_options() compiles it afresh."
        )


def sample(sass: str, cubin: bytes, launch: Callable[[float], list[float]], budget: float) -> Samples:
    """`launch` runs this code again and again for some seconds, and gives the time of each run."""
    library = cupti.load(cupti_path(driver.enter_context().capability))
    # Two launches are the fewest that `launch` makes. If they outlast a stretch, samples must be rarer.
    period = _PERIOD + math.ceil(math.log2(max(1, 2 * min(launch(0)) / _STRETCH)))
    launches, spent = 0, 0.0
    with cupti.Sampler(library, int(driver.call("cuCtxGetCurrent")), period) as sampler:
        while spent < budget:
            with sampler.running():
                start = time.perf_counter()
                launches += len(launch(min(_STRETCH, budget - spent)))
                spent += time.perf_counter() - start
    return on_lines(sass, cubin, sampler.recording, launches)


def on_lines(sass: str, cubin: bytes, recording: cupti.Recording, launches: int) -> Samples:
    code = instructions_in(sass)
    lines = {(each.kernel, each.offset): each.line for each in code}
    counts: Counts = Counter()
    for (kernel, offset, stall), count in recording.counts.items():
        counts[lines.get((kernel, offset)), stall] += count
    notes = list(_share_among_callers(sass, code, counts))
    if recording.dropped > _WORTH_A_NOTE * counts.total():
        notes.append(f"The GPU dropped {recording.dropped:,} samples, so the shares may be skewed.")
    waiting = (line for line, stall in counts if line and stall == GLOBAL_MEMORY)
    return Samples("sass", counts, launches, tuple(notes), awaited_loads(code, cubin, waiting))


def _share_among_callers(sass: str, code: Sequence[SassInstruction], counts: Counts) -> Iterator[str]:
    """A routine of ptxas's, as for a 64-bit division, has no Python line if several lines call it.

    Its samples go to the calls, in proportion to the calls' own. Yields a note on each that matters.
    """
    own = Counter[int | None]()
    for (line, _), count in counts.items():
        own[line] += count
    origins = SASS.origins(sass.split("\n"))
    unplaced = (each.function for each in code if not origins[each.line - 1])
    routines = {name: found[1] for name in unplaced if (found := ROUTINE.match(name))}
    calls = {name: [each for each in code if name in each.targets] for name in routines}
    while routines:  # One that another calls goes first.
        name = min(
            routines, key=lambda name: sum(call.function == name for r in routines for call in calls[r])
        )
        title, sites = routines.pop(name), [call.line for call in calls[name]]
        inside, moved = {each.line for each in code if each.function == name}, Counter[str]()
        for line, stall in [key for key in counts if key[0] in inside and sites]:
            moved[stall] += counts.pop((line, stall))
        weights = [own[site] for site in sites]
        for stall, count in moved.items():
            for site, part in zip(sites, _divide(count, weights), strict=True):
                counts[site, stall] += part
        if moved.total() > _WORTH_A_NOTE * counts.total():
            where = (
                f"shared out by estimate among its {len(sites)} calls" if sites[1:] else "counted at its call"
            )
            yield f"{moved.total() / counts.total():.0%} is in ptxas's routine {title}, and is {where}."


def _divide(count: int, weights: Sequence[int]) -> list[int]:
    """Whole parts that sum to `count`."""
    sums = [0, *itertools.accumulate(weights if any(weights) else [1] * len(weights))]
    return [count * end // sums[-1] - count * start // sums[-1] for start, end in itertools.pairwise(sums)]
