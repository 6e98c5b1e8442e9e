"""Runs the lowering rules. Owns the value map, the locations and the errors, so that a rule is short."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from explorer.cpu import abi, build, mlir, views
from explorer.cpu.lowering import types
from explorer.cpu.lowering.pointers import Pointer
from explorer.cpu.lowering.roots import Roots
from explorer.cpu.mlir import ir
from explorer.pipeline import StepError

Rule = Callable[..., Any]
_RULES: dict[str, Rule] = {}

_ADVICE = {
    "tt.make_tensor_descriptor": "needs triton-rewrite-tensor-descriptor-to-pointer. Switch that on.",
    "tt.make_tensor_ptr": "needs triton-rewrite-tensor-pointer. Switch that on.",
}


def rule(*names: str) -> Callable[[Rule], Rule]:
    """Lowers these operations, or a whole dialect. It gets a TritonOp and the lowered operands."""

    def register(function: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, function))
        return function

    return register


@dataclass(frozen=True)
class TritonOp:
    """The operation being lowered, as a rule sees it."""

    source: ir.Operation
    function: FunctionLowering

    @property
    def types(self) -> list[ir.Type]:
        return [types.lowered(result.type) for result in self.source.results]

    @property
    def type(self) -> ir.Type:
        return self.types[0]

    @property
    def element(self) -> ir.Type:
        return build.element_of(self.type)

    @property
    def shape(self) -> tuple[int, ...]:
        return build.shape_of(self.type)

    @property
    def own_attributes(self) -> dict[str, ir.Attribute]:
        """Without the hints that Triton attaches, such as `tt.divisibility`."""
        return {name: value for name, value in build.attributes_of(self.source).items() if "." not in name}

    def get(self, name: str, default: Any = None) -> Any:
        """A number, flag or string attribute."""
        attributes = self.source.attributes
        return attributes[name].value if name in attributes else default

    def ints(self, name: str) -> list[int]:
        return list(self.source.attributes[name])

    def pointer(self, operand: int = 0) -> Pointer:
        return self.function.pointer(self.source.operands[operand])

    def call_region(self, arguments: Sequence[ir.Value]) -> list[ir.Value]:
        """Lowers this operation's region in line, as a function of `arguments`."""
        return self.function.inline(self.source.regions[0], arguments)

    def refuse(self, reason: str) -> StepError:
        return mlir.refusal(self.source, reason)


