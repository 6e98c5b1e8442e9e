"""Triton's own MLIR: its TTIR passes, and the generic form that upstream MLIR can read."""

from __future__ import annotations

import functools
import re
import tempfile
from collections.abc import Callable, Iterable
from typing import Any

from triton._C.libtriton import ir, passes

from explorer.pipeline import StepError

_PLACEHOLDER = "explorer.placeholder"
_OUTSIDE_STRINGS = r'(?:"[^"]*"|[^"])*?'
_PROPERTIES = re.compile(rf'^( *)((?:%\S+ = )?"ttg?\.[\w.]+"\([^)]*\)) <\{{({_OUTSIDE_STRINGS})\}}>(.*)$')
_ATTRIBUTES = re.compile(rf"^(?: \{{({_OUTSIDE_STRINGS})\}})?( : \(.*)$")


def _new_context() -> Any:
    context = ir.context()
    ir.load_dialects(context)
    return context


@functools.cache
def known_passes() -> dict[str, Callable[[Any], None]]:
    """The installed Triton's target-independent passes, under the names that it gives them."""
    context = _new_context()
    found = {}
    for group in (passes.common, passes.ttir):
        for attribute in dir(group):
            if attribute.startswith("add_") and attribute != "add_convert_to_ttgpuir":
                manager = ir.pass_manager(context)
                getattr(group, attribute)(manager)
                name = re.split(r"[{)]", manager.get_pipeline_str().removeprefix("any("))[0]
                found[name] = getattr(group, attribute)
    return found


def parse(text: str) -> Any:
    context = _new_context()
    with tempfile.NamedTemporaryFile("w", suffix=".ttir", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        try:
            module = ir.parse_mlir_module(file.name, context)
        except RuntimeError:
            raise StepError("Triton cannot parse this text as TTIR.") from None
    module.context = context
    return module


def printed(module: Any) -> str:
    return str(module)


def run_passes(text: str, names: Iterable[str]) -> str:
    module = parse(text)
    manager = ir.pass_manager(module.context)
    for name in names:
        known_passes()[name](manager)
    manager.run(module, "ttir")
    return printed(module)


def generic(text: str) -> str:
    """The module in MLIR's generic syntax, with properties written as attributes."""
    module = parse(text)
    # Triton falls back to the generic printer for a module that does not verify.
    builder = ir.builder(module.context)
    signature = builder.get_function_ty([], [])
    placeholder = builder.get_or_insert_function(module, _PLACEHOLDER, signature, "private", False)
    module.push_back(placeholder)
    placeholder.add_entry_block()
    lines = printed(module).split("\n")
    start = max(i for i, line in enumerate(lines) if f'sym_name = "{_PLACEHOLDER}"' in line)
    del lines[start : start + 3]
    return "\n".join(_properties_as_attributes(lines))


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
