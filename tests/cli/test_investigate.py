"""The investigations as commands."""

import base64
import gzip
import json
import os
import re
from contextlib import redirect_stdout
from dataclasses import dataclass

import pytest

import explorer
from explorer.cli import main
from explorer.investigations.base import Input, Question, Report, investigation
from explorer.investigations.registry import INVESTIGATIONS
from explorer.render.markup import tag
from explorer.widgets.messages import Investigate
from explorer.widgets.workbench import Workbench
from tests.explorations import explored, subtract_instead

SCRIPT = """import sys
import numpy as np
from tests.kernels import add

x, out = np.arange(64, dtype=np.float32), np.zeros(64, np.float32)
add[lambda meta: (64 // meta["BLOCK"],)](x, x, out, 64, BLOCK=int(sys.argv[1]) if sys.argv[1:] else 32)
right, wrong, nothing = {"out": 2 * x}, {"out": 3 * x}, {}
print("the script's own words")
"""


@pytest.fixture
def script(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    return str(tmp_path / "script.py")


def as_json(capsys, *arguments):
    status = main([arguments[0], "--json", *arguments[1:]])
    return status, json.loads(capsys.readouterr().out, parse_constant=pytest.fail)


def reports_in(page):
    packed = re.search(r'id="tx-data"[^>]*>([^<]*)', page.read_text("utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))["state"]["reports"]


@pytest.mark.parametrize(
    ("expect", "status", "verdict"),
    [("right", 0, "match"), ("wrong", 1, "mismatch"), ("nothing", 3, "unchecked")],
)
def test_the_exit_status_follows_the_verdict(script, capsys, expect, status, verdict):
    found, (launch,) = as_json(capsys, "run", script, "--expect", expect)
    assert (found, launch["report"]["verdict"]) == (status, verdict)
    assert main(["run", script, "--expect", expect]) == status
    assert capsys.readouterr().out.startswith(f"{verdict}: ")


def test_expect_is_found_in_a_script_that_ends_with_an_exit(script):
    with open(script, "a") as file:
        file.write("sys.exit(0)\n")
    assert main(["run", script, "--expect", "right"]) == 0


def test_a_wrong_result_is_no_success_when_its_reader_has_gone(script):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, redirect_stdout(pipe):
        assert main(["run", script, "--expect", "wrong"]) == 141


@pytest.mark.parametrize(
    ("arguments", "key"),
    [
        ("bisect", "tries"),
        ("resources", "figures"),
        ("accesses --target cuda:80", "rows"),
        ("layout --target cuda:80 --value tt.load", "lane_bases"),
        ("remarks", "rows"),
        ("bench --seconds 0.01", "rows"),
        ("sweep --seconds 0.01 --values BLOCK=16,64", "best"),
        ("ablate --seconds 0.01 --steps llvm-O3", "rows"),
        ("inside-llvm", "passes"),
    ],
)
def test_each_investigation_is_a_command_with_json(script, capsys, arguments, key):
    command, *flags = arguments.split()
    status, (launch,) = as_json(capsys, command, script, *flags)
    assert (status, launch["kernel"], launch["error"]) == (0, "add", None)
    assert launch["report"][key]


def test_bisecting_a_saved_file_names_the_pass_and_fails(tmp_path, capsys):
    explored().with_pass(subtract_instead, after="cse#1").save(tmp_path / "wrong.explorer")
    assert main(["bisect", str(tmp_path / "wrong.explorer")]) == 1
    assert re.search(r"right before subtract_instead#1.*\n\+.*subf", capsys.readouterr().out, re.DOTALL)


def test_a_refusal_or_a_failed_compile_is_a_failure_with_its_reason(script, capsys):
    status, (launch,) = as_json(capsys, "accesses", script)
    assert (status, launch["report"]) == (1, None) and "no TTGIR" in launch["error"]
    assert main(["resources", script, "--without", "convert-scf-to-cf"]) == 1
    assert "scf.for" in capsys.readouterr().err


def test_show_passes_arguments_to_the_script_and_saves(script, tmp_path):
    assert main(["show", script, "--save", str(tmp_path / "add.explorer"), "--", "16", "--target"]) == 0
    assert explorer.load(tmp_path / "add.explorer").constexprs == {"BLOCK": 16}


def test_the_offline_page_keeps_the_reports_of_its_own_variant(tmp_path):
    ex = explored()
    ex.run(), ex.bisect(), ex.without("cse#1").remarks()
    ex.to_html(tmp_path / "page.html")
    reports = reports_in(tmp_path / "page.html")
    assert set(reports) == {"run", "bisect", "resources"}
    assert "matches NumPy" in reports["run"]["html"]


def test_one_registration_gives_a_command_a_drawer_entry_and_an_offline_report(
    script, tmp_path, capsys, monkeypatch
):
    @dataclass(frozen=True)
    class Count(Report):
        count: int

        def html(self):
            return tag("b", self.count)

    @investigation("Count", Question.SLOW, "Count", [Input("word", "what to count", field="text")])
    def count_word(variant, word="tt.store"):
        """Counts a word in the first IR."""
        return Count(variant.program.text.count(word))

    monkeypatch.setitem(INVESTIGATIONS, count_word.name, count_word)
    page = tmp_path / "page.html"
    _, (launch,) = as_json(capsys, "count-word", script, "--word", "tt.load", "--html", str(page))
    assert launch["report"] == {"count": 2}
    assert reports_in(page)["count_word"]["html"] == "<b>2</b>"

    workbench = Workbench([explored().variant])
    workbench.command(Investigate("count_word", {}))
    assert workbench.wait(120)
    assert "Counts a word in the first IR." in [tool["about"] for tool in workbench.state()["tools"]]
    assert workbench.state()["reports"]["count_word"]["html"] == "<b>1</b>"
