"""Works out what a text of IR is, such as a dump from Triton's cache."""

from __future__ import annotations

import re

from explorer.frontend.program import Program
from explorer.pipeline.changes import clean_text

_COMMENT = re.compile(r"^[ \t]*//.*", re.MULTILINE)
_FUNCTION = re.compile(r'\b(tt|func)\.func\s+(?!private)(?:public\s+)?@"?([\w$.]+)')
_GENERIC_FUNCTION = re.compile(r'"(tt|func)\.func"')
_GENERIC_NAME = re.compile(r'sym_name = "([\w$.]+)"')


def read_ir(text: str) -> tuple[Program, str]:
    """The text as a program, and the target that it suggests. Raises ValueError if it is no IR of ours."""
    text = clean_text(text)
    code = _COMMENT.sub("", text)
    function = _FUNCTION.search(code) or _GENERIC_FUNCTION.search(code)
    if not function:
        raise ValueError("This is not TTIR, TTGIR or linalg: it has no public tt.func or func.func.")
    named = function if function.re is _FUNCTION else _GENERIC_NAME.search(code)
    name = named[named.lastindex or 0] if named else "kernel"
    if function[1] == "func":
        return Program(name, text, stage="linalg"), "cpu"
    if "ttg.num-warps" not in code:
        return Program(name, text), "cpu"
    counts = re.findall(r'ttg\.num-(warps|ctas)"?\s*=\s*(\d+)', code)
    options = {f"num_{what}": int(count) for what, count in reversed(counts)}
    target = re.search(r'ttg\.target"?\s*=\s*"([\w:]+)', code)
    return Program(name, text, stage="ttgir", options=options), target[1] if target else "cuda"
