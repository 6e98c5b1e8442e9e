"""The ways to make a module smaller. Each changes it in place, or raises `DoesNotApply`.

A cut need not leave valid IR: what does not verify fails in another way, and is not kept.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from explorer.investigations.reduce.tree import FUNCTION, Block, Module, Operation, Value, split

Cut = Callable[[Module], None]

_LOOP_BOUNDS = 3  # The operands of scf.for that come before what it carries.
_WITHOUT_MASK = {"tt.load": 1, "tt.store": 2}  # Their operands.
_SIMPLEST = ("tt.splat", "arith.constant")
# tensor<16x256x!tt.ptr<f32>, #blocked>
_TENSOR = re.compile(r"tensor<(?:\d+x)*(.*)>")
_BRANCHES = ("cf.br", "cf.cond_br")
_ENDS_A_BLOCK = ("yield", "return", "condition", ".br", "cond_br")


class DoesNotApply(Exception):
    pass


def operations(module: Module) -> list[Operation]:
    """In the order of the text. A cut names one by its place here, since each is made on a fresh module."""
    return list(module.top.walk())


def cuts_at(module: Module, place: int) -> Iterator[Cut]:
    """Every way to be rid of one operation, or of one value that it carries."""
    operation = operations(module)[place]
    if _is_removable(operation):
        ways = max((len(_substitutes(value, operation)) for value in operation.results), default=0)
        yield from (partial(_remove, place=place, way=way) for way in range(ways + 1))
    if len(operation.results) == 1 and operation.operands:
        yield partial(flatten, start=place, stop=place + 1)
    if operation.name == FUNCTION:
        count = len(operation.regions[0][0].arguments) if operation.regions[0] else 0
        yield partial(_drop_arguments, place=place, indices=range(count))
        yield from (partial(_drop_arguments, place=place, indices=[index]) for index in range(count))
    elif operation.name in _BRANCHES:
        yield from (partial(_follow, place=place, which=which) for which in range(len(operation.successors)))
    elif len(operation.operands) > _WITHOUT_MASK.get(operation.name, len(operation.operands)):
        yield partial(_drop_mask, place=place)
    elif operation.name.startswith("scf."):
        yield from (partial(_unwrap, place=place, which=which) for which in range(len(operation.regions)))
        yield from (partial(_drop_result, place=place, index=at) for at in range(len(operation.results)))


def flatten(module: Module, start: int, stop: int) -> None:
    """Removes the operations that lie wholly in a span. A tensor that is still used becomes a splat.

    That keeps the function's arguments scalars, as a real kernel's are, and as some passes expect.
    """
    span = operations(module)[start:stop]
    whole = set(span)
    doomed = [each for each in span if _is_removable(each) and whole.issuperset(each.walk())]
    if not (doomed := [each for each in doomed if each.name not in _SIMPLEST]):
        raise DoesNotApply
    uses = _uses(module.top.walk())
    for operation in reversed(doomed):  # Users go first, so that few results need a substitute.
        splats = []
        uses.subtract(_uses([operation, *operation.walk()]))
        for value in [value for value in operation.results if uses[value]]:
            tensor = _TENSOR.fullmatch(value.type)
            new = _substitute(Value(split(tensor[1])[0]) if tensor else value, operation, None)
            uses[new] += 1 if tensor else uses[value]
            if tensor:
                splats.append(
                    Operation("tt.splat", operation.block, [new], [value], location=operation.location)
                )
            else:
                _replace(value, new, operation.block)
        _splice(splats, operation)


def _remove(module: Module, place: int, way: int) -> None:
    """What used its results gets the substitutes numbered `way`. The last is a new argument."""
    operation = operations(module)[place]
    for value in [value for value in operation.results if _is_used(value, operation.block)]:
        _replace(value, _substitute(value, operation, way), operation.block)
    _splice([], operation)


def remove_unused(module: Module) -> None:
    """Removes at once all that only computes what nothing uses."""
    before = operations(module)
    uses = _uses(before)
    for operation in reversed(before):
        if operation.results and not operation.regions and not any(uses[each] for each in operation.results):
            operation.block.operations.remove(operation)
            uses.subtract(operation.operands)
    if len(operations(module)) == len(before):
        raise DoesNotApply


def _uses(users: Iterable[Operation]) -> Counter[Value]:
    return Counter(value for user in users for value in user.operands)


def _is_removable(operation: Operation) -> bool:
    """The kernel stays, and so does the end of each block."""
    if operation.name == FUNCTION:
        return "private" in operation.attributes.get("sym_visibility", "")
    return not (operation is operation.block.operations[-1] and operation.name.endswith(_ENDS_A_BLOCK))


def _users(block: Block) -> Iterator[Operation]:
    """All that can see the values of a block."""
    assert block.owner
    return block.owner.walk()


def _is_used(value: Value, block: Block) -> bool:
    return any(value in user.operands for user in _users(block))


def _replace(old: Value, new: Value, block: Block) -> None:
    for user in _users(block):
        if old in user.operands:
            user.operands = [new if operand is old else operand for operand in user.operands]


def _earlier(operation: Operation) -> Iterator[Value]:
    """The values that an operation can see in the blocks round it, the nearest first."""
    while operation.name != FUNCTION and (block := operation.block).owner:
        for before in reversed(block.operations[: block.operations.index(operation)]):
            yield from before.results
        yield from reversed(block.arguments)
        operation = block.owner


def _substitutes(value: Value, operation: Operation) -> list[Value]:
    """Its operands of that type, then the nearest earlier value of that type."""
    nearest = next(([each] for each in _earlier(operation) if each.type == value.type), [])
    return [*dict.fromkeys([*(each for each in operation.operands if each.type == value.type), *nearest])]


def _substitute(value: Value, operation: Operation, way: int | None) -> Value:
    substitutes = _substitutes(value, operation)
    if way is not None and way < len(substitutes):
        return substitutes[way]
    function = operation
    while function.name != FUNCTION and function.block.owner:
        function = function.block.owner
    if function.name == FUNCTION and not _calls_of(function):
        function.regions[0][0].arguments.append(argument := Value(value.type, function.location))
        return argument
    if not substitutes:
        raise DoesNotApply
    return substitutes[0]


def _calls_of(function: Operation) -> list[Operation]:
    name = function.attributes["sym_name"]
    spellings = (f"@{name}", f"@{name[1:-1]}")
    calls = (each for each in _users(function.block) if each.name == "tt.call")
    return [call for call in calls if call.attributes.get("callee") in spellings]


def _drop_arguments(module: Module, place: int, indices: Sequence[int]) -> None:
    function = operations(module)[place]
    entry = function.regions[0][0] if indices else Block(function)
    unused = [index for index in indices if not _is_used(entry.arguments[index], entry)]
    if not unused:
        raise DoesNotApply
    for values in (entry.arguments, *(call.operands for call in _calls_of(function))):
        values[:] = [value for index, value in enumerate(values) if index not in unused]


def _drop_mask(module: Module, place: int) -> None:
    operation = operations(module)[place]
    del operation.operands[_WITHOUT_MASK[operation.name] :]
    if operation.name == "tt.load":
        operation.attributes["operandSegmentSizes"] = "array<i32: 1, 0, 0>"


def _unwrap(module: Module, place: int, which: int) -> None:
    """Puts a loop's body, or one side of an `if`, in its place."""
    operation = operations(module)[place]
    if len(operation.regions[which]) != 1:
        raise DoesNotApply
    (body,), outer = operation.regions[which], operation.block
    *inner, end = body.operations
    given = operation.operands
    if operation.name == "scf.for":
        given = [given[0], *given[_LOOP_BOUNDS:]]
    _rebind(body.arguments, given[: len(body.arguments)], body)
    _rebind(operation.results, end.operands[end.name == "scf.condition" :], outer)
    _splice(inner, operation)


