"""The same launch under another Triton: how that is found, what it compiles, and where the two part."""

import os
import subprocess
import sys

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from explorer import explore, load
from explorer.investigations.registry import INVESTIGATIONS
from explorer.ir.diff import Diff
from tests.crashes import OLDEST, under_3_6
from tests.explorations import explored, subtract_instead

pytestmark = pytest.mark.xdist_group("tritons")

STOCK = """
import triton
from triton.backends.compiler import GPUTarget
from tests.kernels import add
types = {"x": "*fp32", "y": "*fp32", "out": "*fp32", "n": "i32", "BLOCK": "constexpr"}
hints = {(place,): [["tt.divisibility", 16]] for place in range(3)}
source = triton.compiler.ASTSource(add, types, {"BLOCK": 256}, hints)
print(triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["ptx"])
"""


@pytest.fixture(scope="module")
def ex():
    return explored(target="cuda:90")


@pytest.fixture(scope="module")
def old(ex):
    return under_3_6(ex)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("EXPLORER_TRITONS", str(tmp_path / "my tritons"))
    (tmp_path / "my tritons").mkdir()
    return tmp_path / "my tritons"


def test_the_code_is_what_that_triton_makes_alone(ex, old, tmp_path):
    settings = {
        "PYTHONPATH": f"{OLDEST}:.",
        "TRITON_CACHE_DIR": str(tmp_path),
        "TRITON_BACKENDS_IN_TREE": "1",
    }
    stock = subprocess.check_output([sys.executable, "-c", STOCK], env=os.environ | settings, text=True)
    assert (ex.triton_version, old.triton_version) == (triton.__version__, "3.6.0")
    assert not Diff(stock, old.stages["ptx"]) and Diff(stock, ex.stages["ptx"])
    assert old.notes == ()


@triton.jit
def by_block_pointer(x, out, KIND: tl.constexpr):
    tl.static_print("compiled for", KIND)
    tl.store(out + tl.arange(0, 8), tl.load(tl.make_block_ptr(x, (8,), (1,), (0,), (8,), (0,))).to(KIND))


def test_its_frontend_and_interpreter_take_what_ours_no_longer_do(capsys):
    x = np.arange(8, dtype=np.float32) + 0.5
    ex = explore(by_block_pointer)[(1,)](x, np.zeros_like(x), tl.int32)
    assert ex.error.step == "frontend" and capsys.readouterr()
    old = under_3_6(ex)
    assert capsys.readouterr().out == "compiled for int32\n"
    result = old.run()
    assert result.verdict == "match" and result.outputs["out"].tolist() == list(range(8))
    assert ex.diverges(old).step == "frontend" and "(Triton 3.6.0), it compiles" in str(ex.diverges(old))


@gluon.jit
def laid_out(out):
    gl.store(out + gl.arange(0, 128, gl.BlockedLayout([1], [32], [4], [0])), 1.0)


def test_a_gluon_kernel_stays_gluon():
    old = under_3_6(explore(laid_out, "cuda:90")[(1,)](np.zeros(128, np.float32)))
    assert old.program.language == "gluon" and "#ttg.blocked" in old.stages["ttgir"]


def test_changes_keep_it_and_as_code_rebuilds_it(ex, old):
    changed = old.with_options(BLOCK=512).with_pass("cse", after="tritongpu-coalesce").without("cse#1")
    rebuilt = eval(changed.as_code(), {"ex": ex})
    assert rebuilt.triton_version == changed.with_target("cpu").triton_version == "3.6.0"
    assert rebuilt.stages["ttgir"] == changed.stages["ttgir"]
    back = old.with_triton(triton.__version__)
    assert back.as_code() == "ex" and back.diverges(ex) is None


def test_values_are_named_by_its_own_frontend():
    values = under_3_6(explored("matmul")).values()
    assert [each.item() for each in values["k"]] == [0, 32, 64]


def test_diffs_name_both_versions(ex, old):
    ours, theirs = str(ex.diff(old, "ptx")).splitlines()[:2]
    assert f"Triton {triton.__version__}" in ours and "Triton 3.6.0" in theirs
    assert "Triton 3.6.0" in old.diff("tritongpu-coalesce").after_name
    assert "Triton" not in ex.diff("tritongpu-coalesce").after_name


