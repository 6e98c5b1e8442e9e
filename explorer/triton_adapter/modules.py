"""Text to Triton's MLIR modules and back, with MLIR's complaints turned into step errors."""

from __future__ import annotations

import contextlib
import re
import tempfile
import threading
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import make_backend

from explorer.pipeline import InvalidIR, StepError
from explorer.system.native import capture_stderr
from explorer.triton_adapter.backends import TRITON_FOLDER
from explorer.triton_adapter.diagnostics import split_log
from explorer.triton_adapter.fingerprint import body_of, fingerprint

Result = TypeVar("Result")

# An operation without a location is given one in the file it was parsed from.
_SUFFIX = ".explorer-ir"
_TEMPORARY_FILE = re.compile(rf'"[^"\n]*{re.escape(_SUFFIX)}"')
# add.py:14:9: error: failed to legalize operation 'tt.call'
_COMPLAINT = re.compile(r"^(?:(.*?): )??(error|note): (.*)", re.MULTILINE)
# add.py:14:9  or  loc("add.py":14:9)
_PLACE = re.compile(r'(?:^|")([^"]+?)"?:(\d+):\d+')
# python: /project/lib/Analysis/Utility.cpp:72: unsigned int size(): Assertion `rank > 0' failed.
_ASSERTION = re.compile(r"(\w+\.\w+):\d+: .*: Assertion `(.*)' failed")
# Unsupported conversion from f8E5M2 to f64
# LLVM ERROR: Unsupported rounding mode for conversion.
_FATAL = re.compile(r"(?:.+\n)?LLVM ERROR: .*")
# unimplemented code path
# UNREACHABLE executed at /project/lib/Conversion/TritonGPUToLLVM/ElementwiseOpToLLVM.cpp:443!
_LAST_WORDS = re.compile(r"^(?:LLVM ERROR: |(?:.+\n)?UNREACHABLE executed).*", re.MULTILINE)
_PASS_MANAGER_SUMMARY = ("Failures have been detected", "A signal was caught")


class _Live(threading.local):
    """The module behind the last text printed. The next step nearly always wants it, and need not parse."""

    def __init__(self) -> None:
        self.last: list[tuple[GPUTarget | None, str, Any]] = []


_live = _Live()


def parse(target: GPUTarget | None, text: str) -> Any:
    """A module that the caller may change. With no target, only Triton's own dialects are known."""
    if _live.last and _live.last[0][:2] == (target, text):
        return _live.last.pop()[2]
    context = ir.context()
    ir.load_dialects(context)
    if target:
        make_backend(target).load_dialects(context)
    with tempfile.NamedTemporaryFile(suffix=_SUFFIX) as file, capture_stderr() as complaints:
        Path(file.name).write_text(text, encoding="utf-8")
        try:
            module = ir.parse_mlir_module(file.name, context)
        except RuntimeError:
            raise _parse_error(complaints(), file.name) from None
    module.context = context  # The module does not keep its context alive.
    if "iter_args" in text and " loc(" in text:
        _locate_loop_arguments(module)
    return module


def _locate_loop_arguments(module: Any) -> None:
    """The text has no locations for what a loop carries. Built afresh, each has its initial value's."""
    ops: list[Any] = []
    module.walk(ops.append)
    for end, op in pairwise(ops):  # A loop comes right after the `yield` that ends its body.
        if op.get_name() == "scf.for":
            for carried in range(op.get_num_results()):
                end.get_block().arg(1 + carried).set_loc(op.get_operand(3 + carried).get_loc())


def release(target: GPUTarget | None, module: Any) -> str:
    """The module's text. The caller must not use the module again."""
    mark, (printed_at, text) = fingerprint(module), getattr(module, "snapshot", (None, ""))
    if mark is None or mark != printed_at:
        text = module.str()
        module.snapshot = mark, text
    if _live.last:
        discard(_live.last.pop()[2])
    if _SUFFIX in text:
        discard(module)
        return _TEMPORARY_FILE.sub('"input"', text)
    _live.last.append((target, text, module))
    return text


def printed(module: Any) -> str:
    return _TEMPORARY_FILE.sub('"input"', module.str())


def discard(module: Any) -> None:
    """Free a module's operations, which libtriton otherwise keeps for the life of the process."""
    if body := body_of(module):
        body.erase()


def apply(target: GPUTarget | None, text: str, change: Callable[[Any], Result]) -> Result:
    """What `change` makes of the text's module. If it fails, the error is MLIR's own."""
    module = parse(target, text)
    try:
        return change(module)
    except RuntimeError as error:
        # Only the second try is captured: if a pass aborts, its last words must reach the real stderr.
        with capture_stderr() as complaints:
            with contextlib.suppress(RuntimeError):
                change(parse(target, text))
            raise _pass_error(split_log(complaints())[1], str(error)) from None


def tensor_maps(target: GPUTarget, ttgir: str) -> list[dict[str, Any]]:
    """How the copy engine is to see each of a kernel's descriptor arguments."""
    return parse(target, ttgir).get_tensordesc_metadata()


def attribute(text: str, name: str) -> str | None:
    """The value of an integer or string attribute of the top module, without the cost of parsing."""
    # module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
    header = re.search(r"^\s*module\b[^{]*attributes\s*\{([^}]*)", text, re.MULTILINE)
    found = header and re.search(rf'(?<![\w.-]){re.escape(name)}"?\s*=\s*"?([^\s",]+)', header[1])
    return found[1] if found else None


def last_words(log: str) -> str:
    """The error, failed assertion or fatal message in what the compiler printed, if there is one."""
    return _pass_error(log, "").message


def _parse_error(log: str, path: str) -> StepError:
    # loc("/tmp/a.explorer-ir":12:8): error: custom op 'arith.adf' is unknown
    if place := re.search(rf'{re.escape(path)}"?:(\d+):\d+\)?: error: (.*)', log):
        return InvalidIR(place[2], int(place[1]))
    return _pass_error(log, "The IR does not parse.")


def _pass_error(log: str, fallback: str) -> StepError:
    """The first error, at the first place that is the user's: its notes lead out of Triton's library."""
    message, lines = None, []
    for where, kind, words in _COMPLAINT.findall(log):
        if kind == "error" and (message or words.startswith(_PASS_MANAGER_SUMMARY)):
            break
        if message := message or (words if kind == "error" else None):
            lines += [int(line) for file, line in _PLACE.findall(where) if _is_users(file)]
    if not message and (assertion := _ASSERTION.search(log)):
        message = f"The pass cannot handle this IR: the check `{assertion[2]}` in {assertion[1]} failed."
    if not message and (fatal := _FATAL.match(log) or _LAST_WORDS.search(log)):
        message = fatal[0]
    return StepError(message or fallback, next(filter(None, lines), None))


def _is_users(file: str) -> bool:
    return file != "input" and not file.endswith(_SUFFIX) and not file.startswith(TRITON_FOLDER)
