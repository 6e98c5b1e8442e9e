"""Turns a run's log into series: of variables, of IR values, and of accesses."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from explorer.investigations.values import lanes, log, memory
from explorer.investigations.values.code import CONTROL, Code
from explorer.investigations.values.instrumenting import Wanted
from explorer.investigations.values.launching import Run
from explorer.investigations.values.log import Segment, Visit
from explorer.investigations.values.series import Part, Pointers, Reach, Series, Snapshot
from explorer.investigations.values.variables import Variable, marks_in
from explorer.ir.dataflow import Operation, Value
from explorer.ir.languages.base import PlaceChain
from explorer.pipeline import Place
from explorer.triton_adapter.assignments import ASSIGNED


def definitions(code: Code) -> Iterator[tuple[Value, Operation]]:
    """Each value that can be logged, and the operation before which it first exists."""
    owners = [*code.functions, *(each for each in code.steps() if each.name in CONTROL)]
    for owner in owners:
        for new, region in zip(owner.arguments, owner.regions, strict=True):
            for operation in region:
                if operation.name != "block":
                    yield from ((value, operation) for value in new if log.dtype_of(value) is not None)
                new = (
                    []
                    if operation.name in ("tensor.empty", "bufferization.alloc_tensor")
                    else operation.results
                )


def wanted_for(
    code: Code, variables: Sequence[Variable] = (), values: bool = False, accesses: bool = False
) -> Wanted:
    """`values` asks for every value of the IR."""
    masks = lanes.masks_in(code)
    before: dict[Operation, list[Value]] = defaultdict(list)
    before[code.entry.regions[0][0]] += (each for each in code.entry.arguments[0] if each.is_pointer)
    for value, operation in definitions(code) if values else ():
        before[operation] += (value, *masks.get(value, ()))
    for variable in variables:
        if variable.mark:
            before[variable.mark] += (variable.value, *masks.get(variable.value, ()))
    for operation in (each for each in code.steps() if accesses and memory.access_kind(each)):
        operands = (operation.operands[0], memory.mask_of(operation), memory.written_by(operation))
        before[operation] += filter(None, operands)
    return Wanted(before, set(marks_in(code)), owners=accesses)


def describe_type(value: Value, is_signed: bool = True) -> str:
    pointee = log.pointee(value)
    dtype = log.dtype_named(pointee or value.element)
    name = value.element if dtype is None else "u" * (not is_signed and dtype.kind == "i") + dtype.name
    return " ".join(filter(None, ["×".join(map(str, value.shape)), "pointer to" if pointee else "", name]))


class Reader:
    """`files` are those of the user's functions, the kernel's first."""

    def __init__(self, run: Run, files: Sequence[str]) -> None:
        self.run, self.code, self._files = run, run.plan.code, files
        self.masks = lanes.masks_in(self.code)
        self.where: dict[Operation, tuple[Segment, int]] = {
            operation: (segment, position)
            for segment in run.plan.segments
            for position, operation in enumerate(segment.operations)
        }
        self.defined = dict(definitions(self.code))
        self.roots = functools.cache(functools.partial(memory.roots_of, parameters=run.plan.parameters))

    def lines(self, places: PlaceChain) -> tuple[Place | None, int | None]:
        """The innermost place in the user's code, and the innermost line in the kernel's file."""
        place = next((each for each in places if each.file in self._files), None)
        own = next((each for each in places if each.file in self._files[:1]), place)
        return place, own.line if own else None

    def variables(
        self, variables: Iterable[Variable], removed: Mapping[tuple[str, Place], str]
    ) -> list[Series]:
        found = []
        for each in variables:
            if before := each.mark or self.defined.get(each.value):
                place, line = self.lines(each.places)
                parts = self._parts(
                    before, each.value, self.masks.get(each.value, ()), is_signed=each.is_signed
                )
                gone = removed.get((each.name, place)) if place and each.kind == ASSIGNED else None
                type_ = self._type_of(each.value, each.is_signed)
                found.append(
                    Series(each.kind, each.name, type_, place, line, each.function, 0, gone, each.key, parts)
                )
        return _merged(found)

    def values(self) -> list[Series]:
        return sorted((self.value(value) for value in self.defined), key=lambda series: series.ir_line)

    def value(self, value: Value) -> Series:
        assert value.operation
        parts = self._parts(self.defined[value], value, self.masks.get(value, ()))
        where = self.lines(self.code.places(value.operation))
        return Series(
            "value",
            self.code.name(value),
            describe_type(value),
            *where,
            ir_line=self.code.line(value),
            parts=parts,
        )

    def accesses(self) -> list[Series]:
        found = []
        for operation in self.code.steps():
            if kind := memory.access_kind(operation):
                pointer, mask = operation.operands[0], memory.mask_of(operation)
                parts = self._parts(operation, pointer, [mask] if mask else [], memory.written_by(operation))
                name = " or ".join(self.run.plan.parameters[root].name for root in self.roots(pointer))
                where, key = self.lines(self.code.places(operation)), self.access_key(operation)
                found.append(
                    Series(kind, name or "an address", self._type_of(pointer), *where, key=key, parts=parts)
                )
        return _merged(found)

    def _is_to_unsigned(self, pointer: Value) -> bool:
        """The IR's integers have no sign, and the arrays' have."""
        dtypes = {self.run.plan.parameters[root].dtype for root in self.roots(pointer)}
        return dtypes == {f"u{log.dtype_named(log.pointee(pointer) or '')}"}

    def _type_of(self, value: Value, is_signed: bool = True) -> str:
        return describe_type(value, not self._is_to_unsigned(value) if value.is_pointer else is_signed)

    def access_key(self, operation: Operation) -> object:
        names = (self.run.plan.parameters[root].name for root in self.roots(operation.operands[0]))
        where = self.code.positions(operation)[:1] or operation.row
        return memory.access_kind(operation), where, tuple(sorted(names))

    def _parts(
        self,
        before: Operation,
        value: Value,
        masks: Sequence[Value],
        moved: Value | None = None,
        is_signed: bool = True,
    ) -> list[Part]:
        if before not in self.where:  # Its function is never called.
            return []
        segment, position = self.where[before]
        if value not in segment.fields:
            return []
        kept = self.run.log.visits[segment]
        visits = [visit for visit in kept if position <= visit.done]

        def read(visit: Visit, number: int) -> Snapshot:
            data = visit.read(value)
            assert data is not None
            if not is_signed and data.dtype.kind == "i":
                data = data.view(f"u{data.itemsize}")
            active = [visit.read(mask) for mask in masks]
            masked = np.asarray(~np.logical_or.reduce(active)) if active else None  # type: ignore[arg-type]
            written = visit.read(moved) if moved else None
            if written is not None and self._is_to_unsigned(value):
                written = written.view(f"u{written.itemsize}")
            snapshot = Snapshot(data, number, (visit.clock, position), masked, moved=written)
            return self.with_arguments(snapshot, value)

        return [Part(visits, position, self.run.log.counts[segment] - len(kept) + len(visits), read)]

    def with_arguments(self, snapshot: Snapshot, value: Value) -> Snapshot:
        """Addresses as arguments and indices. Of several that a lane may derive from, the nearest wins."""
        if not (pointee := log.pointee(value)):
            return snapshot
        roots = [root for root in self.roots(value) if root in self._bases]
        if not roots:
            return replace(snapshot, data=snapshot.data.view(Pointers))
        arrays = [self.run.plan.parameters[root] for root in roots]
        offsets = np.array([snapshot.data - self._bases[root] for root in roots])
        distances = [
            np.maximum(
                np.maximum(array.span[0] - array.offset - each, each + 1 - array.span[1] + array.offset), 0
            )
            for array, each in zip(arrays, offsets, strict=True)
        ]
        nearest = np.argmin(distances, axis=0)
        chosen = np.take_along_axis(offsets, np.asarray(nearest)[None], 0)[0, ...]
        reaches = tuple(
            Reach(array, np.asarray(nearest == index), chosen) for index, array in enumerate(arrays)
        )
        reaches = tuple(reach for reach in reaches if reach.lanes.any())
        dtype = log.dtype_named(pointee)
        data = np.asarray(chosen // (dtype.itemsize if dtype is not None else 1)).view(Pointers)
        data.argument = " or ".join(reach.array.name for reach in reaches)
        return replace(snapshot, data=data, reaches=reaches)

    @functools.cached_property
    def _bases(self) -> dict[Value, int]:
        first = self.run.log.visits[self.run.plan.segments[0]][:1]
        read = ((value, visit.read(value)) for visit in first for value in self.run.plan.parameters)
        return {value: int(address) for value, address in read if address is not None}


def _merged(found: Iterable[Series]) -> list[Series]:
    """Copies of one statement become one series."""
    merged: dict[object, Series] = {}
    for series in found:
        first = merged.get(series.key)
        merged[series.key] = replace(first, parts=[*first.parts, *series.parts]) if first else series
    return list(merged.values())
