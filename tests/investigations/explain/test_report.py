"""How findings are ordered, merged and shown."""

import importlib
import math
from dataclasses import replace

from explorer.investigations.base import Status
from explorer.investigations.explain import Finding, explain
from explorer.investigations.explain.detectors import Detector
from explorer.investigations.explain.finding import Evidence
from explorer.pipeline import Place
from tests.explorations import explored

HERE = Place("add.py", 7)


def explained_by(monkeypatch, *functions, ex=None):
    detectors = [Detector("spills", "ttir", function) for function in functions]
    monkeypatch.setattr(importlib.import_module("explorer.investigations.explain"), "DETECTORS", detectors)
    return explain((ex or explored()).variant)


def finding(cost, message="It spills.", line=1):
    return Finding("spills", HERE, message, "Use more warps.", cost, (Evidence("ttir", line, "tt.load"),))


def test_the_most_costly_comes_first_and_repeats_are_merged(monkeypatch):
    repeats = [finding(2, line=line) for line in range(1, 9)]
    report = explained_by(monkeypatch, lambda _: repeats, lambda _: [finding(math.inf, "It cannot launch.")])
    assert [each.message for each in report] == ["It cannot launch.", "It spills."]
    assert [each.line for each in report[1].evidence] == [1, 2, 3]
    assert report.status == Status.FAILED


def test_many_lines_with_one_cure_are_one_finding(monkeypatch):
    def spills(*lines):
        return lambda _: [replace(finding(line), place=Place("add.py", line)) for line in lines]

    assert len(explained_by(monkeypatch, spills(7, 8, 9))) == 3
    (only,) = explained_by(monkeypatch, spills(7, 8, 9, 10))
    assert (only.line, only.message) == (10, "It spills. Lines 7, 8 and 9 have the same cure.")


def test_a_finding_shows_as_text_json_html_and_beside_its_line(monkeypatch):
    report = explained_by(monkeypatch, lambda _: [finding(2, "<b>It</b> spills.")])
    assert str(report) == "add.py:7: spills\n  <b>It</b> spills.\n  Use more warps."
    assert report.as_json()["findings"][0].items() >= {"kind": "spills", "line": 7}.items()
    assert "<b>It" not in report.html() and 'data-stage="ttir" data-line="1"' in report.html()
    assert [(note.where, note.text) for note in report.line_notes()][1:] == [(HERE, "Use more warps.")]


def test_what_could_not_be_checked_is_not_called_sound(monkeypatch):
    def refuse(_):
        raise ValueError("There is no SASS.")

    report = explained_by(monkeypatch, refuse)
    assert (str(report), report.status) == ("Not checked for spills: There is no SASS.", Status.UNCHECKED)
    report = explained_by(monkeypatch, lambda _: [][0], lambda _: [finding(2)])
    assert len(report) == 1 and "internal error" in report.unchecked[0]
    broken = explained_by(monkeypatch, lambda _: [], ex=explored().without("convert-scf-to-cf"))
    assert "does not compile" in str(broken) and broken.status != Status.OK
