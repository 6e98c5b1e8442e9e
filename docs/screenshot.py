"""Makes docs/screenshot.png from the real widget in real JupyterLab: `python -m docs.screenshot`."""

import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.browser import jupyter

SETUP = """
%load_ext explorer
import numpy as np, triton, triton.language as tl

def numpy_softmax(x):
    weights = np.exp(x - x.max(1, keepdims=True))
    return {"out": weights / weights.sum(1, keepdims=True)}
"""
CELL = """%%explore --expect numpy_softmax
@triton.jit
def softmax(x, out, width, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    inside = lanes < width
    at = tl.program_id(0) * width + lanes
    row = tl.load(x + at, inside, -float("inf"))
    peak = tl.max(row, axis=0)
    weights = tl.exp(row - peak)
    total = tl.sum(weights, axis=0)
    tl.store(out + at, weights / total, inside)

x = np.random.default_rng(0).random((512, 781), np.float32)
softmax[(512,)](x, np.empty_like(x), 781, BLOCK=1024)
"""


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        jupyter.server(Path(folder)) as server,
        jupyter.chromium() as browser,
    ):
        window = {"width": 1640, "height": 860}
        notebook = server.open(browser, "softmax.ipynb", viewport=window, device_scale_factor=1.5)
        notebook.printed(SETUP)
        view = notebook.explore(CELL)
        view.button("Run").click()
        expect(view.find(".tx-verdict")).to_contain_text("matches NumPy")
        view.tab("Result").click()
        view.step("fuse-elementwise#1").click()
        view.settled().left.line("tl.exp").locator(".tx-gutter").click()
        expect(view.right.find(".tx-linked").first).to_be_in_viewport()
        notebook.page.mouse.move(0, 0)
        view.root.screenshot(path=Path(__file__).with_suffix(".png"))
        notebook.close()


if __name__ == "__main__":
    main()
