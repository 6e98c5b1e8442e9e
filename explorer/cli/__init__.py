"""The `explorer` command."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from typing import Any

from explorer.cli.base import CommandError

# Each is a module here with `configure(parser)` and `run(arguments) -> int`, imported only when chosen.
COMMANDS = {
    "lab": "copy the course to a folder, and open it in JupyterLab",
    "compile": "compile one specialisation of a kernel to C-callable sources",
    "link": "write the dispatcher that picks among compiled specialisations",
    "backends": "list the backends that Triton finds, the active driver, and what each target can do here",
    "show": "print a stage, the pass list or a diff, for a script, IR, a cache, a log or a trace",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="explorer", description="See what the Triton compiler does.")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    chosen: Any = None
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            chosen = importlib.import_module(f"{__name__}.{name}")
            chosen.configure(subparser)
    if chosen is None:  # The registry takes a second to load, so the commands above do without it.
        from explorer.cli.investigate import add_commands

        chosen = add_commands(commands).get(argv[0] if argv else "")

    # What follows `--` is for the script, where a command runs one.
    end = argv.index("--") if "--" in argv and getattr(chosen, "RUNS_SCRIPTS", False) else len(argv)
    arguments, others = parser.parse_known_args(argv[:end])
    if others and "others" not in arguments:  # A command asks for them with `set_defaults(others=[])`.
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    arguments.others, arguments.script_arguments = others, argv[end + 1 :]
    try:
        return chosen.run(arguments)
    except BrokenPipeError:  # As in `explorer show … | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # As for SIGPIPE. The verdict was never reached, so it must not be 0.
    except (CommandError, OSError) as error:
        print(f"explorer {arguments.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
