"""Triton's axis analysis of addresses and masks, which Python can reach only through a pass's debug log.

`tritongpu-coalesce` logs the facts of every load's pointer. So each value of interest is made into the
pointer of a new load, in a copy of the module that is then thrown away.
"""

from __future__ import annotations

import ctypes
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from triton._C import libtriton

from explorer.ir.dataflow import reached
from explorer.ir.operations import Operation, Value
from explorer.pipeline import StepError
from explorer.system.native import ChildFailed, call_in_child, capture_stderr
from explorer.triton_adapter.actions import Passes
from explorer.triton_adapter.diagnostics import holding_variable
from explorer.triton_adapter.patching import holding
from explorer.triton_adapter.recording import NativeCall
from explorer.triton_adapter.ttgir import Definition, Tensor, Ttgir

_library = ctypes.PyDLL(libtriton.__file__)
_DEBUG_FLAG = "_ZN4llvm9DebugFlagE"  # Triton 3.6 does not export it.

# What a launch could tell Triton of an integer: that it is a multiple of 16, or that it is 1.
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
    ttgir: Ttgir,
    operations: Sequence[Operation],
    accesses: Mapping[int, Operands],
    promises: Mapping[Value, Promise] | None = None,
) -> dict[int, AxisFacts]:
    """The facts of the access on each line, were those promises made of arguments and loaded integers."""
    if not accesses:
        return {}
    lines = _pruned(ttgir, operations, accesses)
    for value, promise in (promises or {}).items():
        index = value.operation.line - 1
        lines[index] = _promised(lines[index], value, promise)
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


def _pruned(ttgir: Ttgir, operations: Sequence[Operation], accesses: Mapping[int, Operands]) -> list[str]:
    """The text's lines, with nothing but control flow and what the accesses' operands are computed from.

    Each line that the log prints verifies the whole function, so its size is most of the time taken.
    """
    fixed = [each for each in operations if _is_structure(each)]
    wanted = [value for each in fixed for value in _deciding(each)]
    for operation in operations:
        if operands := accesses.get(operation.line):
            names = {each.name for each in (operands.pointer, operands.addresses, operands.mask) if each}
            wanted += (value for value in operation.operands if value.name in names)
    kept = {*fixed, *(value.operation for value in reached(wanted, lambda value: value.sources))}
    used = {value for operation in kept for value in operation.operands}
    types = {(each.line, each.name): each for each in ttgir.definitions}
    lines = list(ttgir.lines)
    for operation in (each for each in operations if each not in kept):
        needed = [result.name for result in operation.results if result in used]
        lines[operation.line - 1] = "\n".join(
            f"{name} = ub.poison : {types[operation.line, name].type}" for name in needed
        )
    return lines


def _is_structure(operation: Operation) -> bool:
    """Whether it has a region or several results, ends a block, or is part of a reduction's function."""
    name, parent = operation.name, operation.parent
    return (
        bool(operation.body or operation.results[1:])
        or name.startswith(("scf.", "cf.", "tt.call", "tt.func"))
        or name.endswith(("yield", "return", "warp_specialize"))
        or not (parent and parent.name.startswith(("scf.", "tt.func", "default", "partition")))
    )


def _deciding(operation: Operation) -> list[Value]:
    """The operands that the analysis follows by some other way than the results' sources."""
    if operation.name == "scf.for":
        return operation.operands[:3]
    is_plain = operation.name == "scf.yield" or (operation.results and operation.name != "tt.call")
    return [] if is_plain and operation.name != "scf.if" else operation.operands


def _promised(line: str, value: Value, promise: Promise) -> str:
    name, unused = value.name, f"%explorer.unused{value.operation.line}.{value.name[1:]}"
    # %start = tt.load %5 : !tt.ptr<i32>
    if loaded := re.fullmatch(r"\s*\S+ = (tt\.load.* : !tt\.ptr<(i\d+)>)", line):
        scale = f"{unused}.scale = arith.constant 16 : {loaded[2]}"
        return f"{unused} = {loaded[1]}\n{scale}\n{name} = arith.muli {unused}, {unused}.scale : {loaded[2]}"
    # %n: i32 {tt.divisibility = 4 : i32}
    if not (found := re.search(rf"{re.escape(name)}: (i\d+|!tt\.ptr<[^>]*>)(?: \{{[^}}]*\}})?", line)):
        return line
    if promise == "one":
        return line.replace(found[0], f"{unused}: {found[1]}") + f"\n{name} = arith.constant 1 : {found[1]}"
    return line.replace(found[0], f"{name}: {found[1]} {{tt.divisibility = 16 : i32}}")


def _probes(line: int, operands: Operands) -> Iterator[str]:
    tensor = Tensor.of(operands.addresses.value) if operands.addresses else None
    assert operands.addresses and tensor
    pointer, pointer_type = operands.pointer.name, operands.pointer.type
    if operands.addresses is operands.pointer:
        yield from _load(f"address{line}", pointer, pointer_type)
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
    yield from _load(label, name, pointers)


def _load(label: str, pointers: str, type_: str) -> Iterator[str]:
    """Of a loop's argument. For any other pointer, the pass also logs every access that is related to it."""
    name = f"%explorer.{label}"
    yield f"{name}.two = arith.constant 2 : i32"
    yield f"{name}.end = arith.constant 8 : i32"
    bounds = f"{name}.two to {name}.end step {name}.two"
    yield f"scf.for {name}.trip = {bounds} iter_args({name}.same = {pointers}) -> ({type_}) : i32 {{"
    yield f'tt.load {name}.same {{explorer.probe = "{label}"}} : {type_}'
    yield f"scf.yield {name}.same : {type_}"
    yield "}"


def _coalescing_log(ttgir: Ttgir, text: str) -> str:
    def coalesce() -> None:
        # The facts are logged before the pass changes anything.
        with holding_variable("TRITON_LLVM_DEBUG_ONLY", "tritongpu-coalesce"), suppress(StepError):
            Passes(ttgir.target, (NativeCall("passes.ttgpuir.add_coalesce"),))(text)

    if not hasattr(_library, _DEBUG_FLAG):  # The log could not be switched off again.
        try:
            return call_in_child(coalesce)[1]
        except ChildFailed as failed:
            return failed.stderr
    flag = ctypes.c_bool.in_dll(_library, _DEBUG_FLAG)  # Triton sets it, and never clears it.
    with holding(flag, "value", flag.value), capture_stderr() as log:
        coalesce()
        return log()
