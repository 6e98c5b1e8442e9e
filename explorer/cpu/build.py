"""Creates MLIR operations at the current insertion point: constants, control flow, linalg and views."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

from explorer.cpu import mlir
from explorer.cpu.mlir import ir

Extent: TypeAlias = int | ir.Value  # An index that may be known at compile time.
Dims = tuple[int | None, ...]  # For each dimension of an operand, the loop that runs over it; None is 0.
DYNAMIC = ir.ShapedType.get_dynamic_size()


def integer(width: int) -> ir.Type:
    return ir.IntegerType.get_signless(width)


def index() -> ir.Type:
    return ir.IndexType.get()


def is_tensor(type_: ir.Type) -> bool:
    return isinstance(type_, ir.RankedTensorType)


def is_float(type_: ir.Type) -> bool:
    return isinstance(type_, ir.FloatType)


def element_of(type_: ir.Type) -> ir.Type:
    return type_.element_type if isinstance(type_, ir.ShapedType) else type_


def shape_of(type_: ir.Type) -> tuple[int, ...]:
    return tuple(type_.shape) if isinstance(type_, ir.ShapedType) else ()


def bits_of(type_: ir.Type) -> int:
    return 64 if isinstance(type_, ir.IndexType) else int(type_.width)


def bytes_of(type_: ir.Type) -> int:
    return -(-bits_of(type_) // 8)


def tensor_type(shape: Sequence[int], element: ir.Type) -> ir.Type:
    return ir.RankedTensorType.get(list(shape), element)


def i64s(numbers: Sequence[int]) -> ir.Attribute:
    return ir.DenseI64ArrayAttr.get(list(numbers))


def segments(*groups: Sequence[Any]) -> ir.Attribute:
    return ir.DenseI32ArrayAttr.get([len(group) for group in groups])


def _attribute(value: Any) -> ir.Attribute:
    if value is True:
        return ir.UnitAttr.get()
    if isinstance(value, int):
        return ir.IntegerAttr.get(integer(64), value)
    if isinstance(value, str):
        return ir.StringAttr.get(value)
    return ir.TypeAttr.get(value) if isinstance(value, ir.Type) else value


def create(
    name: str,
    operands: Sequence[ir.Value] = (),
    types: Sequence[ir.Type] = (),
    regions: int = 0,
    **attributes: Any,
) -> ir.Operation:
    converted = {key: _attribute(value) for key, value in attributes.items()}
    return ir.Operation.create(name, list(types), list(operands), converted, regions=regions).operation


def emit(name: str, *operands: ir.Value, to: ir.Type = None, **attributes: Any) -> ir.Value:
    """The result of a one-result operation, whose type is `to` or else its first operand's."""
    return create(name, operands, [operands[0].type if to is None else to], **attributes).result


def attributes_of(op: ir.Operation) -> dict[str, ir.Attribute]:
    return {name: op.attributes[name] for name in op.attributes}


def wrapped(number: int, type_: ir.Type) -> int:
    half = 1 << (bits_of(type_) - 1)
    return (number + half) % (2 * half) - half


def constant(number: float, type_: ir.Type) -> ir.Value:
    if is_float(type_):
        return emit("arith.constant", to=type_, value=ir.FloatAttr.get(type_, float(number)))
    return emit("arith.constant", to=type_, value=ir.IntegerAttr.get(type_, wrapped(int(number), type_)))


def known_integer(value: ir.Value) -> int | None:
    op = mlir.producer(value, "arith.constant")
    attribute = op.attributes["value"] if op else None
    if isinstance(attribute, ir.BoolAttr):
        return -int(attribute.value)
    return int(attribute.value) if isinstance(attribute, ir.IntegerAttr) else None


def as_value(extent: Extent) -> ir.Value:
    return constant(extent, index()) if isinstance(extent, int) else extent


def as_extent(value: ir.Value) -> Extent:
    known = known_integer(value)
    return value if known is None else known


