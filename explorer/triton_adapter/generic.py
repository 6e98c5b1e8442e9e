"""TTIR in MLIR's generic syntax, which is how it reaches upstream MLIR."""

from __future__ import annotations

import re

from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget

from explorer.triton_adapter import modules

_PLACEHOLDER = "explorer.placeholder"
_OUTSIDE_STRINGS = r'(?:"[^"]*"|[^"])*?'
# %0 = "tt.get_program_id"() <{axis = 0 : i32}> : () -> i32
_PROPERTIES = re.compile(rf'^( *)((?:%\S+ = )?"ttg?\.[\w.]+"\([^)]*\)) <\{{({_OUTSIDE_STRINGS})\}}>(.*)$')
# What follows the properties or the regions:  {tt.divisibility = 16 : i32} : (i32) -> i32
_ATTRIBUTES = re.compile(rf"^(?: \{{({_OUTSIDE_STRINGS})\}})?( : \(.*)$")


def to_generic(text: str) -> str:
    """TTIR in MLIR's generic syntax, with properties written as attributes."""
    return "\n".join(_properties_as_attributes(print_generic(text).split("\n")))


def print_generic(text: str, target: GPUTarget | None = None) -> str:
    """A module of any of Triton's dialects, in the generic syntax as MLIR prints it."""
    module = modules.parse(target, text)
    # Triton falls back to the generic printer for a module that does not verify.
    builder = ir.builder(module.context)
    signature = builder.get_function_ty([], [])
    placeholder = builder.get_or_insert_function(module, _PLACEHOLDER, signature, "private", False)
    module.push_back(placeholder)
    placeholder.add_entry_block()
    lines = modules.printed(module).split("\n")
    modules.discard(module)
    start = max(i for i, line in enumerate(lines) if f'sym_name = "{_PLACEHOLDER}"' in line)
    del lines[start : start + 3]
    return "\n".join(lines)


def from_generic(text: str, target: GPUTarget | None = None) -> str:
    """The module as Triton prints it."""
    return modules.release(target, modules.parse(target, text))


def _properties_as_attributes(lines: list[str]) -> list[str]:
    """The bindings cannot read the properties of an operation whose dialect they lack."""

    def with_attributes(properties: str, tail: str) -> str:
        match = _ATTRIBUTES.match(tail)
        assert match, tail
        return f" {{{', '.join(filter(None, (properties, match[1])))}}}{match[2]}"

    for number, line in enumerate(lines):
        if match := _PROPERTIES.match(line):
            indent, head, properties, tail = match.groups()
            if tail == " ({":  # Attributes follow the regions.
                closing = indent + "})"
                end = next(i for i in range(number, len(lines)) if lines[i].startswith(closing))
                lines[end] = closing + with_attributes(properties, lines[end].removeprefix(closing))
                lines[number] = indent + head + tail
            else:
                lines[number] = indent + head + with_attributes(properties, tail)
    return lines
