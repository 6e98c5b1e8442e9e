"""A failing compile shrinks while it fails in the same way, and its reproducer fails without us."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import triton
import triton.language as tl

import explorer
from explorer import Job, explore, explore_ir
from explorer.investigations.reduce.symptoms import Symptom
from explorer.investigations.reproducer import _fails_alike
from explorer.ir.listing import listing_of
from tests.crashes import OLDEST, attention, under_3_6
from tests.explorations import explored

pytestmark = pytest.mark.xdist_group("tritons")

CHECK = "oldUpdate->getNumOperands() == 2"


@pytest.fixture(scope="module")
def crash():
    return under_3_6(attention())


@pytest.fixture(scope="module")
def reduced(crash):
    seen = []
    with Job(seen.append):
        return crash.reduce(), seen


def run_alone(folder, triton_folder=""):
    settings = {"TRITON_BACKENDS_IN_TREE": "1", "TRITON_CACHE_DIR": str(folder / "cache")}
    environment = os.environ | settings | ({"PYTHONPATH": str(triton_folder)} if triton_folder else {})
    assert "explorer" not in (folder / "reproducer.py").read_text()
    command = [sys.executable, folder / "reproducer.py"]
    return subprocess.run(command, env=environment, cwd="/", capture_output=True, text=True)


@pytest.mark.thorough
def test_a_real_crash_in_a_long_kernel_shrinks_and_fails_as_it_did(crash, reduced):
    small, seen = reduced
    assert CHECK in crash.error.message and len(listing_of(crash.stages["ttir"])) >= 200
    assert (small.error.step, small.error.message) == (crash.error.step, crash.error.message)
    assert len(listing_of(small.program.text)) < 25 and small.notes == ()
    assert small.as_code().endswith(".reduce()") and small.triton_version == "3.6.0"
    shares = [each.done for each in seen if each.label.startswith("Reducing")]
    assert shares == sorted(shares) and shares[0] < shares[-1]


@pytest.mark.thorough
def test_no_single_operation_can_be_removed(crash, reduced):
    """Found without the reducer: each line is deleted, and its result becomes an argument."""
    rows = listing_of(reduced[0].program.text).rows
    tried = 0
    for place, row in enumerate(rows):
        if not re.match(r"\s+(%\w+ = )?(arith|math|tt)\.(?!func|return|reduce)", row):
            continue
        text = "\n".join(rows[:place] + rows[place + 1 :])
        if result := re.match(r"\s+(%\w+) = (\S+).*(?:->| :) (.*)", row):
            type_ = result[3].replace("!tt.ptr<f32>", "f32") if result[2] == "tt.load" else result[3]
            text = text.replace(") attributes", f", {result[1]}: {type_}) attributes", 1)
        error = under_3_6(explore_ir(text, "cuda:90")).variant.through("tritongpu-accelerate-matmul")[0].error
        assert CHECK not in str(error), row
        tried += 1
    assert tried >= 6


@pytest.mark.thorough
def test_its_reproducer_fails_with_stock_triton_and_passes_with_the_fix(crash, reduced, tmp_path):
    report = crash.reproducer(tmp_path / "für Triton")
    failed = run_alone(report.folder, OLDEST)
    assert failed.returncode and CHECK in failed.stderr and "Triton 3.6.0" in failed.stdout
    assert run_alone(report.folder).stdout.endswith("It did not fail.\n")
    assert "- Triton: 3.6.0" in report.page and "tritongpu-remove-layout-conversions" in report.page
    assert not any("crashes.py" in (report.folder / name).read_text() for name in report.files)
    for name in ("reproducer.ttir", "reproducer.mlir"):
        (opened,) = explorer.open(report.folder / name)
        assert opened.target == "cuda:90" and CHECK in under_3_6(opened).error.message


def test_the_time_limit_is_noted_and_the_ir_still_fails(crash):
    early = under_3_6(attention()).reduce(seconds=0.01)
    assert early.error.message == crash.error.message and "stopped after 0.01 s" in early.notes[0]


@triton.jit
def widens_fp8(x, out, n):
    places = tl.arange(0, 16)
    if n > 3:
        return
    values, count = tl.load(x + places, places < n), 0
    while count < n:
        if count % 2:
            tl.store(out + places, values.to(tl.float8e5).to(tl.float64))
        values, count = values * 2, count + 1


def widening(target="cuda:90"):
    return explore(widens_fp8, target)[(1,)](np.zeros(16, np.float32), np.zeros(16), 2)


@pytest.mark.versions
def test_an_abort_is_dug_out_of_branches_and_loops():
    small = widening().reduce()
    assert "Unsupported conversion from f8E5M2 to f64" in small.error.message
    left = set(re.findall(r" ((?:tt|scf|cf|arith)\.\w+) ", small.program.text))
    # Triton 3.6 takes no tensor as a kernel's argument, so there the splats stay.
    assert left - {"tt.splat"} == {"tt.func", "tt.fp_to_fp", "tt.store", "tt.return"}


def test_a_failure_after_an_edit_shrinks_the_edit_and_its_report_owns_up(tmp_path):
    ex = explored("softmax", "cuda:90").without("allocate-shared-memory-nv")
    edited = ex.edited("tritongpu-coalesce", ex.after("tritongpu-coalesce") + "\n")
    small = edited.reduce()
    assert small.program.text == ex.program.text and "tt.load" not in small.after("tritongpu-coalesce")
    report = edited.reproducer(tmp_path)
    assert "changed pipeline, so Triton's own may never make it: without(\"allocate-shared" in report.page
    assert "allocation.offset" in run_alone(tmp_path).stderr
    assert "builtin.module(convert-triton-gpu-to-llvm{" in (tmp_path / "reproducer.mlir").read_text()


def test_what_is_not_a_failing_pass_is_refused(tmp_path):
    ex = explored(target="cuda:90")
    for broken, words in [
        (ex, "This compiles"),
        (ex.with_options(BLOCK=3), "There is no IR"),
        (ex.edited("cse#1", "nonsense"), "not in one of the compiler's passes"),
    ]:
        for action in (broken.reduce, lambda broken=broken: broken.reproducer(tmp_path / "never")):
            with pytest.raises(ValueError, match=words):
                action()
    with pytest.raises(ValueError, match="seconds must be"):
        ex.reduce(seconds=0)
    with pytest.raises(ValueError, match="a step of the CPU backend"):
        explored().without("convert-scf-to-cf").reproducer(tmp_path / "never")
    assert not any(tmp_path.iterdir())


def test_a_users_own_file_is_never_overwritten(tmp_path):
    (tmp_path / "reproducer.py").write_text("mine")
    for folder, words in ((tmp_path, "already holds"), (tmp_path / "reproducer.py/x", "not a folder")):
        with pytest.raises(ValueError, match=words):
            widening().reproducer(folder)
    assert (tmp_path / "reproducer.py").read_text() == "mine"


def test_a_script_that_passes_does_not_reproduce_a_silent_exit():
    silent = Symptom.of("cse#1", "")
    assert str(silent) == "The compiler failed with no message."
    passing = SimpleNamespace(code="", input="reproducer.ttir", text="")
    assert not _fails_alike(explored().variant, passing, silent)
