"""`%%explore` for a cell of Triton code, and `%%mlir` for a cell of IR."""

from __future__ import annotations

import argparse
import ast
import io
import re
import shlex
import tokenize
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, magics_class
from IPython.core.magic_arguments import argument, magic_arguments

from explorer.capturing import capture_script
from explorer.errors import KernelError
from explorer.exploration.starting import explore_files, explore_text
from explorer.running.specialisation import TIMEOUT
from explorer.widgets.showing import show
from explorer.widgets.widget import ExplorerWidget

_NAME = argument("--name", help="keep the widget in a variable of this name")
# ~/.triton/cache, or dumps/add.ttgir
_PATH = re.compile(r"(?!//)(?=.*[/.])[^\n{}]+")


@magics_class
class ExplorerMagics(Magics):
    shell: Any

    @magic_arguments()
    @argument("--target", default="cpu", help="what to show: cpu, cuda, cuda:80, hip:gfx942, …")
    @argument("--expect", help="the name of a dict or function that says what the arrays should hold")
    @argument("--timeout", type=float, default=TIMEOUT, help="seconds that one launch may take")
    @argument("--no-run", action="store_true", help="collect the launches, and run no kernel")
    @_NAME
    @cell_magic
    def explore(self, line: str, cell: str) -> object:
        """Run the cell as usual, and show an explorer for each distinct kernel launch made in it."""
        __tracebackhide__ = True
        arguments = _parsed(self.explore, line)
        if arguments.expect and arguments.expect not in self.shell.user_ns:
            raise UsageError(f"--expect names {arguments.expect}, which an earlier cell must define.")
        expect = self.shell.user_ns.get(arguments.expect)
        found, failed = None, None
        try:
            with ExitStack() as stack:
                try:
                    found = stack.enter_context(
                        capture_script(arguments.target, expect, arguments.timeout, run=not arguments.no_run)
                    )
                except ValueError as error:
                    raise UsageError(str(error)) from None
                value = self._run(cell)
        except (Exception, KeyboardInterrupt) as error:
            notes: list[str | None] = []
            if isinstance(error, KernelError):
                failed = error.exploration
                if failed and not failed.error:  # The traceback comes after the explorer, often off screen.
                    notes.append(f"The cell stopped at this launch of {error}")
            if isinstance(error, KernelError | KeyboardInterrupt) and error.args:
                _shorten_traceback(error)
            if found and found.explorations:
                ours = failed if failed in found.explorations else None
                self._show(arguments.name, found.explorations, [*notes, *found.notes], ours)
            raise
        if found.explorations:
            self._show(arguments.name, found.explorations, [*found.notes])
        else:
            print("This cell launched no kernel, so there is nothing to explore: add kernel[grid](...).")
        return value

    @magic_arguments()
    @argument("--target", help="by default, the one that the text names, or cpu")
    @argument("--as-written", action="store_true", help="a cache's or trace's own texts, not compiled afresh")
    @_NAME
    @cell_magic
    def mlir(self, line: str, cell: str) -> None:
        """Explore IR, assembly, a log or error output, or the path of a file or folder. It cannot be run."""
        arguments = _parsed(self.mlir, line)
        try:
            if _PATH.fullmatch(path := cell.strip().strip("\"'")):
                explorations = explore_files(Path(path).expanduser(), arguments.target, arguments.as_written)
            else:
                explorations = explore_text(cell, arguments.target, arguments.as_written)
        except (OSError, ValueError) as error:
            raise UsageError(str(error)) from None
        self._show(arguments.name, explorations, [])

    def _show(
        self, name: str | None, explorations: list[Any], notes: list[str | None], failed: Any = None
    ) -> None:
        widget = show(*explorations, notes=list(filter(None, notes)), failed=failed)
        if name:
            self.shell.user_ns[name] = widget or ExplorerWidget(*explorations)  # A terminal displays none.

    def _run(self, cell: str) -> object:
        """Gives the last expression's value. The source is cached under a file name, for Triton to read."""
        __tracebackhide__ = True
        shell = self.shell
        blank_lines = len(cell[: len(cell) - len(cell.lstrip())].split("\n"))  # One is the magic's own.
        source = "\n" * blank_lines + shell.transform_cell(cell)
        number = len(shell.history_manager.input_hist_raw) - 1
        file = shell.compile.cache(source, number, raw_code=source)
        module = shell.transform_ast(shell.compile.ast_parse(source, file))
        last = module.body.pop().value if module.body and isinstance(module.body[-1], ast.Expr) else None
        scopes = shell.user_global_ns, shell.user_ns
        exec(shell.compile(module, file, "exec"), *scopes)
        value = last and eval(shell.compile(ast.Expression(last), file, "eval"), *scopes)
        return None if _ends_in_semicolon(source) else value


def _ends_in_semicolon(source: str) -> bool:
    """Colab's IPython, 7.34, has no `output_can_be_silenced` to do this."""
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    code = [token.string for token in tokens if token.string.strip() and token.type != tokenize.COMMENT]
    return code[-1:] == [";"]


def _parsed(magic: Any, line: str) -> argparse.Namespace:
    """IPython's own parser would keep quotes as part of a value, and refuse a comment."""
    try:
        return magic.parser.parse_args(shlex.split(line, comments=True))
    except ValueError as error:
        raise UsageError(str(error)) from None


def _shorten_traceback(error: BaseException) -> None:
    """The message names the kernel. The frames between the cell and the worker would only hide it."""
    error._render_traceback_ = lambda: [f"\x1b[31m{type(error).__name__}\x1b[0m: {error}"]  # type: ignore[attr-defined]


def register(shell: Any) -> None:
    shell.register_magics(ExplorerMagics)
