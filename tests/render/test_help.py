import pytest

from explorer import explore
from explorer.render.help import all_help
from tests.explorations import explored
from tests.targets.gpu.cases import gluon_case

pytestmark = pytest.mark.versions


def without_help(exploration):
    steps = exploration.pipeline.steps
    assert len(steps) > 20
    return {step.name for step in steps} - set(all_help()["passes"])


@pytest.mark.parametrize("target", ["cpu", "cuda:80", "cuda:90", "cuda:100", "hip:gfx942"])
def test_every_pass_has_help(target):
    """A new pass needs a line in explorer/render/help/passes.toml, or in gpu-passes.toml."""
    assert without_help(explored("add", target).with_options(debug=True)) == set()


def test_every_gluon_pass_has_help():
    case = gluon_case()
    assert without_help(explore(case.kernel, "cuda:90")[case.grid](*case.args, **case.constants)) == set()
