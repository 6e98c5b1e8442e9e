"""Starts a real Jupyter server and Chromium, and works a notebook as a person would."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

from explorer.investigations.registry import INVESTIGATIONS

ROOT = Path(__file__).parents[2]
PATIENCE = 90_000  # Milliseconds. Nothing waits this long unless it is broken.
LAPTOP = {"width": 1280, "height": 720}

_QUIET_CHROMIUM = [
    "--disable-gpu", "--disable-quic", "--no-first-run",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
]  # fmt: skip
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
    "docmanager-extension/plugin": {"autosave": False},
}


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_QUIET_CHROMIUM)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def server(folder):
    """Serves JupyterLab and Notebook 7 from `folder`, with none of the user's settings. Gives a `Server`."""
    home, token = folder / ".jupyter", secrets.token_hex()
    for plugin, settings in _SETTINGS.items():
        file = home / "lab/user-settings/@jupyterlab" / f"{plugin}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(settings))
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
        "JUPYTER_TOKEN": token,
        **dict.fromkeys(
            ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"), str(home)
        ),
    }
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        "--LabApp.expose_app_in_browser=True",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with open(home / "log", "w") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        yield Server(folder, _address(process, home), token)
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()  # Kernels end when their server has gone.
        process.wait()


def _address(process, home):
    deadline = time.monotonic() + PATIENCE / 1000
    while process.poll() is None and time.monotonic() < deadline:
        for file in home.glob("jpserver-*.json"):
            if (text := file.read_text()).rstrip().endswith("}"):
                return json.loads(text)["url"]
        time.sleep(0.1)
    raise RuntimeError(f"Jupyter did not start:\n{(home / 'log').read_text()}")


class Server:
    def __init__(self, folder, address, token):
        self.folder, self.address, self.token, self.context = folder, address, token, None

    def open(self, browser, name, application="lab/tree", **page_options):
        """Opens a notebook, new if need be, in JupyterLab or (with "notebooks") in Notebook 7."""
        if not (self.folder / name).exists():
            kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
            cells = [nbformat.v4.new_code_cell()]
            nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), self.folder / name)
        options = {"viewport": LAPTOP, "permissions": ["clipboard-read", "clipboard-write"]} | page_options
        # One profile, so that Jupyter's scripts are fetched and compiled once.
        self.context = self.context or browser.new_context(reduced_motion="reduce", **options)
        page = self.context.new_page()
        page.set_default_timeout(PATIENCE)
        notebook = Notebook(page)
        reset = "&reset" if application == "lab/tree" else ""
        page.goto(f"{self.address}{application}/{name}?token={self.token}{reset}")
        notebook.wait_for_kernel()
        notebook.errors.clear()  # Jupyter's own, from before anything of ours ran.
        return notebook


def console_errors(page):
    """A list that fills with the page's uncaught exceptions and console errors."""
    errors = []
    page.on("pageerror", lambda error: errors.append(error.stack or str(error)))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    return errors


_IS_IN_VIEW = """(part) => {
    const frame = part.closest(".tx-scroller, .tx-pass-list, .tx-listing").getBoundingClientRect();
    const { left, top, bottom } = part.getBoundingClientRect();
    return frame.left <= left && left < frame.right - 8 && frame.top <= top && bottom <= frame.bottom + 1;
}"""


def is_in_view(locator):
    """Whether it starts within the part of its list that is scrolled to."""
    return locator.evaluate(_IS_IN_VIEW)


_RUN = """async ([index, code, wait]) => {
    const notebook = jupyterapp.shell.currentWidget.content;
    const { sharedModel } = notebook.model;
    while (sharedModel.cells.length <= index) sharedModel.addCell({ cell_type: "code" });
    sharedModel.cells[index].setSource(code);
    notebook.activeCellIndex = index;
    const running = jupyterapp.commands.execute("notebook:run-cell");
    if (wait) await running;
    return sharedModel.cells[index].getOutputs();
}"""

_CLOSE = """async () => {
    const panel = jupyterapp.shell.currentWidget;
    await panel.sessionContext.shutdown();
    panel.dispose();
}"""
_RENEW = """() => {
    const { sharedModel } = jupyterapp.shell.currentWidget.content.model;
    sharedModel.insertCell(0, { cell_type: "code" });
    sharedModel.deleteCellRange(1, sharedModel.cells.length);
}"""


