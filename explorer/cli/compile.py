"""`explorer compile`: one specialisation of a kernel, as a header and C-callable sources."""

from __future__ import annotations

import argparse
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from explorer.cli.base import CommandError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", type=Path, metavar="FILE", help="the Python file that defines the kernel; it is executed")
    add("-n", "--kernel-name", required=True, help="the @triton.jit function")
    add(
        "-s", "--signature", required=True, help='a type or constant for each parameter: "*fp32:16, i32, 256"'
    )
    add("-g", "--grid", required=True, help='C expressions over the arguments: "(n + 255) / 256, 1, 1"')
    add("-t", "--target", help="cpu, cpu:avx2, cuda:90 or cuda:90:32; by default, Triton's active one")
    add("-w", "--num-warps", type=int, default=1, help="1 by default")
    add("-ns", "--num-stages", type=int, default=3, help="3 by default")
    add("-on", "--out-name", help="the name in C; by default, the kernel's")
    add("-o", "--out-path", help="how the files' paths begin, or a folder; by default, the name in C")
    add("--without", action="append", default=[], metavar="PASS", help="switch a pass off; may be repeated")


def run(arguments: argparse.Namespace) -> int:
    from explorer import aot
    from explorer.aot.signatures import entries_of
    from explorer.exploration import explore_source

    try:
        target, options = _target(arguments.target)
        source = aot.specialise(_kernel(arguments.path, arguments.kernel_name), arguments.signature)
        options |= {"num_warps": arguments.num_warps, "num_stages": arguments.num_stages}
        exploration = explore_source(source, target, **options)
        exploration = exploration.without(*arguments.without) if arguments.without else exploration
        name = arguments.out_name or arguments.kernel_name
        built = aot.build(exploration, arguments.grid, name, entries_of(source.fn, arguments.signature))
        print(*built.write(arguments.out_path or name), sep="\n")
    except ValueError as error:
        raise CommandError(str(error)) from None
    return 0


def _target(spelling: str | None) -> tuple[str, dict[str, Any]]:
    """The explorer's name for it, and its options. Triton's spelling adds the warp size."""
    if spelling is None:
        from explorer.triton_adapter.backends import active_target

        active = active_target()
        spelling = f"{active.backend}:{active.arch}"
    match spelling.split(":"):
        case ["cpu" | "explorer-cpu", arch]:
            return "cpu", {"arch": arch}
        case ["cuda", arch, "32"]:
            return f"cuda:{arch}", {}
        case ["cuda", _, size]:
            raise ValueError(f"A CUDA warp has 32 threads, not {size}.")
        case [backend, arch, _]:
            return f"{backend}:{arch}", {}
    return spelling, {}


def _kernel(path: Path, name: str) -> Any:
    from explorer.pipeline import unknown_name
    from explorer.triton_adapter.kernels import is_jitted

    if not path.is_file():
        raise CommandError(f"There is no file {path}.")
    sys.path.insert(0, str(path.resolve().parent))
    try:
        scope = runpy.run_path(str(path.resolve()), run_name=f"<{path.stem}>")
    except Exception as error:
        places = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == str(path.resolve())
        ]
        line = f":{places[-1].lineno}" if places else ""
        raise CommandError(f"{path}{line}: {type(error).__name__}: {error}") from None
    if name not in scope:
        kernels = [
            key for key, value in scope.items() if is_jitted(value) or is_jitted(getattr(value, "fn", None))
        ]
        raise unknown_name("kernel", name, kernels) if kernels else ValueError(f"{path} defines no kernel.")
    return scope[name]
