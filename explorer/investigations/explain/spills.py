"""Kernels whose threads run out of registers, at the lines that move them to memory and back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from explorer.investigations.explain.finding import Finding, Text
from explorer.targets.gpu.occupancy import needs_of
from explorer.targets.gpu.spills import Spill, spills_of
from explorer.variants.variant import Variant

_TRIPS = 8  # What a loop is taken to multiply its spills by.
_NOTICEABLE = 256  # Bytes moved. A few registers, once, cost less than a change of settings would.
_MOST_IN_A_THREAD, _REGISTERS = 255, 65536  # On every NVIDIA multiprocessor.
_NAMED = 3  # Lines.


def findings(variant: Variant) -> Iterator[Finding]:
    stages = variant.compile().stages
    spills = spills_of(stages)
    traffic = sum(map(_weight, spills))
    if traffic < _NOTICEABLE:
        return
    text, needs = Text(variant, "sass" if "sass" in stages else "amdgcn"), needs_of(stages)
    by_place = Counter(text.place(each.line) for each in spills for _ in range(_weight(each)))
    places = [place for place, _ in by_place.most_common() if place][:_NAMED]
    stored, loaded = (sum(each.bytes for each in spills if each.is_store == kind) for kind in (True, False))
    looping = sum(each.bytes for each in spills if each.in_loop)
    message = (
        f"A thread runs out of its {needs.registers} registers, so it spills {stored:,} bytes to memory and "
        f"reloads {loaded:,}."
    )
    if looping:
        message += f" Of those {stored + loaded:,}, {looping:,} move inside a loop."
    if others := " and ".join(f"line {each.line}" for each in places[1:]):
        message += f" This line moves the most, then {others}."
    firsts = [next(each for each in spills if text.place(each.line) == place) for place in places]
    evidence = tuple(text.evidence(each.line) for each in firsts or spills[:1])
    cost = min(1.1 + traffic / 2048, 6)
    yield Finding("spills", next(iter(places), None), message, _advise(variant), cost, evidence)


def _weight(spill: Spill) -> int:
    return spill.bytes * (_TRIPS if spill.in_loop else 1)


def _advise(variant: Variant) -> str:
    options, needs = variant.option_values, needs_of(variant.compile().stages)
    if (cap := options.get("maxnreg")) and cap < min(_MOST_IN_A_THREAD, _REGISTERS // max(needs.threads, 1)):
        return f"Raise maxnreg from {cap}, or leave it out."
    if (waves := options.get("waves_per_eu") or 0) > 1:
        return f"Lower waves_per_eu from {waves}, or leave it out."
    # Past 256 threads, a program has all of a multiprocessor's registers, and more warps only divide them.
    if 0 < needs.threads < 256:
        warps = 256 // needs.warp_size
        return f"Use smaller blocks, or raise num_warps to {warps}, so that a thread holds less."
    return "Use smaller blocks, so that a thread holds less. A loop can go over the rest."
