"""Finds the names that a compiler makes up (values, labels, registers) and which mentions are one value."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from explorer.analysis.listing import STRING, Listing


class Mention(NamedTuple):
    """A name in a row. Mentions of one value share `value`, even where a name is used again."""

    start: int
    stop: int
    value: int
    defines: bool


class NamedRow(NamedTuple):
    """`shape` is the row with every name blanked, and with no layout or remarks."""

    shape: str
    mentions: tuple[Mention, ...]


@dataclass(frozen=True)
class _Syntax:
    names: re.Pattern[str]  # Its groups: `name`, a `register`, or `noise` that a diff ignores.
    defines: Callable[[str, int, int], bool]  # Given a row and a name's span.
    function: re.Pattern[str]  # Local names end where this matches.


_MLIR_DEFINITION = re.compile(r": |(?::\d+)?(?:, %[\w$.-]+(?::\d+)?)* = ")
_READS_ONLY = re.compile(
    r"\s*(?:st[.rpu]|cmp|cmn|ccmp|fcmp|tst|test|push|[ct]bn?z|b(?:eq|ne|lt|ge|le|gt)|f?s[bhwd]\s|vs[su]?[e\d]"
    r"|v?u?comis|\w*(?:store|write|cmp_|cmpx_)|movk|fml[as]|v?fn?m(?:add|sub|acc)\d|v_fmac)"
)
_X86_OVERWRITES = re.compile(r"\s*(?:mov|lea|pop|set|cvt|kmov|v)")
_SASS_HEAD = re.compile(r"\s*/\*\w+\*/\s+(?:@!?\w+\s+)?[\w.]+\s+")
_HEAD = re.compile(r"\s*(?:@!?%\w+\s+)?[\w.:]+\s+\{?\s*")
_X86_ALIASES = re.compile(r"%[re]?([a-d])[xlh]$|%[re]?(si|di|bp|sp)l?$|%(r\d+)[dwb]?$|%[xyz](mm\d+)$")


def _mlir_defines(row: str, start: int, stop: int) -> bool:
    if row[start] == "%":
        return bool(_MLIR_DEFINITION.match(row, stop))
    return not row[:start].strip()


def _llvm_defines(row: str, start: int, stop: int) -> bool:
    return row.startswith((" = ", ":"), stop) or (row.startswith("define") and row[start] == "%")


def _assembly_defines(row: str, start: int, stop: int) -> bool:
    if start == 0:
        return True
    if _READS_ONLY.match(row):
        return False
    if row[start] == "%":  # AT&T syntax writes its destination last.
        return not row[stop:].partition("#")[0].strip() and bool(_X86_OVERWRITES.match(row))
    head = _SASS_HEAD.match(row) or _HEAD.match(row)
    return head is not None and head.end() == start


def _ptx_defines(row: str, start: int, stop: int) -> bool:
    head = _HEAD.match(row)
    return start == 0 or (head is not None and head.end() == start and not _READS_ONLY.match(row))


def _syntax(names: str, defines: Callable[[str, int, int], bool], function: str) -> _Syntax:
    return _Syntax(re.compile(f"{STRING}|{names}"), defines, re.compile(function))


_LABEL = r"(?P<name>\.L\w+|%bb\.\d+|\bBB\d+_\d+)"
_FUNCTION_LABEL = r"[A-Za-z_]\w*:"
_SYNTAXES = {
    "mlir": _syntax(
        r"(?P<name>[%^][\w$.-]+|#[A-Za-z_]\w*(?![\w.<]))|(?P<noise>//.*)", _mlir_defines, r'\s*"?\w+\.func\b'
    ),
    "llvm": _syntax(r"(?P<name>%[\w$.-]+|^[\w$.-]+(?=:)|[!#]\d+)|(?P<noise>; .*)", _llvm_defines, "define "),
    "ptx": _syntax(r"(?P<name>%[a-z]{1,2}\d+\b|\$L__\w+|%bb\.\d+)", _ptx_defines, r".*\.(?:entry|func)\b"),
    "sass": _syntax(
        rf"{_LABEL}|(?P<register>\bU?[RPB]\d+\b)|(?P<noise>/\* ?\w+ ?\*/|\.reuse)",
        _assembly_defines,
        _FUNCTION_LABEL,
    ),
    "amdgcn": _syntax(
        rf"{_LABEL}|(?P<register>\b[sva](?:\d+\b|\[\d+:\d+\]))", _assembly_defines, _FUNCTION_LABEL
    ),
    "asm": _syntax(
        rf"{_LABEL}|(?P<register>%(?!r[is]p\b)[a-z][a-z\d]+\b(?!\()|(?<![\w.$])(?:[xwvqdshbzpat]|f[ast])\d+\b)"
        r"|(?P<noise>(?:#|//) [xyz]mm\d+.*)",
        _assembly_defines,
        _FUNCTION_LABEL,
    ),
}


def _storage(register: str, language: str) -> str:
    """One name for all the parts of a register, such as eax and rax, or w0 and x0."""
    if alias := _X86_ALIASES.match(register):
        return "".join(alias.groups(""))
    if language == "amdgcn":
        return register.replace("[", "").partition(":")[0]
    return "x" + register[1:] if register[0] == "w" else register


def _blank(name: str) -> str:
    """What stays of a register when it is renumbered: its kind and width."""
    if span := re.fullmatch(r"(\w)\[(\d+):(\d+)\]", name):
        return f"{span[1]}[{int(span[3]) - int(span[2])}]"
    if name[0] != "%" or name[1] == "k" or "mm" in name:
        return name.rstrip("0123456789")
    if name[1] == "e" or name[-1] == "d":
        return "%32"
    return "%8" if name[-1] in "lhb" else "%64" if name[1] == "r" and name[-1] != "w" else "%16"


@lru_cache(maxsize=4)  # One pass's result is the next one's input.
def names_in(listing: Listing) -> list[NamedRow]:
    """Every row's shape and mentions."""
    syntax, language = _SYNTAXES[listing.language], listing.language
    values: dict[str, int] = {}
    defined_in: dict[int, int] = {}  # The block of each value whose definition has been seen.
    count = block = 0
    named = []
    for row in listing.rows:
        if syntax.function.match(row):
            values = {name: value for name, value in values.items() if name[0] in "#!."}
        block += row[:1] in (".", "$")
        parts, found, position = [], [], 0
        for match in syntax.names.finditer(row):
            if kind := match.lastgroup:
                blank = _blank(match[0]) if kind == "register" else "\0" if kind == "name" else ""
                parts += [row[position : match.start()], blank]
                position = match.end()
                if kind != "noise":
                    found.append((syntax.defines(row, *match.span()), match.span(), kind == "register"))
        mentions = []
        for defines, (start, stop), is_register in sorted(found):  # Operands are read before results exist.
            name = _storage(row[start:stop], language) if is_register else row[start:stop]
            if language == "llvm" and name[0] not in "%!#":
                name = "%" + name
            value = values.get(name)
            # A register written in another block may be carrying its old value round a loop.
            reused = defines and value in defined_in and language != "ptx"
            if value is None or (reused and (not is_register or defined_in[value] == block)):
                value = values[name] = count = count + 1
            if defines:
                defined_in[value] = block
            mentions.append(Mention(start, stop, value, defines))
        named.append(NamedRow(" ".join("".join([*parts, row[position:]]).split()), tuple(sorted(mentions))))
    return named
