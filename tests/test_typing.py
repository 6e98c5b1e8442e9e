"""What an editor and a type checker make of the public names."""

import re
import subprocess
import sys
from pathlib import Path

import explorer

ROOT = Path(__file__).parents[1]
USE = """import explorer
from explorer import aot, explore

ex = explore(print, "cpu", {"out": 1})[(1,)](1, BLOCK=2).without("cse")
verdict: str = ex.run().verdict
step: str | None = ex.bisect().step
with explorer.capture() as found, explorer.use_cpu():
    header: str = aot.build(found.explorations[0]).texts[".h"]
shown: explorer.Exploration = explorer.ExplorerWidget(explorer.load("file")).exploration
ex.run().verdicts  # wrong
explorer.explode  # wrong
ex.bench(seconds="long")  # wrong
"""


def test_mypy_accepts_right_uses_of_every_public_name_and_finds_wrong_ones(tmp_path):
    script = USE + "".join(f"explorer.{name}\n" for name in explorer.__all__)
    (tmp_path / "use.py").write_text(script)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", tmp_path / "use.py"], cwd=ROOT, capture_output=True, text=True
    )
    wrong = [number for number, line in enumerate(script.split("\n"), 1) if line.endswith("# wrong")]
    assert list(map(int, re.findall(r"use\.py:(\d+): error", done.stdout))) == wrong, done.stdout


def test_every_public_name_is_there_at_run_time():
    assert all(getattr(explorer, name).__name__ == name for name in explorer.__all__)
