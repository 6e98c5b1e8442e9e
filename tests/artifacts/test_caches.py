import gzip
import json
import os
import shutil

import pytest

import explorer
from explorer.artifacts import caches, limits
from explorer.cli import main
from explorer.widgets.messages import ChooseLaunch
from explorer.widgets.workbench import Workbench


def with_json(entry, folder, **changes):
    copy = shutil.copytree(entry, folder)
    metadata = json.loads((copy / "total.json").read_text())
    (copy / "total.json").write_text(json.dumps(metadata | changes))
    return copy


def trace_of(entry, **metadata):
    files = {file.name: file.read_text() for file in entry.glob("total.*") if file.suffix != ".cubin"}
    payload = {
        "metadata": json.loads(files["total.json"]) | metadata,
        "file_content": {name: text for name, text in files.items() if name != "total.source"},
        "python_source": {"file_path": "/far/kernels.py", "start_line": 8, "code": "def total(): ...\n"},
    }
    return json.dumps({"event_type": "compilation", "payload": payload}) + "\n"


@pytest.mark.versions
def test_each_entry_compiles_to_the_code_that_stock_triton_stored(stock):
    found = {(ex.name, ex.target): ex for ex in explorer.open(stock.cache)}
    assert set(found) == {("total", "cuda:80"), ("total", "hip:gfx942"), ("widen", "cuda:80")}
    assert found["total", "cuda:80"].stages["ptx"] == (stock.cuda / "total.ptx").read_text()
    assert found["total", "hip:gfx942"].stages["amdgcn"] == (stock.hip / "total.amdgcn").read_text()
    assert found["total", "cuda:80"].notes == ()
    assert found["widen", "cuda:80"].option_values["num_warps"] == 2  # It has no JSON, since it failed.


@pytest.mark.parametrize(
    ("file", "first"),
    [
        ("total.ttir", "ttir"),
        ("total.ttgir", "ttgir"),
        ("total.llir", "llvm-ir"),
        ("total.ptx", "ptx"),
        ("total.cubin", "ttir"),
        ("__grp__total.json", "ttir"),
    ],
)
def test_one_file_of_an_entry_has_the_options_beside_it(stock, file, first):
    (ex,) = explorer.open(stock.cuda / file)
    assert (ex.target, ex.pipeline.steps[0].stage) == ("cuda:80", first)
    assert ex.stages["ptx"] == (stock.cuda / "total.ptx").read_text()
    assert [ex.option_values[name] for name in ("num_warps", "enable_fp_fusion")] == [8, False]


def test_a_warp_specialised_kernels_total_of_warps_is_not_taken_for_its_option(stock, tmp_path):
    (ex,) = explorer.open(with_json(stock.cuda, tmp_path / "entry", num_warps=12))
    assert ex.option_values["num_warps"] == 8


def test_an_option_that_names_a_file_or_a_knob_is_told_of_and_not_followed(stock, tmp_path):
    changes = {"ir_override": "/elsewhere.ptx", "ptx_options": "-O0", "DISABLE_MMA_V3": "true"}
    (ex,) = explorer.open(with_json(stock.cuda, tmp_path / "entry", **changes))
    assert not changes.keys() & ex.program.options.keys()
    assert all(name in ex.notes[0] for name in changes)


def test_the_python_is_shown_only_while_its_file_is_as_old_as_the_entry(stock, tmp_path):
    (ex,) = explorer.open(stock.cuda)
    (source,) = ex.sources
    line = next(
        line
        for row, line in zip(ex.stages["ptx"].splitlines(), ex.lines("ptx"), strict=True)
        if "ld.global" in row
    )
    assert "tl.load" in source.text.split("\n")[line - source.first_line]
    older = shutil.copytree(stock.cuda, tmp_path / "entry")
    os.utime(older / "total.ttir", (0, 0))
    assert explorer.open(older)[0].sources == ()


def test_as_written_shows_the_files_own_texts_and_a_change_compiles_afresh(stock, tmp_path):
    entry = with_json(stock.cuda, tmp_path / "entry", triton_version="3.4.0")
    ptx = (entry / "total.ptx").read_text()
    (entry / "total.ptx").write_text(ptx + "// Only the file has this.\n")
    (written,), (afresh,) = explorer.open(entry, as_written=True), explorer.open(entry)
    assert written.stages["ptx"].endswith("this.\n") and written.triton_version == "3.4.0"
    assert afresh.stages["ptx"] == written.with_options().stages["ptx"] == ptx
    assert "This began with Triton 3.4.0" in " ".join(afresh.notes)