@contextmanager
def before(op: ir.Operation) -> Iterator[None]:
    """New operations go before `op`, and come from the same Python line."""
    with ir.InsertionPoint(op), op.location:
        yield


@contextmanager
def inside(op: ir.Operation, types: Sequence[ir.Type] = (), region: int = 0) -> Iterator[list[ir.Value]]:
    """New operations go in a new block of `op`. Gives the block's arguments."""
    block = op.regions[region].blocks.append(*types)
    with ir.InsertionPoint(block):
        yield list(block.arguments)


@contextmanager
def loop(start: Extent, stop: Extent, step: int = 1) -> Iterator[ir.Value]:
    op = create("scf.for", [as_value(bound) for bound in (start, stop, step)], regions=1)
    with inside(op, [index()]) as (counter,):
        yield counter
        create("scf.yield")


@contextmanager
def loops(shape: Sequence[int], starts: Sequence[int] | None = None) -> Iterator[list[ir.Value]]:
    """A nest over every index of `shape`."""
    with ExitStack() as nest:
        bounds = zip(starts or [0] * len(shape), shape, strict=True)
        yield [as_value(a) if a + 1 == b else nest.enter_context(loop(a, b)) for a, b in bounds]


def carrying_loop(
    stop: Extent, initial: Sequence[ir.Value], step: Callable[[ir.Value, list[ir.Value]], Sequence[ir.Value]]
) -> list[ir.Value]:
    types = [value.type for value in initial]
    op = create("scf.for", [as_value(0), as_value(stop), as_value(1), *initial], types, regions=1)
    with inside(op, [index(), *types]) as (counter, *carried):
        create("scf.yield", step(counter, carried))
    return list(op.results)


def branch(
    condition: ir.Value | None,
    then: Callable[[], Any],
    otherwise: Callable[[], Any] | None = None,
    to: ir.Type = None,
) -> ir.Value:
    """`scf.if`, with a result when `to` is given. With no condition, just `then`."""
    if condition is None or known_integer(condition):
        return then()
    op = create("scf.if", [condition], [] if to is None else [to], regions=2)
    for region, arm in enumerate((then, otherwise)):
        if arm:
            with inside(op, region=region):
                value = arm()
                create("scf.yield", [] if to is None else [value])
    return None if to is None else op.result


def empty(shape: Sequence[int], element: ir.Type) -> ir.Value:
    return emit("tensor.empty", to=tensor_type(shape, element))


def structured(
    name: str,
    inputs: Sequence[ir.Value],
    outputs: Sequence[ir.Value],
    compute: Callable[..., Sequence[ir.Value]],
    **attributes: Any,
) -> list[ir.Value]:
    """A linalg operation. `compute` gets an element of each input, then of each output."""
    if name not in ("linalg.map", "linalg.reduce", "linalg.broadcast", "linalg.transpose"):
        attributes["operandSegmentSizes"] = segments(inputs, outputs)
    operands = [*inputs, *outputs]
    op = create(name, operands, [out.type for out in outputs if is_tensor(out.type)], 1, **attributes)
    with inside(op, [element_of(operand.type) for operand in operands]) as elements:
        create("linalg.yield", compute(*elements))
    return list(op.results)


def moved(name: str, source: ir.Value, target: ir.Value, **attributes: Any) -> ir.Value:
    """A linalg operation that computes nothing: fill, copy, broadcast or transpose."""
    results = structured(name, [source], [target], lambda element, _: [element], **attributes)
    return results[0] if results else None


def filled(scalar: ir.Value, shape: Sequence[int]) -> ir.Value:
    return moved("linalg.fill", scalar, empty(shape, scalar.type))


