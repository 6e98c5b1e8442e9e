"""Rewrites a module so that one program logs its values, and every program answers a survey."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from explorer.frontend.arguments import Array, Inputs
from explorer.frontend.program import Parameter
from explorer.investigations.values import log, memory
from explorer.investigations.values.code import CALLS, CONTROL, FUNCTIONS, Code, quoted_attribute
from explorer.investigations.values.log import Segment
from explorer.investigations.values.recorders import (
    LOG,
    SURVEY,
    LinalgRecorders,
    Recorders,
    TritonRecorders,
    Typed,
)
from explorer.ir.dataflow import Operation, Value

# What an instrumented kernel takes before its own arguments.
PARAMETERS = (Parameter("(log)", "*i64"), Parameter("(chosen)", "i64"), Parameter("(surveying)", "i64"))
MOST_SIGNED = 1 << 24  # Elements, over all the tables of who touched what.
MOST_FLAGGED = 1 << 26  # Programs.
HIGHEST_SIGNATURE = 2**31 - 1

_MAY_FAULT = (
    *("tt.load", "tt.store", "tt.atomic_", "tt.assert", "tt.descriptor_", "tt.elementwise_inline_asm"),
    *("memref.copy", "memref.load", "memref.store", "bufferization.materialize", "llvm.", "strided."),
)
# tt.num_stages = 3 : i32, or tt.warp_specialize. These would reorder a loop's records.
_LOOP_HINT = re.compile(r"\btt\.(num_stages|warp_specialize|flatten)\b")


@dataclass(frozen=True)
class Wanted:
    """What to record."""

    before: Mapping[Operation, Sequence[Value]]
    dropped: Collection[Operation] = ()  # Marks, which only say where.
    all_segments: bool = False  # Also those with nothing to record, to know the path taken.
    owners: bool = False  # Survey which program touches each element of each array.
    # Survey which programs have a NaN in these operands: those that are stored, then the others.
    nans: tuple[Mapping[Operation, Sequence[Value]], ...] = ()


@dataclass(frozen=True)
class Table:
    """Who touched each element of an array's span: the last to write it, or else the first to read it."""

    array: Array
    is_of_writers: bool
    start: int
    accesses: tuple[Operation, ...]

    @property
    def count(self) -> int:
        return (self.array.span[1] - self.array.span[0]) // self.array.itemsize

    @property
    def size(self) -> int:
        """In bytes. A last cell stands for all that is outside."""
        return 4 * (self.count + 1)


@dataclass(frozen=True, eq=False)
class Plan:
    """Where everything goes in the log, which takes `size` bytes."""

    code: Code
    wanted: Wanted
    segments: list[Segment]
    tables: list[Table]
    flags: int  # A byte for each program, for each of `wanted.nans` in turn.
    programs: int
    parameters: dict[Value, Array]
    size: int

    @classmethod
    def of(cls, code: Code, wanted: Wanted, inputs: Inputs) -> Plan:
        segments = [each for function in _called(code) for each in _cut(function, function is not code.entry)]
        for segment in segments:
            for position, operation in enumerate(segment.operations):
                for value in wanted.before.get(operation, ()):
                    segment.add(value, position)
        segments[1:] = (each for each in segments[1:] if wanted.all_segments or _matters(each, code))
        size, programs = log.lay_out(segments), math.prod(inputs.grid)
        parameters, tables = memory.parameters_of(code, inputs), []
        for table in _tables(code, parameters, programs, size) if wanted.owners else ():
            tables.append(table)
            size = table.start + log.aligned(table.size)
        if wanted.nans and programs > MOST_FLAGGED:
            raise ValueError(f"The grid has {programs:,} programs, and the search takes {MOST_FLAGGED:,}.")
        end = size + log.aligned(programs * len(wanted.nans))
        return cls(code, wanted, segments, tables, size, programs, parameters, end)

    def has_ended(self, read: log.Log) -> bool:
        last = read.last()
        return bool(last and last.is_whole and _ends(last.segment, self.code))

    def instrument(self, on_gpu: bool, alone: bool) -> str:
        """If `alone`, the other programs return at once, so that none of theirs can end the launch."""
        recorders = TritonRecorders(on_gpu, alone) if self.code.is_tritons else LinalgRecorders()
        return _Rewriter(self, recorders, alone).text()


