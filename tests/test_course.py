"""The few functions that the lessons share."""

import pytest

from explorer.course import checking, count, lines, lines_from, operations
from tests.explorations import explored

TEXT = """#loc = loc("addf.py":1:1)
module {
  %a = arith.constant 1.0 : f32 loc("addf.py":2:1)
  %b = arith.addf %a, %a : f32 loc("addf.py":3:1)
  %c:2 = "tt.split"(%b) {note = "<b>"} : (f32) -> (f32, f32)
  %d = arith.addf %b, %b : f32
  tt.return
}
"""


def test_lines_are_matched_and_shown_without_their_locations():
    assert repr(lines(TEXT, "addf")) == "%b = arith.addf %a, %a : f32\n⋯\n%d = arith.addf %b, %b : f32"
    assert count(TEXT, "addf") == 2


def test_neighbours_stop_at_the_ends_and_a_limit_says_what_it_cut():
    assert len(lines(TEXT, "split", before=9, after=9).rows) == 7
    assert repr(lines(TEXT, limit=1)) == "module {\n⋯ and 6 more"
    assert repr(lines(TEXT, "mulf")) == "No line matches."


def test_markup_in_a_line_stays_text():
    assert "&lt;b&gt;" in lines(TEXT, "split")._repr_html_()


def test_operations_are_counted_in_either_syntax():
    assert operations(TEXT) == {"arith.constant": 1, "arith.addf": 2, "tt.split": 1, "tt.return": 1}


def test_the_lines_from_one_line_of_python():
    found = operations(repr(lines_from(explored("add", "cpu"), "ttir", "inside =")))
    assert found == {"tt.splat": 1, "arith.cmpi": 1}


@pytest.mark.parametrize(
    ("error", "message"),
    [(AssertionError("Too few."), "Too few."), (NameError("no x"), "NameError: no x")],
)
def test_a_failed_check_is_shown_and_not_raised(error, message, capsys):
    with checking():
        raise error
    assert capsys.readouterr().out == f"✖ Not yet. {message}\n"


def test_a_check_can_be_interrupted():
    with pytest.raises(KeyboardInterrupt), checking():
        raise KeyboardInterrupt
