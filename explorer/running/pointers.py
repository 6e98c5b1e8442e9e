"""Which of a launch's arrays each pointer in its TTIR belongs to."""

from __future__ import annotations

import functools

from explorer.frontend.arguments import Inputs
from explorer.frontend.program import Program
from explorer.ir import dataflow
from explorer.ir.dataflow import Operation, Value, reached
from explorer.running import compiling
from explorer.triton_adapter.generic import to_generic

_WRITING = ("tt.store", "tt.atomic_", "tt.descriptor_store", "tt.descriptor_scatter", "tt.descriptor_reduce")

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

    @property
    def writers(self) -> list[Operation]:
        return [each for each in self.operations if each.name.startswith(_WRITING)]

    def arguments_behind(self, pointer: Value) -> list[str]:
        """None, for a pointer that comes from a table."""
        origins = reached([pointer], lambda value: (each for each in value.sources if each.is_pointer))
        return [self._arrays[each].name for each in origins if each in self._arrays]

    def arrays_behind(self, pointer: Value) -> list[str]:
        """All that it may point into."""
        return self.arguments_behind(pointer) or [array.name for array in self._inputs.arrays]