def test_a_large_cache_reads_only_the_kernel_that_is_chosen(stock, tmp_path, monkeypatch):
    for number in range(30):
        shutil.copytree(stock.cuda, tmp_path / f"{number:02}")
    (tmp_path / "07" / "total.json").write_text('{"num_warps": ')
    read = []
    monkeypatch.setattr(caches, "read_text", lambda file: read.append(file) or limits.read_text(file))
    found = explorer.open(tmp_path)
    assert "total from 12 (cuda:80, 8 warps, 2 stages)" in repr(found) and found[29].name == "total"
    workbench = Workbench([each.variant for each in found])
    workbench.command(ChooseLaunch(20))
    assert workbench.wait(120)
    state = workbench.state()
    assert (len(state["launches"]), state["variant"]["steps"][-1]["status"]) == (30, "done")
    assert Workbench([each.variant for each in explorer.open(tmp_path)]).carry_on_from(workbench)
    assert {file.parent.name for file in read if file.suffix != ".json"} == {"00", "20"}
    assert "total.json is not valid JSON at line 1" in found[7].error.message


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_trace_gives_each_kernel_once_with_its_options_and_python(stock, tmp_path, pack):
    launch = json.dumps({"event_type": "launch", "name": "total"}) + "\n"
    lines = [launch, trace_of(stock.cuda), trace_of(stock.cuda), trace_of(stock.cuda, hash="other")]
    (tmp_path / "trace").write_bytes(b"".join(pack(line.encode()) for line in [*lines, lines[1][:900]]))
    first, second, cut = explorer.open(tmp_path / "trace")
    assert first.stages["ptx"] == (stock.cuda / "total.ptx").read_text()
    assert first.sources[0].file == "/far/kernels.py" and "line 4" in second.label
    assert "line 5 of trace is cut short" in cut.error.message


def test_a_trace_may_be_a_list_and_a_number_that_is_none_is_told_of(stock, tmp_path):
    record = json.loads(trace_of(stock.cuda, num_stages="2", target={"backend": "cuda", "arch": 80.0}))
    (tmp_path / "trace.json").write_text(json.dumps([record], indent=2))
    (ex,) = explorer.open(tmp_path / "trace.json")
    assert ex.target == "cuda:80" and "num_stages='2' is left out" in ex.notes[0]


def test_the_commands_list_and_choose_a_caches_kernels(stock, capsys):
    assert main(["show", str(stock.cache), "--list"]) == 0
    (number,) = [line[0] for line in capsys.readouterr().out.splitlines() if "(cuda:80, 8 warps" in line]
    assert main(["show", str(stock.cache), "--launch", number, "--stage", "ptx"]) == 0
    assert ".reqntid 256" in capsys.readouterr().out
    assert main(["resources", str(stock.cuda / "total.ptx"), "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)[0]["report"]["figures"]
    assert figures["registers"] and "shared_memory" not in figures  # PTX does not say.


def test_input_past_a_limit_is_refused(stock, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "KERNEL_LIMIT", 2)
    monkeypatch.setattr(limits, "FILE_LIMIT", 1 << 20)
    with pytest.raises(ValueError, match="more than 2 kernels"):
        explorer.open(stock.cache)
    (tmp_path / "small.gz").write_bytes(gzip.compress(b" " * (2 << 20)))
    with pytest.raises(ValueError, match="more than 1 MiB"):
        explorer.open(tmp_path / "small.gz")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\x7fELF\0\0", "binary"),
        ("tt.func @f() { tt.return }".encode("utf-16"), "UTF-16"),
        (gzip.compress(b"tt.func @f() { tt.return }", mtime=0)[:-12], "cut short"),
        (b'{"event_type": "launch"}', "no compilation"),
        (b'{"cells": ["tt.func @f() { tt.return }"]}', "This is JSON"),
        (b"// RUN: x\n// -----\n// Nothing.", "lit test"),
        (b"{-#\n external_resources: { mlir_reproducer: {", "cut short"),
        (b"// -----// IR Dump Before CSE (cse) //----- //\n", "no module"),
        (b"Traceback (most recent call last):", "not TTIR"),
    ],
)
def test_a_file_that_cannot_open_is_refused_with_its_cause(tmp_path, data, cause):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(ValueError, match=f"/file: .*{cause}"):
        explorer.open(tmp_path / "file")
    with pytest.raises(ValueError, match="no entry"):
        explorer.open(tmp_path)
