"""TTGIR parsed so that each value is known by the name and the line that it has in the text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from triton._C.libtriton import gluon_ir

from explorer.ir.languages.mlir import without_locations
from explorer.pipeline import StepError
from explorer.triton_adapter import modules
from explorer.triton_adapter.backends import gpu_target

Bases = tuple[tuple[int, ...], ...]

# %row, or %sums:2 for two results
_NAME = re.compile(r"(%[\w$.-]+)(?::(\d+))?")
# loc("input":12:10)
_POSITION = re.compile(r":(\d+):(\d+)\)$")
# tensor<32x64xf16, #ttg.blocked<{...}>>
_TENSOR = re.compile(r"tensor<((?:\d+x)*)(.+?), (#.*)>")
# !ttg.memdesc<32x64xf16, #ttg.swizzled_shared<{...}>, #ttg.shared_memory, mutable, 64x64>
_SHARED = re.compile(
    r"!ttg\.memdesc<((?:\d+x)+)(.+?), (#.*), #ttg\.shared_memory(?:, mutable)?(?:, ([\dx]+))?>"
)
# #loc3 = loc("add.py":14:9)
_LOCATION_ALIAS = re.compile(r"#loc\d* = ")


@dataclass(frozen=True)
class Tensor:
    """A tensor type that has a layout."""

    shape: tuple[int, ...]
    element: str
    encoding: str

    @classmethod
    def of(cls, value: Any) -> Tensor | None:
        found = _TENSOR.fullmatch(str(value.get_type()))
        return cls(tuple(map(int, found[1].split("x")[:-1])), found[2], found[3]) if found else None

    def holding(self, element: str) -> str:
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{element}, {self.encoding}>"


@dataclass(frozen=True)
class SharedBuffer:
    """A type that refers to shared memory. A slice has the shape of the whole that it is cut from."""

    shape: tuple[int, ...]
    element: str
    encoding: str

    @classmethod
    def of(cls, value: Any) -> SharedBuffer | None:
        if not (found := _SHARED.fullmatch(str(value.get_type()))):
            return None
        return cls(tuple(map(int, (found[4] or found[1][:-1]).split("x"))), found[2], found[3])


@dataclass(frozen=True)
class Definition:
    name: str  # One of several results is "%name#k".
    line: int
    operation: str  # Empty for the argument of a block.
    value: Any

    @property
    def type(self) -> str:
        return str(self.value.get_type())


class Ttgir:
    """Without their own locations, the parser gives operations their positions in the text."""

    def __init__(self, text: str) -> None:
        name = modules.attribute(text, "ttg.target")
        if not name:
            raise ValueError("Layouts exist only in TTGIR, and this text names no ttg.target.")
        self.target = gpu_target(*name.partition(":")[::2])
        self.lines = [_without_locations(line) for line in text.replace("\r\n", "\n").split("\n")]
        try:
            self.module = modules.parse(self.target, "\n".join(self.lines))
        except StepError as error:
            raise ValueError(error.message) from None
        self.operations: list[Any] = []
        self.module.walk(self.operations.append)
        self.definitions = sorted(self._definitions(), key=lambda definition: definition.line)

    def linear_layout(self, value: Any, shape: Sequence[int]) -> list[Bases]:
        """A tensor's bases over blocks, warps, lanes and registers, by Triton's own conversion."""
        builder = gluon_ir.GluonOpBuilder(self.module.context)
        encoding = builder.get_gluon_layout_from_tensor(value)._to_ir(builder)
        linear = builder.to_linear_layout(encoding, list(shape))
        levels = (linear.block_bases, linear.warp_bases, linear.lane_bases, linear.reg_bases)
        return [tuple(map(tuple, bases)) for bases in levels]

    def _definitions(self) -> Iterator[Definition]:
        for operation in self.operations:
            results = [operation.get_result(index) for index in range(operation.get_num_results())]
            if results:
                line, column = _position(results[0])
                groups = _NAME.findall(self.lines[line - 1][: column - 1].rpartition("{")[2])
                names = [
                    f"{name}#{k}" if count else name for name, count in groups for k in range(int(count or 1))
                ]
                for name, value in zip(names, results, strict=False):
                    yield Definition(name, line, operation.get_name(), value)
        blocks = (
            operation.get_block() for operation in self.operations if operation.get_name() != "builtin.module"
        )
        for block in {block.id(): block for block in blocks}.values():
            for value in map(block.get_argument, range(block.get_num_arguments())):
                line, column = _position(value)
                if named := _NAME.match(self.lines[line - 1], column - 1):
                    yield Definition(named[1], line, "", value)


def _position(value: Any) -> tuple[int, int]:
    found = _POSITION.search(str(value.get_loc()))
    return (int(found[1]), int(found[2])) if found else (1, 1)


def _without_locations(line: str) -> str:
    return "" if _LOCATION_ALIAS.match(line) else without_locations(line)
