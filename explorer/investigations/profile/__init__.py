"""Where does the time go? Samples the code on show while it runs."""

from __future__ import annotations

from explorer.investigations.base import TIME_LIMIT, Input, Question, investigation
from explorer.investigations.profile.report import Instruction, Profile
from explorer.running import jobs, sampling
from explorer.running.specialisation import TIMEOUT, check_seconds
from explorer.variants.variant import Variant

__all__ = ["Instruction", "Profile", "profile"]

_LONGEST = 600.0
_SECONDS = Input("seconds", "how long to sample for", float)


@investigation("Profile", Question.SLOW, "Profile it", [_SECONDS, TIME_LIMIT])
def profile(variant: Variant, seconds: float = 1.0, timeout: float = TIMEOUT) -> Profile:
    """Samples the running code, and gives each line its share of the time."""
    check_seconds("timeout", timeout)
    if check_seconds("seconds", seconds) > _LONGEST:
        raise ValueError(f"seconds may be {_LONGEST:g} at most, not {seconds!r}.")
    specialisation = variant.specialisation
    with jobs.task(1) as report:
        report("Sampling the kernel", 0)
        trace = variant.compile()
        if reason := (str(trace.error) if trace.error else specialisation.why_not_runnable):
            raise ValueError(f"A profile needs code that runs. {reason}")
        assert specialisation.inputs
        samples = sampling.sample(
            variant.target, variant.program, trace, specialisation.inputs, timeout, seconds
        )
    return Profile.of(samples, trace.stages[samples.stage], variant.program.text, variant.origin.sources)
