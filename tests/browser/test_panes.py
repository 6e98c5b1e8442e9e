import re

from playwright.sync_api import expect

from tests.browser.jupyter import is_in_view

LINKED = re.compile("tx-linked")


def test_each_stage_is_a_tab_with_its_own_text(add):
    expect(add.left.line("def add(")).to_be_visible()
    stages = {
        "TTIR": "tt.func",
        "linalg": "func.func",
        "LLVM-MLIR": "llvm.func",
        "LLVM IR": "define",
        "asm": ".globl",
    }
    for stage, sign in stages.items():
        add.right.tab(stage).click()
        expect(add.right.line(sign)).to_be_visible()


def test_a_python_line_is_linked_to_its_lines_in_every_stage(add):
    add.left.line("tl.store").click()
    expect(add.right.find(".tx-linked").last).to_contain_text("tt.store")
    expect(add.right.line("tt.load")).not_to_have_class(LINKED)
    for stage in ("linalg", "LLVM-MLIR", "LLVM IR", "asm"):
        add.right.tab(stage).click()
        add.settled()
        expect(add.right.find(".tx-linked").first).to_be_in_viewport()


def test_cpu_beside_cuda_and_ptx_links_back_to_python(add):
    add.right.field("Right target").select_option("cuda:90")
    add.right.tab("PTX").click()
    add.right.button("Search").click()
    add.right.field("Search text").fill("st.global")
    add.right.line("st.global").click()
    expect(add.left.find(".tx-linked")).to_contain_text("tl.store(out")
    add.left.tab("linalg").click()
    expect(add.left.line("func.func")).to_be_attached()
    expect(add.find(".tx-status")).to_contain_text("tl.store(out")
    add.field("num_warps").select_option("8")  # It acts on the right pane alone.
    add.right.field("Search text").fill("reqntid")
    expect(add.right.line("reqntid")).to_contain_text("256")
    expect(add.field("Target")).to_have_value("cpu")


def test_a_click_on_a_value_marks_its_definition_and_uses(add):
    add.right.line("arith.cmpi").locator(".tx-value").first.click()
    expect(add.right.find(".tx-definition")).to_have_count(1)
    expect(add.right.find(".tx-cell:has(.tx-use)")).to_contain_text(["tt.load", "tt.load", "tt.store"])


def test_search_counts_matches_and_walks_through_them(add):
    add.right.find(".tx-scroller").press("/")
    add.page.keyboard.type("TT.LOAD")
    expect(add.right.find(".tx-found")).to_have_text(["tt.load", "tt.load"])
    expect(add.right.find(".tx-hits")).to_have_text("1 of 2 matches")
    add.page.keyboard.press("Enter")
    expect(add.right.find(".tx-hits")).to_have_text("2 of 2 matches")


def test_copy_takes_what_is_shown_and_download_the_whole_text(add, lab):
    add.right.button("Copy text").click()
    assert "tt.store" in add.copied() and "loc(" not in add.copied()
    with add.page.expect_download() as started:
        add.right.button("Download").click()
    assert started.value.suggested_filename == "add.ttir"
    assert started.value.path().read_text().strip() == lab.printed('print(widget.exploration.stages["ttir"])')
    add.right.button("Show locations").click()
    expect(add.right.line("tt.store")).to_contain_text("loc(")


def test_a_diff_is_unified_or_split_with_words_marked_and_runs_folded(softmax, lab):
    softmax.step("reassociate-sums#1").click()
    expect(softmax.right.find(".tx-added")).to_contain_text("arith.addf")
    expect(softmax.right.find(".tx-added .tx-word", "reassoc")).to_be_visible()
    assert softmax.right.find(".tx-added .tx-gutter").get_attribute("data-sign") == "+"  # Not colour alone.
    expect(softmax.right.line("func.func")).to_have_count(0)
    softmax.right.find(".tx-fold").first.click()
    expect(softmax.right.line("func.func")).to_be_attached()
    softmax.right.button("Split diff").click()
    expect(softmax.right.find(".tx-row:has(.tx-removed):has(.tx-added)")).to_have_count(1)


def test_a_pinned_variant_is_compared_with_the_next(add):
    add.button("Pin").click()
    expect(add.right.find(".tx-pane-message")).to_contain_text("same as the pinned add on cpu")
    add.set("BLOCK", "512")
    expect(add.right.find(".tx-removed", "tt.make_range")).to_contain_text("end = 256")
    expect(add.right.find(".tx-added", "tt.make_range")).to_contain_text("end = 512")


def test_passes_and_operations_have_help_on_hover(add):
    tooltip = add.root.get_by_role("tooltip")
    add.step("inline#1").locator(".tx-pass-name").hover()
    expect(tooltip).to_contain_text("with its body")
    add.right.find(".tx-op", "tt.make_range").hover()
    expect(tooltip).to_contain_text("tl.arange")


def test_a_long_text_draws_only_the_rows_in_view(lab):
    view = lab.explore(
        "from benchmarks.paint import long_ttir\nfrom explorer import explore_ir\n"
        "explore_ir(long_ttir(5000, seed=0))"
    )
    view.left.field("Position").select_option("after input")
    expect(view.left.find(".tx-pane-status")).to_contain_text("5,000 lines")
    view.left.find(".tx-scroller").evaluate("scroller => scroller.scrollTo(0, scroller.scrollHeight)")
    expect(view.left.line("tt.return")).to_be_in_viewport()
    assert view.left.find(".tx-row").count() <= 300


def test_it_follows_the_notebooks_theme(add, lab):
    def brightness():
        colour = add.root.evaluate("root => getComputedStyle(root).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour)))

    assert brightness() > 240
    lab.use_theme("Dark")
    dark = brightness()
    lab.use_theme("Light")
    assert dark < 50


def test_on_a_small_laptop_whole_pass_names_and_all_the_tabs_fit(lab):
    expect(lab.page.locator(".jp-FileBrowser")).to_be_visible()
    view = lab.explore('explored("add", "cuda:90")')
    view.root.get_by_role("tree").press("ArrowRight")
    names = view.find(".tx-pass-name").evaluate_all(
        "names => names.map((name) => [name.scrollWidth <= name.clientWidth, name.innerText])"
    )
    assert len(names) > 40 and all(fits for fits, _ in names)
    assert len({text for _, text in names}) == len(names)
    for pane in (view.left, view.right):
        tops = pane.root.get_by_role("tab").evaluate_all("tabs => tabs.map((tab) => tab.offsetTop)")
        assert len(tops) == 7 and len(set(tops)) == 1


LONG_LINE = """
def noted(last):
    note = ", ".join(map(str, [*range(5000), last, *range(100)]))
    return lambda text: text.replace("module {", f"module attributes {{test.note = [{note}]}} {{", 1)
def renoted(text):
    return text.replace("111111", "222222")
ex = explored().with_pass(noted(111111), after="cse#1").with_pass(renoted, after="<lambda>")
display(ex, ex.diff("renoted"))
"""


def test_the_change_in_a_long_line_is_in_view(lab):
    view = lab.explore(LONG_LINE)
    view.step("renoted#1").click()
    for _ in ("wrapped", "not wrapped"):
        assert is_in_view(view.settled().right.find(".tx-removed .tx-word", "111111"))
        assert is_in_view(view.right.find(".tx-added .tx-word", "222222"))
        view.right.button("Wrap lines").click()
    assert is_in_view(lab.cell(0).locator(".tx-diff .tx-word", has_text="222222"))
