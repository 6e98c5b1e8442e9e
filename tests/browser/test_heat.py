"""A profile's heat in the gutters."""

import re

from playwright.sync_api import expect

from tests.browser.jupyter import View, console_errors

LOOPS = """
from tests.investigations.profile.test_cpu import two_loops
from explorer import explore
ex = explore(two_loops)[(4,)](np.ones(4, np.float32), 1_000, 30_000)
"""
MOST = re.compile(r"^([89]\d|100)%$")


def expect_heat_in_every_stage(view):
    expect(view.left.line("a + 3.0").locator(".tx-heat-own")).to_have_text(MOST)
    for stage in ("TTIR", "linalg", "LLVM-MLIR", "LLVM IR"):
        view.right.tab(stage).click()
        hot = view.settled().right.find(".tx-cell:has(.tx-heat-shared[title*='takes 9'])", "sqrt")
        expect(hot.first).to_be_attached()
    view.right.tab("asm").click()
    expect(view.settled().right.find(".tx-cell:has(.tx-heat-own)", "sqrt").last).to_be_attached()


def test_heat_shows_in_every_pane_until_the_code_changes(lab):
    view = lab.explore(LOOPS + "ex")
    expect(view.find(".tx-heat")).to_have_count(0)
    view.investigate("Profile", "Profile it")
    expect_heat_in_every_stage(view)
    view.switch("llvm-O3#1")
    expect(view.find(".tx-heat")).to_have_count(0)


def test_the_offline_page_keeps_the_heat(lab, server, browser):
    lab.printed(LOOPS + "ex.profile(0.3)\nex.to_html('hot.html')")
    page = browser.new_page(offline=True)
    errors = console_errors(page)
    page.goto((server.folder / "hot.html").as_uri())
    view = View(page.locator(".tx-explorer"))
    expect_heat_in_every_stage(view)
    view.open_tool("Profile")
    expect(view.report.root).to_contain_text("a = tl.sqrt_rn(a + 3.0)")
    page.close()
    assert errors == []