class FunctionLowering:
    def __init__(self, source: ir.Operation, module: ir.Module) -> None:
        self.source = source
        self.module = module
        self.is_kernel = _is_kernel(source)
        self.roots = Roots(source, self.is_kernel)
        self.values: dict[ir.Value, ir.Value] = {}
        self.bases: dict[ir.Value, ir.Value] = {}
        self.blocks: dict[ir.Block, ir.Block] = {}
        self.grid: list[ir.Value] = []

    def run(self) -> None:
        parameters = list(mlir.body(self.source).arguments)
        inputs = [self._parameter_type(parameter) for parameter in parameters]
        inputs += [build.integer(32)] * len(abi.GRID_ARGUMENTS)
        results = [types.lowered(result) for result in self.source.attributes["function_type"].value.results]
        name = self.source.attributes["sym_name"].value
        naming = {"sym_name": abi.entry_symbol(name), "llvm.bareptr": True}  # A memref is passed as in C.
        if not self.is_kernel:
            naming = {"sym_name": name, "sym_visibility": "private"}
        function = build.create(
            "func.func", (), (), 1, function_type=ir.FunctionType.get(inputs, results), **naming
        )
        locations = [parameter.location for parameter in parameters]
        locations += [ir.Location.name(name, self.source.location) for name in abi.GRID_ARGUMENTS]
        entry = function.regions[0].blocks.append(*inputs, arg_locs=locations)
        self.grid = list(entry.arguments)[len(parameters) :]
        with ir.InsertionPoint(entry):
            received = [self._receive(*pair) for pair in zip(parameters, entry.arguments, strict=False)]
        self.lower_region(self.source.regions[0], function.regions[0], received)

    def _parameter_type(self, parameter: ir.Value) -> ir.Type:
        if self.is_kernel and types.is_pointer(parameter.type):
            return ir.MemRefType.get([], types.stored(parameter.type))
        return types.lowered(parameter.type)

    def _receive(self, parameter: ir.Value, argument: ir.Value) -> ir.Value:
        if not isinstance(argument.type, ir.MemRefType):
            return argument
        self.bases[parameter] = argument
        return views.address_of(argument) if self.roots.of(parameter) is None else build.as_value(0)

    def pointer(self, source: ir.Value) -> Pointer:
        root = self.roots.of(source)
        base = None if root is None else self.bases[root]
        return Pointer(base, self.values[source], types.stored(source.type))

    def lower_region(
        self, source: ir.Region, target: ir.Region, received: Sequence[ir.Value] | None = None
    ) -> None:
        """With `received`, the target has its entry block already, and those stand for its arguments."""
        for number, block in enumerate(source.blocks):
            if number == 0 and received is not None:
                self.blocks[block], arguments = target.blocks[0], received
            else:
                lowered = [types.lowered(argument.type) for argument in block.arguments]
                locations = [argument.location for argument in block.arguments]
                self.blocks[block] = target.blocks.append(*lowered, arg_locs=locations)
                arguments = self.blocks[block].arguments
            self.values.update(zip(block.arguments, arguments, strict=True))
        for block in _in_dominance_order(source):
            with ir.InsertionPoint(self.blocks[block]):
                for op in mlir.operations(block):
                    self._lower(op)
        for block in source.blocks:
            if not len(self.blocks[block].operations):
                with ir.InsertionPoint(self.blocks[block]):
                    build.create("llvm.unreachable")

    def inline(self, region: ir.Region, arguments: Sequence[ir.Value]) -> list[ir.Value]:
        if len(region.blocks) > 1:
            ends = (mlir.terminator(block) for block in region.blocks)
            returned = next(end for end in ends if end.name.endswith(".return")).operands
            wrapper = build.create("scf.execute_region", (), [types.lowered(v.type) for v in returned], 1)
            wrapper.regions[0].blocks.append()
            self.lower_region(region, wrapper.regions[0], arguments)
            return list(wrapper.results)
        self.values.update(zip(region.blocks[0].arguments, arguments, strict=True))
        *steps, end = mlir.operations(region.blocks[0])
        for op in steps:
            self._lower(op)
        return [self.values[operand] for operand in end.operands]

    def _lower(self, op: ir.Operation) -> None:
        lower = _RULES.get(op.name) or _RULES[op.name.partition(".")[0]]
        with op.location:
            results = lower(TritonOp(op, self), *(self.values[operand] for operand in op.operands))
        results = [results] if isinstance(results, ir.Value) else results or []
        self.values.update(zip(op.results, results, strict=True))


def _in_dominance_order(region: ir.Region) -> list[ir.Block]:
    """The reachable blocks in reverse post-order, so that a value is lowered before its uses."""
    seen, order = set(), []

    def visit(block: ir.Block) -> None:
        if block not in seen:
            seen.add(block)
            for successor in block.successors:
                visit(successor)
            order.append(block)

    if len(region.blocks):
        visit(region.blocks[0])
    return order[::-1]


def _is_kernel(function: ir.Operation) -> bool:
    attributes = function.attributes
    return "sym_visibility" not in attributes or attributes["sym_visibility"].value == "public"


def _refuse_unknown(function: ir.Operation) -> None:
    for op in mlir.walk(function):
        if op.name not in _RULES and op.name.partition(".")[0] not in _RULES:
            raise mlir.refusal(op, _ADVICE.get(op.name, "has no lowering to the CPU."))
        for value in (*op.operands, *op.results):
            if build.is_tensor(value.type) and value.type.encoding is not None:
                raise mlir.refusal(
                    op, "has a GPU layout, as Gluon and TTGIR do, which has no meaning on a CPU."
                )


def triton_to_linalg(module: ir.Module) -> None:
    functions = mlir.walk(module, "tt.func")
    for function in functions:
        _refuse_unknown(function)
    for function in functions:
        with build.before(function):
            FunctionLowering(function, module).run()
    for function in functions:
        function.erase()
