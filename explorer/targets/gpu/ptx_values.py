"""What each thread has in an integer register of a PTX function, worked out from the thread's number alone.

A register that a loop changes has its first value. Something known only at run time, such as an argument,
counts as 0 if a whole warp shares it and it only shifts the result. Anything else makes the result unknown.
"""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

WARP = 32
_DEEPEST = 150  # Instructions in a chain. A longer one is data, not an address.

# @%p1 add.s32 	%r5, %r3, 16;      mov.b64 	{%r1, %r2}, %rd4;
_ASSIGNMENT = re.compile(r"\s*(@\S+\s+)?([a-z][\w.:]*)\s+(\{[^}]*\}|%[\w|%]+)\s*(?:,([^;]*))?;")
# %r5 or %tid.x
_REGISTER = re.compile(r"%[\w.]+")
# -16 or 0x5410U
_NUMBER = re.compile(r"(-?(?:0x[\da-fA-F]+|[1-9]\d*|0))U?")
# s32, b64 or pred
_TYPE = re.compile(r"([bsu])(\d+)|pred")
_BY_LANE = ("atom", "elect", "ldmatrix", "mma", "wgmma", "tcgen05", "movmatrix")  # Even for equal operands.
_SHIFTING = ("add", "sub", "or", "xor", "mov", "cvt", "cvta")
_OPERATIONS: dict[str, Callable[..., np.ndarray]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "mad": lambda a, b, c: a * b + c,
    "neg": operator.neg,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "min": np.minimum,
    "max": np.maximum,
    "div": lambda a, b: (a - np.fmod(a, b)) // b,
    "rem": np.fmod,
    "selp": lambda a, b, chosen: b + (a - b) * (chosen & 1),
    "mov": operator.pos,
    "cvt": operator.pos,
    "cvta": operator.pos,
}
_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


class Value(NamedTuple):
    lanes: np.ndarray  # By warp and lane.
    exact: bool  # If not, it is right up to something that a warp shares.

    @property
    def is_uniform(self) -> bool:
        return bool((self.lanes == self.lanes[:, :1]).all())


class Registers:
    def __init__(self, lines: Iterable[str], warps: int) -> None:
        self._thread = np.arange(warps * WARP, dtype=np.int64).reshape(warps, WARP)
        self._at_run_time = Value(self._thread * 0, False)
        self._values: dict[str, Value | None] = {
            "%tid.x": Value(self._thread, True),
            "%laneid": Value(self._thread % WARP, True),
        }
        self._assignments: dict[str, list[re.Match[str]]] = {}
        for found in filter(None, map(_ASSIGNMENT.match, lines)):
            for name in _REGISTER.findall(found[3]):
                self._assignments.setdefault(name, []).append(found)

    def read(self, operand: str, depth: int = 0) -> Value | None:
        """Of a register, a number or a symbol. None if it is not known."""
        if operand not in self._values:
            self._values[operand] = None  # For a register that depends on itself.
            if number := _NUMBER.fullmatch(operand):
                wrapped = (int(number[1], 0) + 2**63) % 2**64 - 2**63
                self._values[operand] = Value(np.full_like(self._thread, wrapped), True)
            elif operand == "global_smem":
                self._values[operand] = Value(self._at_run_time.lanes, True)
            elif operand not in self._assignments:
                shared = not operand.startswith("%") or "ctaid" in operand or "cluster" in operand
                self._values[operand] = self._at_run_time if shared else None
            elif depth < _DEEPEST:
                first, *later = self._assignments[operand]
                value = self._part(operand, first, self._evaluate(first, depth + 1))
                if all(self._evaluate(load, depth + 1) for load in self._loads_behind(later)):
                    # Triton gives a register a default, and then loads into it.
                    is_replaced = any(map(_is_load, later))
                    self._values[operand] = self._at_run_time if is_replaced else value
        return self._values[operand]

    def _part(self, name: str, assignment: re.Match[str], whole: Value | None) -> Value | None:
        """`mov.b64 {%low, %high}, %pair` gives each register its share of the bits."""
        if not (whole and whole.exact and assignment[3].startswith("{")):
            return whole
        names = [each.strip() for each in assignment[3][1:-1].split(",")]
        bits = _bits_of(assignment[2]) // len(names)
        return Value(_as_type(whole.lanes >> bits * names.index(name), False, bits), True)

    def _loads_behind(self, assignments: list[re.Match[str]]) -> Iterator[re.Match[str]]:
        """A register that starts as a constant may be given data on a later trip."""
        waiting, seen = list(assignments), set[str]()
        while waiting:
            if _is_load(assignment := waiting.pop()):
                yield assignment
                continue
            for name in set(_REGISTER.findall(assignment[4] or "")) - seen:
                seen.add(name)
                waiting += self._assignments.get(name, [])

    def _evaluate(self, assignment: re.Match[str], depth: int) -> Value | None:
        guard, instruction, results, rest = assignment.groups("")
        name, *modifiers = instruction.split(".")
        if name in _BY_LANE or not rest:
            return None
        is_plain = not (guard or results.startswith("{") or "{" in rest or "[" in rest)
        operands = []
        for operand in map(str.strip, rest.split(",")) if is_plain else _REGISTER.findall(guard + rest):
            if (value := self.read(operand, depth)) is None:
                return None
            operands.append(value)
        exact = all(each.exact for each in operands)
        if is_plain and (exact or _only_shifts(name, operands)):
            with np.errstate(divide="ignore"):
                lanes = _compute(name, modifiers, [each.lanes for each in operands])
            if lanes is not None:
                return Value(lanes, exact)
        if instruction.startswith("mov.b") and exact and not guard and len(operands) == rest.count(",") + 1:
            bits = _bits_of(instruction) // len(operands)
            return Value(np.sum([each.lanes << bits * at for at, each in enumerate(operands)], axis=0), True)
        if instruction == "and.pred":  # Whether the warp takes part at all does not change its pattern.
            return next((each for each in operands if each.exact), self._at_run_time)
        return self._at_run_time if all(each.is_uniform for each in operands) else None


