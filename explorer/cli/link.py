"""`explorer link`: the C functions that pick among the specialisations of compiled kernels."""

from __future__ import annotations

import argparse
import sys

from explorer.cli.base import CommandError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "headers", nargs="+", metavar="HEADER", help="written by `explorer compile` or by Triton"
    )
    parser.add_argument("-o", "--out", required=True, help="write OUT.h and OUT.c")
    parser.add_argument("--prefix", default="", help="put this before the name of every function written")


def run(arguments: argparse.Namespace) -> int:
    from explorer.aot import link

    try:
        library = link(arguments.headers, prefix=arguments.prefix)
        written = library.write(arguments.out)
    except ValueError as error:
        raise CommandError(str(error)) from None
    for file in library.skipped:
        print(f"explorer link: skipped {file}, which has no tt-linker directive", file=sys.stderr)
    print(*written, sep="\n")
    return 0
