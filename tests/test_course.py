"""The few functions that the lessons share."""

import numpy as np
import pytest
import threadpoolctl

from explorer import get_num_threads, set_num_threads
from explorer.course import (
    changed_steps,
    checking,
    count,
    lines,
    lines_from,
    one_thread,
    operations,
    relaunched,
    samples,
)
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
    [
        (AssertionError("Too few."), "Too few."),
        (ValueError("Unknown pass."), "Unknown pass."),
        (NameError(name="x"), "Nothing is called x yet. Run the cells above, and keep the exercise's names."),
        (ZeroDivisionError("by zero"), "ZeroDivisionError: by zero"),
    ],
)
def test_a_failed_check_is_shown_and_not_raised(error, message, capsys):
    with checking():
        raise error
    assert capsys.readouterr().out == f"✖ Not yet. {message}\n"


def test_a_slip_in_the_students_function_is_quoted(capsys, monkeypatch):
    def halve(n):
        return n / 0

    monkeypatch.setitem(globals(), "__name__", "__main__")  # As in a notebook.
    with checking():
        halve(4)
    assert capsys.readouterr().out.endswith("division by zero (in halve, at `return n / 0`)\n")


def test_a_check_can_be_interrupted():
    with pytest.raises(KeyboardInterrupt), checking():
        raise KeyboardInterrupt


def test_a_race_is_on_one_thread_and_gives_the_others_back():
    set_num_threads(3)
    try:
        with one_thread():
            assert {
                get_num_threads(),
                *(each["num_threads"] for each in threadpoolctl.threadpool_info()),
            } == {1}
        assert get_num_threads() == 3
    finally:
        set_num_threads(None)


def test_a_relaunch_keeps_the_edit_and_takes_the_new_arrays():
    ex = explored("add", "cpu")
    edited = ex.edited("cse#1", ex.after("cse#1").replace("arith.addf", "arith.subf"))
    first, second, result = (array.name for array in ex.variant.specialisation.inputs.arrays)
    left, right = samples(ex.run().outputs[first].shape, count=2)
    again = relaunched(edited, {result: left - right}, **{first: left, second: right})
    assert np.array_equal(again.run().outputs[result], left - right) and again.run().ok
    assert changed_steps(again.without("llvm-O3"), ex) == ["cse", "llvm-O3"]
