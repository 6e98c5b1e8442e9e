import re

from playwright.sync_api import expect

from tests.browser.jupyter import is_in_view

# On a quick machine, an ablation would be over before the click on Cancel.
HELD_UNTIL_CANCELLED = """
import time
from explorer.running.jobs import stop_if_cancelled
def held(text):
    while "tt.call" in text:  # Only with inline off.
        stop_if_cancelled()
        time.sleep(0.02)
    return text
ExplorerWidget(explored("softmax").with_pass(held, after="inline"))
"""


def test_ablate_shows_progress_and_can_be_cancelled(lab):
    view = lab.explore(HELD_UNTIL_CANCELLED)
    view.open_tool("Ablate")
    view.button("Measure each pass").click()
    expect(view.find(".tx-status")).to_contain_text(re.compile(r"Without inline#1 .* 1 of \d+"))
    view.button("Cancel").click()
    expect(view.settled().report.root).to_be_hidden()
    expect(view.find(".tx-notice")).to_contain_text("Ablate was stopped after 1 of")


def test_ablate_draws_a_chart_that_leads_to_each_pass(add):
    add.field("Target").select_option("hip:gfx942")  # It cannot run, so the figures are steady.
    report = add.investigate("Ablate", "Measure each pass")
    expect(report.root).to_contain_text("Instructions with each pass off")
    worthiest = report.find("tr:has(.tx-track) [data-step]").first
    worthiest.click()
    expect(add.step(worthiest.get_attribute("data-step"))).to_have_attribute("aria-selected", "true")


def test_bench_and_sweep(add):
    expect(add.investigate("Bench", "Time it").find("tr:has(.tx-track)").first).to_contain_text("1.00×")
    report = add.investigate("Sweep", "Try them all")
    # The grid stays (4,), so half the block leaves half the elements unwritten.
    expect(report.find("tr:has(td)")).to_contain_text(["✔ match", "✔ match", "✖ mismatch"])
    expect(report.find(".tx-series text")).to_contain_text(["✖", "●", "●"])


def test_llvm_opens_into_its_passes_with_remarks_at_python_lines(add):
    add.investigate("Remarks", "Ask the compiler")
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
    expect(view.find(".tx-verdict[data-verdict=cannot]")).to_contain_text("Cannot run")
    expect(view.report.find(".tx-headline")).to_have_text("⊘ Cannot run")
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


def test_the_drawer_is_grouped_by_question(add):
    tabs = add.find("footer").get_by_role("tab")
    questions = ["Is it right?", "Why is it slow?", "How do I make it faster?", "Is it the compiler?"]
    expect(tabs).to_have_text(questions)
    add.tab("Is it right?").click()
    expect(tabs).to_contain_text([*questions, "Result", "Bisect"])
    expect(add.tab("Sweep")).to_have_count(0)


ON_A_GRID = """
from explorer import explore
x = normal(1000)
grid = lambda meta: (triton.cdiv(1000, meta["BLOCK"]),)
"""


def test_a_sweep_survives_bad_values_puts_the_best_first_and_any_point_is_adopted(lab):
    view = lab.explore(ON_A_GRID + 'explore(add, expect={"out": x + x})[grid](x, x, x * 0, 1000, BLOCK=256)')
    for typed, refusal in (("abc", "BLOCK takes a number, not 'abc'"), ("0", "BLOCK=0 cannot be used")):
        view.set("BLOCK", typed)
        expect(view.root.get_by_role("alert")).to_contain_text(refusal)
        expect(view.field("BLOCK")).to_have_value("256")
    view.open_tool("Sweep")
    view.set("Values of BLOCK", "0, 128, abc, 512")
    rows = view.report.find("tr:has(td)")
    expect(rows).to_contain_text(["★ best", "✔ match", "BLOCK=0 cannot be used", "BLOCK takes a number"])
    for row in (rows.nth(1), rows.nth(0)):
        row.locator("td").first.click()
        expect(view.field("BLOCK")).to_have_value(row.locator("td").first.inner_text())
        expect(row.get_by_role("button")).to_have_attribute("aria-pressed", "true")
    expect(view.find(".tx-notice")).to_be_hidden()  # The table is still true.
    expect(view.field("Values of BLOCK")).to_have_value("0, 128, abc, 512")


TUNED = """
import threading
from explorer.running import jobs
slow = threading.Event()
def answer(x, y, BLOCK):
    while slow.is_set() and BLOCK == 1024 and not jobs.is_cancelled():
        threading.Event().wait(0.05)
    jobs.stop_if_cancelled()
    return {"out": x + y}
tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (128, 512)], key=[])(add)
explore(tuned, expect=answer)[grid](x, x, x * 0, 1000)
"""


