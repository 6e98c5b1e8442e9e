"""Editing the Python and running the cell again, and all else that replaces the widget on the page."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.jupyter import View, is_in_view

SCALE = """%%explore {options}
@triton.jit
def scale(x, out, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    doubled = tl.load(x + i) * 2
    tl.store(out + i, {result})

x = np.arange(128, dtype=np.float32)
scale[lambda meta: (128 // meta["BLOCK"],)](x, np.zeros_like(x), BLOCK=32)
"""


def cell(result="doubled", options=""):
    return SCALE.format(result=result, options=options)


def test_a_rerun_keeps_the_view_shows_what_changed_and_restores_the_work(lab):
    view = lab.explore(cell())
    view.field("Target").select_option("cuda:80")
    view.settled().set("BLOCK", "64")
    view.right.button("Edit this IR").click()
    view.type_in_editor("arith.mulf", "arith.divf")
    view.press("Apply").switch("tritongpu-coalesce#1")
    view.step("convert-triton-to-tritongpu#1").click()
    view.left.tab("TTIR").click()

    view = lab.explore(cell("doubled + no_such_name"))  # A typo on the way loses nothing.
    expect(view.root.get_by_role("alert")).to_contain_text("does not compile")
    view = lab.explore(cell("doubled + 1"))
    expect(view.field("Target")).to_have_value("cuda:80")
    expect(view.left.tab("TTIR")).to_have_attribute("aria-selected", "true")
    expect(view.find(".tx-pass[aria-selected=true]")).to_contain_text("triton-to-tritongpu")
    assert is_in_view(view.find(".tx-pass[aria-selected=true]"))
    expect(view.field("BLOCK")).to_have_value("32")

    view.press("Show the diff")
    expect(view.right.find(".tx-added", "arith.addf")).to_have_count(1)
    expect(view.root.get_by_role("note")).to_contain_text(
        re.compile(r"BLOCK=64, an edit after \S+, tritongpu-coalesce#1 off")
    )
    view.press("Restore")
    expect(view.field("BLOCK")).to_have_value("64")
    expect(view.step("tritongpu-coalesce#1")).to_contain_text("off")
    for operation in ("arith.divf", "arith.addf"):  # The edit of the IR, and that of the Python.
        expect(view.left.line(operation)).to_be_attached()

    view = lab.explore(cell("doubled + 1", "--target hip:gfx942"))
    expect(view.field("Target")).to_have_value("hip:gfx942")


def test_copied_code_is_of_this_launch_whatever_ex_is(lab):
    lab.printed("ex = explored()")
    other = lab.explore(cell("doubled + 1"), cell=1)
    view = lab.explore(cell(options="--name shown"))
    view.set("BLOCK", "64")
    view.switch("cse#2")
    codes = []
    for each in (view, other):
        each.button("Copy as code").click()
        codes.append(each.copied())
    pasted = lab.printed(
        f"first, second = {codes[0]}, {codes[1]}\n"
        "print(first.stages == shown.exploration.stages, 'arith.addf' in second.stages['ttir'])"
    )
    assert pasted == "True True"
    lab.explore(cell("doubled - 1"))  # The pasted code follows the cell, as under Run All.
    assert lab.printed(f"print('arith.subf' in {codes[0]}.stages['ttir'])") == "True"


@pytest.mark.thorough
def test_a_reload_keeps_the_view_and_the_draft(lab):
    view = lab.explore(cell())
    view.left.tab("asm").click()
    view.step("cse#2").click()
    view.open_tool("Resources")
    view.right.button("Edit this IR").click()
    view.type_in_editor("linalg.mul", "linalg.div").blur()
    lab.command("docmanager:save")
    lab.page.reload()
    lab.wait_for_kernel()
    view = View(lab.cell(0).locator(".tx-explorer"))
    expect(view.left.line(".globl")).to_be_visible()
    lab.errors.clear()  # Jupyter's own, as at the first load.
    expect(view.step("cse#2")).to_have_attribute("aria-selected", "true")
    expect(view.report.root).to_contain_text("instructions")
    expect(view.right.field("IR to edit")).to_have_value(re.compile("linalg.div"))
    expect(view.press("Apply").step("cse#2")).to_contain_text("edited")
