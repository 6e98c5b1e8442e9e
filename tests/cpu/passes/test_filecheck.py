"""The matcher refuses what it should. If it were lax, every pass's cases would be."""

import pytest

from tests.cpu.passes.filecheck import first_mismatch, parse_case

INPUT = "func.func @f(%x: i32, %y: i32) -> i32"
OUTPUT = """\
func.func @f(%arg0: i32, %arg1: i32) -> i32 {
  %0 = arith.addi %arg0, %arg1 : i32
  %c16_i32 = arith.constant 16 : i32
  %1 = arith.muli %0, %c16_i32 : i32
  return %1 : i32
}"""


def case_of(*directives):
    return parse_case("a-pass", "\n".join(["a title", INPUT, *(f"// {line}" for line in directives)]))


def test_true_lines_match():
    case = case_of(
        "CHECK: %sum = arith.addi %x, %y",
        "CHECK-NEXT: %product = ... %sum, %c16",
        "CHECK-NOT: arith.addi",
        "CHECK: return %product",
        "COUNT-3: arith.",
    )
    assert first_mismatch(case, OUTPUT) is None


@pytest.mark.parametrize(
    "directives",
    [
        ["CHECK: arith.subi"],
        ["CHECK: arith.muli", "CHECK: arith.addi"],
        ["CHECK: arith.addi %y, %x"],
        ["CHECK: arith.addi %same, %same"],
        ["CHECK: arith.muli %sum, %c1"],
        ["CHECK: %sum = arith.addi", "CHECK: return %sum"],
        ["CHECK: arith.addi", "CHECK-NEXT: return"],
        ["CHECK-NOT: arith.muli"],
        ["CHECK-NOT: arith.muli", "CHECK: return"],
        ["COUNT-2: arith."],
    ],
    ids=", ".join,
)
def test_false_lines_do_not_match(directives):
    assert first_mismatch(case_of(*directives), OUTPUT)


def test_expected_lines_do_not_match_themselves():
    case = case_of("CHECK: arith.addi")
    assert first_mismatch(case, case.text)


def test_misspelt_directive_is_refused():
    with pytest.raises(ValueError, match="CHECK-NXET is not a directive"):
        case_of("CHECK: arith.addi", "CHECK-NXET: arith.muli")


def test_case_that_expects_nothing_is_refused():
    with pytest.raises(ValueError, match="either expected lines or UNCHANGED"):
        case_of()
