"""Has lowered code tell the runtime of each access to its arguments, and of each cast that is out of range.

It works on linalg, where a block is a strided view, so one call covers a whole row. Each operation that it
instruments is a *site*, and the module carries the table of them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from explorer.cpu import abi, build, mlir, views
from explorer.cpu.abi import Site, SiteKind
from explorer.cpu.lowering import externals
from explorer.cpu.mlir import ir
from explorer.cpu.number import Number
from explorer.cpu.optimise.effects import ALIASES, VIEW

_ALIASES = (VIEW, *ALIASES)
_ADDRESS_OF = "memref.extract_aligned_pointer_as_index"
_CASTS = {"arith.fptosi": "int", "arith.fptoui": "uint"}
_LIBDEVICE = str(Path(__file__).with_name("libdevice"))  # Its conversions are defined to saturate.


@dataclass(frozen=True)
class _MemoryAccess:
    """`memory` is a memref, of which `at` may pick one element, or else an LLVM pointer."""

    kind: SiteKind
    memory: ir.Value
    element: ir.Type
    at: Sequence[ir.Value] = ()
    stored: ir.Value | None = None


def check_memory_accesses(module: ir.Module) -> None:
    if any(op.attributes["sym_name"].value == abi.SITES for op in mlir.walk(module, "llvm.mlir.global")):
        return
    sites: list[Site] = []
    for function in mlir.walk(module, "func.func"):
        accesses = [(op, access) for op in mlir.walk(function) for access in _accesses(op)]
        casts = [op for op in mlir.walk(function, *_CASTS) if _is_users_cast(op)]
        if not accesses and not casts:
            continue
        with ir.InsertionPoint.at_block_begin(mlir.body(function)), function.location:
            program = _program_number(function)
        for op, access in accesses:
            _check_access(module, function, op, access, [Number.index(len(sites)), program])
            sites.append(_site(op, access))
        for op in casts:
            type_ = f"{_CASTS[op.name]}{op.result.type.width}"
            sites.append(_located(op, SiteKind.CAST)._replace(integer=type_))
            _check_cast(module, op, [Number.index(len(sites) - 1), program])
    if sites:
        table = ir.StringAttr.get(abi.write_sites(sites) + "\0")
        holder = ir.Module.parse(f"llvm.mlir.global constant @{abi.SITES}({table}) loc(unknown)")
        mlir.operations(holder.body)[0].move_before(module.body.operations[0])


# Finding the accesses


def _root(buffer: ir.Value) -> ir.Value:
    while alias := mlir.producer(buffer, *_ALIASES):
        buffer = alias.operands[0]
    return buffer


def _argument(value: ir.Value) -> int | None:
    is_parameter = isinstance(value.owner, ir.Block) and value.owner.owner.operation.name == "func.func"
    return ir.BlockArgument(value).arg_number if is_parameter else None


def _is_outside(value: ir.Value) -> bool:
    """Whether it is a view of the launch's memory, and no buffer of the program's own."""
    if not isinstance(value.type, ir.MemRefType):
        return False
    root = _root(value)
    return _argument(root) is not None or bool(mlir.producer(root, "builtin.unrealized_conversion_cast"))


def _accesses(op: ir.Operation) -> Iterator[_MemoryAccess]:
    operands = list(op.operands)
    if op.name == "llvm.load":
        waits = "volatile_" not in op.attributes or _is_in_while_loop(op)
        yield _MemoryAccess(SiteKind.POLL if waits else SiteKind.LOAD, operands[0], op.result.type)
    elif op.name == "llvm.store":
        yield _MemoryAccess(SiteKind.ATOMIC, operands[1], operands[0].type)
    elif op.name == "llvm.call" and op.attributes["callee"].value.startswith("compare_and_swap"):
        yield _MemoryAccess(SiteKind.ATOMIC, operands[0], op.result.type)
    elif op.name in (*_ALIASES, _ADDRESS_OF) or not any(map(_is_outside, operands)):
        return
    elif op.name == "memref.load":
        yield _MemoryAccess(SiteKind.LOAD, operands[0], op.result.type, operands[1:])
    elif op.name == "memref.store":
        yield _MemoryAccess(SiteKind.STORE, operands[1], operands[0].type, operands[2:], operands[0])
    elif op.name == "memref.atomic_rmw":
        yield _MemoryAccess(SiteKind.ATOMIC, operands[1], operands[0].type, operands[2:])
    elif op.name in ("memref.copy", "bufferization.materialize_in_destination"):
        source, target = operands
        if _is_outside(source):
            yield _MemoryAccess(SiteKind.LOAD, source, source.type.element_type)
        if _is_outside(target):
            yield _MemoryAccess(SiteKind.STORE, target, target.type.element_type, stored=source)
    else:
        raise mlir.refusal(op, "uses an argument's memory in a way that cannot be checked.")


def _is_in_while_loop(op: ir.Operation) -> bool:
    while op.name not in ("scf.while", "func.func"):
        op = op.parent
    return bool(op.name == "scf.while")


def _is_used(value: ir.Value) -> bool:
    """An atomic's result passes through its mask's `scf.if`, and into a block, even if nothing wants it."""
    for user in mlir.users(value):
        if user.name == "scf.yield" and user.parent.name == "scf.if":
            onwards = list(user.parent.results)
        elif user.name == "memref.store":
            onwards = [user.operands[1]] if user.operands[0] == value else []
        elif user.name == "bufferization.to_tensor":
            onwards = [user.result]
        else:
            return True
        if any(_is_outside(later) or _is_used(later) for later in onwards):
            return True
    return False


def _site(op: ir.Operation, access: _MemoryAccess) -> Site:
    memory = access.memory
    if not isinstance(memory.type, ir.MemRefType):  # Back through what `Pointer.address` builds.
        for name in ("llvm.inttoptr", "arith.index_cast", "arith.addi", _ADDRESS_OF):
            memory = step.operands[0] if (step := mlir.producer(memory, name)) else memory
    argument = _argument(_root(memory)) if isinstance(memory.type, ir.MemRefType) else None
    acquires = access.kind in (SiteKind.ATOMIC, SiteKind.POLL) and any(map(_is_used, op.results))
    size = build.bytes_of(access.element)
    return _located(op, access.kind)._replace(size=size, argument=argument, acquires=acquires)


def _located(op: ir.Operation, kind: SiteKind) -> Site:
    return Site(kind, mlir.where(op.location), place=mlir.python_place(op.location))


# Telling the runtime


def _program_number(function: ir.Operation) -> Number:
    grid = list(mlir.body(function).arguments)[-len(abi.GRID_ARGUMENTS) :]
    if [value.type for value in grid] != [build.integer(32)] * len(abi.GRID_ARGUMENTS):
        raise mlir.refusal(function, "does not take the grid as its last parameters.")
    size_x, size_y, _, x, y, z = (Number(value).to(build.index()) for value in grid)
    return (z * size_y + y) * size_x + x


def _call(module: ir.Module, symbol: str, numbers: Sequence[Number], to: ir.Type = None) -> ir.Value:
    return externals.call(module, symbol, [number.value for number in numbers], to)


def _whole_access(op: ir.Operation) -> ir.Operation:
    """The loops over a block's lanes or rows, if `op` is in some. The kernel's own never count in `index`."""
    whole, outer = op, op.parent
    while outer.name == "scf.if" or (outer.name == "scf.for" and outer.operands[0].type == build.index()):
        if outer.name == "scf.for" and outer.location == op.location:
            whole = outer
        outer = outer.parent
    return whole


@dataclass(frozen=True)
class _Block:
    """Where some elements lie. Strides are in bytes."""

    address: Number
    sizes: Sequence[Number] = ()
    strides: Sequence[Number] = ()

    @classmethod
    def of(cls, memory: ir.Value) -> _Block:
        if not isinstance(memory.type, ir.MemRefType):
            return cls(Number(build.emit("llvm.ptrtoint", memory, to=build.integer(64))).to(build.index()))
        address, sizes, strides = views.placement(memory)
        return cls(address, sizes, [stride * build.bytes_of(memory.type.element_type) for stride in strides])

    def at(self, indices: Sequence[ir.Value]) -> _Block:
        steps = (Number(index) * stride for index, stride in zip(indices, self.strides, strict=False))
        return _Block(sum(steps, self.address), self.sizes[len(indices) :], self.strides[len(indices) :])

    @property
    def row(self) -> list[Number]:
        """The address and the stride of a block that has one dimension at most."""
        return [self.address, self.strides[0] if self.strides else Number.index(0)]


def _in_memory(value: ir.Value, function: ir.Operation) -> ir.Value:
    type_ = value.type
    if build.is_tensor(type_):
        layout = views.strided_type(type_.shape, [build.DYNAMIC] * type_.rank, type_.element_type)
        return build.emit("bufferization.to_buffer", value, to=layout, read_only=True)
    if isinstance(type_, ir.MemRefType):
        return value
    cell = _on_stack([], type_, function)
    build.put(value, cell, [])
    return cell


def _on_stack(shape: Sequence[int], element: ir.Type, function: ir.Operation) -> ir.Value:
    with ir.InsertionPoint.at_block_begin(mlir.body(function)):
        return build.allocated(shape, element, "memref.alloca")


def _check_access(
    module: ir.Module, function: ir.Operation, op: ir.Operation, access: _MemoryAccess, caller: list[Number]
) -> None:
    with build.before(_whole_access(op)):
        quiet = _on_stack([2], build.index(), function)
        ticket = Number(
            _call(module, abi.CHECK_BEGIN, [*caller, Number(views.address_of(quiet))], build.index())
        )
        low, high = (Number(build.at(quiet, [build.as_value(end)])) for end in (0, 1))

    def check_rows(block: _Block, values: _Block) -> None:
        def check(count: Number) -> None:
            _call(module, abi.CHECK_ROW, [*caller, ticket, count, *block.row, *values.row])

        if len(block.sizes) > 1:
            with build.loop(0, block.sizes[0].value) as index:
                check_rows(block.at([index]), values.at([index]))
        elif block.sizes:
            check(block.sizes[0])
        else:  # A call for every lane of a gather would cost far more than the gather.
            is_loud = (block.address < low) | (block.address > high)
            build.branch(is_loud.value, lambda: check(Number.index(1)))

    with build.before(op):
        stored = None if access.stored is None else _Block.of(_in_memory(access.stored, function))
        check_rows(_Block.of(access.memory).at(access.at), stored or _Block(Number.index(0)))


def _is_users_cast(op: ir.Operation) -> bool:
    return not isinstance(op.result.type, ir.ShapedType) and _LIBDEVICE not in str(op.location)


def _check_cast(module: ir.Module, op: ir.Operation, caller: list[Number]) -> None:
    """The runtime answers with bits to flip, so that it can find out whether the result matters."""
    type_, signed = op.result.type, op.name == "arith.fptosi"
    low, end = (-(1 << (type_.width - 1)), 1 << (type_.width - 1)) if signed else (0, 1 << type_.width)
    with build.before(op):
        number = Number(op.operands[0])
        wide = number if number.type.width >= 32 else number.to(ir.F32Type.get())

        def report() -> ir.Value:
            arguments = [*caller, wide.to(ir.F64Type.get())]
            return Number(_call(module, abi.CHECK_CAST, arguments, build.integer(64))).to(type_).value

        whole = wide.apply("math.trunc")
        fits = (whole >= float(low)) & (whole < float(end))
        flips = build.branch(fits.value, lambda: build.constant(0, type_), report, to=type_)
        mlir.replace(op, (number.to(type_, signed) ^ Number(flips)).value)
