"""How long the widget takes to paint 50,000 lines, against 500, in real JupyterLab.

The time runs from choosing a text to the frame after its rows are drawn. Each text is new to the kernel's
and the page's caches.
"""

import statistics
import tempfile
from pathlib import Path

from tests.browser import jupyter

SIZES = (500, 50_000)
REPEATS = 7

_PAINT = """async (pane) => {
    const position = pane.querySelector("select[aria-label=Position]");
    const start = performance.now();
    position.selectedIndex = 1;
    position.dispatchEvent(new Event("change"));
    const frame = () => new Promise(requestAnimationFrame);
    do await frame(); while (!pane.textContent.includes("%unused"));
    await frame();
    return performance.now() - start;
}"""
_SHOW = """
from benchmarks.paint import long_ttir
from explorer import ExplorerWidget, explore_ir
from explorer.ir import listing
widget = ExplorerWidget(explore_ir(long_ttir({lines}, {seed})))
widget.wait()
listing._remembered.cache_clear()  # Counting each pass's changes has read the text already.
widget
"""


def long_ttir(lines, seed):
    """TTIR with locations. The values are unused, so that it compiles quickly."""
    body = (
        f'    %unused{seed}_{n} = arith.addi %x, %x : tensor<128xi32> loc("kernel.py":{n % 90 + 1}:4)'
        for n in range(lines - 6)
    )
    start = "    %x = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>"
    return "\n".join(["module {", "  tt.func public @long() {", start, *body, "    tt.return", "  }", "}"])


def main():
    times = {lines: [] for lines in SIZES}
    with (
        tempfile.TemporaryDirectory() as folder,
        jupyter.server(Path(folder)) as server,
        jupyter.chromium() as browser,
    ):
        notebook = server.open(browser, "paint.ipynb")
        for seed, lines in enumerate(SIZES * REPEATS):
            view = notebook.explore(_SHOW.format(lines=lines, seed=seed))
            view.root.scroll_into_view_if_needed()
            times[lines].append(view.left.root.evaluate(_PAINT))
            assert f"{lines:,} lines" in view.left.find(".tx-pane-status", "lines").inner_text()
    short, long = (statistics.median(times[lines]) for lines in SIZES)
    print(f"Painting {SIZES[0]:,} lines takes {short:.0f} ms, and {SIZES[1]:,} lines {long:.0f} ms.")
    print(f"Ratio {long / short:.2f} (must be under 2)")


if __name__ == "__main__":
    main()
