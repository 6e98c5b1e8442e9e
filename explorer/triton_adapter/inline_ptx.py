"""Reads a `tl.inline_asm_elementwise` that is one PTX instruction for an elementary function."""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass

# The forms in the PTX ISA, less those that work on half of an fp64 or round in a chosen direction.
_FORMS = """
    tanh.approx.f32 tanh.approx.f16 tanh.approx.f16x2 tanh.approx.bf16 tanh.approx.bf16x2
    ex2.approx.f16 ex2.approx.f16x2 ex2.approx.ftz.bf16 ex2.approx.ftz.bf16x2
    rsqrt.approx.f64 rcp.rn.f64 sqrt.rn.f64 div.rn.f64"""
_FP32_WITH_OR_WITHOUT_FTZ = """
    ex2.approx lg2.approx sin.approx cos.approx rsqrt.approx
    rcp.approx rcp.rn sqrt.approx sqrt.rn div.approx div.full div.rn"""
_KNOWN = {
    frozenset(form.split("."))  # ptxas takes the modifiers in any order.
    for form in (
        *_FORMS.split(),
        *(f"{name}{flush}.f32" for name in _FP32_WITH_OR_WITHOUT_FTZ.split() for flush in ("", ".ftz")),
    )
}
_REGISTER_BITS = {"f16": 16, "bf16": 16, "f16x2": 32, "bf16x2": 32, "f32": 32, "f64": 64}
_CONSTRAINTS = {16: ("h",), 32: ("r", "f"), 64: ("l", "d")}

# // log2(e)    /* log2(e) */
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
# { div.full.f32 $0, 0f3F800000, $1; }
_INSTRUCTION = re.compile(r"[{\s]*([\w.]+)\s+\$0\s*,([^;]+);[}\s]*")
# -1.5e3
_DECIMAL = re.compile(r"-?\d+\.\d*(e[-+]?\d+)?", re.IGNORECASE)
# 0f3F800000    0d3FF0000000000000
_HEXADECIMAL = re.compile(r"0f[\da-f]{8}|0d[\da-f]{16}", re.IGNORECASE)

FAST_DIVISION_LIMIT = 2.0**126  # `div.approx` takes the reciprocal of anything larger to be 0.


class OtherAssembly(ValueError):
    """The text is not such an instruction. The message says why, and has no subject: "is GPU assembly…"."""


@dataclass(frozen=True)
class Instruction:
    """An element of the arguments holds one number of `type`, or two if it is twice as wide."""

    function: str  # "tanh", "ex2", "lg2", "sin", "cos", "rsqrt", "rcp", "sqrt" or "div"
    type: str  # "f16", "bf16", "f32" or "f64"
    operands: tuple[int | float, ...]  # An argument's position, or a float that is written in the text.
    approximate: bool
    flushes: bool  # Subnormal operands and results become zeros.


def read_instruction(
    text: str, constraints: str, pack: int, result_bits: Sequence[int], argument_bits: Sequence[int]
) -> Instruction:
    """The last two are the width of each result's and each argument's elements."""
    code = _COMMENT.sub(" ", text)
    found = _INSTRUCTION.fullmatch(code)
    parts = found[1].split(".") if found else []
    if not found or frozenset(parts) not in _KNOWN:
        shown = " ".join(code.split())
        raise OtherAssembly(
            f"is GPU assembly other than one PTX instruction for an elementary function: "
            f"`{shown[:60]}{'…' * (len(shown) > 60)}`"
        )
    type_ = next(part for part in parts if part in _REGISTER_BITS)
    bits, widths = _REGISTER_BITS[type_], [*result_bits, *argument_bits]
    letters = [letter.strip() for letter in constraints.split(",") if "~" not in letter]
    operands = tuple(_operand(part.strip(), len(argument_bits), type_) for part in found[2].split(","))
    if (
        len(result_bits) != 1
        or len(letters) != len(widths)
        or any(letter.lstrip("=&") not in _CONSTRAINTS[bits] for letter in letters)
        or any(width * pack != bits for width in widths)
        or pack > 1 + type_.endswith("x2")
        or len(operands) != 1 + (parts[0] == "div")
        or not argument_bits
    ):
        raise OtherAssembly(f"has operands, constraints or a `pack` that do not fit {found[1]}")
    return Instruction(parts[0], type_.removesuffix("x2"), operands, "approx" in parts, "ftz" in parts)


def is_elementary(text: str) -> bool:
    """Whether it is one such instruction, whatever its operands."""
    found = _INSTRUCTION.fullmatch(_COMMENT.sub(" ", text))
    return bool(found and frozenset(found[1].split(".")) in _KNOWN)


def _operand(text: str, arguments: int, type_: str) -> int | float:
    if text in (registers := [f"${position + 1}" for position in range(arguments)]):
        return registers.index(text)
    if type_ in ("f32", "f64"):
        if _HEXADECIMAL.fullmatch(text):
            return float(struct.unpack(f">{text[1].lower()}", bytes.fromhex(text[2:]))[0])
        if _DECIMAL.fullmatch(text):
            return float(text)
    raise OtherAssembly(f"has an operand, {text}, that is neither an argument nor a plain float")
