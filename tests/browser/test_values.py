"""Clicking to see what a line computed."""

import pytest
from playwright.sync_api import expect

WRONG_STRIDE = """
from explorer import explore

@triton.jit
def scale_rows(x, out, width, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    for start in range(0, width, BLOCK):
        lanes = start + tl.arange(0, BLOCK)
        part = tl.load(x + row * width + lanes, lanes < width)
        doubled = part * 2
        tl.store(out + row * width + lanes, doubled, lanes < width - 1)

x = np.arange(60, dtype=np.float32).reshape(3, 20)
explore(scale_rows, expect={"out": 2 * x})[(3,)](x, np.zeros_like(x), 20, BLOCK=8)
"""


def test_clicks_alone_lead_from_a_red_verdict_to_the_guilty_line(lab):
    view = lab.explore(WRONG_STRIDE)
    view.press("Run")
    expect(view.find(".tx-verdict")).to_contain_text("3 wrong")
    view.report.find("svg [data-tool]").last.click()
    expect(view.report.root).to_contain_text("No program writes out[0, 19]")
    expect(view.left.find(".tx-linked")).to_contain_text("tl.store(out")
    expect(view.left.line("tl.store(out")).to_contain_text("program 0 masks it off")


def test_a_click_shows_a_value_and_the_controls_choose_the_program_and_the_trip(lab):
    view = lab.explore(WRONG_STRIDE)
    view.left.line("doubled = ").get_by_text("doubled", exact=True).click()
    chosen = view.report.find(".tx-values-chosen")
    expect(chosen).to_contain_text("doubled")
    expect(view.left.line("lanes = start").locator(".tx-line-end")).to_contain_text("7")
    view.set("Program, axis 0", "2")
    expect(chosen).to_contain_text("94")
    view.field("Trip").press("End")
    expect(chosen).to_contain_text("118")
    expect(view.field("Trip")).to_be_focused()

    view.right.line("tt.load").locator(".tx-value").first.click()  # The program and the trip stay.
    expect(chosen).to_contain_text("%part")
    expect(chosen).to_contain_text("59")
    view.open_tool("Result")
    expect(view.find(".tx-line-end")).to_have_count(0)


@pytest.mark.thorough
def test_the_first_difference_is_from_the_pin(lab):
    view = lab.explore(WRONG_STRIDE)
    view.right.button("Edit this IR").click()
    view.type_in_editor("arith.mulf", "arith.addf")
    view.press("Apply").press("Pin").press("Reset")
    expect(view.investigate("First difference", "Find it").root).to_contain_text("doubled")
