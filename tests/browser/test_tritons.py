import pytest
from playwright.sync_api import expect

from tests.crashes import OLDEST, under_3_6
from tests.explorations import explored


@pytest.mark.thorough
def test_the_drawer_compares_with_another_triton_and_the_panes_then_name_it(lab):
    under_3_6(explored())  # Skips if there is none.
    view = lab.explore("explored(target='cuda:90')")
    expect(view.find(".tx-triton")).to_have_count(0)
    view.open_tool("Another Triton")
    view.find("[data-field=other]").fill(str(OLDEST))
    view.button("Compare").click()
    expect(view.report.root).to_contain_text("(Triton 3.6.0) first differ")
    view.button("Show it with Triton 3.6.0").click()
    expect(view.settled().right.find(".tx-triton")).to_have_text("Triton 3.6.0")