def test_empty_boxes_sweep_the_autotuners_configs_and_a_stopped_sweep_says_so(lab):
    view = lab.explore(ON_A_GRID + TUNED)
    firsts = view.investigate("Sweep", "Try them all").find("td:first-child")
    assert sorted(firsts.all_inner_texts()) == ["128", "512"]
    lab.printed("slow.set()")
    view.field("Values of BLOCK").fill("128, 1024")
    view.button("Try them all").click()
    expect(view.find(".tx-status")).to_contain_text("BLOCK=1024")
    view.press("Run")
    expect(view.root.get_by_role("note")).to_contain_text("Sweep was stopped after 1 of 2.")
    view.open_tool("Sweep")
    expect(view.find(".tx-stale .tx-notice")).to_contain_text("This is the report from before.")


LINKS = """
from dataclasses import dataclass
from explorer.investigations.base import Input, Question, Report, investigation
from explorer.investigations.registry import INVESTIGATIONS
from explorer.render.markup import adopt_link, investigation_link, ir_line, joined, tag

@dataclass(frozen=True)
class Found(Report):
    word: str
    line: int

    def html(self):
        links = investigation_link("Find ret", "find", word="ret void"), adopt_link("Softmax", "other")
        return joined(tag("p", ir_line(f"at {self.word}", "llvm-ir", self.line)), links)

    def adopt(self, variant, key):
        return explored("softmax").variant

@investigation("Find", Question.COMPILER, "Find it", [Input("word", "what to find", field="text")])
def find(variant, word="fadd"):
    "Finds a word."
    text = variant.compile().stages["llvm-ir"]
    return Found(word, text[: text.rindex(word)].count("\\n") + 1)

INVESTIGATIONS["find"] = find
explored()
"""


def test_a_report_links_to_a_line_of_ir_to_an_investigation_and_to_a_variant(lab):
    view = lab.explore(LINKS)
    try:
        view.tab("Is it the compiler?").click()
        view.tab("Find").click()
        view.press("Find it").report.find("[data-line]", "at fadd").click()
        expect(view.right.find(".tx-current")).to_contain_text("fadd")
        assert is_in_view(view.right.find(".tx-current"))
        view.press("Find ret")
        expect(view.field("word")).to_have_value("ret void")
        expect(view.report.root).to_contain_text("at ret void")
        expect(view.press("Softmax").left.line("def softmax(")).to_be_visible()
        expect(view.press("Undo").left.line("def add(")).to_be_visible()
    finally:
        lab.printed('del INVESTIGATIONS["find"]')


IDLE = """
@triton.jit
def idle(x):
    tl.store(x, tl.load(x))

explore(idle)[(1,)](np.ones(1, np.float32))
"""


def test_a_match_with_a_warning_is_amber_and_its_reason_stays_in_view(lab):
    view = lab.explore("from explorer import explore" + IDLE)
    verdict = view.press("Run").find(".tx-verdict")
    expect(verdict).to_have_attribute("data-verdict", "doubtful")
    red, green, blue = map(int, re.findall(r"\d+", verdict.evaluate("chip => getComputedStyle(chip).color")))
    assert red > green > blue
    reason = verdict.get_attribute("title").split("\n")[1]
    expect(view.report.root).to_contain_text(reason)
    view.tab("Is it right?").click()
    expect(view.root.get_by_role("alert")).to_have_text(reason)


def test_findings_stand_under_their_python_and_link_to_their_ir(lab):
    view = lab.explore("ExplorerWidget(explored('matmul', 'cuda:90', m=64, n=64, k=255, dtype=np.float16))")
    report = view.investigate("Explain", "Find causes")
    expect(view.left.find(".tx-note-bad", "not pipelined").first).to_be_in_viewport()
    report.find(".tx-finding", "not-pipelined").first.locator(".tx-evidence [data-stage]").first.click()
    expect(view.right.find(".tx-linked", "tt.load").first).to_be_visible()


MADE_UP_CLOCK = """
from unittest import mock
from explorer.investigations.tune import changes, search
times = lambda self, candidates: [1e-5 if "BLOCK=512" in str(each.changes) else 3e-5 for each in candidates]
patches = [mock.patch.object(search.Search, "time_each", times)]
patches += [mock.patch.object(changes, "_switches", lambda steps: [])]
for patch in patches: patch.start()
"""


def test_a_tuned_variant_is_adopted_and_copied_with_the_lines_that_use_it(lab):
    lab.printed(MADE_UP_CLOCK)
    try:
        view = lab.explore("slow = explored()\nslow")
        expect(view.investigate("Tune", "Find the fastest").root).to_contain_text("3.00× faster")
        view.report.button("Copy as code").click()
        code = view.copied()
        expect(view.field("BLOCK")).to_have_value("512")
        assert code.startswith("tuned = slow.with_options(BLOCK=512)\n")
        pasted = code.replace("explorer.use(", "held = explorer.use(")
        assert "in use" in lab.printed(f"{pasted}\nprint(held)\nheld.undo()")
    finally:
        lab.printed("for patch in patches: patch.stop()")
