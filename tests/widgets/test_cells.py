"""Copy as code starts from a variable of the notebook, whatever that has become."""

from dataclasses import replace

from explorer import Exploration
from explorer.triton_adapter.installs import Install
from explorer.widgets.cells import CellRun
from tests.explorations import explored


def test_a_variable_that_has_moved_to_another_triton_is_brought_back():
    ex = explored()
    moved = Exploration(replace(ex.variant, triton=Install("never loaded", "3.0.0", 0)))
    assert CellRun(None, {"ex": moved}).code_for(ex) == f'ex.with_triton("{ex.triton_version}")'


def test_a_reduced_program_is_not_reduced_again():
    ex = explored().with_options(BLOCK=512).without("cse#1")
    small = Exploration(ex.variant.reduced_to("tt.func @small() { tt.return }", None, ()))
    variables = {"ex": ex}
    rebuilt = eval(CellRun(None, variables).code_for(small), variables)
    assert (rebuilt.program.text, rebuilt.pipeline) == (small.program.text, small.pipeline)
