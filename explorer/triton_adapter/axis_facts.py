"""Triton's axis analysis of addresses and masks, which Python can reach only through a pass's debug log.

`tritongpu-coalesce` logs the facts of every load's pointer. So each value of interest is made into the
pointer of a new load, in a copy of the module that is then thrown away.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from explorer.system.native import ChildFailed, call_in_child
from explorer.triton_adapter.actions import Passes
from explorer.triton_adapter.recording import NativeCall
from explorer.triton_adapter.ttgir import Definition, Tensor, Ttgir

# What a launch could tell Triton of an argument: that it is a multiple of 16, or that it is 1.
Promise = Literal["divisible", "one"]

# [tritongpu-coalesce]: Considering op: %5 = tt.load %4 {explorer.probe = "address7"} : tensor<...>
# [tritongpu-coalesce]: axis info of pointer: contiguity = [64], divisibility = [16], constancy = [1], ...
_LOGGED = re.compile(
    r"Considering op: .*explorer\.probe = \"(\w+)\".*\n.*"
    r"contiguity = \[(.*?)\], divisibility = \[(.*?)\], constancy = \[(.*?)\]"
)


@dataclass(frozen=True)
class Operands:
    """`addresses` is `pointer` if that is a tensor, or the offsets from it. None for a scalar access."""

    pointer: Definition
    addresses: Definition | None
    mask: Definition | None


@dataclass(frozen=True)
class AxisFacts:
    """One number for each axis."""

    contiguity: list[int]
    divisibility: list[int]
    mask_constancy: list[int] | None


def facts_of(
    ttgir: Ttgir, accesses: Mapping[int, Operands], promises: Mapping[str, Promise] | None = None
) -> dict[int, AxisFacts]:
    """The facts of the access on each line, were those promises made of the kernel's arguments."""
    if not accesses:
        return {}
    lines = [_promised(line, promises or {}) if "tt.func public" in line else line for line in ttgir.lines]
    for line, operands in accesses.items():
        lines[line - 1] = "\n".join([*_probes(line, operands), lines[line - 1]])
    logged = {
        label: [[int(number) for number in fact.split(",")] for fact in facts]
        for label, *facts in _LOGGED.findall(_coalescing_log(ttgir, "\n".join(lines)))
    }
    if len(logged) < sum(2 if operands.mask else 1 for operands in accesses.values()):
        raise ValueError("Triton's debug log did not give the axis analysis of this TTGIR.")
    return {
        line: AxisFacts(
            logged[f"address{line}"][0],
            logged[f"address{line}"][1],
            logged[f"mask{line}"][2] if operands.mask else None,
        )
        for line, operands in accesses.items()
    }


def _promised(header: str, promises: Mapping[str, Promise]) -> str:
    for name, promise in promises.items():
        # %n: i32 {tt.divisibility = 4 : i32}
        if found := re.search(rf"{re.escape(name)}: (i\d+|!tt\.ptr<[^>]*>)(?: \{{[^}}]*\}})?", header):
            if promise == "one":
                header = header.replace(found[0], f"{name}.unused: {found[1]}")
                header += f"\n{name} = arith.constant 1 : {found[1]}"
            else:
                header = header.replace(found[0], f"{name}: {found[1]} {{tt.divisibility = 16 : i32}}")
    return header


def _probes(line: int, operands: Operands) -> Iterator[str]:
    tensor = Tensor.of(operands.addresses.value) if operands.addresses else None
    assert operands.addresses and tensor
    pointer, pointer_type = operands.pointer.name, operands.pointer.type
    if operands.addresses is operands.pointer:
        yield f'tt.load {pointer} {{explorer.probe = "address{line}"}} : {pointer_type}'
    else:
        yield from _offset_load(f"address{line}", pointer, pointer_type, operands.addresses.name, tensor)
    if operands.mask:
        name = f"%explorer.mask{line}"
        yield f"{name}.zero = arith.constant 0 : i64"
        yield f"{name}.null = tt.int_to_ptr {name}.zero : i64 -> !tt.ptr<i8>"
        widening = f"{tensor.holding('i1')} to {tensor.holding('i32')}"
        yield f"{name}.wide = arith.extui {operands.mask.name} : {widening}"
        yield from _offset_load(f"mask{line}", f"{name}.null", "!tt.ptr<i8>", f"{name}.wide", tensor)


def _offset_load(label: str, base: str, base_type: str, offsets: str, tensor: Tensor) -> Iterator[str]:
    name, pointers = f"%explorer.{label}", tensor.holding(base_type)
    yield f"{name}.base = tt.splat {base} : {base_type} -> {pointers}"
    yield f"{name} = tt.addptr {name}.base, {offsets} : {pointers}, {tensor.holding('i32')}"
    yield f'tt.load {name} {{explorer.probe = "{label}"}} : {pointers}'


def _coalescing_log(ttgir: Ttgir, text: str) -> str:
    def coalesce() -> None:
        os.environ["TRITON_LLVM_DEBUG_ONLY"] = "tritongpu-coalesce"
        Passes(ttgir.target, (NativeCall("passes.ttgpuir.add_coalesce"),))(text)

    try:
        return call_in_child(coalesce)[1]
    except ChildFailed as failed:  # The facts are logged before the pass changes anything.
        return failed.stderr
