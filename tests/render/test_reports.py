import re

import numpy as np
import pytest

from explorer.investigations.ablate import Ablation, Worth
from explorer.investigations.bisect import Bisection
from explorer.investigations.llvm.remarks import Remark, Remarks
from explorer.investigations.run.result import RunResult
from explorer.investigations.sweep import Point, Sweep
from explorer.render.diffs import DrawableDiff
from explorer.render.page import static_copy
from explorer.render.pictures import wrong_elements

MARKUP = '"><script>alert(1)</script>'


@pytest.mark.parametrize(
    "result",
    [
        DrawableDiff("a", MARKUP, MARKUP),
        RunResult("error", MARKUP),
        Bisection(MARKUP, MARKUP, (), "a", MARKUP),
        Ablation("seconds", 1.0, {}, 0.1, (Worth(MARKUP, (MARKUP,), "wrong", 2.0, 2.0, MARKUP),)),
        Sweep((MARKUP,), "seconds", (Point({MARKUP: MARKUP}, "mismatch", 1.0, MARKUP),)),
        Remarks((Remark(MARKUP, "missed", MARKUP, MARKUP, 1),)),
    ],
    ids=lambda result: type(result).__name__,
)
def test_markup_in_a_result_stays_text(result):
    html = result._repr_html_()
    assert "alert(1)" in html and "<script" not in html


def test_markup_in_the_static_copy_stays_text():
    assert "<script" not in static_copy("name", MARKUP, {MARKUP: MARKUP}, MARKUP)


def regions(wrong):
    return re.findall(r"Wrong in ([^<]*)", wrong_elements(wrong))


def test_the_picture_marks_where_elements_are_wrong():
    wrong = np.zeros((40, 100), bool)
    wrong[32:, 64:] = True
    assert regions(wrong) == ["rows 32 to 39, columns 64 to 99"]
    assert regions(np.array(True)) == ["0 to 0"]


def test_one_wrong_element_among_millions_is_in_the_picture():
    wrong = np.zeros(4_000_000, bool)
    wrong[1_234_567] = True
    ((first, last),) = [map(int, region.split(" to ")) for region in regions(wrong)]
    assert first <= 1_234_567 <= last < first + wrong.size / 100
