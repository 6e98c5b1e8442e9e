"""Which of a launch's arrays each pointer in its TTIR belongs to."""

from __future__ import annotations

import functools

from explorer.frontend.arguments import Inputs
from explorer.frontend.program import Program
from explorer.ir import dataflow
from explorer.ir.dataflow import Operation, Value, reached
from explorer.running import compiling
from explorer.triton_adapter.generic import to_generic

_STORING = ("tt.store", "tt.descriptor_store", "tt.descriptor_scatter")
_HANDING_ON = ("scf.", "cf.", "tt.call", "tt.return")

_read = functools.lru_cache(maxsize=16)(dataflow.read_module)


def module_of(program: Program, ttir: str) -> Operation | None:
    """None for Gluon, which has no TTIR."""
    generic = compiling.execute(to_generic, ttir, program.knobs).text if ttir else ""
    return _read(generic) if generic else None


class Pointers:
    def __init__(self, module: Operation, inputs: Inputs) -> None:
        self._inputs, self.operations = inputs, list(module.walk())
        functions = (each for each in self.operations if each.name == "tt.func")
        entry = next(each for each in functions if 'visibility = "private"' not in each.attributes)
        self.parameters = entry.arguments[0]
        pointers = (parameter for parameter in self.parameters if parameter.is_pointer)
        self._arrays = dict(zip(pointers, inputs.arrays, strict=False))

    def arrays_behind(self, pointer: Value) -> list[str]:
        """All of them, for a pointer that comes from a table."""
        origins = reached([pointer], lambda value: (each for each in value.sources if each.is_pointer))
        arrays = [self._arrays[each] for each in origins if each in self._arrays]
        return [array.name for array in arrays or self._inputs.arrays]

    def stored_and_used(self) -> tuple[set[str], set[str]]:
        """The arrays that plain stores go to, and those that the kernel may use in any other way."""
        stored, used = set[str](), set[str]()
        for operation in (each for each in self.operations if not each.name.startswith(_HANDING_ON)):
            is_arithmetic = operation.name != "tt.load" and any(each.is_pointer for each in operation.results)
            for pointer in (each for each in operation.operands if each.is_pointer and not is_arithmetic):
                is_target = operation.name in _STORING and pointer is operation.operands[0]
                (stored if is_target else used).update(self.arrays_behind(pointer))
        return stored, used
