"""How many elements each global access moves at once, and what stops it from moving more."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from explorer.investigations.accesses.access import Access, Accesses
from explorer.investigations.accesses.instructions import Instruction, read_instructions
from explorer.investigations.accesses.widths import read_accesses
from explorer.investigations.base import STEP, Question, investigation
from explorer.ir.operations import read_operations
from explorer.ir.source_map import kernel_places
from explorer.pipeline import Knobs
from explorer.running.worker import ask
from explorer.variants.variant import Variant

__all__ = ["Access", "Accesses", "accesses", "final_accesses", "integer_arguments"]

_MERGED = "No instruction is its alone: LLVM merged it with another access, or removed it."


@investigation("Accesses", Question.SLOW, "Show widths", [STEP], needs_stage="ttgir")
def accesses(variant: Variant, step: str | None = None) -> Accesses:
    """Gives the vector width of each global load, store and atomic, and why it is no wider."""
    if step:
        return Accesses(tuple(_in_ttgir(variant, variant.ttgir(step))), is_final=False)
    return Accesses(tuple(access for access, _ in final_accesses(variant)))


def final_accesses(variant: Variant) -> list[tuple[Access, list[Instruction]]]:
    """Each access of the last TTGIR, with the instructions that were made of it. They decide its width."""
    ttgir, stages = variant.ttgir(), variant.compile().stages
    stage = next((stage for stage in ("ptx", "amdgcn") if stage in stages), None)
    instructions = read_instructions(stage, stages[stage]) if stage else {}
    positions = {operation.line: operation.position for operation in read_operations(ttgir)}
    planned = {access: (positions[access.line], access.kind) for access in _in_ttgir(variant, ttgir)}
    widths = defaultdict(set)  # Unrolling makes accesses of one position, which may differ.
    for access, key in planned.items():
        widths[key].add(access.bits)
    found = []
    for access, key in planned.items():
        own = instructions.get(key, []) if access.vector else []
        if own:
            access = _as_emitted(access, own, widths[key])
        elif instructions and access.vector and key[0].ends:
            access = replace(access, cause=f"{_MERGED} {access.cause}", possible=access.vector)
        found.append((access, [each for each in own if each.bits == access.bits]))
    return found


def integer_arguments(variant: Variant) -> dict[str, int]:
    """The launch's, by name. Those that became constants are left out."""
    inputs = variant.specialisation.inputs
    given = zip(variant.program.parameters, inputs.arguments if inputs else (), strict=False)
    return {parameter.name: value for parameter, value in given if isinstance(value, int)}


def _in_ttgir(variant: Variant, text: str) -> list[Access]:
    program, integers = variant.program, tuple(integer_arguments(variant).items())
    places = kernel_places(text, program.text)
    return [replace(each, place=places[each.line - 1]) for each in _analysed(text, integers, program.knobs)]


@functools.lru_cache(maxsize=4)
def _analysed(text: str, integers: tuple[tuple[str, int], ...], knobs: Knobs | None) -> list[Access]:
    return ask(read_accesses, text, dict(integers), knobs=knobs)


def _as_emitted(access: Access, instructions: Sequence[Instruction], planned: set[int]) -> Access:
    widths = Counter(each.bits for each in instructions)
    bits = max(widths, key=lambda bits: bits * widths[bits])
    if bits == access.bits or (bits in planned and access.bits in widths):
        return access
    vector = max(1, bits // access.element_bits)
    if access.kind == "atomic" and bits > access.bits:  # A narrow one is done on the word that holds it.
        return access
    if bits > access.bits:
        cause = f"LLVM merges neighbours, which Triton left {access.bits} bits wide. {access.cause}"
        return replace(access, vector=vector, cause=cause, possible=max(vector, access.possible))
    cause = f"The TTGIR allows {access.bits} bits, but the code made of it moves {bits} at a time."
    return replace(access, vector=vector, limit="hardware", cause=cause, advice="", possible=vector)
