"""Signatures as Triton's compile tool spells them, such as "*fp32:16, i32:1, fp32, 256"."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from typing import Any

from explorer.frontend.program import Program

_SCALAR = r"[iu](?:1|8|16|32|64)|fp16|bf16|fp32|fp64"
# i32, *fp16, or *kfp32 for a pointer to constants
_TYPE = re.compile(rf"{_SCALAR}|\*k?(?:{_SCALAR}|fp8e(?:4nv|4b8|4b15|5|5b16))")


@dataclass(frozen=True)
class Entry:
    """What a signature says of one parameter. A constant has no type, and no place in the C function."""

    name: str
    text: str
    type: str = ""
    hint: int | None = None

    @property
    def value(self) -> Any:
        """Of a constant. A word that is no Python literal is a string."""
        try:
            return ast.literal_eval(self.text)
        except (ValueError, SyntaxError):
            return float(self.text) if self.text in ("inf", "-inf", "nan") else self.text


def parse(signature: str, names: list[str], constexprs: set[str]) -> list[Entry]:
    """Raises ValueError, naming the entry at fault."""
    texts = [text.strip() for text in signature.split(",")] if signature.strip() else []
    if len(texts) != len(names):
        found = "1 entry, with no comma" if len(texts) == 1 else f"{len(texts)} entries"
        raise ValueError(f"The signature has {found}, for the parameters {', '.join(names)}.")
    return [_entry(name, text, name in constexprs) for name, text in zip(names, texts, strict=True)]


def _entry(name: str, text: str, is_constexpr: bool) -> Entry:
    type_, colon, hint = (part.strip() for part in text.partition(":"))
    if not _TYPE.fullmatch(type_):
        constant = Entry(name, text)
        if not text or colon or (isinstance(constant.value, str) and not is_constexpr):
            raise ValueError(
                f"{text!r}, given for {name}, is neither a constant nor a type such as *fp32 or i32."
            )
        return constant
    if is_constexpr:
        raise ValueError(f"{name} is a constexpr, so the signature must give its value, not {text}.")
    allowed = ("16", "1") if type_[0] in "iu" else ("16",) if type_[0] == "*" else ()
    if colon and hint not in allowed:
        hints = " or ".join(f":{each}" for each in allowed) or "no hint"
        raise ValueError(f"{name} is {type_}, which takes {hints}, not :{hint}.")
    return Entry(name, text, type_, int(hint) if colon else None)


def of_program(program: Program) -> list[Entry]:
    """The signature that a launch's arguments came to."""
    entries = []
    for parameter in program.declared:
        name, type_ = parameter.name, parameter.type
        if parameter.constant == "1" and not parameter.is_constexpr:
            entries.append(Entry(name, "i32:1", "i32", 1))
        elif parameter.constant is not None:
            entries.append(Entry(name, parameter.constant))
        elif _TYPE.fullmatch(type_):
            entries.append(
                Entry(name, f"{type_}:16", type_, 16) if parameter.divisible else Entry(name, type_, type_)
            )
        else:
            raise ValueError(f"{name} is {type_}, and a C function takes only pointers and numbers.")
    return entries


def specialise(kernel: Any, signature: str) -> Any:
    """The kernel with a signature, as a `triton.compiler.ASTSource`."""
    from explorer.triton_adapter import kernels
    from explorer.triton_adapter.frontend import ast_source

    function = kernels.unwrap(kernel)[1]
    entries = entries_of(function, signature)
    constants = {e.name: 1 if e.type else e.value for e in entries if not e.type or e.hint == 1}
    types = {entry.name: "constexpr" if entry.name in constants else entry.type for entry in entries}
    hints = {(i,): [["tt.divisibility", 16]] for i, entry in enumerate(entries) if entry.hint == 16}
    return ast_source(function, types, constants, hints)


def entries_of(function: Any, signature: str) -> list[Entry]:
    annotations = function.fn.__annotations__
    return parse(
        signature, function.arg_names, {name for name in annotations if "constexpr" in str(annotations[name])}
    )
