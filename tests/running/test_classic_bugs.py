"""No classic bug is green, and every right twin is."""

import pytest

from explorer.targets.gpu import driver
from tests.classic_bugs import BUGS


def is_green(result):
    return result.ok and not result.warnings


@pytest.mark.parametrize("name", BUGS)
def test_the_bug_is_never_green_and_its_twin_always_is(name):
    bug = BUGS[name]
    result = bug.explored(buggy=True).run()
    assert not is_green(result), result

    alone = bug.explored(buggy=True, expects=False).run()
    assert "NumPy" not in f"{alone} {alone.headline(brief=True)} {alone.reference}"
    if bug.fault:
        assert not is_green(alone) and bug.fault in alone.message, alone

    for preset in ("fast", "reference"):
        twin = bug.explored(buggy=False, preset=preset).run()
        assert is_green(twin), twin


@pytest.mark.gpu
@pytest.mark.skipif(not driver.present(), reason="this machine has no NVIDIA GPU")
@pytest.mark.parametrize("name", BUGS)
def test_the_twin_matches_on_a_gpu(name):
    twin = BUGS[name].explored(buggy=False, target="cuda").run()
    assert is_green(twin), twin
    assert "reads outside the arrays and races were not checked" in twin.message
