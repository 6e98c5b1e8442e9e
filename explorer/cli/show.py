"""`explorer show`: the explorer for a terminal."""

from __future__ import annotations

import argparse
import os
import runpy
import sys
import traceback
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING
from unittest.mock import patch

from explorer.cli import CommandError

if TYPE_CHECKING:
    from explorer.exploration import Exploration
    from explorer.render.terminal import Terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, help="a Python script (it is run), a file of IR, or a saved exploration"
    )
    what = parser.add_argument_group(
        "what to print (by default, the pass list)"
    ).add_mutually_exclusive_group()
    what.add_argument("--passes", action="store_true", help="each pass, with the lines that it changed")
    what.add_argument("--stage", help="a stage's final text, such as ttir, linalg or ptx")
    what.add_argument("--after", metavar="PASS", help="the text after a pass")
    what.add_argument("--diff", metavar="PASS", help="what a pass did")
    what.add_argument("--compare", metavar="STAGE", help="what --without, --enable and --set do to a stage")
    what.add_argument("--html", metavar="PAGE", type=Path, help="write the offline page instead")
    parser.add_argument("--target", help="cpu, cuda, cuda:80, hip:gfx942, …")
    parser.add_argument("--kernel", metavar="NAME", help="only the launches of this kernel")
    parser.add_argument("--without", metavar="PASS", action="append", default=[], help="switch a pass off")
    parser.add_argument("--enable", metavar="PASS", action="append", default=[], help="switch a pass on")
    parser.add_argument(
        "--set", metavar="NAME=VALUE", action="append", default=[], help="an option or constexpr"
    )
    parser.add_argument("--locations", action="store_true", help="keep locations and debug information")
    parser.add_argument("--color", choices=("auto", "always", "never"), default="auto")


def run(arguments: argparse.Namespace) -> int:
    from explorer.render.terminal import Terminal

    automatic = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    terminal = Terminal(arguments.color == "always" or (arguments.color == "auto" and automatic))
    try:
        explorations, status = _open(arguments.file, arguments.target)
        chosen = [each for each in explorations if arguments.kernel in (None, each.name)]
        if not chosen or (arguments.html and len(chosen) > 1):
            found = "".join(f"\n  {each.label}" for each in explorations)
            raise CommandError(
                f"Choose one with --kernel:{found}" if found else f"{arguments.file} launched no kernel."
            )
        for original in chosen:
            if len(chosen) > 1:
                print(terminal.styled(f"== {original.label}", "label"))
            status |= _show(original, arguments, terminal)
    except ValueError as error:
        raise CommandError(str(error)) from None
    return status


def _show(original: Exploration, arguments: argparse.Namespace, terminal: Terminal) -> int:
    from explorer.widgets.variant import typed_value

    settings = {
        name: typed_value(value) for name, _, value in (each.partition("=") for each in arguments.set)
    }
    variant = original.with_options(**settings) if settings else original
    if (arguments.without or arguments.enable) and variant.pipeline.steps:
        variant = variant.without(*arguments.without).with_enabled(*arguments.enable)
    lines: Iterable[str] = []
    if arguments.html:
        variant.to_html(arguments.html)
    elif arguments.stage:
        try:
            lines = terminal.text(variant.stages[arguments.stage], arguments.locations)
        except KeyError as error:
            raise CommandError(error.args[0]) from None
    elif arguments.after:
        lines = terminal.text(variant.after(arguments.after), arguments.locations)
    elif arguments.diff:
        lines = terminal.diff(variant.diff(arguments.diff))
    elif arguments.compare:
        lines = terminal.diff(original.diff(variant, stage=arguments.compare))
    else:
        lines = terminal.passes(variant.compile())
    for line in lines:
        print(line)
    if variant.error:
        print(terminal.styled(str(variant.error), ""), file=sys.stderr)
    return int(bool(variant.error))


def _open(file: Path, target: str | None) -> tuple[list[Exploration], int]:
    """The file's explorations, and the exit status so far."""
    from explorer.exploration import explore_ir, load
    from explorer.pipeline.changes import SIZE_LIMIT
    from explorer.saving import is_saved

    size = file.stat().st_size
    if file.suffix == ".py":
        return _launches_of(file, target or "cpu")
    if file.suffix == ".explorer" or (file.is_file() and is_saved(file)):  # A pipe can be read only once.
        loaded = load(file)
        return [loaded.with_target(target) if target else loaded], 0
    if size > SIZE_LIMIT:
        raise CommandError(f"{file} has {size >> 20} MiB. The limit for IR is {SIZE_LIMIT >> 20} MiB.")
    try:
        return [explore_ir(file.read_text("utf-8-sig"), target)], 0
    except ValueError as error:
        raise CommandError(f"{file}: {error}") from None


def _launches_of(script: Path, target: str) -> tuple[list[Exploration], int]:
    """Runs a script as `python` would. What it prints goes to standard error, so that a pipe gets only IR."""
    from explorer.capturing import KernelError, capture
    from explorer.cpu.torch_mapping import cuda_on_cpu

    status = 0
    as_main = patch.multiple(sys, argv=[str(script)], path=[str(script.resolve().parent), *sys.path])
    with capture(target) as found, as_main, redirect_stdout(sys.stderr):
        try:
            with cuda_on_cpu() as mapping:
                runpy.run_path(str(script), run_name="__main__")
        except SystemExit as stop:
            status = int(bool(stop.code))
        except KernelError as error:
            print(error)
            status = 1
        except Exception:
            traceback.print_exc()
            status = 1
        if mapping.notice:
            print(mapping.notice)
    return found.explorations, status
