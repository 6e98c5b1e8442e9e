"""Profiles on a real NVIDIA GPU."""

import pytest

from explorer.targets.gpu import driver
from tests.explorations import explored, line_of
from tests.kernels import add

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not driver.present(), reason="needs an NVIDIA GPU")]


def test_an_addition_waits_for_its_loads_and_runs_as_before_afterwards():
    ex = explored("add", "cuda", n=1 << 22, block=1024)
    try:
        profile = ex.profile(0.2)
    except ValueError as error:
        if "performance counters" not in str(error):
            raise
        pytest.skip(str(error))
    assert next(iter(profile.stalls)) == "long_scoreboard"
    assert profile.instructions[0].text.split()[1] == "FADD"
    assert profile.lines[line_of(add, "total =")] > 0.5
    assert ex.run().ok
