"""Turns a GPU's samples into lines of the SASS on show."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator

from explorer.targets.base import LaunchError, Samples
from explorer.targets.gpu import cupti, driver
from explorer.triton_adapter.cupti import cupti_path

# /*0070*/  @!P0 LDG.E R2, desc[UR4][R2.64] ;
_INSTRUCTION = re.compile(r"\s*/\*([0-9a-f]{4,})\*/\s*(.*)")
# .section .text.softmax,"ax",@progbits
_SECTION = re.compile(r"\s*\.section\s+\.text\.([^,]+),")


def _instructions(sass: str) -> Iterator[tuple[int, str, int, str]]:
    """Each one's line, its section's function, its offset there, and its text."""
    function = ""
    for number, line in enumerate(sass.split("\n"), 1):
        if section := _SECTION.match(line):
            function = section[1]
        elif instruction := _INSTRUCTION.match(line):
            yield number, function, int(instruction[1], 16), instruction[2]


def check_same_code(shown: str, assembled: str) -> None:
    if [each[1:] for each in _instructions(shown)] != [each[1:] for each in _instructions(assembled)]:
        raise LaunchError(
            "This SASS was saved from another ptxas than this machine's, so it is not what would run. "
            "with_options() compiles it afresh."
        )


def sample(sass: str, launch: Callable[[], list[float]], budget: float) -> Samples:
    """`launch` runs the code of this SASS a number of times, and gives the seconds of each."""
    library = cupti.load(cupti_path(driver.enter_context().capability))
    seconds: list[float] = []

    def work() -> None:
        end = time.perf_counter() + budget
        while not seconds or time.perf_counter() < end:
            seconds.extend(launch())

    recording = cupti.Sampler(library, int(driver.call("cuCtxGetCurrent"))).record(work)
    return on_lines(sass, recording, len(seconds))


def on_lines(sass: str, recording: cupti.Recording, launches: int) -> Samples:
    lines = {(function, offset): line for line, function, offset, _ in _instructions(sass)}
    counts: Counter[tuple[int | None, str]] = Counter()
    for (function, offset, stall), count in recording.counts.items():
        counts[lines.get((function, offset)), stall] += count
    return Samples("sass", counts, launches, recording.dropped)
