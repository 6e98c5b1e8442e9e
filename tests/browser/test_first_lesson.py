"""A newcomer's first minutes: the opening of lesson 1, as `explorer lab` lays it out."""

from playwright.sync_api import expect

from explorer.cli.lab import FIRST_LESSON, copy_course
from tests.browser.jupyter import View


def test_the_first_lesson_shows_the_stages_follows_a_switch_and_matches_numpy(server, lab):
    copy_course(server.folder / "course")
    with lab.beside(f"course/{FIRST_LESSON}"):
        for _ in range(4):  # The title, the imports, a paragraph and the kernel.
            lab.command("notebook:run-cell-and-select-next")
        view = View(lab.page.locator(".tx-explorer")).settled()

        expect(view.field("preset")).to_have_value("fast")
        for stage in ("TTIR", "LLVM-MLIR", "LLVM IR", "asm", "linalg"):
            view.right.tab(stage).click()
        expect(view.right.line("memref.reinterpret_cast")).to_be_visible()
        expect(view.right.line("scf.for")).to_have_count(0)
        view.switch("find-strided-accesses#1")
        expect(view.right.line("scf.for")).to_be_visible()
        view.button("Run").click()
        expect(view.find(".tx-verdict")).to_contain_text("matches NumPy")

        picture = lab.page.get_by_alt_text("Four programs")
        expect(picture).not_to_have_js_property("naturalWidth", 0)
