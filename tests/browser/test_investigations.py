import re

from playwright.sync_api import expect


def edit(view, old, new):
    box = view.right.field("IR to edit")
    expect(box).to_have_value(re.compile(re.escape(old)))
    box.fill(box.input_value().replace(old, new))
    view.right.button("Apply").click()
    view.settled()


def test_a_bad_edit_is_kept_and_a_wrong_one_is_pictured_and_bisected(add):
    add.right.button("Edit this IR").click()
    edit(add, "arith.addf", "arith.oops")
    line = int(re.search(r"Line (\d+)", add.right.find(".tx-editor-problem").inner_text())[1])
    assert "arith.oops" in add.right.field("IR to edit").input_value().split("\n")[line - 1]
    edit(add, "arith.oops", "arith.subf")
    expect(add.right.line("arith.subf")).to_be_visible()
    add.button("Run").click()
    expect(add.find(".tx-verdict")).to_contain_text("✖ 1,000 wrong")
    expect(add.report.find("svg rect")).to_have_text("Wrong in 0 to 999")
    report = add.investigate("Bisect", "Find the step")
    expect(report.find(".tx-headline")).to_contain_text("symbol-dce#1")
    expect(report.find(".tx-added")).to_contain_text("arith.subf")


def test_discarding_an_unreadable_edit_takes_it_back(add, lab):
    add.right.button("Edit this IR").click()
    edit(add, "arith.addf", "arith.oops")
    add.right.button("Discard").click()
    expect(add.settled().right.line("arith.addf")).to_be_visible()
    assert lab.printed("print(widget.exploration.as_code())") == "ex"


def test_a_pass_is_inserted_and_moved(add, lab):
    add.step("triton-to-linalg#1").click()
    for text in ("no-such-pass", "linalg-generalize-named-ops"):
        add.button("Insert after").click()
        add.set("Pass to insert", text)
        expect(add.root.get_by_role("alert")).to_have_count(1 if text == "no-such-pass" else 0)
    add.step("linalg-generalize-named-ops#1").click()
    expect(add.right.find(".tx-added", "linalg.generic").first).to_be_attached()
    add.button("Move later").click()
    add.settled()
    order = lab.printed("print(*(step.name for step in widget.exploration.steps))")
    assert "triton-to-linalg canonicalize linalg-generalize-named-ops" in order


def test_ablate_shows_progress_can_be_cancelled_and_draws_a_chart(add):
    add.tab("Ablate").click()
    add.button("Measure each pass").click()
    expect(add.find(".tx-status")).to_contain_text(re.compile(r"Without .* \d+ of \d+"))
    add.button("Cancel").click()
    expect(add.settled().report.root).to_be_hidden()
    add.field("Target").select_option("hip:gfx942")  # It cannot run, so the figures are steady.
    add.button("Measure each pass").click()
    expect(add.report.root).to_contain_text("Instructions with each pass off")
    worthiest = add.report.find("tr:has(.tx-track) [data-step]").first
    worthiest.click()
    expect(add.step(worthiest.get_attribute("data-step"))).to_have_attribute("aria-selected", "true")


def test_bench_and_sweep(add):
    expect(add.investigate("Bench", "Time it").find("tr:has(.tx-track)").first).to_contain_text("1.00×")
    report = add.investigate("Sweep", "Try them all")
    # The grid stays (4,), so half the block leaves half the elements unwritten.
    expect(report.find("tr:has(td)")).to_contain_text(["✖ mismatch", "✔ match", "✔ match"])
    expect(report.find(".tx-series text")).to_contain_text(["✖", "●", "●"])


def test_llvm_opens_into_its_passes_with_remarks_at_python_lines(add):
    add.investigate("Remarks", "Ask LLVM")
    add.investigate("LLVM", "Look inside")
    expect(add.left.find(".tx-note", "vectorized loop").first).to_be_visible()
    add.find(".tx-inner", "LoopVectorize").first.click()
    expect(add.right.find(".tx-added", " x float>").first).to_be_attached()


def test_another_cpus_assembly_is_shown_but_not_run(add):
    add.button("Options").click()
    add.field("arch").select_option("riscv64")
    add.right.tab("asm").click()
    expect(add.right.line("rv64")).to_be_attached()
    add.button("Run").click()
    expect(add.report.root).to_contain_text("cannot execute")


def test_layouts_and_access_widths(lab):
    view = lab.explore('explored("add", "cuda:80", n=4096, block=1024)')
    view.right.tab("TTGIR").click()
    view.right.line("tt.make_range").locator(".tx-value").first.click()
    expect(view.report.find("td[title^='[5]:']")).to_have_attribute(
        "title", "[5]: warp 0, thread 1, register 1"
    )
    view.report.find("[data-corner='16,0']").click()
    expect(view.report.find("td[title^='[512]:']")).to_have_attribute(
        "title", "[512]: warp 0, thread 0, register 4"
    )
    report = view.investigate("Accesses", "Show widths")
    expect(report.find("tr:has(td)")).to_contain_text(["4 × 32 bits"] * 3)
    report.find("[data-place]").last.click()
    expect(view.left.find(".tx-linked")).to_contain_text("tl.store")


def test_a_target_that_cannot_run_offers_the_cpu(lab):
    view = lab.explore('explored("add", "hip:gfx942")')
    view.button("Run").click()
    view.button("Run on the CPU").click()
    expect(view.find(".tx-verdict")).to_contain_text("matches NumPy")


def test_results_draw_themselves(lab):
    lab.run("ex = explored()\ndisplay(ex.run(), ex.bisect(), ex.inside_llvm(), ex.remarks())")
    texts = ["✔ matches NumPy", "No step is to blame", "LoopVectorize", "vectorized loop"]
    expect(lab.cell(0).locator(".tx-report")).to_contain_text(texts)


RACE = """
@triton.jit
def total(x, out):
    mine = tl.load(x + tl.program_id(0))
    tl.store(out, tl.load(out) + mine)

explore(total)[(2,)](np.ones(2, np.float32), np.zeros(1, np.float32))
"""


def test_a_race_is_reported_at_its_python_line(lab):
    view = lab.explore("from explorer import explore" + RACE)
    view.button("Options").click()
    view.field("debug").check()
    view.settled().button("Run").click()
    expect(view.report.root).to_contain_text(
        re.compile(r"\(1, 0, 0\) stores to out\[0\], and so does program \(0, 0, 0\).*race")
    )
    expect(view.left.find(".tx-note")).to_contain_text("race")
