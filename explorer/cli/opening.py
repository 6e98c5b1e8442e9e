"""For the commands that take a file: opening it, choosing a kernel, changing it, and keeping the result."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from explorer.cli.base import CommandError
from explorer.exploration import Exploration
from explorer.exploration.starting import explore_files
from explorer.investigations.base import Report, typed_value
from explorer.opening import is_script, run_script
from explorer.running import tritons
from explorer.running.references import check_expect
from explorer.running.specialisation import TIMEOUT
from explorer.variants.compiler import find_triton


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "What follows -- goes to the script."
    add = parser.add_argument
    add(
        "file",
        type=Path,
        help="a Python script (it is run), IR, a cache, log or trace, or a saved exploration",
    )
    add("--target", help="cpu, cuda, cuda:80, hip:gfx942, …")
    add("--no-run", action="store_true", help="collect the script's launches, and run no kernel")
    add("--triton", metavar="VERSION", help="compile with another Triton: a version such as 3.6, or a folder")
    add("--as-written", action="store_true", help="a cache's or trace's own texts, not compiled afresh")
    add("--kernel", metavar="NAME", help="only the launches of this kernel")
    add("--launch", metavar="N", type=int, help="only the Nth of those launches, from 1")
    add(
        "--expect", metavar="NAME", help="the script's dict or function that says what the arrays should hold"
    )
    add("--without", metavar="PASS", action="append", default=[], help="switch a pass off")
    add("--enable", metavar="PASS", action="append", default=[], help="switch a pass on")
    add("--set", metavar="NAME=VALUE", action="append", default=[], help="an option or constexpr")
    add("--save", metavar="FILE", type=Path, help="write the variant, for explorer.load or these commands")
    add("--html", metavar="PAGE", type=Path, help="write the offline page")


def open_chosen(arguments: argparse.Namespace) -> tuple[list[Exploration], int]:
    """The explorations that the arguments choose, unchanged, and the exit status so far."""
    with tritons.using(find_triton(arguments.triton) if arguments.triton else None):
        explorations, status = _open(arguments)
    if not explorations:
        raise CommandError(f"{arguments.file} launched no kernel.")
    named = [each for each in explorations if arguments.kernel in (None, each.name)]
    chosen = [each for number, each in enumerate(named, 1) if arguments.launch in (None, number)]
    if not chosen or (len(chosen) > 1 and (arguments.html or arguments.save)):
        found = "".join(f"\n  {line}" for line in numbered(named or explorations))
        raise CommandError(f"Choose one with --kernel or --launch:{found}")
    return chosen, status


def one_by_one(explorations: list[Exploration]) -> Iterator[Exploration]:
    """Empties the list as it goes, so that a large cache's texts are not all held at once."""
    explorations.reverse()
    while explorations:
        yield explorations.pop()


def numbered(explorations: Iterable[Exploration]) -> list[str]:
    return [f"{number}. {each.label}" for number, each in enumerate(explorations, 1)]


def change(original: Exploration, arguments: argparse.Namespace) -> Exploration:
    settings = {
        name: typed_value(value) for name, _, value in (each.partition("=") for each in arguments.set)
    }
    if arguments.triton and original.variant.is_as_saved and not arguments.as_written:
        recompiled = Exploration(original.variant.with_triton(arguments.triton))
        original = original if original.error and recompiled.error and original.error.ir_line else recompiled
    changed = original.with_options(**settings) if settings else original
    if (arguments.without or arguments.enable) and changed.pipeline.steps:
        return changed.without(*arguments.without).with_enabled(*arguments.enable)
    return changed


def keep(
    exploration: Exploration, arguments: argparse.Namespace, report: Report | None = None
) -> Report | None:
    """Gives the report back, which may now tell of the file."""
    if arguments.save and report is not None:
        report = report.save(exploration.variant, arguments.save)
    elif arguments.save:
        exploration.save(arguments.save)
    if arguments.html:
        exploration.to_html(arguments.html)
    return report


def _open(arguments: argparse.Namespace) -> tuple[list[Exploration], int]:
    """The file's explorations, and the exit status so far."""
    file = arguments.file
    if is_script(file):
        return _launches_of(file, arguments)
    file.stat()
    if arguments.script_arguments or arguments.expect:
        raise CommandError(f"--expect and arguments after -- are for a Python script, and {file} is none.")
    return explore_files(file, arguments.target, arguments.as_written), 0


def _launches_of(script: Path, arguments: argparse.Namespace) -> tuple[list[Exploration], int]:
    """What the script prints goes to standard error, so that a pipe gets only IR."""
    timeout = getattr(arguments, "timeout", None) or TIMEOUT
    with redirect_stdout(sys.stderr):
        done = run_script(script, arguments.script_arguments, arguments.target, timeout, not arguments.no_run)
    if arguments.expect:
        return _expecting(done.explorations, arguments.expect, done.scope), int(done.failed)
    return done.explorations, int(done.failed)


def _expecting(explorations: list[Exploration], name: str, scope: Mapping[str, Any]) -> list[Exploration]:
    """`expect` serves the launches that it fits, as under `capture`."""
    if name not in scope:
        raise CommandError(f"--expect names {name}, which the script must define before it ends.")
    check_expect(scope[name])
    expecting = [each.variant.expecting(scope[name]) for each in explorations]
    if explorations and not any(expecting):
        raise CommandError(
            f"{name} fits no launch. Its names must be parameters, and its arrays have their shapes."
        )
    return [Exploration(new) if new else old for new, old in zip(expecting, explorations, strict=True)]
