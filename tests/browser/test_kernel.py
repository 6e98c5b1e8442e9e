"""The widget when its kernel is busy, cannot send from a thread, or has gone."""

import pytest
from playwright.sync_api import expect

BUSY = """
import os, time
while not os.path.exists("go"):
    time.sleep(0.05)
os.remove("go")
"""


def test_a_busy_kernel_is_waited_for_and_nothing_old_stands_in_for_the_new(add, lab, server):
    expect(add.press("Run").find(".tx-verdict")).to_contain_text("matches")
    lab.run(BUSY, cell=1, wait=False)
    try:
        add.right.tab("LLVM IR").click()
        expect(add.right.find(".tx-pane-message")).to_contain_text("Waiting for the kernel")
        expect(add.right.find(".tx-row").first).to_be_hidden()
        add.field("BLOCK").fill("512")
        add.field("BLOCK").press("Enter")
        expect(add.root.get_by_role("alert")).to_contain_text("Waiting for the kernel")
        expect(add.find(".tx-verdict")).to_have_count(0)
    finally:
        (server.folder / "go").touch()
    expect(add.settled().right.line("define")).to_be_visible()
    expect(add.root.get_by_role("alert")).to_have_count(0)
    expect(add.button("Put back BLOCK")).to_be_visible()


ONLY_FROM_THE_MAIN_THREAD = """
import threading
def send(self, *args, **kwargs):
    if threading.current_thread() is threading.main_thread():
        return super(ExplorerWidget, self)._send(*args, **kwargs)
    lost.append(args)
    {otherwise}
lost, ExplorerWidget._send = [], send
"""


@pytest.mark.parametrize("otherwise", ["pass", "raise LookupError"], ids=["colab", "ipykernel-7.0.0"])
def test_it_works_when_nothing_sent_from_another_thread_arrives(lab, otherwise):
    lab.printed(ONLY_FROM_THE_MAIN_THREAD.format(otherwise=otherwise))
    try:
        view = lab.explore("%%explore --name shown\nadd[(1,)](*add_case(8).args, BLOCK=8)")
        view.set("BLOCK", "16")
        expect(view.right.line("end = 16")).to_be_visible()
        expect(view.press("Run").find(".tx-verdict")).to_contain_text("matches")
        assert lab.printed("shown.exploration = explored('softmax')\nprint(bool(lost))") == "True"
        expect(view.settled().right.line("tt.reduce")).to_be_attached()
    finally:
        lab.printed("del ExplorerWidget._send")
