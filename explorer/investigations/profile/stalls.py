"""NVIDIA's reasons for a warp to stall, in plain words."""

from __future__ import annotations

from typing import NamedTuple


class Stall(NamedTuple):
    words: str  # What the warp is doing.
    advice: str = ""


_STALLS = {
    "long_scoreboard": Stall(
        "waiting for global memory or an mbarrier",
        "It shows where a value is first used, not where it is loaded. Spills count too. "
        "Load less, in wider runs, or earlier with num_stages.",
    ),
    "short_scoreboard": Stall(
        "waiting for shared memory, a shuffle or a special function",
        "Look for bank conflicts, layout conversions, reductions, and exp, log or division.",
    ),
    "lg_throttle": Stall(
        "queueing to reach global memory", "Make fewer and wider accesses, and avoid spills."
    ),
    "mio_throttle": Stall(
        "queueing for shared memory, shuffles or special functions",
        "Make fewer and wider shared accesses, with no bank conflicts.",
    ),
    "tex_throttle": Stall("queueing for the texture unit"),
    "math_pipe_throttle": Stall(
        "queueing for an arithmetic unit", "That unit is full, so only less or cheaper arithmetic helps."
    ),
    "barrier": Stall(
        "waiting for the program's other warps",
        "Reductions, layout conversions and pipelined loads make warps meet, and a specialised warp idles "
        "here. The slowest sets the pace.",
    ),
    "membar": Stall(
        "waiting for a memory fence", 'An atomic that orders nothing else can take sem="relaxed".'
    ),
    "warpgroup_arrive": Stall("waiting for its group of warps at the tensor cores"),
    "wait": Stall("waiting a fixed few cycles for the instruction before"),
    "drain": Stall("finished, and waiting for its stores to land"),
    "branch_resolving": Stall("waiting for a branch's target"),
    "no_instructions": Stall(
        "waiting for instructions to be fetched", "Usual in a very short launch, or in very long code."
    ),
    "imc_miss": Stall("waiting for an argument or a constant", "Usual at the start of a short launch."),
    "dispatch_stall": Stall("held back by the dispatcher"),
    "sleeping": Stall("asleep or yielding"),
    "misc": Stall("held up by something else in the hardware"),
    "not_selected": Stall("ready, while another warp runs"),
    "selected": Stall("running"),
}


def describe(reason: str) -> Stall:
    """A newer card may have reasons that are not known here."""
    return _STALLS.get(reason) or Stall(f"stalled on {reason.replace('_', ' ')}")
