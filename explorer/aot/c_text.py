"""What may be written into C, and how files of it reach the disk."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path
from string import Template

from explorer.system.files import replacing

_KEYWORDS = """NULL asm auto bool break case char const continue default do double else enum errno extern
    false float for goto if inline int linux long register restrict return short signed sizeof static struct
    switch true typedef typeof union unix unsigned void volatile while _Bool _Complex"""
# C++ reads the headers too.
_CPP_KEYWORDS = """alignas alignof and_eq bitand bitor catch class co_await co_return co_yield compl concept
    const_cast consteval constexpr constinit decltype delete dynamic_cast explicit export friend mutable
    namespace new noexcept not_eq nullptr operator or_eq private protected public reinterpret_cast requires
    static_assert static_cast template this thread_local throw typeid typename using virtual xor xor_eq"""
# Our own names, the compiler's, types, and the macros of C's library that are not in capitals.
_TAKEN = re.compile(
    r"stream|algo_id|(tt|TT|triton_cpu|_)_\w*|[LP]_[a-z]{6,}|_[A-Z]\w*|\w+_t|CU[a-z]+|hip[A-Z]\w*|I|complex|imaginary"
    r"|std(in|out|err)|sched_priority|noreturn|math_errhandling"
)
# Such as EOF or RAND_MAX: any header that a caller includes may define one.
_LIKE_A_MACRO = re.compile(r"[A-Z][A-Z\d_]+[A-Z\d]")

# (int64_t), (unsigned long)
_CAST = re.compile(r"\(\s*(?:u?int(?:8|16|32|64)_t|(?:(?:unsigned|int|long|float|double)\s*)+)\)")
# 256, 0x100u, 010LL, 0.5f
_NUMBER = re.compile(r"(?:0[xX][0-9a-fA-F]+|[1-9][0-9]*|0[0-7]*)(?:[uU]?(?:ll?|LL?)?)|[0-9]+\.[0-9]*f?")
# `(int)n >> 8` has four.
_TOKEN = re.compile(rf"{_CAST.pattern}|[\w.]+|<<|>>|[<>=!]=|&&|\|\||\S")
_BINARY = {"+", "-", "*", "/", "%", "<<", ">>", "<", ">", "<=", ">=", "==", "!=", "&", "|", "^", "&&", "||"}


def is_identifier(name: str) -> bool:
    return name.isascii() and name.isidentifier() and name not in _KEYWORDS.split()


def parameter_names(names: Sequence[str], functions: Collection[str] = ()) -> list[str]:
    """The same names, except for those that C has a use for, and those of `functions` that will be called."""
    chosen: list[str] = []
    for position, name in enumerate(names):
        new = name
        if not is_identifier(name) or _TAKEN.fullmatch(name) or name in (*_CPP_KEYWORDS.split(), *functions):
            new = f"arg{position}"
        elif _LIKE_A_MACRO.fullmatch(name):
            new = f"{name}_"
        while new != name and new in names:
            new += "_"
        chosen.append(new)
    return chosen


def grid_sizes(grid: str | Sequence[object], meanings: Mapping[str, str]) -> list[str]:
    """Three C expressions, with each name replaced by its meaning. Anything else is a ValueError."""
    sizes = grid.split(",") if isinstance(grid, str) else [str(size) for size in grid]
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"A grid has one to three sizes, and {grid!r} has {len(sizes)}.")
    return [_expression(size.strip(), meanings) for size in [*sizes, "1", "1"][:3]]


def _expression(text: str, meanings: Mapping[str, str]) -> str:
    written, awaited, needs_operand = [], [], True
    for token in _TOKEN.findall(text):
        if needs_operand and (token in ("+", "-", "!", "~", "(") or _CAST.fullmatch(token)):
            awaited += [")"] * (token == "(")
        elif needs_operand and (token in meanings or _NUMBER.fullmatch(token)):
            needs_operand = False
        elif needs_operand and token.isidentifier():
            raise ValueError(f"The grid uses {token}, and may use only {', '.join(meanings) or 'numbers'}.")
        elif not needs_operand and (token in _BINARY or token == "?"):
            awaited += [":"] * (token == "?")
            needs_operand = True
        elif not needs_operand and awaited[-1:] == [token]:
            needs_operand = awaited.pop() == ":"
        else:
            raise ValueError(f"The grid size {text!r} is not a C expression: {token!r} is out of place.")
        written.append(meanings.get(token, token))
    if needs_operand or awaited:
        raise ValueError(f"The grid size {text!r} is not a complete C expression.")
    return " ".join(written).replace("( ", "(").replace(" )", ")")


def filled(template: str, **values: object) -> str:
    """One of the files in `c/`, with its `$names` replaced."""
    return Template(files(__package__).joinpath("c", template).read_text("utf-8")).substitute(values)


def write_all(texts: Mapping[Path, str]) -> list[Path]:
    """Write files into one folder. None is replaced until all have been written."""
    folder = next(iter(texts)).parent
    folder.mkdir(parents=True, exist_ok=True)
    for path in filter(Path.is_dir, texts):
        raise IsADirectoryError(f"{path} is a folder, so the output cannot be written there.")
    with ExitStack() as stack:
        for path, text in texts.items():
            file = stack.enter_context(replacing(path))
            file.write(text.encode())
            file.flush()
    return list(texts)
