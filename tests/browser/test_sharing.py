import re

import nbformat
import pytest
from nbconvert import HTMLExporter
from playwright.sync_api import expect

from tests.browser.jupyter import View, console_errors


def test_the_offline_page_has_the_panes_diffs_and_links(lab, server, browser):
    lab.printed('explored("softmax").to_html("page.html")')
    page = browser.new_page(offline=True, color_scheme="dark")
    errors = console_errors(page)
    page.goto((server.folder / "page.html").as_uri())
    view = View(page.locator(".tx-explorer"))
    view.step("reassociate-sums#1").click()
    expect(view.right.find(".tx-added .tx-word", "reassoc")).to_be_visible()
    view.right.find(".tx-added").click()
    expect(view.left.find(".tx-linked")).to_contain_text("tl.sum")
    for stage in ("TTIR", "linalg", "LLVM-MLIR", "LLVM IR", "asm"):
        view.right.tab(stage).click()
        view.settled().right.button("Diff").click()
        expect(view.settled().right.find(".tx-row").first).to_be_attached()
    expect(view.button("Run")).to_have_count(0)
    page.close()
    assert errors == []


@pytest.mark.thorough
def test_a_saved_notebook_shows_the_stages_with_no_kernel(lab, server, browser):
    view = lab.explore("%%explore\nfor size in (8, 16):\n    add[(1,)](*add_case(8).args, BLOCK=size)")
    view.field("Launch").select_option(index=1)
    expect(lab.cell(0).locator(".tx-static")).to_be_hidden()
    lab.command("docmanager:save")
    saved = nbformat.read(server.folder / "tests.ipynb", as_version=4)

    page = browser.new_page(java_script_enabled=False, offline=True)
    page.set_content(HTMLExporter().from_notebook_node(saved)[0])
    expect(page.locator(".tx-static details[open]")).to_contain_text("tt.store")
    page.close()

    nbformat.write(saved, server.folder / "reopened.ipynb")  # Untrusted, and its new kernel has no widget.
    reopened = server.open(browser, "reopened.ipynb", "notebooks")
    expect(reopened.page.locator(".tx-static details[open]")).to_be_visible()
    expect(reopened.page.locator(".tx-static")).to_contain_text(
        re.compile(r"Launch 1 of 2: add\[1\]\(.*BLOCK=8\) on cpu.*as it was when the cell ran")
    )
    expect(reopened.page.locator(".tx-static summary")).to_have_count(5)
    reopened.close()


@pytest.mark.thorough
def test_it_works_in_notebook_7_and_says_when_the_kernel_has_gone(server, browser):
    notebook = server.open(browser, "seven.ipynb", "notebooks")
    notebook.printed("%load_ext explorer\nfrom tests.kernels import add, add_case\ncase = add_case()")
    view = notebook.explore("%%explore\nadd[case.grid](*case.args, **case.constants)")
    view.switch("inline#1")
    view.button("Run").click()
    expect(view.find(".tx-verdict")).to_contain_text("✔ matches Triton's interpreter")

    notebook.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(view.root.get_by_role("alert")).to_contain_text("The kernel is gone: run the cell again")
    expect(view.find(".tx-verdict")).to_have_count(0)
    expect(view.field("BLOCK")).to_be_disabled()
    view.right.tab("LLVM IR").click()
    expect(view.right.find(".tx-pane-message")).to_contain_text("The kernel is gone")
    expect(view.right.find(".tx-row").first).to_be_hidden()
    view.button("Copy as code").click()
    assert view.copied() == 'ex_add.without("inline#1")'
    assert notebook.errors == []
    notebook.close()
