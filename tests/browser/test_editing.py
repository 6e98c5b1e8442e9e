import re

from playwright.sync_api import expect


def selected(box):
    return box.evaluate("box => box.value.slice(box.selectionStart, box.selectionEnd)")


def test_a_bad_edit_is_kept_and_a_wrong_one_is_pictured_and_bisected(add):
    add.right.button("Edit this IR").click()
    problem = add.right.find(".tx-editor-problem")
    # The first does not parse, and the second parses but does not verify.
    for old, typo in (("arith.addf", "arith.oops"), ("arith.oops", "arith.muli")):
        box = add.type_in_editor(old, typo)
        add.press("Apply")
        expect(problem).to_contain_text(f"'{typo}'")
        line = int(re.search(r"Line (\d+)", problem.inner_text())[1])
        assert selected(box) == box.input_value().split("\n")[line - 1]
        assert f"= {typo} %total" in selected(box)
    expect(add.find('.tx-pass[data-status="failed"]')).to_have_count(0)
    explorer = add.root.element_handle()
    add.type_in_editor("arith.muli %total", "arith.subf %total").press("Shift+Enter")
    expect(add.right.line("arith.subf")).to_be_visible()
    assert explorer.evaluate("root => root.isConnected")  # The cell was not run again.
    add.button("Run").click()
    expect(add.find(".tx-verdict")).to_contain_text("✖ 1,000 wrong")
    expect(add.report.find("svg rect").last).to_contain_text("to 999")
    report = add.investigate("Bisect", "Find the step")
    expect(report.find(".tx-headline")).to_contain_text("symbol-dce#1")
    expect(report.find(".tx-added")).to_contain_text("arith.subf")


def test_a_draft_outlives_other_tabs_and_passes_until_it_is_discarded(add, lab):
    add.right.button("Edit this IR").click()
    box = add.type_in_editor("arith.addf", "arith.oops")
    add.right.tab("linalg").click()
    expect(add.right.line("func.func")).to_be_visible()
    add.right.tab("TTIR").click()
    expect(box).to_be_visible()
    add.step("triton-to-linalg#1").click()
    expect(box).to_be_hidden()
    add.button("Resume").click()
    expect(box).to_have_value(re.compile("arith.oops"))
    add.press("Apply").press("Discard").right.button("IR").click()
    expect(add.right.line("arith.addf")).to_be_attached()
    expect(add.root.get_by_role("note")).to_have_count(0)
    assert lab.printed("print(widget.exploration.as_code())") == "ex"


def test_a_draft_of_another_program_is_refused(add, lab):
    add.right.button("Edit this IR").click()
    add.type_in_editor("arith.addf", "arith.subf")
    add.field("BLOCK").fill("512")
    add.press("Apply")  # Leaving the box sends the new size first.
    expect(add.right.find(".tx-editor-problem")).to_contain_text("has changed since you opened it")
    add.press("Redo it there")
    expect(add.right.find(".tx-editor-problem")).to_contain_text("lines that were edited have changed too")
    assert lab.printed("print(widget.exploration.as_code())") == "ex.with_options(BLOCK=512)"
    add.press("Undo").press("Apply")
    expect(add.right.line("arith.subf")).to_be_attached()


def test_a_pass_is_inserted_moved_and_removed(add, lab):
    def order():
        return lab.printed("print(*(step.name for step in widget.exploration.steps))")

    add.step("triton-to-linalg#1").click()
    add.button("Insert after").click()
    add.set("Pass to insert", "linalg-generalise-named-ops")
    expect(add.find(".tx-card").get_by_role("alert")).to_contain_text("linalg-generalise-named-ops")
    expect(add.field("Pass to insert")).to_have_value("linalg-generalise-named-ops")
    add.set("Pass to insert", "linalg-generalize-named-ops")
    expect(add.root.get_by_role("alert")).to_have_count(0)
    expect(add.right.find(".tx-added", "linalg.generic").first).to_be_attached()
    add.press("Move later")
    assert "triton-to-linalg canonicalize linalg-generalize-named-ops" in order()
    add.press("Remove")
    expect(add.find(".tx-badge")).to_have_count(0)

    add.step("cse#2").click()
    add.press("Move earlier")
    expect(add.find(".tx-pass:has(.tx-badge)")).to_have_text(re.compile("^cse#2moved"))
    assert "triton-to-linalg cse canonicalize" in order()
    add.press("Move later")
    expect(add.find(".tx-badge")).to_have_count(0)
    assert lab.printed("print(widget.exploration.as_code())") == "ex"


def test_reset_and_every_other_change_can_be_undone_and_redone(add):
    block, switch = add.field("BLOCK"), add.step("cse#2").get_by_role("checkbox")
    add.set("BLOCK", "512")
    expect(add.button("Put back BLOCK")).to_have_text("↺ 256")
    add.switch("cse#2")
    add.press("Reset")
    expect(block).to_have_value("256")
    expect(switch).to_be_checked()
    add.press("Undo")
    expect(block).to_have_value("512")
    expect(switch).not_to_be_checked()
    add.press("Put back BLOCK")
    expect(block).to_have_value("256")
    expect(switch).not_to_be_checked()
    passes = add.root.get_by_role("tree")
    for key in ("Control+z", "Control+z"):
        passes.press(key)
    expect(switch).to_be_checked()
    expect(add.button("Redo")).to_have_attribute("title", "Redo cse#2 off")
    passes.press("Control+Shift+Z")
    expect(switch).not_to_be_checked()