def may_fault(operation: Operation) -> bool:
    return operation.name.startswith(_MAY_FAULT)


def _matters(segment: Segment, code: Code) -> bool:
    return bool(segment.fields) or _ends(segment, code) or any(map(may_fault, segment.operations))


def _ends(segment: Segment, code: Code) -> bool:
    return segment.operations[-1].name.endswith(".return") and segment.operations[-1].parent is code.entry


def callee_of(call: Operation, code: Code) -> Operation | None:
    symbol = quoted_attribute(call, "callee")
    return next((each for each in code.functions if quoted_attribute(each, "sym_name") == symbol), None)


def _called(code: Code) -> list[Operation]:
    """The kernel, and the functions that it calls on whole values."""
    found = [code.entry]
    for function in found:
        callees = (callee_of(each, code) for each in code.steps(function) if each.name in CALLS)
        found += [each for each in dict.fromkeys(callees) if each and each not in found]
    return found


def _cut(owner: Operation, repeats: bool) -> Iterator[Segment]:
    for region in owner.regions:
        segment = Segment([], repeats)
        for operation in region:
            if operation.name != "block":
                segment.operations.append(operation)
            if operation.name in ("block", *CONTROL, *CALLS):
                yield from [segment] * bool(segment.operations)
                segment = Segment([], repeats)
            if operation.name in CONTROL:
                yield from _cut(operation, repeats or operation.name in ("scf.for", "scf.while"))
        yield from [segment] * bool(segment.operations)


def _tables(code: Code, parameters: dict[Value, Array], programs: int, start: int) -> Iterator[Table]:
    """Only those that will be whole, so that an empty cell means that no program came."""
    found: dict[tuple[Value | None, bool], list[Operation]] = {}
    for operation in (each for each in code.steps() if memory.access_kind(each) or memory.written_by(each)):
        roots: Sequence[Value | None] = memory.roots_of(operation.operands[0], parameters)
        for root in roots or [None]:
            found.setdefault((root, bool(memory.written_by(operation))), []).append(operation)
    # In a function that is not inlined, an array's address is not known.
    signing, room = {each for each in code.steps(code.entry) if memory.access_kind(each)}, MOST_SIGNED
    for (root, writes), accesses in sorted(found.items(), key=lambda item: not item[0][1]):
        if root is None or not log.pointee(root) or not signing.issuperset(accesses):
            continue
        table = Table(parameters[root], writes, start, tuple(accesses))
        others = (other for other, also in found if writes and also and other is not root)
        is_aliased = any(each is None or _overlap(parameters[each], table.array) for each in others)
        if not is_aliased and table.count <= room and programs * len(accesses) < HIGHEST_SIGNATURE:
            yield table
            start, room = start + log.aligned(table.size), room - table.count


def _overlap(first: Array, second: Array) -> bool:
    return first.region == second.region and first.span[0] < second.span[1] and second.span[0] < first.span[1]


