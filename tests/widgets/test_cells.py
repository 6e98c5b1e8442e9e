"""Copy as code starts from a variable of the notebook, whatever that has become."""

from explorer import Exploration
from explorer.widgets.cells import CellRun
from tests.crashes import under_3_6
from tests.explorations import explored


def pasted(shown, **variables):
    return eval(CellRun(None, variables).code_for(shown), variables)


def test_a_variable_that_has_moved_to_another_triton_is_brought_back():
    ex = explored()
    assert pasted(ex.without("cse#1"), ex=under_3_6(ex)).triton_version == ex.triton_version


def test_a_reduced_program_is_not_reduced_again():
    ex = explored().with_options(BLOCK=512).without("cse#1")
    small = Exploration(ex.variant.reduced_to("tt.func @small() { tt.return }", None, ()))
    rebuilt = pasted(small, ex=ex)
    assert (rebuilt.program.text, rebuilt.pipeline) == (small.program.text, small.pipeline)