def generic(
    inputs: Sequence[ir.Value],
    outputs: Sequence[ir.Value],
    dims: Sequence[Dims],
    compute: Callable[..., Sequence[ir.Value]],
) -> list[ir.Value]:
    """`linalg.generic`. A loop that does not index every output is a reduction."""
    count = len({loop for operand in dims for loop in operand if loop is not None})
    written = dims[len(inputs) :]
    kinds = ("parallel" if all(loop in each for each in written) else "reduction" for loop in range(count))
    iterators = ir.ArrayAttr.get([ir.Attribute.parse(f"#linalg.iterator_type<{kind}>") for kind in kinds])

    def indexing(operand: Dims) -> ir.Attribute:
        results = [ir.AffineExpr.get_constant(0) if d is None else ir.AffineExpr.get_dim(d) for d in operand]
        return ir.AffineMapAttr.get(ir.AffineMap.get(count, 0, results))

    maps = ir.ArrayAttr.get([indexing(operand) for operand in dims])
    return structured(
        "linalg.generic", inputs, outputs, compute, indexing_maps=maps, iterator_types=iterators
    )


def loop_index(loop: int) -> ir.Value:
    """In the body of a linalg operation, where one of its loops has got to."""
    return emit("linalg.index", to=index(), dim=loop)


def matmul(left: ir.Value, right: ir.Value, total: ir.Value) -> ir.Value:
    """Adds the product to `total`. All three may have a batch dimension first."""
    kind = "f" if is_float(total.type.element_type) else "i"
    name, batch = ("linalg.matmul", "") if total.type.rank == 2 else ("linalg.batch_matmul", "b, ")
    maps = (f"affine_map<({batch}m, n, k) -> ({batch}{dims})>" for dims in ("m, k", "k, n", "m, n"))

    def accumulate(a: ir.Value, b: ir.Value, c: ir.Value) -> list[ir.Value]:
        return [emit(f"arith.add{kind}", c, emit(f"arith.mul{kind}", a, b))]

    indexing = ir.Attribute.parse(f"[{', '.join(maps)}]")
    results = structured(name, [left, right], [total], accumulate, indexing_maps=indexing)
    return results[0] if results else None


def tabulated(type_: ir.Type, element_at: Callable[[list[ir.Value]], ir.Value]) -> ir.Value:
    """A tensor whose elements are a function of their indices."""
    dims = tuple(range(type_.rank))

    def compute(_: ir.Value) -> list[ir.Value]:
        return [element_at([loop_index(d) for d in dims])]

    return generic([], [empty(type_.shape, type_.element_type)], [dims], compute)[0]


def mapped(
    element: ir.Type, compute: Callable[..., ir.Value], *operands: ir.Value, name: str = "linalg.map"
) -> ir.Value:
    """`compute` on each element. Scalar operands are the same for all; with no tensor, so is the result."""
    tensors = [operand for operand in operands if is_tensor(operand.type)]
    if not tensors:
        return compute(*operands)

    def on_elements(*elements: ir.Value) -> list[ir.Value]:
        rest = iter(elements)
        return [compute(*(next(rest) if is_tensor(operand.type) else operand for operand in operands))]

    return structured(name, tensors, [empty(shape_of(tensors[0].type), element)], on_elements)[0]


def at(source: ir.Value, indices: Sequence[ir.Value]) -> ir.Value:
    """An element of a tensor or a buffer. A scalar, or None, stands for every element."""
    if source is None or not isinstance(source.type, ir.ShapedType):
        return source
    name = "tensor.extract" if is_tensor(source.type) else "memref.load"
    return emit(name, source, *indices, to=source.type.element_type)


def put(element: ir.Value, buffer: ir.Value, indices: Sequence[ir.Value]) -> None:
    create("memref.store", [element, buffer, *indices])


def allocated(shape: Sequence[int], element: ir.Type, name: str = "memref.alloc") -> ir.Value:
    type_ = ir.MemRefType.get(list(shape), element)
    return emit(name, to=type_, alignment=64, operandSegmentSizes=segments((), ()))


def as_tensor(buffer: ir.Value) -> ir.Value:
    """Hands over a buffer that nothing else will touch."""
    type_ = tensor_type(buffer.type.shape, buffer.type.element_type)
    return emit("bufferization.to_tensor", buffer, to=type_, restrict=True, writable=True)
