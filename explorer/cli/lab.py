"""`explorer lab`: copies the course to a folder, and opens JupyterLab on its first lesson."""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
from pathlib import Path

from explorer.cli.base import CommandError
from explorer.system.bundled import bundled

FOLDER = "triton-course"
FIRST_LESSON = "01-one-kernel-every-stage.ipynb"

# <details><summary>Solution</summary> … </details>
_SOLUTION = re.compile(r"\s*<details><summary>Solution</summary>.*?</details>", re.DOTALL)
# In a folder that was made with --no-solutions, so that a lesson copied to it later has none either.
_HANDOUT = "no-solutions.txt"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [FOLDER] [--copy-only] [--no-solutions] [JUPYTER OPTIONS]"
    parser.epilog = (
        f"Unless given, FOLDER is the copy of the course that you are in, or else ./{FOLDER}. A file that is "
        "already there is never replaced: delete it to get a fresh copy. Other options go to JupyterLab, as "
        "in `explorer lab --no-browser --port 9000`."
    )
    parser.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    parser.add_argument("--no-solutions", action="store_true", help="a copy to hand out, with only the hints")
    # FOLDER is not declared, or argparse would take the 9000 of `--port 9000` for it.
    parser.set_defaults(others=[])


def run(arguments: argparse.Namespace) -> int:
    options = list(arguments.others)
    folder = (
        Path(options.pop(0)).absolute() if options and not options[0].startswith("-") else _usual_folder()
    )
    if arguments.copy_only and options:
        raise CommandError(f"--copy-only starts no Jupyter, so {' '.join(options)} would have no effect.")
    copied, kept = copy_course(folder, solutions=not arguments.no_solutions)
    print(f"The course is in {folder}. Files: {copied} copied, {kept} already there and kept.", flush=True)
    if arguments.copy_only:
        return 0
    command = [
        *(sys.executable, "-P", "-m", "jupyterlab"),
        f"--ServerApp.root_dir={folder}",
        f"--LabApp.default_url=/lab/tree/{FIRST_LESSON}",
        *(["--allow-root"] if os.geteuid() == 0 else []),  # Often a container's only user.
        *options,
    ]
    # `!explorer` must work in a cell even if this environment was never activated.
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    os.execve(sys.executable, command, os.environ | {"PATH": path})


def _files() -> list[Path]:
    """Relative to the course's folder."""
    course = bundled("notebooks")
    return [file.relative_to(course) for file in (*course.glob("*.ipynb"), *course.glob("pictures/*.svg"))]


def _usual_folder() -> Path:
    """A lesson or two that were saved somewhere do not make that folder a copy of the course."""
    here, files = Path.cwd(), _files()
    for folder in (here, *here.parents):
        if 2 * sum(os.path.lexists(folder / file) for file in files) > len(files):
            return folder
    return here / FOLDER


def copy_course(folder: Path, solutions: bool = True) -> tuple[int, int]:
    """Adds the files that the folder lacks. Gives how many those were, and how many it had."""
    course, files = bundled("notebooks"), _files()
    if not solutions:
        _mark_as_handout(folder)
    is_handout = (folder / _HANDOUT).exists()
    missing = [file for file in files if not os.path.lexists(folder / file)]
    for file in missing:
        content = (course / file).read_bytes()
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        with (folder / file).open("xb") as written:
            written.write(_without_solutions(content) if is_handout and file.suffix == ".ipynb" else content)
    return len(missing), len(files) - len(missing)


def _mark_as_handout(folder: Path) -> None:
    notebooks = [*sorted(folder.glob("*.ipynb")), *folder.glob(".ipynb_checkpoints/*.ipynb")]
    if solved := next((file for file in notebooks if b"<summary>Solution" in file.read_bytes()), None):
        raise CommandError(
            f"{solved} has solutions, and no file is ever replaced. Name a new folder, as in "
            "`explorer lab handout --no-solutions`."
        )
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / _HANDOUT).exists():
        (folder / _HANDOUT).write_text("While this file is here, `explorer lab` copies no solutions here.\n")


def _without_solutions(content: bytes) -> bytes:
    notebook = json.loads(content)
    for cell in notebook["cells"]:
        if "solution" in cell["metadata"].get("tags", ()):
            cell["source"] = _SOLUTION.sub("", "".join(cell["source"])).splitlines(keepends=True)
    return (json.dumps(notebook, indent=1, ensure_ascii=False) + "\n").encode()
