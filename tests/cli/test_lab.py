"""`explorer lab` copies the course, never over a student's work, and opens it."""

import os
import re
import subprocess
import sys
import time
import urllib.error
import urllib.request

import nbformat
import pytest

from explorer.cli import main
from explorer.cli.lab import FIRST_LESSON, FOLDER
from explorer.system.bundled import bundled


def contents(folder):
    files = [*folder.glob("*.ipynb"), *folder.glob("pictures/*")]
    return {file.relative_to(folder): file.read_bytes() for file in files}


def fetched(url):
    """Jupyter prints its address a moment before it listens there."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(300):
        try:
            with opener.open(url, timeout=60) as response:
                return response.read()
        except urllib.error.URLError as error:
            if not isinstance(error.reason, ConnectionRefusedError):
                raise
            time.sleep(0.1)


def test_the_whole_course_is_copied_to_a_folder_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["lab", "--copy-only"]) == 0
    assert contents(tmp_path / FOLDER) == contents(bundled("notebooks"))


def test_a_second_copy_keeps_work_and_restores_what_was_deleted(tmp_path, capsys):
    folder = tmp_path / "cours d'été" / "week 1"
    main(["lab", str(folder), "--copy-only"])
    (folder / FIRST_LESSON).write_text("my work")
    (folder / "00-index.ipynb").unlink()
    main(["lab", "--copy-only", str(folder)])
    assert (folder / FIRST_LESSON).read_text() == "my work"
    assert (folder / "00-index.ipynb").is_file()
    assert "1 copied" in capsys.readouterr().out.splitlines()[-1]


@pytest.mark.parametrize("inside", [".", "pictures"])
def test_inside_a_copy_it_restores_that_copy_and_nests_none(tmp_path, monkeypatch, inside):
    folder = tmp_path / "any name"
    main(["lab", str(folder), "--copy-only"])
    (folder / FIRST_LESSON).unlink()
    monkeypatch.chdir(folder / inside)
    assert main(["lab", "--copy-only"]) == 0
    assert contents(folder) == contents(bundled("notebooks"))
    assert not list(tmp_path.rglob(FOLDER))


def test_one_saved_lesson_does_not_make_a_folder_the_course(tmp_path, monkeypatch):
    (tmp_path / FIRST_LESSON).write_text("downloaded")
    monkeypatch.chdir(tmp_path)
    main(["lab", "--copy-only"])
    assert {file.name for file in tmp_path.iterdir()} == {FIRST_LESSON, FOLDER}


def test_a_handout_keeps_all_but_the_solutions_even_in_a_restored_lesson(tmp_path):
    assert main(["lab", str(tmp_path), "--no-solutions", "--copy-only"]) == 0
    (tmp_path / FIRST_LESSON).unlink()
    main(["lab", str(tmp_path), "--copy-only"])
    assert contents(tmp_path).keys() == contents(bundled("notebooks")).keys()
    for file in tmp_path.glob("*.ipynb"):
        handed, whole = (nbformat.read(each, 4) for each in (file, bundled("notebooks") / file.name))
        nbformat.validate(handed)
        for cell, original in zip(handed.cells, whole.cells, strict=True):
            if "solution" in cell.metadata.get("tags", ()):
                assert cell.source == original.source.partition("</details>")[0] + "</details>"
                assert "<summary>Hint" in cell.source
            else:
                assert cell == original


def test_a_handout_is_refused_where_solutions_would_be_left(tmp_path, capsys):
    main(["lab", str(tmp_path), "--copy-only"])
    before = set(tmp_path.iterdir())
    assert main(["lab", str(tmp_path), "--no-solutions", "--copy-only"]) == 1
    assert "Name a new folder" in capsys.readouterr().err
    assert set(tmp_path.iterdir()) == before


def test_a_file_in_the_folders_place_is_an_error_and_is_kept(tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")
    assert main(["lab", str(tmp_path / "notes"), "--copy-only"]) == 1
    assert "notes" in capsys.readouterr().err
    assert (tmp_path / "notes").read_text() == "mine"


def test_other_commands_still_refuse_unknown_options(capsys):
    with pytest.raises(SystemExit):
        main(["backends", "--port", "1"])
    assert "unrecognized arguments: --port 1" in capsys.readouterr().err


def test_jupyter_gets_the_other_options_and_opens_the_first_lesson(tmp_path):
    homes = dict.fromkeys(("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR"), str(tmp_path / "home"))
    options = ["--no-browser", "--ip", "127.0.0.1", "--port", "0"]
    command = [sys.executable, "-m", "explorer", "lab", *options]
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | homes, stderr=subprocess.PIPE, text=True
    ) as lab:
        try:
            pattern = re.compile(r"(http://127\.0\.0\.1:[1-9]\d*)(/\S*)(\?token=\w+)")
            server, page, token = next(filter(None, map(pattern.search, lab.stderr))).groups()
            served = fetched(f"{server}/files/{FIRST_LESSON}{token}")
        finally:
            lab.terminate()
    assert page == f"/lab/tree/{FIRST_LESSON}"
    assert served == (tmp_path / FOLDER / FIRST_LESSON).read_bytes()
