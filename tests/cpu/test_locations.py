"""Python lines survive the text between passes, even where MLIR prints none."""

import re

from tests.explorations import explored, line_of
from tests.kernels import add


def test_an_addition_in_assembly_knows_its_python_line(preset):
    ex = explored("add").with_options(preset=preset, arch="avx2")
    before = ex.stages["asm"].partition("vadd")[0]
    assert int(re.findall(r"\.loc\s+\d+ (\d+)", before)[-1]) == line_of(add, "total =")


def test_no_location_points_into_the_ir_itself(preset):
    for step in explored("attention").with_options(preset=preset).steps:
        assert '"-":' not in step.text, step.id


def test_a_leftover_loop_is_named_with_its_line():
    error = explored("add").without("convert-scf-to-cf").error
    assert re.match(r"scf\.(for|if) \(kernels.py:\d+\) reached", error.message)
    assert error.line > add.starting_line_number
