"""How many bytes of shared memory an operation is given, which Triton does not always print.

Each operation is put alone in a module, and the allocating pass then states that module's total.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from explorer.ir.operations import Operation, read_operations
from explorer.pipeline import Action, StepError
from explorer.triton_adapter import modules
from explorer.triton_adapter.ttgir import Ttgir

# #blocked = #ttg.blocked<{...}>
_ALIAS = re.compile(r"#(?!loc)\w+ = ")
# %row or %5#1
_NAME = re.compile(r"%[\w$.-]+(?:#\d+)?")
# partition0(%arg0: i32) num_warps(4) {
PARTITION_WARPS = re.compile(r"num_warps\((\d+)\)")
# module attributes {"ttg.num-warps" = 4 : i32}
_MODULE_WARPS = re.compile(r'(?<="ttg.num-warps" = )\d+')


def allocated_bytes(allocate: Action, text: str, lines: Sequence[int]) -> list[int]:
    """For the operation on each line of `text`, which `allocate` has made."""
    ttgir, operations = Ttgir(text), {each.line: each for each in read_operations(text)}
    aliases = [line for line in ttgir.lines if _ALIAS.match(line)]
    header = next(line for line in ttgir.lines if line.lstrip().startswith("module"))

    @functools.cache
    def total(function: str, warps: str | None) -> int:
        module = _MODULE_WARPS.sub(warps, header) if warps else header
        try:
            return int(
                modules.attribute(allocate("\n".join([*aliases, module, function, "}"])), "ttg.shared") or 0
            )
        except StepError as error:
            raise ValueError(f"Triton does not tell the size of a buffer: {error.message}") from None

    def size(operation: Operation) -> int:
        partitions = (each for each in operation.ancestors() if each.name.startswith("partition"))
        warps = next((found[1] for each in partitions if (found := PARTITION_WARPS.search(each.text))), None)
        # A function with a partition has one byte more, for that warp's state.
        return total(_alone(ttgir, operation), warps) - (operation.name == "ttg.warp_specialize")

    return [size(operations[line]) for line in lines]


def _alone(ttgir: Ttgir, operation: Operation) -> str:
    """A function that does only that operation, and returns its results so that they count as used."""
    if operation.name == "ttg.local_alloc":
        memdesc = next(each.type for each in ttgir.definitions if each.line == operation.line)
        mutable = memdesc if "mutable" in memdesc else f"{memdesc[:-1]}, mutable>"
        return f"tt.func @alone() {{\n%0 = ttg.local_alloc : () -> {mutable}\ntt.return\n}}"
    inside = [operation, *operation.walk()] if operation.name != "ttg.warp_specialize" else [operation]
    own = {value for each in inside for value in (*each.results, *each.arguments)}
    outer = [value.name for each in inside for value in each.operands if value not in own]
    types = {each.name: each.type for each in reversed(ttgir.definitions)}
    types |= {each.name: each.type for each in ttgir.definitions if each.line <= operation.line}
    names = {name: f"%outer{number}" for number, name in enumerate(dict.fromkeys(outer))}
    if operation.name == "ttg.warp_specialize":
        results = []
        body = (
            f"ttg.warp_specialize({', '.join(outer)}) default {{ ttg.warp_yield }} "
            f"partition0({', '.join(f'%inner{at}: {types[name]}' for at, name in enumerate(outer))}) "
            f"num_warps(1) {{ ttg.warp_return }} : ({', '.join(types[name] for name in outer)}) -> ()"
        )
    else:
        results = [value.name for value in operation.results]
        body = "\n".join(ttgir.lines[operation.line - 1 : last_line(operation)])
    parameters = ", ".join(f"{new}: {types[name]}" for name, new in names.items())
    returned = ", ".join(types[name] for name in results)
    end = f"tt.return {', '.join(results)}{f' : {returned}' * bool(results)}"
    body = _NAME.sub(lambda found: names.get(found[0], found[0]), body)
    return f"tt.func @alone({parameters}) -> ({returned}) {{\n{body}\n{end}\n}}"


def last_line(operation: Operation) -> int:
    """Where the last of its regions closes."""
    return last_line(operation.body[-1]) + 1 if operation.body else operation.line
