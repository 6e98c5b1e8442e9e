"""`explorer lab`: copies the course to a folder, and opens JupyterLab on its first lesson."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from explorer.cli import CommandError
from explorer.system.bundled import bundled

FOLDER = "triton-course"
FIRST_LESSON = "01-one-kernel-every-stage.ipynb"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [FOLDER] [--copy-only] [JUPYTER OPTIONS]"
    parser.epilog = (
        f"FOLDER is ./{FOLDER} unless given. A file that is already there is never replaced: delete it to "
        "get a fresh copy. Other options go to JupyterLab, as in `explorer lab --no-browser --port 9000`."
    )
    parser.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    # FOLDER is not declared, or argparse would take the 9000 of `--port 9000` for it.
    parser.set_defaults(others=[])


def run(arguments: argparse.Namespace) -> int:
    options = list(arguments.others)
    folder = Path(options.pop(0) if options and not options[0].startswith("-") else FOLDER).absolute()
    if arguments.copy_only and options:
        raise CommandError(f"--copy-only starts no Jupyter, so {' '.join(options)} would have no effect.")
    copied, kept = copy_course(folder)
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


def copy_course(folder: Path) -> tuple[int, int]:
    """Adds the files that the folder lacks. Gives how many those were, and how many it had."""
    course = bundled("notebooks")
    files = [*course.glob("*.ipynb"), *course.glob("pictures/*.svg")]
    missing = [file for file in files if not os.path.lexists(folder / file.relative_to(course))]
    for file in missing:
        copy = folder / file.relative_to(course)
        copy.parent.mkdir(parents=True, exist_ok=True)
        with copy.open("xb") as written:
            written.write(file.read_bytes())
    return len(missing), len(files) - len(missing)
