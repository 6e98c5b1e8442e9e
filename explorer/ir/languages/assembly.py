"""CPU assembly, and what the GPUs' assembly languages share with it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from explorer.ir.languages.base import Language, PlaceChain, names_pattern, place_in, unescape

# .LBB0_2, %bb.3 or BB0_2
LABEL = r"(?P<name>\.L\w+|%bb\.\d+|\bBB\d+_\d+)"
# softmax:
FUNCTION_LABEL = re.compile(r"[A-Za-z_]\w*:")
# An indented mov, @%p1 bra, { or /*0070*/, but no directive
INSTRUCTION = re.compile(r"\s+(?:[A-Za-z@{]|/\*)")
# All that comes before the first operand: `@%p1 ld.global.v4.b32 {`.
HEAD = re.compile(r"\s*(?:@!?%\w+\s+)?[\w.:]+\s+\{?\s*")
# Stores, comparisons and branches write no register. Accumulating, as in fmla, makes no new value.
READS_ONLY = re.compile(
    r"\s*(?:st[.rpu]|cmp|cmn|ccmp|fcmp|tst|test|push|[ct]bn?z|b(?:eq|ne|lt|ge|le|gt)|f?s[bhwd]\s|vs[su]?[e\d]"
    r"|v?u?comis|\w*(?:store|write|cmp_|cmpx_)|movk|fml[as]|v?fn?m(?:add|sub|acc)\d|v_fmac)"
)
# movq %rdi, %rax or vaddps, but not addq %rdi, %rax, which also reads %rax
_X86_OVERWRITES = re.compile(r"\s*(?:mov|lea|pop|set|cvt|kmov|v)")
# %rax, %eax or %al;  %rsi or %sil;  %r8 or %r8d;  %xmm0 or %ymm0
_X86_ALIASES = re.compile(r"%[re]?([a-d])[xlh]$|%[re]?(si|di|bp|sp)l?$|%(r\d+)[dwb]?$|%[xyz](mm\d+)$")
# .loc 1 14 20, .cfi_startproc, .Ltmp3: or $L__func_begin0:
_DEBUG_DIRECTIVE = re.compile(r"\s*\.(?:loc|file|cfi_\w+)\b|(?:\.L|\$L__)(?:tmp|func_begin)\d+:")
# .section .debug_info, or .text
_SECTION = re.compile(r"\s*\.(?:section\s+\"?(\.(?:nv_)?debug)?|text\b|data\b|amdgpu_metadata)")
# .file 1 "kernels" "add.py"
_FILE_DIRECTIVE = re.compile(r'\s*\.file\s+(\d+)\s+(?:"[^"]*"\s+)?"([^"]*)"')
# .loc 2 293 36, function_name $L__info_string0, inlined_at 1 14 20
_LOC_DIRECTIVE = re.compile(r"\s*\.loc\s+(\d+) (\d+) (\d+)(?:.*inlined_at (\d+) (\d+) (\d+))?")
# .loc 2 293 36  # standard.py:293:36 @[ add.py:14:20 ]
CALLER_COMMENT = re.compile(r"@\[ (.+?):(\d+)")
# "// begin inline asm" in PTX, and ";;#ASMSTART" in AMDGCN
_INLINE_MARK = re.compile(r"\s*(?:(// begin inline asm|;;#ASMSTART)|// end inline asm|;;#ASMEND)")


def readable(lines: Sequence[str], debug: re.Pattern[str] = _DEBUG_DIRECTIVE) -> list[int]:
    indices, in_debug_section = [], False
    for index, line in enumerate(lines):
        if section := _SECTION.match(line):
            in_debug_section = bool(section[1])
        if not in_debug_section and not debug.match(line):
            indices.append(index)
    return indices


def defines(row: str, start: int, stop: int, head: re.Pattern[str] = HEAD) -> bool:
    if start == 0:
        return True
    if READS_ONLY.match(row):
        return False
    if row[start] == "%":  # AT&T syntax writes its destination last.
        return not row[stop:].partition("#")[0].strip() and bool(_X86_OVERWRITES.match(row))
    found = head.match(row) or HEAD.match(row)
    return found is not None and found.end() == start


def in_inline_assembly(lines: Sequence[str]) -> Iterator[bool]:
    """For each line, whether it is between the comments that LLVM puts round inline assembly."""
    inside = False
    for line in lines:
        mark = _INLINE_MARK.match(line)
        inside = bool(mark[1]) if mark else inside
        yield inside and not mark


def files_in(lines: Sequence[str]) -> dict[str, str]:
    """The source files, by the number that a `.loc` calls them."""
    return {file[1]: unescape(file[2], 8) for file in map(_FILE_DIRECTIVE.match, lines) if file}


def origins(lines: Sequence[str]) -> list[PlaceChain]:
    """A `.loc` holds until the next. PTX names its caller by position; other targets do so in a comment."""
    files = files_in(lines)
    by_position: dict[tuple[str, ...], PlaceChain] = {}
    origins: list[PlaceChain] = []
    current: PlaceChain = ()
    for line, inline in zip(lines, in_inline_assembly(lines), strict=True):
        if loc := _LOC_DIRECTIVE.match(line):
            callers = tuple(place_in(*caller) for caller in CALLER_COMMENT.findall(line))
            if loc[4]:
                callers = by_position.get(loc.groups()[3:], (place_in(files.get(loc[4], ""), loc[5]),))
            current = by_position[loc.groups()[:3]] = (place_in(files.get(loc[1], ""), loc[2]), *callers)
        elif "func_end" in line:
            current = ()
        is_code = INSTRUCTION.match(line) or (inline and line.strip())  # Its author need not indent.
        origins.append(current if is_code else ())
    return origins


def _whole_register(register: str) -> str:
    """One name for all the parts of a register, such as eax and rax, or w0 and x0."""
    if alias := _X86_ALIASES.match(register):
        return "".join(alias.groups(""))
    return "x" + register[1:] if register[0] == "w" else register


ASM = Language(
    "asm",
    signature=re.compile(r"(?m)^\s*\.(?:text|file|globl|section|attribute)\b"),
    readable=readable,
    origins=origins,
    names=names_pattern(
        rf"{LABEL}|(?P<register>%(?!r[is]p\b)[a-z][a-z\d]+\b(?!\()|(?<![\w.$])(?:[xwvqdshbzpat]|f[ast])\d+\b)"
        r"|(?P<noise>(?:#|//) [xyz]mm\d+.*)"
    ),
    defines=defines,
    function=FUNCTION_LABEL,
    identity=_whole_register,
)
