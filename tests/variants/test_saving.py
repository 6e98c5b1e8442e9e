"""Saved explorations reopen whole, run nothing on loading, and are refused clearly when damaged."""

import json
import random
import re
import struct
import tracemalloc
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from explorer import explore, load
from explorer.running import worker
from explorer.variants import saving
from explorer.variants.saving import FORMAT
from tests.explorations import explored, subtract_instead
from tests.kernels import add, normal, softmax_case


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    ex = explored().without("cse#2").with_pass("canonicalize", after="cse#1").moved("inline", after="cse#1")
    ex = ex.edited("symbol-dce", ex.after("symbol-dce") + "// café\n")
    path = tmp_path_factory.mktemp("saved") / "add.explorer"
    ex.save(path)
    return ex, path


def rewritten(path, destination, change):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(destination, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name).decode()) if name.endswith(".json") else old.read(name))
    return destination


def test_loading_gives_every_step_back_and_runs_nothing(saved, monkeypatch):
    ex, path = saved
    with monkeypatch.context() as patches:
        patches.delattr(worker.WorkerPool, "call")
        loaded = load(path)
        assert (loaded.steps, loaded.stages, loaded.error) == (ex.steps, ex.stages, None)
        assert (loaded.sources, loaded.label, loaded.constexprs) == (ex.sources, ex.label, ex.constexprs)
        assert str(loaded.diff("triton-to-linalg")) == str(ex.diff("triton-to-linalg"))
    assert loaded.pipeline == ex.pipeline


def test_a_loaded_exploration_can_be_changed_run_and_saved_again(saved, tmp_path):
    loaded = load(saved[1])
    assert loaded.run().ok
    assert loaded.with_options(preset="reference").without("cse").run().ok
    assert loaded.with_pass(subtract_instead, after="symbol-dce").bisect().step == "subtract_instead#1"
    assert "st.global" in loaded.with_target("cuda:90").stages["ptx"]
    loaded.without("llvm-O3").save(tmp_path / "again")
    assert not load(tmp_path / "again").pipeline.one("llvm-O3").enabled


def test_a_change_that_needs_python_is_refused(tmp_path):
    explored().with_pass(subtract_instead, after="inline").save(tmp_path / "file")
    loaded = load(tmp_path / "file")
    assert loaded.without("llvm-O3").run().verdict == "mismatch"
    assert loaded.without("subtract_instead", "canonicalize", "inline").run().ok
    with pytest.raises(ValueError, match="BLOCK needs the kernel's Python"):
        loaded.with_options(BLOCK=128)
    with pytest.raises(ValueError, match="subtract_instead is a Python function"):
        loaded.without("inline")


def test_aliasing_small_floats_and_the_interpreters_answer_are_kept(tmp_path):
    x, ones = normal(9)[1:], np.ones(8, ml_dtypes.bfloat16)
    explore(add)[(1,)](x, ones, x, 8, BLOCK=8).save(tmp_path / "file")
    result = load(tmp_path / "file").run()
    assert (result.verdict, result.reference) == ("match", "Triton's interpreter")
    assert result.outputs["x"].tolist() == (x + 1).tolist()


def test_failures_are_kept(tmp_path):
    for ex in (explored().without("convert-scf-to-cf"), explored(block=3)):
        ex.save(tmp_path / "file")
        assert load(tmp_path / "file").error == ex.error


def test_a_file_of_format_1_still_opens_and_runs():
    loaded = load(Path(__file__).with_name("format-1.explorer"))
    assert (loaded.name, loaded.grid, loaded.constexprs) == ("add", (2, 1, 1), {"BLOCK": 8})
    assert list(loaded.stages) == ["ttir", "linalg", "llvm-mlir", "llvm-ir", "asm"]
    assert "llvm-O3#1" in [step.id for step in loaded.steps if not step.enabled]
    result = loaded.with_enabled("llvm-O3").run()
    assert result.ok
    assert result.outputs["out"].tolist() == list(range(0, 20, 2))


def test_a_failed_save_leaves_the_old_file(saved, tmp_path, monkeypatch):
    path = tmp_path / "file"
    path.write_text("old")
    monkeypatch.setattr(saving.json, "dumps", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        saved[0].save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("file", "old")]


def test_a_cut_or_corrupted_file_is_refused_or_harmless(saved, tmp_path):
    whole, path, choose = saved[1].read_bytes(), tmp_path / "file", random.Random(0)
    for _ in range(100):
        place = choose.randrange(len(whole))
        path.write_bytes(whole[:place])
        with pytest.raises(ValueError, match=r"cut short|not a saved"):
            load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert load(path).steps == saved[0].steps
        except ValueError as error:
            assert str(path) in str(error)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: json.dumps({**json.loads(text), "format": FORMAT + 1}), "Upgrade"),
        (lambda text: "[]", "not a saved exploration"),
        (lambda text: text[:-9], "damaged"),
        (lambda text: text.replace('"float32"', '"object"'), "damaged"),
        (lambda text: text.replace('"shape": [1000]', '"shape": [9000]'), "damaged"),
        (lambda text: text.replace('"record": "switch"', '"record": "os.system"'), "damaged"),
        (lambda text: text.replace('"target": "cpu"', '"target": "abacus"'), "not installed"),
    ],
)
def test_a_foreign_file_is_refused(saved, tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        load(rewritten(saved[1], tmp_path / "file", change))


def test_another_kind_of_zip_and_an_oversized_one_are_refused(saved, tmp_path, monkeypatch):
    np.savez(tmp_path / "arrays.npz", x=normal(3))
    with pytest.raises(ValueError, match="not a saved exploration"):
        load(tmp_path / "arrays.npz")
    monkeypatch.setattr(saving, "SIZE_LIMIT", 1000)
    with pytest.raises(ValueError, match="too large"):
        load(saved[1])


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_member_that_understates_its_size_is_not_inflated(tmp_path, method):
    path = tmp_path / "file"
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
        archive.writestr("exploration.json", bytes(8 << 20))
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.rfind(b"PK\1\2") + 24, 1000)
    path.write_bytes(data)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"damaged|compressed"):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_the_interpreters_answer_in_format_1_is_not_called_numpys(tmp_path):
    def interpreted(text):
        return re.sub(r'"source": "NumPy[^"]*"', '"source": "NumPy (Triton\'s interpreter)"', text)

    old = rewritten(Path(__file__).with_name("format-1.explorer"), tmp_path / "file", interpreted)
    result = load(old).with_enabled("llvm-O3").run()
    assert (result.reference, result.interpreted) == ("Triton's interpreter", True)


def test_a_setting_that_breaks_the_kernel_is_still_doubted_in_a_saved_file(tmp_path):
    case = softmax_case(rows=2, width=50)
    broken = explore(case.kernel)[case.grid](*case.args, **case.constants).with_options(BLOCK=32)
    broken.save(tmp_path / "broken.explorer")
    assert load(tmp_path / "broken.explorer").run().warnings == broken.run().warnings != ()
