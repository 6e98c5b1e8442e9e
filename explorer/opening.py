"""`explorer.open`: the kernels of any file or folder that we know, a script among them."""

from __future__ import annotations

import os
import re
import runpy
import sys
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from explorer import targets
from explorer.capturing import capture_script
from explorer.errors import KernelError
from explorer.exploration import Exploration
from explorer.exploration.chooser import Explorations
from explorer.exploration.starting import explore_files
from explorer.running.specialisation import TIMEOUT, check_seconds

# 'device': DeviceProperties(type='cuda', index=0, multi_processor_count=132, cc=90, or cc='gfx942'
_INDUCTORS_CARD = re.compile(rb"DeviceProperties\(type='(cuda|hip)',[^)\n]{0,200}? cc='?(\w+)")


def open(
    path: str | os.PathLike[str], target: str | None = None, *, as_written: bool = False
) -> Explorations:
    """An exploration for each kernel in Triton's cache, a dump, a log, a reproducer, a trace or a saved file.

    Each has the target and options that its file names, and is read when it is first used. With `as_written`,
    its stages are the file's own texts, where they would be compiled afresh from the first.
    A `.py` file is run as a script, under `capture(run=False)`. Nothing in any other file is run.
    """
    if not isinstance(path, str | os.PathLike) or "\n" in os.fspath(path).strip() or not os.fspath(path):
        raise ValueError("open takes the path of a file or folder. For IR in a string, use explore_ir(text).")
    file = Path(path).expanduser()
    if not is_script(file):
        return explore_files(file, target, as_written)
    done = run_script(file, (), target, run=False)
    if not done.explorations:
        raise ValueError(f"{file} launched no kernel{' before the error above' * done.failed}.")
    return Explorations(done.explorations)


def is_script(path: Path) -> bool:
    return path.suffix == ".py" and path.is_file()


@dataclass(frozen=True)
class ScriptRun:
    explorations: list[Exploration]
    scope: Mapping[str, Any]  # Its variables, as they were when it ended or stopped.
    failed: bool


def run_script(
    script: Path, arguments: Sequence[str], target: str | None, timeout: float = TIMEOUT, run: bool = True
) -> ScriptRun:
    """As `python` would. Its error and the capture's notes are printed, and its launches until then kept."""
    target = target or _written_for(script) or "cpu"
    targets.find(target)  # These are the caller's mistakes, and not the script's.
    check_seconds("timeout", timeout)
    found, scope, failed = None, {}, True
    as_main = patch.multiple(
        sys, argv=[str(script), *arguments], path=[str(script.resolve().parent), *sys.path]
    )
    try:
        with capture_script(target, timeout=timeout, run=run) as found, as_main:
            try:
                scope = runpy.run_path(str(script), run_name="__main__")
            except BaseException as error:  # Such as `sys.exit(main())`.
                scope = _scope_at(error, script)
                raise
        failed = False
    except SystemExit as stop:
        failed = bool(stop.code)
        if failed and not isinstance(stop.code, int):
            print(stop.code, file=sys.stderr)
    except KernelError as error:
        print(error, file=sys.stderr)
    except Exception as error:
        _print_from_script(error, script)
    for note in found.notes if found else ():
        print(note, file=sys.stderr)
    return ScriptRun(found.explorations if found else [], scope, failed)


def _scope_at(error: BaseException, script: Path) -> dict[str, Any]:
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return next((dict(frame.f_globals) for frame in frames if frame.f_code.co_filename == str(script)), {})


def _print_from_script(error: Exception, script: Path) -> None:
    """Without the frames that led to the script, as `python` would."""
    whole = traceback.TracebackException.from_exception(error)
    files = [frame.filename for frame in whole.stack]
    if str(script) in files:
        del whole.stack[: files.index(str(script))]
    whole.print()


def _written_for(script: Path) -> str | None:
    """The GPU that Inductor's `output_code.py` names, if it is a target here."""
    if card := _INDUCTORS_CARD.search(script.read_bytes()):
        with suppress(ValueError):
            return targets.find(b":".join(card.groups()).decode()).name
    return None