class Notebook:
    def __init__(self, page):
        self.page, self.errors = page, console_errors(page)

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }", [name, arguments]
        )

    def wait_for_kernel(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'",
            polling=100,
        )
        self.page.evaluate("jupyterapp.restored")

    @contextmanager
    def beside(self, name):
        """Works in another notebook, with a kernel of its own, in this JupyterLab."""
        self.command("docmanager:open", path=name)
        self.page.wait_for_function(
            "name => jupyterapp.shell.currentWidget?.context?.path === name", arg=name
        )
        self.wait_for_kernel()
        try:
            yield
        finally:
            self.page.evaluate(_CLOSE)

    def renew_cells(self):
        """Cells with new ids, so that no explorer carries on from an earlier one."""
        self.page.evaluate(_RENEW)

    def run(self, code, cell=0, wait=True):
        """Types code into a cell and runs it. Gives its outputs, as a notebook file holds them."""
        return self.page.evaluate(_RUN, [cell, code, wait])

    def printed(self, code):
        """What some code prints, in the last cell, so that the explorers above it stay."""
        outputs = self.run(code, cell=2)
        assert not [output for output in outputs if output["output_type"] == "error"], outputs
        return "".join("".join(output.get("text", "")) for output in outputs).strip()

    def cell(self, index):
        return self.page.locator(".jp-Notebook .jp-CodeCell").nth(index)

    def explore(self, code, cell=0):
        """Runs a cell, and gives its explorer once that has settled."""
        outputs = self.run(code, cell)
        assert any(
            "application/vnd.jupyter.widget-view+json" in output.get("data", ()) for output in outputs
        ), outputs
        return View(self.cell(cell).locator(".tx-explorer").first).settled()

    def close(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self.page.close()

    def use_theme(self, theme):
        self.command("apputils:change-theme", theme=f"JupyterLab {theme}")
        expect(self.page.locator("body")).to_have_attribute("data-jp-theme-name", f"JupyterLab {theme}")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)


class Part:
    """A part of the page, with short ways to find what is in it."""

    def __init__(self, root):
        self.root, self.page = root, root.page

    def find(self, selector, text=None):
        return self.root.locator(selector, has_text=text)

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def tab(self, name):
        return self.root.get_by_role("tab", name=name, exact=True)

    def field(self, label):
        return self.root.get_by_label(label, exact=True)

    def line(self, text):
        return self.find(".tx-cell", text).first


class View(Part):
    """One explorer."""

    def __init__(self, root):
        super().__init__(root)
        self.left, self.right = (
            Part(root.get_by_label(f"{side} pane", exact=True)) for side in ("Left", "Right")
        )
        self.report = Part(root.locator(".tx-report"))

    def settled(self):
        expect(self.root).to_have_attribute("aria-busy", "false")
        expect(self.find(".tx-pane[aria-busy=true]")).to_have_count(0)
        return self

    def step(self, step_id):
        return self.find(f'.tx-pass[data-step="{step_id}"]')

    def switch(self, step_id):
        self.step(step_id).get_by_role("checkbox").click()
        self.settled()

    def press(self, name):
        self.button(name).click()
        return self.settled()

    def copied(self):
        expect(self.find(".tx-status")).to_contain_text("Copied")
        return self.page.evaluate("navigator.clipboard.readText()")

    def type_in_editor(self, old, new):
        box = self.right.field("IR to edit")
        expect(box).to_have_value(re.compile(re.escape(old)))
        box.fill(box.input_value().replace(old, new))
        return box

    def set(self, label, value):
        self.field(label).fill(value)
        self.field(label).press("Enter")
        self.settled()

    def open_tool(self, title):
        question = next(each.question for each in INVESTIGATIONS.values() if each.title == title)
        if self.tab(question.value).get_attribute("aria-selected") != "true":
            self.tab(question.value).click()
        self.tab(title).click()

    def investigate(self, tool, action):
        self.open_tool(tool)
        self.button(action).click()
        self.settled()
        return self.report
