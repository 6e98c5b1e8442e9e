"""Computes a chain of elementwise operations in one loop nest, so that its steps are never stored.

A step joins the nest if nothing outside needs it and it is not broadcast, which would repeat its work.
Index arithmetic and masks cost less to recompute than to load, so they join every nest that uses them.
Upstream's linalg-fuse-elementwise-ops does neither, and would recompute a matmul's operands.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import islice
from typing import Any

from explorer.cpu import build, mlir
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number
from explorer.cpu.optimise.nests import MATMULS, Nest
from explorer.cpu.views import Window

_CHEAP = {"linalg.index", "linalg.yield", "arith.constant", "arith.select", "arith.index_cast", "arith.cmpf"}
_CHEAP |= {
    f"arith.{name}i" for name in ("add", "sub", "mul", "cmp", "and", "or", "xor", "exts", "extu", "trunc")
}
# Not a product: contracted with a sum in only some of its copies, it would have two values.
_LIGHT = {"linalg.yield", "arith.addf", "arith.subf", "arith.negf", "arith.extf"}
_MOST_LIGHT = 3
_PURE = ("arith.", "math.", "linalg.", "tensor.extract")
_RESHAPES = ("tensor.expand_shape", "tensor.collapse_shape")
_VIEWS = ("tensor.expand_shape", "tensor.extract_slice")
_MOST_RECOMPUTED = 32  # Operations, for one value.
_MOST_JOINED = 120  # Steps in one nest.

# Where in a tensor: for each dimension a loop's number or an index value, or None for 0.
Place = tuple[Any, ...]


def _long_dims(value: ir.Value) -> list[int]:
    return [size for size in value.type.shape if size != 1]


class _Fusion:
    def __init__(self, ops: Sequence[ir.Operation]) -> None:
        self.steps: dict[ir.Value, Nest] = {}
        self.reshaped: dict[ir.Value, ir.Value] = {}  # Only by dimensions of size 1.
        self.costs: dict[ir.Value, int] = {}  # Of the values that are cheap to recompute.
        self.light: dict[ir.Value, int] = {}  # The same, of those that are cheap only once for each element.
        self.dead: dict[ir.Value, ir.Operation] = {}  # By first result: an operation's own hash changes.
        for op in ops:
            if op.name in _RESHAPES and _long_dims(op.result) == _long_dims(op.operands[0]):
                self.reshaped[op.result] = op.operands[0]
                self.costs[op.result] = self.costs.get(op.operands[0], 0)
            elif len(op.results) == 1 and (nest := Nest.of(op)) and nest.is_elementwise:
                names = [inner.name for inner in mlir.operations(mlir.body(op))]
                if all(name.startswith(_PURE) for name in names):
                    self.steps[op.result] = nest
                cost = len(names) - 1 + sum(self.costs.get(x, self.light.get(x, 0)) for x in nest.inputs)
                if _CHEAP.issuperset(names) and cost <= _MOST_RECOMPUTED:
                    self.costs[op.result] = cost
                elif _LIGHT.issuperset(names) and cost <= _MOST_LIGHT and self.reads_one_block(nest):
                    self.light[op.result] = cost

    def reads_one_block(self, nest: Nest) -> bool:
        """Whether computing its result again takes no more loads than reading it would."""
        size = math.prod(nest.sizes.values())
        blocks = [x for x in nest.inputs if math.prod(build.shape_of(x.type)) == size and self.is_block(x)]
        if len(blocks) != 1:
            return False
        return blocks[0] in self.light or blocks[0] not in self.steps or len(mlir.users(blocks[0])) > 1

    def is_block(self, value: ir.Value) -> bool:
        return mlir.producer(value, "linalg.fill", "linalg.broadcast") is None

    def has_uses(self, value: ir.Value, count: int) -> bool:
        """Exactly so many that are not dead. It stops at one more: an unrolled loop's mask has hundreds."""
        results = (use.owner.results for use in value.uses)
        live = (True for made in results if not len(made) or made[0] not in self.dead)
        return sum(islice(live, count + 1)) == count

    def sources(self, value: ir.Value) -> list[ir.Value]:
        return [self.reshaped[value]] if value in self.reshaped else self.steps[value].inputs

    def joins(self, root: Nest) -> Callable[[ir.Value], bool]:
        """Decides which values `root` computes for itself."""
        block, iterations = root.op.block, math.prod(root.sizes.values())
        needed: Counter[ir.Value] = Counter()
        joined: set[ir.Value] = set()
        pending = list(root.inputs)

        def transposes(value: ir.Value) -> bool:  # Reading across rows would stop the nest from vectorising.
            step = self.steps.get(value)
            return (
                step is not None
                and step.op.name == "linalg.transpose"
                and step.dims[0][-1] != step.dims[1][-1]
            )

        while pending and len(joined) < _MOST_JOINED:
            value = pending.pop()
            needed[value] += 1
            if (value in self.steps or value in self.reshaped) and self.has_uses(value, needed[value]):
                once = math.prod(value.type.shape) == iterations and value.owner.operation.block == block
                if (once or value in self.costs) and not transposes(value):
                    joined.add(value)
                    pending += self.sources(value)

        def is_light(value: ir.Value) -> bool:
            is_here = value in self.light and value.owner.operation.block == block
            return is_here and math.prod(value.type.shape) == iterations

        return lambda value: (
            value in joined or is_light(value) or (value in self.costs and not transposes(value))
        )

    def evaluator(
        self,
        joins: Callable[[ir.Value], bool],
        read: Callable[[ir.Value, Place], Any],
        compute: Callable[[Nest, list[Any], dict[int, Any]], Any],
    ) -> Callable[[ir.Value, Place], Any]:
        """A function from a tensor and a place to its element: computed if it joins, else read."""
        done: dict[tuple[ir.Value, Place], Any] = {}

        def evaluate(value: ir.Value, place: Place) -> Any:
            if not build.is_tensor(value.type):
                return value
            if not joins(value):
                return read(value, place)
            if value in self.reshaped:
                source = self.reshaped[value]
                kept = (at for at, size in zip(place, value.type.shape, strict=True) if size != 1)
                return element(source, tuple(None if size == 1 else next(kept) for size in source.type.shape))
            step = self.steps[value]
            loops: dict[Any, Any] = dict(zip(step.dims[-1], place, strict=True))
            places = (tuple(loops.get(loop) for loop in dims) for dims in step.dims)
            return compute(step, [element(*pair) for pair in zip(step.inputs, places, strict=False)], loops)

        def element(value: ir.Value, place: Place) -> Any:
            if (value, place) not in done:
                done[value, place] = evaluate(value, place)
            return done[value, place]

        return element

    def fuse_into_nest(self, root: Nest) -> bool:
        joins = self.joins(root)
        if not any(map(joins, root.inputs)):
            return False
        reads: list[tuple[ir.Value, Place]] = []
        survey = self.evaluator(joins, lambda *read: reads.append(read), lambda *_: None)
        for source, place in zip(root.inputs, root.dims, strict=False):
            survey(source, place)
        dims = [place for _, place in reads] + root.dims[root.input_count :]
        if not {loop for place in dims for loop in place}.issuperset(root.sizes):
            return False  # Only an operand can give a loop its length.

        def index_of(loop: int | None) -> ir.Value:
            return build.as_value(0) if loop is None else build.loop_index(loop)

        def compute(*arguments: ir.Value) -> list[ir.Value]:
            given = dict(zip(reads, arguments, strict=False))
            element = self.evaluator(
                joins,
                lambda *read: given[read],
                lambda step, elements, loops: step.compute(elements, lambda loop: index_of(loops[loop]))[0],
            )
            inputs = [element(*pair) for pair in zip(root.inputs, root.dims, strict=False)]
            return root.compute([*inputs, *arguments[len(reads) :]], index_of)

        self.retire(root.op, build.generic([source for source, _ in reads], root.outputs, dims, compute))
        return True

    def element_at(self, tensor: ir.Value, place: Sequence[ir.Value]) -> ir.Value:
        def index_of(at: ir.Value | None) -> ir.Value:
            return build.as_value(0) if at is None else at

        element = self.evaluator(
            self.costs.__contains__,
            lambda source, place: build.at(source, [index_of(at) for at in place]),
            lambda step, elements, loops: step.compute(elements, lambda loop: index_of(loops[loop]))[0],
        )
        return element(tensor, tuple(place))

    def is_index_arithmetic(self, value: ir.Value) -> bool:
        """Whether it is cheap, and made from scalars alone."""
        if not build.is_tensor(value.type):
            return True
        return (
            value in self.costs
            and value in self.steps
            and all(map(self.is_index_arithmetic, self.sources(value)))
        )

    def tabulate(self, view: ir.Operation, at: list[ir.Value]) -> ir.Value:
        """An element of a folded or sliced block of index arithmetic, computed in place of being read."""
        source = view.operands[0]
        narrow = [Number(i).to(build.integer(32)) for i in at]  # Or a mask would be computed in 64 bits.
        if view.name == "tensor.extract_slice":
            moved = [i + offset for i, offset in zip(narrow, Window.of(view).offsets, strict=True)]
        else:
            sizes, moved = view.result.type.shape, []
            for first, *rest in ([dim.value for dim in group] for group in view.attributes["reassociation"]):
                moved.append(reduce(lambda i, dim: i * sizes[dim] + narrow[dim], rest, narrow[first]))
        place = [i.to(build.index()).value for i in moved]
        inner = mlir.producer(source, *_VIEWS)
        return self.element_at(source, place) if inner is None else self.tabulate(inner, place)

    def retire(self, op: ir.Operation, replacements: Sequence[ir.Value]) -> None:
        for result, replacement in zip(op.results, replacements, strict=True):
            result.replace_all_uses_with(replacement)
        self.dead[op.results[0]] = op

    def own_outputs(self, nest: Nest) -> None:
        """`cse` makes operations share their empty or filled outputs, which would tie their buffers."""
        for position, output in enumerate(nest.outputs, nest.input_count):
            if shared := mlir.producer(output, "tensor.empty", "linalg.fill"):
                shape, is_empty = output.type.shape, shared.name == "tensor.empty"
                own = (
                    build.empty(shape, output.type.element_type)
                    if is_empty
                    else build.filled(shared.operands[0], shape)
                )
                nest.op.operands[position] = nest.operands[position] = own

    def visit(self, op: ir.Operation) -> None:
        if op.parent.name.startswith("linalg."):
            return
        is_value = op.name == "tensor.empty" or any(r in self.steps or r in self.reshaped for r in op.results)
        if is_value and self.has_uses(op.result, 0):
            self.dead[op.results[0]] = op
        elif op.name == "tensor.extract" and op.operands[0] in self.costs:
            with build.before(op):  # Lets LLVM see how the addresses of a gather or scatter are made.
                self.retire(op, [self.element_at(op.operands[0], list(op.operands)[1:])])
        elif len(op.results) and (nest := Nest.of(op)):
            with build.before(op):
                self.own_outputs(nest)
                if op.name not in (*MATMULS, "linalg.transpose"):
                    self.fuse_into_nest(nest)


