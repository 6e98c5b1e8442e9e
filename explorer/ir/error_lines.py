"""Finds the line of the kernel's file that a compiler's error is about. `source` is the frontend's IR."""

from __future__ import annotations

import re

from explorer.ir.listing import listing_of
from explorer.ir.source_map import kernel_file, kernel_places, origins_of
from explorer.pipeline import Place

# Errors that name no place, each with a pattern for the operation that it can only be about.
_CLUES = {
    # Unresolved extern function 'no_such'
    r"(?:extern function '|undefined (?:hidden |protected )?symbol: )([\w$.]+)": 'symbol = "{}"',
    # cannot evaluate equated symbol 'kernel.num_named_barrier', when AMD's code calls an unknown function
    r"equated symbol": r'symbol = "(?!__|llvm\.)',
    # Invalid $ operand number in inline asm string: 'mov.b32 $0, $5;'
    r"inline asm string: '\s*([^\n\t\"']+)": "inline_asm .*{}",
    # couldn't allocate output register for constraint 'v'
    r"constraint '(\w+)'": r'constraints = "[^"]*\b{}\b',
    # Unsupported conversion from f8E5M2 to f64
    r"conversion from '?(\w+)'? to '?(\w+)": r"fp_to_fp .*{}>? -> \S*{}\b",
}
# number of input constraints does not match number of parameters
_ABOUT_INLINE_ASSEMBLY = re.compile(r"constraints|inline asm")


def at(ir_line: int, text: str, source: str) -> Place | None:
    """For an error at a line of `text`."""
    return next(iter(kernel_places(text, source)[ir_line - 1 : ir_line]), None)


def in_kernel(line: int, text: str, source: str) -> int:
    """For an error at a Python line, which may be in another file: then, the line that led there."""
    file = kernel_file(source)
    chains = [
        chain
        for chain in origins_of(listing_of(text, locations=True))
        if any(place.line == line for place in chain)
    ]
    if any((file, line) in chain for chain in chains):
        return line
    return next((place.line for chain in chains for place in chain if place.file == file), line)


def named_by(message: str, source: str) -> Place | None:
    """For an error that names something in the kernel, and no place."""

    def places_of(operation: str) -> list[Place | None]:
        rows = zip(source.splitlines(), kernel_places(source, source), strict=True)
        return list(dict.fromkeys(place for row, place in rows if re.search(operation, row)))

    for error, operation in _CLUES.items():
        if clue := re.search(error, message):
            return next(filter(None, places_of(operation.format(*map(re.escape, clue.groups())))), None)
    if _ABOUT_INLINE_ASSEMBLY.search(message) and len(places := places_of("inline_asm")) == 1:
        return places[0]
    return None