def test_options_are_that_tritons(ex):
    noted = under_3_6(ex.with_options(fpsan_homomorphic_casts=True))
    assert noted.notes[0].startswith("fpsan_homomorphic_casts is left out: Triton 3.6.0")
    with pytest.raises(ValueError, match="Unknown option 'fpsan_homomorphic_casts'"):
        noted.with_options(fpsan_homomorphic_casts=False)


def test_a_saved_file_keeps_its_triton_only_where_the_user_has_put_it(old, home, tmp_path):
    old.save(tmp_path / "saved")
    elsewhere = load(tmp_path / "saved")
    assert elsewhere.triton_version == "3.6.0" and 'with_triton("3.6.0")' in elsewhere.notes[0]
    assert elsewhere.without("cse").triton_version == triton.__version__
    (home / "any name").symlink_to(OLDEST)
    changed = load(tmp_path / "saved").without("cse")
    assert changed.notes == () and changed.stages["ttgir"] == old.without("cse").stages["ttgir"]
    assert changed.triton_version == "3.6.0"


def test_the_drawer_compares_with_the_version_that_is_there(ex, old, home):
    (home / "3.6").symlink_to(OLDEST)
    report = INVESTIGATIONS["diverges"](ex.variant)
    assert report.divergence.step == ex.diverges(old).step and report.as_json()["other"] == "3.6.0"
    assert report.adopt(ex.variant, "other").as_code() == 'ex.with_triton("3.6.0")'
    assert ex.with_triton("3.6").as_code() == 'ex.with_triton("3.6")'


def test_a_missing_version_gives_its_pip_command_and_installs_nothing(ex, home):
    with pytest.raises(ValueError) as refusal:
        ex.with_triton("3.7")
    assert str(refusal.value).endswith(f"-m pip install --no-deps --target '{home}/3.7' 'triton==3.7.*'")
    assert not any(home.iterdir())


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (3.6, "in quotes"),
        ("", "in quotes"),
        ("3.2", "3.6 or later"),
        ("new", "neither"),
        ("docs", "no built"),
    ],
)
def test_what_is_no_triton_is_refused(ex, given, words):
    with pytest.raises(ValueError, match=words):
        ex.with_triton(given)


def test_a_triton_that_does_not_load_says_why(ex, tmp_path):
    package = tmp_path / "venv/lib/python3.9/site-packages/triton"
    (package / "_C").mkdir(parents=True)
    (package / "_C/libtriton.so").touch()
    (package / "__init__.py").write_text("__version__ = '3.7.0'\nraise ImportError('built for 3.9')\n")
    with pytest.raises(ValueError, match=r"Triton 3\.7\.0 in .* does not load: ImportError: built for 3\.9"):
        ex.with_triton(tmp_path / "venv")


def test_variants_part_at_the_first_step_that_differs(ex):
    found = ex.diverges(ex.without("tritongpu-coalesce"))
    assert found.step == "tritongpu-coalesce#1" and "which only cuda:90 runs" in str(found)
    assert found.diff.before.lines == ex.after("tritongpu-coalesce").rstrip("\n").split("\n") and found.diff
    assert ex.diverges(ex.with_options(num_warps=8)).step == "convert-triton-to-tritongpu#1"
    assert ex.diverges(ex.with_options(BLOCK=512)).step == "frontend"
    assert ex.diverges(ex.with_pass(str.strip, after="cse#1")) is None


def test_a_difference_that_heals_is_told_from_the_one_that_lasts(ex):
    late = ex.without("inline#1").with_pass("inline,canonicalize", after="triton-combine")
    healed = ex.diverges(late)
    assert (
        healed.step == "inline#1" and healed.lasting is None and "end with the same operations" in str(healed)
    )
    both = ex.diverges(late.with_pass(subtract_instead, after="tritongpu-coalesce"))
    assert (both.step, both.lasting.step) == ("inline#1", "subtract_instead#1")
    assert (both.lasting.diff.added, both.lasting.diff.removed) == (1, 1)


def test_a_failure_on_one_side_is_a_difference(ex):
    def refuse(text):
        raise RuntimeError("no")

    broken = ex.with_pass(refuse, after="cse#1")
    assert ex.diverges(broken).step == broken.diverges(ex).step == "refuse#1"
    assert broken.diverges(broken) is None