def _viewed(value: ir.Value) -> ir.Value | None:
    """The tensor behind a chain of folds and of dense slices. None if a step is of another kind."""
    while view := mlir.producer(value, *_VIEWS):
        if view.name == "tensor.extract_slice":
            is_dense = len(view.operands) == 1 and set(view.attributes["static_strides"]) == {1}
            if not is_dense or value.type.rank != view.operands[0].type.rank:
                return None
        value = view.operands[0]
    return value if value.type.has_static_shape else None


def _tabulate_slices(module: ir.Module) -> None:
    """A reduction with its own combiner reads slices, which would make it store even a constant."""
    slices = [
        op
        for op in mlir.walk(module, "tensor.extract_slice")
        if all(user.name == "linalg.reduce" for user in mlir.users(op.result))
    ]
    slices += dict.fromkeys(filter(None, (mlir.producer(op.operands[0], *_VIEWS) for op in slices)))
    if not slices:
        return
    fusion = _Fusion(mlir.walk(module))
    for op in slices:
        if (source := _viewed(op.result)) is not None and fusion.is_index_arithmetic(source):
            with build.before(op):
                op.result.replace_all_uses_with(build.tabulated(op.result.type, partial(fusion.tabulate, op)))
    for op in reversed(mlir.walk(module, *_VIEWS)):
        if mlir.is_unused(op):
            op.erase()


def fuse_elementwise(module: ir.Module) -> None:
    _tabulate_slices(module)
    ops = mlir.walk(module)
    fusion = _Fusion(ops)
    for op in reversed(ops):
        fusion.visit(op)
    # Erased only now, since a new operation could otherwise reuse the address that keys an old one.
    for op in fusion.dead.values():
        if mlir.is_unused(op):
            op.erase()