def _rebind(old: Sequence[Value], new: Sequence[Value], block: Block) -> None:
    if [value.type for value in old] != [value.type for value in new]:
        raise DoesNotApply
    for before, after in zip(old, new, strict=True):
        _replace(before, after, block)


def _splice(new: Sequence[Operation], old: Operation) -> None:
    at = old.block.operations.index(old)
    old.block.operations[at : at + 1] = new
    for operation in new:
        operation.block = old.block


def _drop_result(module: Module, place: int, index: int) -> None:
    """A loop no longer carries a value, and keeps its first. An `if` no longer gives one."""
    operation = operations(module)[place]
    result, blocks = operation.results[index], [block for region in operation.regions for block in region]
    is_for = operation.name == "scf.for"
    if is_for or (operation.name == "scf.while" and len(operation.operands) == len(operation.results)):
        first = operation.operands.pop(_LOOP_BOUNDS * is_for + index)
        _rebind([result], [first], operation.block)
        for block in blocks:
            _rebind([block.arguments.pop(is_for + index)], [first], block)
    elif operation.name != "scf.if":
        raise DoesNotApply
    elif _is_used(result, operation.block):
        _replace(result, _substitute(result, operation, None), operation.block)
    for end in (block.operations[-1] for block in blocks):
        del end.operands[(end.name == "scf.condition") + index]
    operation.results.remove(result)


def _follow(module: Module, place: int, which: int) -> None:
    """Always takes one way out of a branch. A block that nothing else leads to joins the branch's."""
    branch = operations(module)[place]
    block, target = branch.block, branch.successors[which]
    assert block.owner
    region = next(region for region in block.owner.regions if block in region)
    is_conditional = branch.name == "cf.cond_br"
    start = is_conditional + sum(len(each.arguments) for each in branch.successors[:which])
    branch.operands = branch.operands[start : start + len(target.arguments)]
    branch.name, branch.successors, branch.attributes = "cf.br", [target], {}
    reached = region[:1]
    for each in reached:
        reached += [later for later in dict.fromkeys(each.operations[-1].successors) if later not in reached]
    region[:] = [each for each in region if each in reached]
    ways_in = [each for each in region if target in each.operations[-1].successors]
    if ways_in == [block] and target is not block:
        _rebind(target.arguments, branch.operands, block)
        _splice(target.operations, branch)
        region.remove(target)
    elif not is_conditional:
        raise DoesNotApply
