"""After bufferisation: when a kernel's arguments may be read or written directly, instead of by a copy."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from explorer.cpu import build, mlir, views
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number, all_of
from explorer.cpu.optimise.nests import Nest
from explorer.cpu.views import Window

VIEW = "memref.reinterpret_cast"  # All that the lowering reads or writes of an argument is through one.
ALIASES = ("memref.subview", "memref.cast", "memref.expand_shape", "memref.collapse_shape")
_WITHOUT_EFFECTS = ("arith.", "math.", "memref.alloc", "memref.extract_", "scf.yield", VIEW, *ALIASES)
_MAKING_POINTERS = ("llvm.inttoptr", "llvm.insertvalue", "llvm.mlir.", "builtin.unrealized_conversion_cast")
_NOT_WRITING = (*_WITHOUT_EFFECTS, *_MAKING_POINTERS, "scf.", "memref.load", "linalg.index", "linalg.yield")
_MOST_STORES = 4  # That one load is tested against.
_LONGEST_RECIPE = 40  # Scalar operations in a chain.


def has_no_effect(op: ir.Operation) -> bool:
    return bool(op.name.startswith(_WITHOUT_EFFECTS))


def _comes_just_before(first: ir.Operation, second: ir.Operation) -> bool:
    """With nothing between them that may touch memory."""
    if first.block != second.block or not first.is_before_in_block(second):
        return False
    return all(op == second or has_no_effect(op) for op in mlir.between(first, second))


def padding_of(copy: ir.Operation, buffer: ir.Value) -> ir.Operation | None:
    """The fill of `buffer` that comes just before a masked load's copy."""
    fills = (op for op in mlir.users(buffer) if op.name == "linalg.fill" and op.operands[1] == buffer)
    return next((op for op in fills if _comes_just_before(op, copy)), None)


def _is_local(buffer: ir.Value) -> bool:
    while alias := mlir.producer(buffer, *ALIASES):
        buffer = alias.operands[0]
    return mlir.producer(buffer, "memref.alloc") is not None


def _written(op: ir.Operation) -> list[ir.Value] | None:
    """The buffers that `op` itself writes, or None if that is not known."""
    if op.name in ("memref.copy", "memref.store"):
        return [op.operands[1]]
    if op.name.startswith(_NOT_WRITING):
        return []
    if op.name.startswith("linalg.") and len(op.regions):
        return list(op.operands)[-len(mlir.terminator(mlir.body(op)).operands) :]
    return None


def _stores_between(ops: Iterable[ir.Operation]) -> list[ir.Value] | None:
    """The memory outside the program that these operations write, or None if that is not known."""
    targets: list[ir.Value] = []
    for op in ops:
        for buffers in map(_written, mlir.with_inner(op)):
            targets += (buffer for buffer in buffers or () if not _is_local(buffer))
            if buffers is None or len(targets) > _MOST_STORES:
                return None
    return targets


class Recipe:
    """The scalar operations that lead to some views, to be done again elsewhere."""

    def __init__(self) -> None:
        self._steps: dict[ir.Value, ir.Operation] = {}

    @property
    def operations(self) -> list[ir.Operation]:
        return list(self._steps.values())

    def add(self, value: ir.Value, place: ir.Operation, depth: int = 0) -> bool:
        """False if `value` cannot be computed from what is known before `place`."""
        op = mlir.producer(value)
        outer = mlir.ancestor_in(place.block, value.owner.owner.operation if op is None else op)
        if outer is None or outer.is_before_in_block(place) or value in self._steps:
            return True
        if op is None or depth > _LONGEST_RECIPE or not op.name.startswith(("arith.", VIEW)):
            return False
        is_known = len(op.results) == 1 and all(self.add(x, place, depth + 1) for x in op.operands)
        if is_known:
            self._steps[value] = op
        return is_known

    def emit(self, given: dict[ir.Value, ir.Value]) -> dict[ir.Value, ir.Value]:
        """The copy of each value, with those `given` in place of others."""
        copies = dict(given)
        for value, op in self._steps.items():
            operands = (copies.get(operand, operand) for operand in op.operands)
            copies[value] = build.emit(op.name, *operands, to=value.type, **build.attributes_of(op))
        return copies


def stays_unchanged(
    load: ir.Operation, view: ir.Value, buffer: ir.Value, readers: Sequence[ir.Operation]
) -> Callable[[], Number] | None:
    """What emits a test, before `load`, that `view` still holds its copy when the last reader is done.

    None if no test can tell.
    """
    for reader in readers:
        is_reader = reader.name == "memref.load" or reader.name.startswith("linalg.")
        if not is_reader or buffer in (_written(reader) or ()):
            return None
    places: list[ir.Operation] = [mlir.ancestor_in(load.block, reader) for reader in readers]
    if not places or not all(place and load.is_before_in_block(place) for place in places):
        return None
    last = reduce(lambda a, b: b if a.is_before_in_block(b) else a, places)
    targets = _stores_between(mlir.between(load, last))
    steps = Recipe()
    if targets is None or not all(mlir.producer(x, VIEW) and steps.add(x, load) for x in targets):
        return None

    def test() -> Number:
        early = steps.emit({})
        return _overlaps_none(view, [mlir.producer(early.get(target, target)) for target in targets])

    return test


def sole_writer(store: ir.Operation, buffer: ir.Value, others: Sequence[ir.Operation]) -> Nest | None:
    """The elementwise operation that fills `buffer` just before `store`, if nothing else uses it."""
    nest = Nest.of(others[0]) if len(others) == 1 and _comes_just_before(others[0], store) else None
    if nest and nest.is_elementwise and nest.outputs == [buffer] and _stores_between([nest.op]) == []:
        return nest
    return None


def _view_behind(buffer: ir.Value) -> ir.Operation | None:
    while op := mlir.producer(buffer, "arith.select", "memref.cast"):
        buffer = op.operands[op.name == "arith.select"]
    return mlir.producer(buffer, VIEW)


def _span(view: ir.Operation) -> tuple[Number, Number]:
    """The addresses from a view's lowest byte to just past its highest."""
    window, size = Window.of(view), build.bytes_of(view.result.type.element_type)
    low = high = Number(views.address_of(view.operands[0])) + Number.index(window.offsets[0]) * size
    for count, stride in zip(window.sizes, window.strides, strict=True):
        reach = (Number.index(count) - 1) * Number.index(stride) * size
        low, high = low + reach.min(0), high + reach.max(0)
    return low, high + size


def is_apart(target: ir.Value, inputs: Sequence[ir.Value], op: ir.Operation) -> Number:
    """A test, at run time, that the view `target` overlaps neither `inputs` nor what `op`'s body reads."""
    used = dict.fromkeys([*inputs, *(operand for inner in mlir.walk(op) for operand in inner.operands)])
    read = [_view_behind(x) for x in used if isinstance(x.type, ir.MemRefType) and not _is_local(x)]
    if not all(read):
        return Number(False, build.integer(1))
    return _overlaps_none(target, read)


def _overlaps_none(view: ir.Value, others: Sequence[ir.Operation]) -> Number:
    if not others:
        return all_of([])
    low, high = _span(mlir.producer(view))
    return all_of((high <= other_low) | (other_high <= low) for other_low, other_high in map(_span, others))


def move_under(condition: Number, op: ir.Operation) -> None:
    """Makes `op` run only if `condition` holds."""
    if condition.known == 0:
        op.erase()
        return
    with build.before(op), build.inside(build.create("scf.if", [condition.value], regions=2)):
        op.move_before(build.create("scf.yield"))
