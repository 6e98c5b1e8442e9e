"""`explorer show`: a stage, the pass list or a diff."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterable

from explorer.cli import opening
from explorer.cli.base import CommandError
from explorer.exploration.facade import Exploration
from explorer.render.terminal import Terminal

RUNS_SCRIPTS = True


def configure(parser: argparse.ArgumentParser) -> None:
    opening.configure(parser)
    what = parser.add_argument_group(
        "what to print (by default, the pass list)"
    ).add_mutually_exclusive_group()
    what.add_argument("--list", action="store_true", help="the kernels or launches, with nothing compiled")
    what.add_argument("--passes", action="store_true", help="each pass, with the lines that it changed")
    what.add_argument("--stage", help="a stage's final text, such as ttir, linalg or ptx")
    what.add_argument("--after", metavar="PASS", help="the text after a pass")
    what.add_argument("--diff", metavar="PASS", help="what a pass did")
    what.add_argument("--compare", metavar="STAGE", help="what --without, --enable and --set do to a stage")
    parser.add_argument("--locations", action="store_true", help="keep locations and debug information")
    parser.add_argument("--color", choices=("auto", "always", "never"), default="auto")


def run(arguments: argparse.Namespace) -> int:
    automatic = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    terminal = Terminal(arguments.color == "always" or (arguments.color == "auto" and automatic))
    try:
        chosen, status = opening.open_chosen(arguments)
        if arguments.list:
            print(terminal.styled("\n".join(opening.numbered(chosen)), ""))
            return status
        several = len(chosen) > 1
        for original in opening.one_by_one(chosen):
            if several:
                print(terminal.styled(f"== {original.label}", "label"))
            try:
                status |= _show(original, arguments, terminal)
            except (ValueError, CommandError) as error:
                if not several:
                    raise
                print(terminal.styled(str(error), ""), file=sys.stderr)  # The others may have that stage.
                status = 1
    except ValueError as error:
        raise CommandError(str(error)) from None
    return status


def _show(original: Exploration, arguments: argparse.Namespace, terminal: Terminal) -> int:
    variant = opening.change(original, arguments)
    opening.keep(variant, arguments)
    lines: Iterable[str] = []
    if arguments.stage:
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
    elif arguments.passes or not (arguments.html or arguments.save):
        lines = terminal.passes(variant.compile())
    for line in lines:
        print(line)
    for note in variant.notes:
        print(terminal.styled(f"Note: {note}", ""), file=sys.stderr)
    if variant.error:
        print(terminal.styled(str(variant.error), ""), file=sys.stderr)
    return int(bool(variant.error))
