"""Follows the lanes that a recorded program uses, backwards, to the earliest that holds a NaN."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from explorer.investigations.values import lanes, log, memory
from explorer.investigations.values.code import CALLS, CONTROL, Code
from explorer.investigations.values.log import Visit
from explorer.investigations.values.summaries import nans_in
from explorer.ir.dataflow import Operation, Value


@dataclass(frozen=True)
class Birth:
    value: Value
    clock: int  # Of the visit in which it was logged.
    lanes: np.ndarray


def holds_floats(value: Value) -> bool:
    return value.element.startswith(("f", "bf")) and log.dtype_of(value) is not None


def only_asks_if_nan(operation: Operation) -> bool:
    """As `x != x` does, which is how a kernel handles one."""
    is_library = operation.name == "tt.extern_elementwise" and any(
        each in operation.attributes for each in ("isnan", "finite")
    )
    return is_library or (operation.name == "arith.cmpf" and operation.operands[0] is operation.operands[1])


def latest_unbroken(read: log.Log) -> tuple[list[Visit], int]:
    """The visits since the last that was left out, and that one's clock, or 0."""
    visits = read.in_order()
    for index in reversed(range(len(visits))):
        if visits[index].clock - 1 != (visits[index - 1].clock if index else 0):
            return visits[index:], visits[index].clock - 1
    return visits, 0


class Tracer:
    """Goes backwards through a run, with the lanes of each value that something later uses.

    With `only_stored`, those are only the NaNs that go on to be stored as NaNs.
    """

    def __init__(self, code: Code, only_stored: bool) -> None:
        self._code, self._only_stored = code, only_stored
        self._used: dict[Value, np.ndarray] = {}
        self._after: Visit | None = None  # The visit that followed the one at hand.
        self._arrivals = dict(_arrivals(code))
        self.earliest: Birth | None = None

    def undo(self, visit: Visit) -> None:
        operations = visit.segment.operations
        for position in reversed(range(visit.done + 1)):
            operation = operations[position]
            if operation is operations[-1]:
                self._hand_over(operation)
            elif position < visit.done:
                self._undo_operation(operation, visit)
        for value in self._arrivals[operations[0]]:
            self._look_at(value, visit)
        self._after = visit

    def _look_at(self, value: Value, visit: Visit) -> np.ndarray | None:
        """Its used lanes. A NaN among them is the earliest so far."""
        used, data = self._used.get(value), visit.read(value)
        if used is None or data is None or not holds_floats(value):
            return None if self._only_stored else used
        nans = np.asarray(used & nans_in(data))
        if nans.any():
            self.earliest = Birth(value, visit.clock, nans)
        if self._only_stored:
            self._used[value] = nans
        return self._used[value]

    def _use(self, value: Value, used: np.ndarray) -> None:
        if used.any() and (holds_floats(value) or not self._only_stored):
            self._used[value] = self._used.get(value, np.False_) | lanes.fitted(np.asarray(used), value.shape)

    def _undo_operation(self, operation: Operation, visit: Visit) -> None:
        used = [self._look_at(each, visit) for each in operation.results]
        for result in operation.results:
            self._used.pop(result, None)
        if written := memory.written_by(operation):
            mask = memory.mask_of(operation)
            active = visit.read(mask) if mask else np.ones(written.shape, bool)
            for operand in operation.operands if active is not None else ():
                self._use(operand, np.ones(operand.shape, bool) if operand is mask else np.asarray(active))
        elif operation.name == "tt.assert":
            self._use(operation.operands[0], np.ones((), bool))
        elif any(each is not None and each.any() for each in used) and not only_asks_if_nan(operation):
            whole = [
                np.zeros(result.shape, bool) if each is None else np.asarray(each)
                for result, each in zip(operation.results, used, strict=True)
            ]
            for operand, each in lanes.used_lanes(operation, whole, visit.read):
                self._use(operand, each)

    def _hand_over(self, operation: Operation) -> None:
        """A branch, loop, call or return gives its last operands to what the next visit begins with."""
        arrivals = self._arrivals[self._after.segment.operations[0]] if self._after else []
        handed = _handed(operation, self._after.segment.operations[0] if self._after else None, self._code)
        received = [self._used.pop(each, None) for each in arrivals]
        for operand, used in zip(reversed(handed), reversed(received), strict=False):
            if used is not None:
                self._use(operand, used)
        for operand in _deciding(operation):
            self._use(operand, np.ones((), bool))


def _arrivals(code: Code) -> Iterator[tuple[Operation, list[Value]]]:
    """For each operation that begins a segment, the values that are new there."""
    for owner in (*code.functions, *(each for each in code.steps() if each.name in CONTROL)):
        for arguments, region in zip(owner.arguments, owner.regions, strict=True):
            yield from ((first, arguments) for first in region[:1])
            for operation, following in itertools.pairwise(region):
                if operation.name in ("block", *CONTROL, *CALLS):
                    yield following, operation.results


def _deciding(operation: Operation) -> list[Value]:
    counts = {"scf.for": 3, "scf.if": 1, "scf.condition": 1, "cf.cond_br": 1}
    return operation.operands[: counts.get(operation.name, 0)]


def _handed(operation: Operation, first: Operation | None, code: Code) -> list[Value]:
    if operation.name == "cf.cond_br" and first:
        return code.handed_to(operation, first)
    return operation.operands[len(_deciding(operation)) :]