def _bits_of(move: str) -> int:
    return int(found[2] or 1) if (found := _TYPE.search(move)) else 0


def _is_load(assignment: re.Match[str]) -> bool:
    return "[" in (assignment[4] or "") or assignment[2].startswith(_BY_LANE)


def _only_shifts(name: str, operands: list[Value]) -> bool:
    """Whether what is not known of the operands changes the result equally in all lanes."""
    if name in ("shl", "mul", "mad"):
        a, b = operands[:2]
        scaled = (b.exact and b.is_uniform) or (name != "shl" and a.exact and a.is_uniform)
        return scaled or (a.exact and b.exact) or (a.is_uniform and b.is_uniform)
    if name == "selp":
        a, b, chosen = operands
        return chosen.is_uniform and (chosen.exact or Value(a.lanes - b.lanes, False).is_uniform)
    return name in _SHIFTING


def _compute(name: str, modifiers: list[str], operands: list[np.ndarray]) -> np.ndarray | None:
    """None for an instruction that is not known here."""
    types = [(found[1] == "s", int(found[2] or 1)) for found in map(_TYPE.fullmatch, modifiers) if found]
    if not types or (name == "cvt" and len(types) < 2) or {"sat", "cc"} & set(modifiers):
        return None
    signed, bits = types[-1]
    a = [_as_type(each, signed, bits) for each in operands]
    width = types[0][1]
    if "wide" in modifiers:
        a[2:], width = operands[2:], 2 * bits
    if name == "setp" and modifiers[0] in _COMPARISONS and len(a) == 2:
        return _COMPARISONS[modifiers[0]](*a).astype(np.int64)
    if name == "shfl" and "idx" in modifiers and (a[2] == WARP - 1).all():
        return np.take_along_axis(a[0], a[1] % WARP, axis=1)
    if name == "bfe":
        field, sign = (a[0] >> a[1]) & ((1 << a[2]) - 1), signed << (a[2] - 1)
        return _as_type((field ^ sign) - sign, False, width)
    if name == "prmt" and len(modifiers) == 1 and not (a[2] & 0x8888).any():
        source = a[1] << 32 | a[0]
        return functools.reduce(
            operator.or_, ((source >> 8 * (a[2] >> 4 * at & 7) & 255) << 8 * at for at in range(4))
        )
    if name == "shf" and "wrap" in modifiers:
        pair, distance = a[1] << 32 | a[0], a[2] & 31
        return _as_type(pair << distance >> 32 if "l" in modifiers else pair >> distance, False, width)
    if name == "bfi":
        mask = ((1 << a[3]) - 1) << a[2]
        return _as_type(a[1] & ~mask | (a[0] << a[2]) & mask, False, width)
    if "hi" in modifiers:
        return _as_type(a[0] * a[1] >> bits, False, width) if name == "mul" and bits < 64 else None
    return _as_type(_OPERATIONS[name](*a), False, width) if name in _OPERATIONS else None


def _as_type(lanes: np.ndarray, signed: bool, bits: int) -> np.ndarray:
    if bits >= 64:
        return lanes
    return lanes << (64 - bits) >> (64 - bits) if signed else lanes & ((1 << bits) - 1)
