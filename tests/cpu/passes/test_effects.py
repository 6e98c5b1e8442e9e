"""Each CPU pass of ours, run alone on the cases in its `.mlir` file. `filecheck.py` describes those files."""

import re

import pytest

from explorer.cpu.actions import Rewrite
from explorer.cpu.options import CpuOptions
from explorer.cpu.passes import pipeline
from tests.cpu.passes.filecheck import first_mismatch, read_cases

CASES = read_cases()
CHANGED = [case for case in CASES if case.checks]
UNCHANGED = [case for case in CASES if not case.checks]

# These rewrite the whole module in another language, so there is none that they leave alone.
TRANSLATIONS = {"ttir-to-generic", "triton-to-linalg", "mlir-to-llvmir"}

# ` loc(#loc3)`, ` loc("-":2:8)`, or the line `#loc3 = loc("-":4:10)`
LOCATION = re.compile(r"^#loc.*\n?| loc\([^()]*\)", re.MULTILINE)


def actions(arch="avx2"):
    return {step.name: step.action for step in pipeline(CpuOptions(arch=arch, debug=True)).steps}


def input_of(case):
    """Cases are written in Triton's own syntax, though the passes after ttir-to-generic read the generic."""
    is_converted = "tt.func" in case.text and case.pass_name != "ttir-to-generic"
    return actions()["ttir-to-generic"](case.text) if is_converted else case.text


def output_of(case):
    return LOCATION.sub("", actions(case.arch)[case.pass_name](input_of(case)))


def output_of_an_empty_pass(case):
    if case.pass_name == "ttir-to-generic":
        return case.text
    # No case has such a cast, so this only parses and prints.
    return LOCATION.sub("", actions()["reconcile-unrealized-casts"](input_of(case)))


@pytest.mark.parametrize("case", CHANGED, ids=str)
def test_pass_writes_the_expected_lines(case):
    output = output_of(case)
    if mismatch := first_mismatch(case, output):
        pytest.fail(f"{mismatch}\nis not true of\n{output}", pytrace=False)
    assert first_mismatch(case, output_of_an_empty_pass(case)), (
        "This case holds even if the pass does nothing."
    )


@pytest.mark.parametrize("case", UNCHANGED, ids=str)
def test_pass_leaves_alone(case):
    assert output_of(case) == output_of_an_empty_pass(case)


def test_every_pass_of_ours_has_cases():
    ours = {name for name, action in actions().items() if isinstance(action, Rewrite)} | TRANSLATIONS
    unshown = ours - {case.pass_name for case in CHANGED}
    assert not unshown, f"Add a case with CHECK lines to <pass>.mlir for {sorted(unshown)}."
    unbounded = ours - TRANSLATIONS - {case.pass_name for case in UNCHANGED}
    assert not unbounded, f"Add an UNCHANGED case to <pass>.mlir for {sorted(unbounded)}."
