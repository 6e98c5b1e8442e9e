"""How values are shown, and the way from a wrong element to the line that wrote it."""

import json
import re

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore
from explorer.frontend.arguments import Array
from explorer.investigations.values import arrays, launching, values
from explorer.investigations.values.choosing import read_element
from explorer.pipeline import Place
from tests.explorations import line_of
from tests.kernels import normal


@triton.jit
def doubles(x, out, rows, width, stride):
    row = tl.program_id(0) * 4 + tl.arange(0, 4)[:, None]
    for start in range(0, width, 8):
        column = start + tl.arange(0, 8)[None, :]
        tile = tl.load(x + row * stride + column, column < width)
        tl.store(out + row * width + column, 2 * tile, (row < rows) & (column < width))


X = normal(10, 12)


@pytest.fixture(scope="module")
def ex():
    """Its load has no mask on the rows, and it is told of a row too few."""
    return explore(doubles, expect={"out": 2 * X})[(3,)](X, np.zeros_like(X), 9, 12, 12)


def show(ex, **typed):
    return values(ex.variant, **values.read_inputs(typed))


def links(html):
    return [json.loads(each.replace("&quot;", '"')) for each in re.findall(r'data-inputs="([^"]*)"', html)]


def test_an_element_leads_to_the_program_line_trip_and_lane_that_wrote_it(ex):
    report = show(ex, element="out[6, 10]")
    series, index, lane = report.view.choice.series, report.view.choice.index, report.view.choice.lane
    assert (report.program, series.line, index, lane) == ((1, 0, 0), line_of(doubles, "tl.store"), 1, (2, 2))
    assert series[index].moved[lane] == 2 * X[6, 10]
    assert [note.where.line for note in report.line_notes()] == [series.line]


def test_a_wrong_element_in_the_results_picture_leads_to_the_mask_that_kept_it_unwritten(ex):
    (link, *_) = links(ex.run().drawer_html())
    assert link == {"element": "out[9, 0]"}
    report = show(ex, **link)
    assert f"At line {line_of(doubles, 'tl.store')}, program 2 masks it off" in str(report)
    assert show(ex, element="out[9, 3]").view.choice.lane == (1, 3)  # Not the overhang of the row above.
    assert "no program: 12 elements" in report.drawer_html()


def test_an_access_that_goes_outside_is_found_and_drawn(ex):
    report = show(ex, element="outside")
    assert (report.program, report.view.choice.lane) == ((2, 0, 0), (2, 0))
    assert "x + 96 … 139, 16 outside" in str(report)
    assert "</i>outside" in report.drawer_html()
    assert "Program 2 goes outside" in str(ex.values())
    assert "</i>outside" not in show(ex, name="load", program="1").drawer_html()


def test_a_click_needs_no_new_run(ex, monkeypatch):
    html = show(ex, program="1", name="tile", trip="2").drawer_html()
    monkeypatch.delattr(launching.Machine, "run")
    inputs = [each for each in links(html) if each.get("program") == "1,0,0"]
    assert len(inputs) > 5
    for each in inputs:
        assert show(ex, **each).view.choice.series.name == each["name"].split()[-1]


def test_a_value_shows_its_exact_numbers_and_its_masked_lanes(ex):
    report = show(ex, program="1", name="tile", trip="2")
    assert f">{X[4, 8]!s}</td>" in report.html()
    assert report.html().count('<td class="tx-masked"') == 16
    assert report.as_json()["chosen"]["data"][0][:4] == X[4, 8:].tolist()
    ends = {place.line: text for place, text in report.line_ends().items()}
    assert ends[line_of(doubles, "column =")] == "column: 8 … 15"
    assert ends[line_of(doubles, "for start")] == "start: 8"


def test_a_name_that_is_read_on_a_line_shows_its_assignment(ex):
    place = Place("test_report.py", line_of(doubles, "tl.store"))
    assert values(ex.variant, name="column", place=place).chosen_place.line == line_of(doubles, "column =")
    assert values(ex.variant, place=place).view.choice.series.kind == "store"
    assert "Unknown variable &#x27;&lt;b&gt;&#x27;" in show(ex, name="<b>").drawer_html()
    with pytest.raises(ValueError, match="not an element"):
        show(ex, element="out[10, 0]")


@triton.jit
def halves(first, second):
    tl.store(first, 1)
    tl.store(second + 1, 2)


def test_an_element_written_through_another_argument_is_not_called_unwritten():
    both = np.zeros(2, np.int32)
    assert "not followed" in show(explore(halves)[(1,)](both, both), element="first[1]").view.remark


@triton.jit
def differences(x, out):
    tl.store(out, tl.load(x + 1) - tl.load(x))


def test_each_of_two_loads_on_a_line_has_its_own_link():
    ex = explore(differences)[(1,)](X, np.zeros(1, np.float32))
    assert [show(ex, **each).chosen["data"] for each in links(show(ex).drawer_html()) if "name" in each] == [
        1,
        0,
        0,
    ]


@triton.jit
def cubes(out):
    cube = tl.reshape(tl.arange(0, 64), (4, 4, 4))
    tl.store(out, tl.sum(cube))


def test_a_block_of_three_dimensions_is_sliced():
    html = show(explore(cubes)[(1,)](np.zeros(1, np.int32)), name="cube", slice="2").drawer_html()
    assert re.findall(r">(\d+)</td>", html.partition("tx-numbers")[2]) == [
        str(each) for each in range(32, 48)
    ]


@pytest.mark.parametrize("seed", range(20))
def test_offsets_are_told_as_elements_of_any_view(seed):
    random = np.random.default_rng(seed)
    whole = np.arange(6 * 7 * 8, dtype=np.int32).reshape(6, 7, 8)
    steps = tuple(slice(None, None, random.choice([1, 2, 3, -1, -2])) for _ in range(3))
    view = whole[steps].transpose(random.permutation(3))
    array = Array("x", 0, view.ctypes.data - whole.ctypes.data, view.shape, view.strides, "int32")
    everywhere = np.arange(-9, whole.size + 9)
    places = {number: place for place, number in enumerate(view.ravel().tolist())}
    found = arrays.elements_at(array, 4 * everywhere - array.offset)
    assert found.tolist() == [places.get(number, -1) for number in everywhere.tolist()]
    assert np.array_equal(arrays.laid_over(array, whole.ravel()[array.span[0] // 4 :]), view)


def test_a_negative_index_counts_from_the_end(ex):
    array = ex.values().recording.inputs.arrays[0]
    text = f"{array.name}[{', '.join(['-1'] * len(array.shape))}]"
    assert read_element(text, [array])[1] == tuple(size - 1 for size in array.shape)
