"""The module as the allocator of shared memory leaves it: its loops, and what refers to each buffer."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterator

from explorer.investigations.fit import allocates
from explorer.ir.dataflow import reached
from explorer.ir.listing import listing_of
from explorer.ir.operations import Operation, Value, read_operations
from explorer.ir.source_map import kernel_places
from explorer.pipeline import Place
from explorer.triton_adapter.allocation import last_line
from explorer.variants.variant import Variant

# ^bb1(%0, %zeros : i32, f32) in a branch, ^bb1(%k: i32, %total: f32) at a block's head, or only ^bb1
_BLOCK = re.compile(r"(\^\w+)([^^]*)")
_NAME = re.compile(r"%[\w$.-]+(?:#\d+)?")
_VIEWS = re.compile(r"ttg\.memdesc_\w+|arith\.select")
_BRANCHES = ("cf.br", "cf.cond_br")


class Allocation:
    """By now loops are branches between blocks. Lines count from 1."""

    def __init__(self, variant: Variant) -> None:
        trace = variant.compile_through(allocates)
        steps = [step for step in trace.steps if allocates(step) and step.name.startswith("allocate")]
        if not steps and variant.target.name != "cpu":
            reason = (
                trace.error
                or f"this pipeline, from {variant.program.stage}, has no pass that allocates them."
            )
            raise ValueError(f"The buffers in shared memory are not known, because {reason}")
        if not steps:
            raise ValueError(f'{variant.target.name} allocates no shared memory. Use with_target("cuda").')
        if not (steps[-1].text and steps[-1].enabled):
            raise ValueError(f"Shared memory was not allocated, because {trace.error or 'that pass is off.'}")
        self.step, self.text, self._source = steps[-1].id, steps[-1].text, variant.program.text
        self.operations = read_operations(self.text)
        self.users: dict[Value, list[Operation]] = defaultdict(list)
        self.incoming: dict[Value, list[Value]] = defaultdict(list)  # What a block's argument is given.
        self.jumps: list[tuple[int, int]] = []
        for operation in self.operations:
            for operand in operation.operands:
                self.users[operand].append(operation)
            for argument, value in self._handed_on(operation):
                self.incoming[argument].append(value)
        self.loops = [range(target, source + 1) for source, target in self.jumps if target < source]

    def place(self, operation: Operation) -> Place | None:
        return self._places[operation.line - 1] or self._places[self.end_of(operation) - 1]

    def uses(self, buffer: Operation) -> list[Operation]:
        """The operations that are given the buffer, or a view of it."""

        def onwards(value: Value) -> Iterator[Value]:
            yield from (each.results[0] for each in self.users[value] if _VIEWS.fullmatch(each.name))
            yield from (argument for argument, given in self.incoming.items() if value in given)

        return [user for value in reached(buffer.results, onwards) for user in self.users[value]]

    def last_use(self, buffer: Operation) -> int:
        """What is used in a loop, and made before it, lasts until the loop's end."""
        last = max(map(self.end_of, [buffer, *self.uses(buffer)]))
        return max([last, *(loop[-1] for loop in self.loops if last in loop and buffer.line not in loop)])

    def is_in_every_trip(self, operation: Operation) -> bool:
        """Of a loop with no other inside it."""
        loop = min((each for each in self.loops if operation.line in each), key=len, default=None)
        if loop is None or any(other[0] in loop[1:] for other in self.loops):
            return False
        return not any(
            loop[0] <= source < operation.line < target <= loop[-1] for source, target in self.jumps
        )

    @functools.cached_property
    def _places(self) -> list[Place | None]:
        return kernel_places(self.text, self._source)

    def _handed_on(self, operation: Operation) -> Iterator[tuple[Value, Value]]:
        if operation.name == "ttg.warp_specialize":
            for partition in self._partitions(operation):
                yield from zip(partition.arguments, operation.operands, strict=False)
        elif operation.name in _BRANCHES and operation.parent:
            lines = listing_of(self.text, locations=True).lines
            values = {each.name: each for each in (*operation.parent.arguments, *operation.operands)}
            margin = lines[operation.line - 1].partition("  cf.")[0]
            for label, given in _BLOCK.findall(operation.text):
                heads = (f"{margin}{label}(", f"{margin}{label}:")
                later = range(operation.parent.line, len(lines))
                if (head := next((at for at in later if lines[at].startswith(heads)), None)) is not None:
                    self.jumps.append((operation.line, head + 1))
                    pairs = zip(_NAME.findall(lines[head]), _NAME.findall(given), strict=False)
                    yield from ((values[a], values[b]) for a, b in pairs if a in values and b in values)

    def end_of(self, operation: Operation) -> int:
        return last_line([operation, *self._partitions(operation)][-1])

    def _partitions(self, operation: Operation) -> Iterator[Operation]:
        """The regions of a warp_specialize are printed as if they were the operations after it."""
        if operation.name == "ttg.warp_specialize" and operation.parent:
            body = operation.parent.body
            for each in body[body.index(operation) + 1 :]:
                if not each.name.startswith(("default", "partition")):
                    return
                yield each