class _Rewriter:
    def __init__(self, plan: Plan, recorders: Recorders, alone: bool) -> None:
        self._plan, self._code, self._recorders, self._alone = plan, plan.code, recorders, alone
        self._lines = list(plan.code.lines)
        self._before: dict[int, list[str]] = {}

    def text(self) -> str:
        code, recorders = self._code, self._recorders
        functions = _called(code)
        for function in functions:
            self._widen_function(function)
        recorders.choose_program([value.name for value in code.entry.arguments[0]])
        if self._alone and isinstance(recorders, TritonRecorders):
            recorders.leave_unless_chosen()
        self._insert(code.entry.regions[0][0])
        for segment in self._plan.segments:
            self._record(segment)
        whole = {operation for function in functions for operation in code.steps(function)}
        for operation in code.module.walk():
            if operation.name in CALLS and callee_of(operation, code) in functions:
                self._widen_call(operation, operation in whole)
            elif operation in self._plan.wanted.dropped:
                self._lines[code.index_of(operation.row)] = ""
            elif operation.name == "scf.for":
                self._substitute(operation.last_row, _LOOP_HINT, r"explorer.\1")
            elif operation in whole and isinstance(recorders, TritonRecorders):
                self._survey(operation, recorders)
        recorders.pending += code.readable(recorders.functions)
        self._insert(next(each for each in code.module.walk() if each.name in FUNCTIONS))
        return "\n".join(
            line for index, old in enumerate(self._lines) for line in (*self._before.get(index, ()), old)
        )

    def _insert(self, operation: Operation) -> None:
        self._before.setdefault(self._code.index_of(operation.row), []).extend(self._recorders.pending)
        self._recorders.pending.clear()

    def _substitute(self, row: int, pattern: re.Pattern[str] | str, replacement: str, count: int = 0) -> None:
        index = self._code.index_of(row)
        self._lines[index] = re.sub(pattern, replacement, self._lines[index], count=count)

    def _prepend(self, row: int, opening: str, items: Sequence[str]) -> None:
        """Puts `items` first in the list that follows the first `opening` of a row."""
        index = self._code.index_of(row)
        head, found, rest = self._lines[index].partition(opening)
        if found:
            self._lines[index] = head + found + ", ".join(items) + ", " * (rest[0] not in ")]") + rest

    def _widen_function(self, function: Operation) -> None:
        added = {LOG: "i64", SURVEY: "i64"}
        if function is self._code.entry:
            names = ("%explorer.memory", "%explorer.chosen", "%explorer.surveying")
            added = dict(zip(names, (self._recorders.MEMORY, "i64", "i64"), strict=True))
        for row in (function.row, function.last_row):  # Properties come first, and attributes last.
            self._prepend(row, "function_type = (", list(added.values()))
            self._prepend(row, "arg_attrs = [", ["{}"] * len(added))
        arguments = [f"{name}: {type_}" for name, type_ in added.items()]
        if function.arguments[0]:
            self._prepend(function.row + 1, "(", arguments)
        else:
            self._substitute(function.row, "$", f"\n^bb0({', '.join(arguments)}):")

    def _widen_call(self, call: Operation, records: bool) -> None:
        passed = [LOG, SURVEY] if records else [self._recorders.number(0)[0]] * 2
        self._insert(call)
        self._prepend(call.row, '.call"(', passed)
        self._prepend(call.row, " : (", ["i64"] * 2)

    def _record(self, segment: Segment) -> None:
        recorders, slot = self._recorders, self._recorders.begin(segment)
        fields: dict[int, list[Value]] = {}
        for value, where in segment.fields.items():
            fields.setdefault(where.position, []).append(value)
        for position, operation in enumerate(segment.operations):
            for value in fields.get(position, ()):
                recorders.record(slot, segment.fields[value].offset, value)
            if may_fault(operation) or operation is segment.operations[-1]:
                recorders.progress(slot, position)
            self._insert(operation)

    def _survey(self, operation: Operation, recorders: TritonRecorders) -> None:
        plan, mask = self._plan, memory.mask_of(operation)

        def per_program(times: int, plus: int) -> Typed:
            scaled = f"arith.muli {recorders.program()[0]}, {recorders.number(times)[0]} : i64"
            return recorders.emit(
                f"arith.addi {recorders.emit(scaled, 'i64')[0]}, {recorders.number(plus)[0]} : i64", "i64"
            )

        for table in (table for table in plan.tables if operation in table.accesses):
            array, many = table.array, len(table.accesses)
            signature = (
                (many, table.accesses.index(operation) + 1)
                if table.is_of_writers
                else (-1, HIGHEST_SIGNATURE)
            )
            base = recorders.address(next(root for root, each in plan.parameters.items() if each is array))
            below = recorders.number(array.span[0] - array.offset)
            recorders.sign(
                operation.operands[0],
                mask,
                per_program(*signature),
                not table.is_of_writers,
                low=recorders.emit(f"arith.addi {base[0]}, {below[0]} : i64", "i64"),
                count=recorders.number(table.count),
                shift=recorders.number(array.itemsize.bit_length() - 1),
                table=recorders.number(table.start),
            )
        for kind, watched in enumerate(plan.wanted.nans):
            for value in watched.get(operation, ()):
                recorders.flag_nans(value, mask, per_program(1, plan.flags + kind * plan.programs))
        self._insert(operation)
