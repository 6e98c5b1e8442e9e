import re

import pytest
from playwright.sync_api import expect

from explorer.ir.listing import listing_of
from tests.browser.jupyter import View

DOUBLE = """%%explore {options}
@triton.jit
def double(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)  # {comment}
    tl.store(out + i, 2 * tl.load(x + i, mask=i < n){mask})

x = np.arange(100, dtype=np.float32)
out = np.zeros_like(x)
double[(4,)](x, out, 100, BLOCK=32)
"""
MARKUP = "<img src=x onerror=console.error(1)></script><b id=injected>"


def cell(options="", comment="", mask=", mask=i < n"):
    return DOUBLE.format(options=options, comment=comment, mask=mask)


def test_a_cell_runs_as_usual_and_is_checked_against_numpy(lab):
    lab.printed('twice = lambda x: {"out": 2 * x}')
    view = lab.explore(cell("--expect twice"))
    assert lab.printed("print(out[99])") == "198.0"
    assert view.left.line("tl.store").locator(".tx-gutter").get_attribute("data-number") == "5"
    view.button("Run").click()
    expect(view.find(".tx-verdict")).to_contain_text("✔ matches NumPy")
    expect(view.report.root).to_contain_text("from expect")
    view.set("BLOCK", "64")
    expect(view.find(".tx-verdict")).to_have_count(0)


def test_a_missing_mask_is_an_error_message_and_the_kernel_lives(lab):
    view = lab.explore(cell(mask=""))
    expect(lab.cell(0).locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_contain_text(
        "KernelError"
    )
    expect(view.root.get_by_role("note")).to_contain_text("Is a mask missing")
    assert lab.printed("print(out.any())") == "False"
    view.button("Options").click()
    view.field("debug").check()
    view.button("Run").click()
    expect(view.report.root).to_contain_text("out[100]")
    expect(view.left.find(".tx-cell:has(.tx-note)")).to_contain_text("tl.store")


def test_each_distinct_launch_is_in_the_chooser(lab):
    view = lab.explore(
        "%%explore --target cuda:90\n"
        "tuned = triton.autotune([triton.Config({'BLOCK': 1024})], key=[])(softmax)\n"
        "for case in (add_case(), add_case()):\n    add[case.grid](*case.args, **case.constants)\n"
        "tuned[(7,)](*softmax_case().args)"
    )
    expect(view.field("Launch").locator("option")).to_contain_text(["add", "softmax"])
    expect(view.field("Launch").locator("option")).to_have_count(2)
    view.press("Pin").field("Launch").select_option(index=1)
    view.settled().right.tab("PTX").click()
    expect(view.right.line(".entry softmax")).to_be_visible()
    expect(view.right.find(".tx-pane-message")).to_contain_text(
        "The pin is another kernel: add (launch 1) on cuda:90"
    )
    expect(view.right.find(".tx-removed")).to_have_count(0)
    expect(view.press("Compare anyway").right.find(".tx-removed", ".entry add")).to_be_attached()


def test_code_for_a_gpu_runs_on_the_cpu_and_says_so(lab):
    if lab.printed("import torch; print(torch.cuda.is_available())") == "True":
        pytest.skip("This machine has a GPU.")
    view = lab.explore(
        '%%explore\nones = torch.ones(8, device="cuda")\nadd[(1,)](ones, ones, ones, 8, BLOCK=8)'
    )
    expect(view.root.get_by_role("note")).to_contain_text("no GPU")
    assert lab.printed("print(ones.sum().item())") == "16.0"


def test_mlir_text_can_be_looked_at_but_not_run(lab):
    ttir = "\n".join(listing_of(lab.printed('print(explored().stages["ttir"])')).rows)  # With no locations.
    view = lab.explore(f"%%mlir\n{ttir}")
    view.left.line("tt.store").click()
    expect(view.right.find(".tx-linked").first).to_be_in_viewport()
    expect(view.find(".tx-status-text")).to_have_text(re.compile(r"^Line \d+ of the IR that was read.$"))
    view.button("Run").click()
    expect(view.find(".tx-verdict[data-verdict=cannot]")).to_contain_text("Cannot run")
    expect(view.report.root).to_contain_text("no arguments")


def test_markup_in_a_kernel_stays_text(lab, server):
    source = cell("--name shown", MARKUP).replace(
        "    tl.store", f'    tl.device_print("{MARKUP}", n)\n    tl.store'
    )
    view = lab.explore(source)
    view.button("Run").click()
    for part in (view.left, view.right, view.report):
        expect(part.root).to_contain_text(MARKUP)
    lab.run('display(shown.exploration.diff("inline"))\nshown.exploration.to_html("markup.html")', cell=1)
    expect(lab.cell(1).locator(".tx-report")).to_be_visible()
    expect(lab.page.locator("#injected")).to_have_count(0)
    page = lab.page.context.new_page()
    page.goto((server.folder / "markup.html").as_uri())
    expect(View(page.locator(".tx-explorer")).right.root).to_contain_text(MARKUP)
    expect(page.locator("#injected")).to_have_count(0)
    page.close()


ENDLESS = """%%explore
@triton.jit
def spin(x):
    tl.store(x, 1)
    while tl.load(x, volatile=True) > 0:
        pass

spin[(0,)](flag := np.zeros(1, np.int32))
print("compiled", flush=True)
spin[(1,)](flag)
"""


def test_interrupt_stops_an_endless_kernel_with_one_line(lab):
    lab.run(ENDLESS, wait=False)
    expect(lab.cell(0).locator(".jp-OutputArea")).to_contain_text("compiled")
    lab.page.wait_for_timeout(1000)
    lab.command("notebook:interrupt-kernel")
    expect(lab.cell(0).locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_text(
        "KeyboardInterrupt: spin was stopped. Its arrays are as they were."
    )
    expect(lab.cell(0).locator(".tx-explorer").first).to_contain_text("spin")
    assert lab.printed("print(flag, explored().run().verdict)") == "[0] match"
