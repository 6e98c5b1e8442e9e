"""How many elements each global access moves at once, and what stops it from moving more."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from explorer.investigations.accesses.access import Access, Accesses
from explorer.investigations.accesses.idle_hints import idle_hints
from explorer.investigations.accesses.instructions import Instruction, read_instructions, usual_bits
from explorer.investigations.accesses.widths import is_access, kind_of, read_accesses
from explorer.investigations.base import STEP, Question, investigation
from explorer.ir.operations import Operation, Position, read_operations
from explorer.ir.source_map import kernel_places
from explorer.running.worker import ask
from explorer.triton_adapter import modules
from explorer.variants.variant import Variant

__all__ = ["Access", "Accesses", "accesses", "emitted", "final_accesses", "integer_arguments"]

_UNPIPELINED = "Under 32 bits, Triton cannot pipeline it either."
_MERGED = "No instruction is its alone: LLVM merged it with another access, or removed it."


@investigation("Accesses", Question.SLOW, "Show widths", [STEP], needs_stage="ttgir")
def accesses(variant: Variant, step: str | None = None) -> Accesses:
    """Gives the vector width of each global load, store and atomic, and why it is no wider."""
    if step:
        if not modules.attribute(text := variant.ttgir(step), "ttg.target"):
            raise ValueError(f"Accesses are read from TTGIR, and {step} does not give that.")
        return Accesses(tuple(_in_ttgir(variant, text)), is_final=False)
    found = final_accesses(variant)
    for load in (each for each in read_operations(variant.ttgir()) if each.name == "tt.load" and each.blocks):
        if load.repeats > 1 and found[load.line].bits < 32 and variant.target.name.startswith("cuda"):
            found[load.line] = replace(found[load.line], cause=f"{found[load.line].cause} {_UNPIPELINED}")
    return Accesses(tuple(found.values()))


def emitted(variant: Variant) -> dict[Operation, list[Instruction]]:
    """Each access of the last TTGIR, with the final code's instructions from the same place in the Python."""
    operations, stages = read_operations(variant.ttgir()), variant.compile().stages
    stage = next((stage for stage in ("ptx", "amdgcn") if stage in stages), None)
    instructions = read_instructions(stage, stages[stage]) if stage else {}
    found = {}
    for operation in filter(is_access, operations):
        # An exchange whose result is unused may become a store, and an addition of 0 a load.
        kinds = ("atomic", "store", "load") if kind_of(operation) == "atomic" else (kind_of(operation),)
        own = (instructions.get((operation.position, kind)) for kind in kinds)
        found[operation] = next(filter(None, own), [])
    return found


def final_accesses(variant: Variant, only: Collection[int] | None = None) -> dict[int, Access]:
    """By line of the last TTGIR, for all or `only` those. The final code decides their widths."""
    code = emitted(variant)
    planned = {access.line: access for access in _in_ttgir(variant, variant.ttgir(), only)}
    # Unrolling makes accesses of one position, which may differ.
    widths: dict[Position, set[int]] = defaultdict(set)
    for operation, own in code.items():
        access = planned.get(operation.line)
        widths[operation.position].update([access.bits] if access else (each.bits for each in own))
    is_located = any(code.values())
    for operation, own in code.items():
        if (access := planned.get(operation.line)) and access.vector:
            if own:
                planned[access.line] = _as_emitted(access, own, widths[operation.position])
            elif is_located and operation.position.ends:
                planned[access.line] = replace(
                    access, cause=f"{_MERGED} {access.cause}", possible=access.vector
                )
    return planned


def integer_arguments(variant: Variant) -> dict[str, int]:
    """The launch's, by name. Those that became constants are left out."""
    inputs = variant.specialisation.inputs
    given = zip(variant.program.parameters, inputs.arguments if inputs else (), strict=False)
    return {parameter.name: value for parameter, value in given if isinstance(value, int)}


def _in_ttgir(variant: Variant, text: str, only: Collection[int] | None = None) -> list[Access]:
    program, integers = variant.program, integer_arguments(variant)
    known = _analysed(text, program.text, tuple(integers.items()), program.knobs)
    lines = [each.line for each in read_operations(text) if is_access(each)] if only is None else sorted(only)
    if missing := set(lines) - known.keys():
        places = kernel_places(text, program.text)
        for access in ask(read_accesses, text, integers, missing, knobs=program.knobs):
            known[access.line] = replace(access, place=places[access.line - 1])
    hints = idle_hints(variant) if any(known[line].arguments for line in lines) else {}
    return [_beside_hints(known[line], hints) for line in lines]


def _beside_hints(access: Access, hints: Mapping[str, int]) -> Access:
    idle = (
        f"The tl.multiple_of at line {hints[name]} does nothing, because `{name}` is an argument."
        for name in access.arguments
        if name in hints
    )
    return replace(access, cause=" ".join([access.cause, *idle]))


@functools.lru_cache(maxsize=4)
def _analysed(*key: object) -> dict[int, Access]:
    """What is known so far, by line. Several detectors ask about the same accesses."""
    return {}


def _as_emitted(access: Access, instructions: Sequence[Instruction], planned: set[int]) -> Access:
    bits, widths = usual_bits(instructions), {each.bits for each in instructions}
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
