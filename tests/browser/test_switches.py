from playwright.sync_api import expect

from tests.browser.jupyter import View

SLOW_PASS = """
import threading
gate = threading.Event()
def held(text):
    gate.wait(120)
    return text
widget = ExplorerWidget(explored().with_pass(held, after="triton-to-linalg"))
widget
"""


def test_the_panes_follow_a_switch_and_reset_puts_it_back(softmax, lab):
    expect(softmax.right.line("tt.reduce")).to_be_visible()
    softmax.switch("inline#1")
    expect(softmax.step("inline#1")).to_contain_text("off")
    expect(softmax.right.line("tt.call")).to_be_attached()
    assert lab.printed("print(widget.exploration.as_code())") == 'ex.without("inline#1")'
    softmax.button("Reset").click()
    expect(softmax.step("inline#1").get_by_role("checkbox")).to_be_checked()
    expect(softmax.right.line("tt.call")).to_have_count(0)


def test_the_list_shows_each_tally_and_folds_idle_passes(softmax, lab):
    tally = lab.printed('d = widget.exploration.diff("inline"); print(f"+{d.added} −{d.removed}")')
    expect(softmax.step("inline#1")).to_contain_text(tally)
    expect(softmax.step("symbol-dce#1")).to_have_count(0)
    softmax.find(".tx-quiet", "changed nothing").first.click()
    expect(softmax.step("symbol-dce#1")).to_be_visible()


def test_the_keyboard_walks_and_switches_passes_without_disturbing_the_notebook(softmax, lab):
    cells = lab.page.locator(".jp-Notebook .jp-Cell").count()
    passes = softmax.root.get_by_role("tree")
    for key in ("ArrowDown", "ArrowDown"):
        passes.press(key)
    expect(softmax.step("inline#1")).to_have_attribute("aria-selected", "true")
    expect(softmax.right.find(".tx-removed", "tt.call").first).to_be_attached()
    for key in (" ", "b"):  # In a notebook, b adds a cell.
        passes.press(key)
    expect(softmax.right.find(".tx-pane-message")).to_have_text("inline is off.")
    for _ in range(3):
        softmax.left.find(".tx-scroller").press("ArrowDown")
    expect(softmax.find(".tx-status")).to_contain_text("start = tl.program_id")
    softmax.right.tab("TTIR").press("ArrowRight")
    expect(softmax.right.tab("linalg")).to_be_focused()
    assert lab.page.locator(".jp-Notebook .jp-Cell").count() == cells


def test_a_failure_is_marked_in_place_and_earlier_stages_stay(add):
    add.switch("convert-scf-to-cf#1")
    expect(add.root.get_by_role("alert")).to_contain_text("convert-scf-to-cf#1 is off")
    expect(add.find('.tx-pass[data-status="failed"]')).to_contain_text("failed")
    expect(add.right.line("tt.store")).to_be_visible()
    add.right.tab("asm").click()
    expect(add.right.find(".tx-pane-message")).to_contain_text("Not reached")
    add.switch("convert-scf-to-cf#1")
    expect(add.right.line(".globl")).to_be_visible()


def test_a_frontend_error_stands_at_its_python_line(add):
    add.set("BLOCK", "100")
    expect(add.root.get_by_role("alert")).to_contain_text("power of 2")
    expect(add.left.find(".tx-cell:has(.tx-note)")).to_contain_text("tl.arange")
    add.set("BLOCK", "128")
    expect(add.right.line("end = 128")).to_be_visible()


def test_controls_come_from_the_target_and_copy_as_code_rebuilds_the_variant(add, lab):
    add.field("Target").select_option("cuda:80")
    add.field("num_warps").select_option("8")
    add.settled().switch("tritongpu-coalesce#1")
    add.button("Copy as code").click()
    code = add.copied()
    assert "num_warps=8" in code
    assert lab.printed(f"print({code}.stages == widget.exploration.stages)") == "True"
    add.open_tool("Resources")
    expect(add.report.root).to_contain_text("registers per thread")


def test_stages_appear_as_they_arrive_and_a_newer_click_wins(lab):
    lab.run(SLOW_PASS)
    view = View(lab.cell(0).locator(".tx-explorer"))
    expect(view.right.line("tt.store")).to_be_visible()
    expect(view.right.tab("asm")).to_have_attribute("data-note", "pending")
    expect(view.find(".tx-status")).to_contain_text("Compiling")
    view.step("held#1").get_by_role("checkbox").click()
    view.field("BLOCK").fill("64")
    view.field("BLOCK").press("Enter")
    lab.printed("gate.set()")
    expect(view.settled().right.line("end = 64")).to_be_visible()
    expect(view.step("held#1")).to_contain_text("off")


def test_two_explorers_in_an_hbox_are_independent_and_can_be_observed(lab):
    lab.run(
        "from ipywidgets import HBox\n"
        "first, second = ExplorerWidget(explored('softmax')), ExplorerWidget(explored('softmax'))\n"
        'seen = []\nfirst.observe(lambda change: seen.append(change.new.as_code()), "exploration")\n'
        "HBox([first, second])"
    )
    first, second = (View(lab.cell(0).locator(".tx-explorer").nth(n)).settled() for n in range(2))
    first.switch("inline#1")
    first.left.line("tl.store").click()
    expect(first.left.find(".tx-linked")).to_have_count(1)
    expect(second.step("inline#1").get_by_role("checkbox")).to_be_checked()
    expect(second.find(".tx-linked")).to_have_count(0)
    assert lab.printed("print(*seen)") == 'ex.without("inline#1")'
    lab.printed("second.exploration = explored()")
    expect(second.left.line("def add(")).to_be_visible()
