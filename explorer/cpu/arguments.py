"""How a launch's arguments become the plain pointers and numbers that a compiled kernel takes."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.system.arrays import array_address
from explorer.triton_adapter.backends import DESCRIPTORS_ROUND_TO_TF32
from explorer.triton_adapter.scalars import truncated_to_bf16

# tensordesc<fp16[64, 32]>
_DESCRIPTOR = re.compile(r"tensordesc<(\w+)\[([^]]*)\]")
_DESCRIPTOR_FLAGS = 2 if DESCRIPTORS_ROUND_TO_TF32 else 1

WRONG_ARGUMENT = (struct.error, TypeError, AttributeError)  # What reading or packing a wrong one raises.

_LLVM_FLOATS = {"fp16": "half", "bf16": "bfloat", "fp32": "float", "fp64": "double"}
_IR_SPELLINGS = {"f16": "fp16", "f32": "fp32", "f64": "fp64"}  # A kernel given as IR has these.


def llvm_type(type_: str) -> str:
    """The LLVM type of a pointer or scalar parameter."""
    if type_.startswith("*"):
        return "ptr"
    if integer := re.fullmatch(r"[iu](1|8|16|32|64)", type_):
        return f"i{integer[1]}"
    if type_ in _LLVM_FLOATS:
        return _LLVM_FLOATS[type_]
    raise TypeError(f"A kernel on the CPU cannot take an argument of type {type_}.")


def c_type(type_: str) -> str:
    """The C type in which a caller passes it. As in Triton's own launchers, every float is a double."""
    llvm = llvm_type(type_)
    if llvm[0] != "i":
        return "void*" if llvm == "ptr" else "double"
    return f"{'u' if type_[0] == 'u' else ''}int{max(int(llvm[1:]), 8)}_t"


def address(value: Any) -> int:
    """Where a pointer argument points."""
    if getattr(value, "is_cpu", False):
        return value.data_ptr()
    if isinstance(value, np.ndarray):
        return array_address(value)
    if value is None or isinstance(value, int):
        return value or 0
    if str(getattr(value, "device", "cpu")) != "cpu":
        raise TypeError(f"it is on {value.device}, and the launch is on the CPU")
    return value.data_ptr()


def extent(value: Any) -> tuple[int, int, int] | None:
    """The lowest address, the end and the element size of a pointer argument, if it tells them."""
    if isinstance(value, np.ndarray):
        low, high = np.lib.array_utils.byte_bounds(value) if value.size else (address(value),) * 2
        return low, high, value.itemsize
    if not hasattr(value, "element_size"):
        return None
    low, size = value.data_ptr(), value.element_size()
    last = sum((length - 1) * step for length, step in zip(value.shape, value.stride(), strict=True))
    return low, (low if 0 in value.shape else low + (last + 1) * size), size


@dataclass(frozen=True)
class Slot:
    """One pointer or number that the compiled function takes."""

    name: str
    type: str
    position: int  # Of the argument that it comes from.
    pick: Callable[[Any], Any] | None = None  # Takes it out of a tuple or a descriptor.

    @property
    def is_pointer(self) -> bool:
        return self.type.startswith("*")

    @property
    def format(self) -> str:
        """Its eight bytes, in the `struct` module's terms."""
        if llvm_type(self.type) == "i1":
            return "?7x"
        return "Q" if self.is_pointer or self.type == "u64" else "d" if self.type in _LLVM_FLOATS else "q"

    def of(self, arguments: Sequence[Any]) -> Any:
        return self.pick(arguments[self.position]) if self.pick else arguments[self.position]


class ArgumentSlots:
    """A kernel's parameters, with constants dropped and tuples and descriptors taken apart."""

    def __init__(self, types: Mapping[Any, Any]) -> None:
        self._count = len(types)
        self.slots = [
            slot
            for position, (name, type_) in enumerate(types.items())
            for slot in _slots(name if isinstance(name, str) else f"arg{name}", type_, position, None)
        ]
        self.format = "".join(slot.format for slot in self.slots)
        self._readers = [(slot.position, _reader(slot)) for slot in self.slots]

    def values(self, arguments: Sequence[Any]) -> list[Any]:
        """What goes in each slot."""
        if len(arguments) != self._count:
            self.explain(arguments)
        return [read(arguments[i]) if read else arguments[i] for i, read in self._readers]

    def named(self, arguments: Sequence[Any]) -> list[tuple[Slot, Any]]:
        return [(slot, slot.of(arguments)) for slot in self.slots]

    def explain(self, arguments: Sequence[Any]) -> None:
        """Raise a TypeError that names the first argument that does not fit, if there is one."""
        if len(arguments) != self._count:
            raise TypeError(f"The kernel takes {self._count} arguments, not {len(arguments)}.") from None
        for slot in self.slots:
            try:
                value = slot.of(arguments)
                struct.pack(f"={slot.format}", address(value) if slot.is_pointer else value)
            except WRONG_ARGUMENT as error:
                raise TypeError(f"Argument {slot.name} cannot be passed as {slot.type}: {error}.") from None


def _reader(slot: Slot) -> Callable[[Any], Any] | None:
    if slot.type == "bf16":
        return _then(slot.pick, truncated_to_bf16)
    return _then(slot.pick, address) if slot.is_pointer else slot.pick


def _then(first: Callable[[Any], Any] | None, second: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return (lambda value: second(first(value))) if first else second


def _slots(name: str, type_: Any, position: int, pick: Callable[[Any], Any] | None) -> Iterator[Slot]:
    def item(field: str | None, i: int) -> Callable[[Any], Any]:
        return _then(pick, lambda value: (getattr(value, field) if field else value)[i])

    if isinstance(type_, tuple):
        for i, inner in enumerate(type_):
            yield from _slots(f"{name}[{i}]", inner, position, item(None, i))
    elif descriptor := _DESCRIPTOR.match(type_):
        axes = range(descriptor[2].count(",") + 1)
        yield Slot(name, f"*{descriptor[1]}", position, _then(pick, lambda value: value.base))
        yield from (
            Slot(f"{name}.{f}", "i64", position, item(f, i)) for f in ("shape", "strides") for i in axes
        )
        flags = (
            lambda value: value.padding == "nan",
            lambda value: getattr(value, "round_f32_to_tf32", False),
        )
        yield from (Slot(name, "i1", position, _then(pick, flag)) for flag in flags[:_DESCRIPTOR_FLAGS])
        # The frontend passes these beside every descriptor, so they come twice.
        yield from (Slot(f"{name}.shape", "i32", position, item("shape", i)) for i in axes)
        yield from (Slot(f"{name}.strides", "i64", position, item("strides", i)) for i in axes)
    elif type_ != "constexpr":
        yield Slot(name, _IR_SPELLINGS.get(type_, type_), position, pick)
