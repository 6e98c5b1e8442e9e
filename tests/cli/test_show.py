import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

import explorer
from explorer.cli import main
from explorer.pipeline.changes import SIZE_LIMIT
from tests.explorations import explored

SCRIPT = """
from tests.kernels import add, add_case, softmax, softmax_case
for kernel, case in ((add, add_case()), (softmax, softmax_case())):
    kernel[case.grid](*case.args, **case.constants)
print("from the script")
"""


@pytest.fixture
def show(capsys):
    def show(*arguments, status=0):
        assert main(["show", *map(str, arguments)]) == status
        return capsys.readouterr()

    return show


@pytest.fixture
def ttir(tmp_path):
    file = tmp_path / "softmax.ttir"
    file.write_text(explored("softmax").program.text)
    return file


def test_a_scripts_launches_go_to_standard_output_and_its_prints_do_not(show, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    printed = show(tmp_path / "script.py", "--stage", "ttir", "--set", "BLOCK=2048")
    assert printed.out.count("== ") == 2 and "tensor<2048xf32>" in printed.out
    assert "from the script" in printed.err and "from the script" not in printed.out
    assert "\x1b" not in printed.out and "loc(" not in printed.out
    assert "@add" not in show(tmp_path / "script.py", "--kernel", "softmax", "--stage", "ttir").out


def test_a_script_that_fails_shows_the_launches_before_that(show, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT + "1 / 0")
    printed = show(tmp_path / "script.py", status=1)
    assert "ZeroDivisionError" in printed.err and "inline#1" in printed.out


def test_the_pass_list_and_a_diff_agree(show, ttir):
    diff = show(ttir, "--diff", "inline").out.splitlines()[2:]
    added, removed = (sum(line.startswith(sign) for line in diff) for sign in "+-")
    (row,) = [line for line in show(ttir).out.splitlines() if " inline#1 " in line]
    assert removed and f"+{added} -{removed}" in row


def test_compare_shows_what_a_switch_does_to_a_stage(show, ttir):
    diff = show(ttir, "--without", "inline", "--compare", "ttir").out
    assert [line for line in diff.splitlines() if line.startswith("+") and "tt.call" in line]


def test_a_saved_exploration_keeps_its_switches(show, tmp_path):
    explored().without("cse#1").save(tmp_path / "add.explorer")
    assert ["cse#1", "off"] in [line.split() for line in show(tmp_path / "add.explorer").out.splitlines()]


def test_a_file_as_windows_saves_it_gives_the_same_text(show, ttir):
    clean = show(ttir, "--stage", "linalg").out
    ttir.write_bytes(b"\xef\xbb\xbf\r\n// caf\xc3\xa9\r\n" + ttir.read_bytes().replace(b"\n", b"\r\n"))
    assert show(ttir, "--stage", "linalg").out == clean


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--stage", "linalh"], "linalg"),
        (["--diff", "inlin"], "inline"),
        (["--without", "convert-scf-to-cf"], "convert-scf-to-cf#1 is off"),
    ],
)
def test_a_mistake_is_one_message(show, ttir, arguments, message):
    assert message in show(ttir, *arguments, status=1).err


def test_a_file_that_is_missing_foreign_or_huge_is_refused(show, tmp_path):
    file = tmp_path / "dump.ttir"
    assert "No such file" in show(file, status=1).err
    file.write_text("hello")
    assert "not TTIR" in show(file, status=1).err
    os.truncate(file, SIZE_LIMIT + 1)
    assert "limit" in show(file, status=1).err


def test_a_terminal_gets_colour(ttir):
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    command = [sys.executable, "-m", "explorer", "show", ttir, "--stage", "ttir"]
    with subprocess.Popen(command, stdout=theirs, env=environment) as process:
        os.close(theirs)
        first = os.read(ours, 100)
        process.kill()
    os.close(ours)
    assert b"\x1b[" in first


def test_ir_may_come_down_a_pipe(show):
    reader, writer = os.pipe()
    with open(reader), open(writer, "w") as pipe:
        pipe.write(explored().program.text)
        pipe.close()
        assert "tt.func public @add" in show(f"/dev/fd/{reader}", "--stage", "ttir").out


@pytest.mark.versions
def test_an_accent_in_a_files_name_reaches_sass_and_one_in_a_kernels_is_explained(show, tmp_path):
    script = (
        "import numpy, triton, triton.language as tl\n"
        "@triton.jit\ndef {0}(x):\n    tl.store(x, 1)\n"
        "{0}[(1,)](numpy.zeros(1))\n"
    )
    (file := tmp_path / "café.py").write_text(script.format("one"), "utf-8")
    assert "STG" in show(file, "--target", "cuda:80", "--stage", "sass").out
    (file := tmp_path / "named.py").write_text(script.format("año"), "utf-8")
    assert "año. Triton takes only ASCII" in show(file, status=1).err


def test_reset_to_zero_takes_numpy_arrays_in_a_process_that_has_made_no_plain_launch(tmp_path):
    (tmp_path / "tuned.py").write_text(
        "import numpy, triton, triton.language as tl\n"
        "@triton.autotune([triton.Config({'N': n}) for n in (1, 2)], key=[], reset_to_zero=['total'])\n"
        "@triton.jit\ndef count(total, N: tl.constexpr):\n    tl.atomic_add(total, 1)\n"
        "count[(3,)](total := numpy.ones(1, 'int32'))\nprint('total', total)\n"
    )
    command = [sys.executable, "-m", "explorer", "show", tmp_path / "tuned.py"]
    assert "total [3]" in subprocess.run(command, capture_output=True, text=True).stderr


def test_no_run_and_open_reach_a_kernel_that_would_stop_the_script(show, tmp_path):
    (file := tmp_path / "stray.py").write_text(
        "import numpy, triton, triton.language as tl\n"
        "@triton.jit\ndef stray(x):\n    tl.store(x + 1000000, 1)\n"
        "@triton.jit\ndef later(x):\n    tl.store(x, 1)\n"
        "stray[(1,)](x := numpy.zeros(1))\nlater[(1,)](x)\n"
    )
    assert "later" not in show(file, "--list", status=1).out
    assert "2. later" in show(file, "--list", "--no-run").out
    assert [(ex.name, ex.target) for ex in explorer.open(file, "cuda:80")] == [
        ("stray", "cuda:80"),
        ("later", "cuda:80"),
    ]


def test_inductors_script_opens_for_the_gpu_that_it_names():
    (ex,) = explorer.open(Path(__file__).parents[1] / "capturing" / "output_code.py")
    assert (ex.name, ex.target) == ("triton_poi_fused_neg_0", "cuda:90")
