"""The functions that instrumented code calls, as text: in TTIR for every target, and in linalg for the CPU.

Each takes an address first, and does nothing if that is 0. So only the chosen program pays for recording.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

from explorer.investigations.values import log
from explorer.ir.dataflow import Value

Typed = tuple[str, str]  # A value's name and its type.

LOG, SURVEY = "%explorer.log", "%explorer.survey"  # The two addresses that every function is given.
_GRID = ("nx", "ny", "nz", "x", "y", "z")


def shaped(shape: Sequence[int], element: str) -> str:
    return f"tensor<{'x'.join([*map(str, shape), element])}>" if shape else element


class Recorders(ABC):
    """Collects the lines to put before an operation in `pending`, and the functions that they call."""

    DIALECT: str
    MEMORY: str  # The type of the kernel's parameter for the log.

    def __init__(self) -> None:
        self.pending: list[str] = []
        self.functions: list[str] = []
        self._symbols: dict[tuple[str, str], str] = {}
        self._count = 0

    def emit(self, operation: str, type_: str) -> Typed:
        self._count += 1
        self.pending.append(f"%explorer.{self._count} = {operation}")
        return f"%explorer.{self._count}", type_

    def number(self, value: int) -> Typed:
        return self.emit(f"arith.constant {value} : i64", "i64")

    def call(self, job: str, body: str, gives: bool = False, /, **arguments: Typed) -> Typed:
        """Calls a function with this body, which knows its arguments by their keywords."""
        parameters = ", ".join(f"%{name}: {type_}" for name, (_, type_) in arguments.items())
        if (parameters, body) not in self._symbols:
            symbol = self._symbols[parameters, body] = f"@explorer.{job}.{len(self._symbols)}"
            result, end = (" -> i64", " %result : i64") if gives else ("", "")
            head = f"{self.DIALECT}.func private {symbol}({parameters}){result}{self.attributes()}"
            start = "%zero = arith.constant 0 : i64"
            self.functions.append(f"{head} {{\n{start}{body}\n{self.DIALECT}.return{end}\n}}")
        names, types = (", ".join(column) for column in zip(*arguments.values(), strict=True))
        callee = f"{{callee = {self._symbols[parameters, body]}}}"
        text = f'"{self.DIALECT}.call"({names}) {callee} : ({types}) -> '
        if gives:
            return self.emit(f"{text}i64", "i64")
        self.pending.append(f"{text}()")
        return "", ""

    def attributes(self) -> str:
        return ""

    def choose_program(self, grid: Sequence[str]) -> None:
        """Defines the two addresses at the start of the kernel. `grid` are its last parameters."""
        base, zero = self.address_of_log(), self.number(0)[0]
        program = self.program(grid)[0]
        self.pending += [
            f"%explorer.on = arith.cmpi eq, {program}, %explorer.chosen : i64",
            f"{LOG} = arith.select %explorer.on, {base}, {zero} : i64",
            f"%explorer.looks = arith.cmpi ne, %explorer.surveying, {zero} : i64",
            f"{SURVEY} = arith.select %explorer.looks, {base}, {zero} : i64",
        ]

    def program(self, grid: Sequence[str] = ()) -> Typed:
        """Its number, with x counting fastest."""
        nx, ny, _, x, y, z = (self.emit(f"arith.extsi {n} : i32 to i64", "i64")[0] for n in self.grid(grid))
        planes = self.emit(f"arith.muli {z}, {ny} : i64", "i64")[0]
        row = self.emit(f"arith.addi {planes}, {y} : i64", "i64")[0]
        rows = self.emit(f"arith.muli {row}, {nx} : i64", "i64")[0]
        return self.emit(f"arith.addi {rows}, {x} : i64", "i64")

    def begin(self, segment: log.Segment) -> Typed:
        """The address of the segment's next slot."""
        body = f"""
            %one = arith.constant 1 : i64
            %none = arith.constant -1 : i64
            %on = arith.cmpi ne, %log, %zero : i64
            %result = scf.if %on -> i64 {{
              {self.increment("ticks", "%log", log.CLOCK)}
              %clock = arith.addi %ticks, %one : i64
              {self.load("stop", "%log", log.STOP)}
              %in_time = arith.cmpi sle, %clock, %stop : i64
              %found = scf.if %in_time -> i64 {{
                %counted = arith.addi %log, %counter : i64
                {self.increment("number", "%counted", 0)}
                %early = arith.cmpi slt, %number, %half : i64
                %turn = arith.remsi %number, %half : i64
                %late = arith.addi %half, %turn : i64
                %index = arith.select %early, %number, %late : i64
                %along = arith.muli %index, %size : i64
                %first = arith.addi %log, %start : i64
                %slot = arith.addi %first, %along : i64
                {self.store("none", "%slot", log.SLOT_DONE)}
                {self.store("number", "%slot", log.SLOT_NUMBER)}
                {self.store("clock", "%slot", log.SLOT_CLOCK)}
                scf.yield %slot : i64
              }} else {{
                scf.yield %zero : i64
              }}
              scf.yield %found : i64
            }} else {{
              scf.yield %zero : i64
            }}"""
        layout = {name: self.number(getattr(segment, name)) for name in ("counter", "start", "size", "half")}
        return self.call("begin", body, True, log=(LOG, "i64"), **layout)

    def put(self, slot: Typed, offset: int, value: Typed, shape: Sequence[int], element: str) -> None:
        body = f"""
            %on = arith.cmpi ne, %slot, %zero : i64
            scf.if %on {{
              %address = arith.addi %slot, %offset : i64
              {self.copy(value[1], shape, element)}
            }}"""
        self.call("put", body, slot=slot, offset=self.number(offset), value=value)

    def record(self, slot: Typed, offset: int, value: Value) -> None:
        self.put(slot, offset, (value.name, value.type), value.shape, value.element)

    def progress(self, slot: Typed, done: int) -> None:
        self.put(slot, log.SLOT_DONE, self.number(done), (), "i64")

    @abstractmethod
    def address_of_log(self) -> str: ...

    @abstractmethod
    def grid(self, parameters: Sequence[str]) -> Sequence[str]:
        """The grid's three sizes, then the program's place in it."""

    @abstractmethod
    def pointer(self, name: str, address: str, offset: int) -> str:
        """Lines that define `%name.at`, to a word."""

    @abstractmethod
    def load(self, name: str, address: str, offset: int) -> str: ...

    @abstractmethod
    def store(self, name: str, address: str, offset: int) -> str: ...

    @abstractmethod
    def increment(self, name: str, address: str, offset: int) -> str:
        """Adds 1 to a word, and names what it held."""

    @abstractmethod
    def copy(self, type_: str, shape: Sequence[int], element: str) -> str:
        """Lines that write `%value` at `%address`."""


def _offset(name: str, address: str, offset: int) -> str:
    return f"""%{name}.by = arith.constant {offset} : i64
        %{name}.address = arith.addi {address}, %{name}.by : i64"""


def _spread(name: str, scalar: str, shape: Sequence[int], element: str) -> str:
    """A line that gives every lane a scalar's value."""
    if shape:
        return f"%{name} = tt.splat {scalar} : {element} -> {shaped(shape, element)}"
    return f"%{name} = arith.select %on, {scalar}, {scalar} : {element}"


class TritonRecorders(Recorders):
    """On the CPU a call is quicker to compile than its body. A GPU cannot pass a tensor to a function.

    What goes among the kernel's own lines is in generic syntax, which upstream MLIR can read too.
    """

    DIALECT, MEMORY = "tt", "!tt.ptr<i64>"

    def __init__(self, on_gpu: bool, expects_fault: bool) -> None:
        super().__init__()
        self._on_gpu, self._fences = on_gpu, on_gpu and expects_fault

    def attributes(self) -> str:
        return f" attributes {{noinline = {str(not self._on_gpu).lower()}}}"

    def address_of_log(self) -> str:
        return self.address(Value(self.MEMORY, name="%explorer.memory"))[0]

    def grid(self, parameters: Sequence[str]) -> Sequence[str]:
        return [
            self.emit(f'"tt.get_{what}"() {{axis = {axis} : i32}} : () -> i32', "i32")[0]
            for what in ("num_programs", "program_id")
            for axis in range(3)
        ]

    def pointer(self, name: str, address: str, offset: int) -> str:
        return f"""{_offset(name, address, offset)}
            %{name}.at = tt.int_to_ptr %{name}.address : i64 -> !tt.ptr<i64>"""

    def load(self, name: str, address: str, offset: int) -> str:
        return f"{self.pointer(name, address, offset)}\n%{name} = tt.load %{name}.at : !tt.ptr<i64>"

    def store(self, name: str, address: str, offset: int) -> str:
        at = f"{name}.stored"
        return f"{self.pointer(at, address, offset)}\ntt.store %{at}.at, %{name} : !tt.ptr<i64>"

    def increment(self, name: str, address: str, offset: int) -> str:
        # On a GPU, only an atomic gives all of a program's threads one answer.
        return f"""{self.pointer(name, address, offset)}
            %{name} = tt.atomic_rmw add, relaxed, cta, %{name}.at, %one : (!tt.ptr<i64>, i64) -> i64"""

    def copy(self, type_: str, shape: Sequence[int], element: str) -> str:
        lines, value, count = [], "%value", math.prod(shape)
        if element == "i1":
            lines.append(f"%bytes = arith.extui %value : {type_} to {shaped(shape, 'i8')}")
            value, element = "%bytes", "i8"
        pointer = f"!tt.ptr<{element}>"
        lines.append(f"%first = tt.int_to_ptr %address : i64 -> {pointer}")
        if not shape:
            return "\n".join([*lines, f"tt.store %first, {value} : {pointer}"])
        pointers, lanes = shaped([count], pointer), shaped([count], "i32")
        if len(shape) > 1:
            lines.append(
                f"%flat = tt.reshape {value} : {shaped(shape, element)} -> {shaped([count], element)}"
            )
            value = "%flat"
        return "\n".join(
            [
                *lines,
                f"%lanes = tt.make_range {{start = 0 : i32, end = {count} : i32}} : {lanes}",
                f"%firsts = tt.splat %first : {pointer} -> {pointers}",
                f"%places = tt.addptr %firsts, %lanes : {pointers}, {lanes}",
                f"tt.store %places, {value} : {pointers}",
            ]
        )

    def record(self, slot: Typed, offset: int, value: Value) -> None:
        if log.pointee(value):
            self.put(slot, offset, self.address(value), value.shape, "i64")
        elif value.element == "index":
            type_ = shaped(value.shape, "i64")
            word = self.emit(f"arith.index_cast {value.name} : {value.type} to {type_}", type_)
            self.put(slot, offset, word, value.shape, "i64")
        else:
            super().record(slot, offset, value)

    def progress(self, slot: Typed, done: int) -> None:
        """Before a fault, every warp must have written its share, and none may run ahead of the count."""
        self._fence()
        super().progress(slot, done)
        self._fence()

    def _fence(self) -> None:
        if self._fences:
            attributes = '{constraints = "=r", packed_element = 1 : i32, pure = false}'
            code = "membar.sys; bar.sync 0; mov.u32 $0, 0;"
            self.emit(f'tt.elementwise_inline_asm "{code}" {attributes} -> i32', "i32")

    def address(self, pointer: Value) -> Typed:
        type_ = shaped(pointer.shape, "i64")
        return self.emit(f'"tt.ptr_to_int"({pointer.name}) : ({pointer.type}) -> {type_}', type_)

    def mask(self, mask: Value | None, shape: Sequence[int]) -> Typed:
        if mask:
            return mask.name, mask.type
        type_ = shaped(shape, "i1")
        return self.emit(f"arith.constant dense<true> : {type_}" if shape else "arith.constant true", type_)

    def leave_unless_chosen(self) -> None:
        self.pending += [
            "cf.cond_br %explorer.on, ^explorer.stay, ^explorer.leave",
            '^explorer.leave:\n"tt.return"() : () -> ()\n^explorer.stay:',
        ]

    def sign(
        self, pointer: Value, mask: Value | None, signature: Typed, keeps_highest: bool, **where: Typed
    ) -> None:
        """Writes `signature` in a table with a cell for each element of an array, and one for outside.

        `where` has the array's lowest address as `low`, its `count` of elements, the `shift` that turns
        bytes into elements, and the offset of the `table`.
        """
        shape = pointer.shape
        longs, ints, cells, flags = (shaped(shape, each) for each in ("i64", "i32", "!tt.ptr<i32>", "i1"))
        write = f"tt.store %cells, %signatures, %mask : {cells}"
        if keeps_highest:
            write = f"""%old = tt.atomic_rmw max, relaxed, gpu, %cells, %signatures, %mask
                : ({cells}, {ints}, {flags}) -> {ints}"""
        body = f"""
            %on = arith.cmpi ne, %survey, %zero : i64
            scf.if %on {{
              %address = arith.addi %survey, %table : i64
              %first = tt.int_to_ptr %address : i64 -> !tt.ptr<i32>
              %narrow = arith.trunci %signature : i64 to i32
              {_spread("firsts", "%first", shape, "!tt.ptr<i32>")}
              {_spread("signatures", "%narrow", shape, "i32")}
              {_spread("lows", "%low", shape, "i64")}
              {_spread("shifts", "%shift", shape, "i64")}
              {_spread("counts", "%count", shape, "i64")}
              %bytes = arith.subi %addresses, %lows : {longs}
              %elements = arith.shrui %bytes, %shifts : {longs}
              %bounded = arith.minui %elements, %counts : {longs}
              %cells = tt.addptr %firsts, %bounded : {cells}, {longs}
              {write}
            }}"""
        lanes = {"addresses": self.address(pointer), "mask": self.mask(mask, shape)}
        self.call("sign", body, survey=(SURVEY, "i64"), signature=signature, **lanes, **where)

    def flag_nans(self, value: Value, mask: Value | None, offset: Typed) -> None:
        """Sets the byte at `offset` if a lane that the mask keeps holds a NaN."""
        shape, number, type_, widen = value.shape, "%value", value.type, ""
        if value.element.startswith("f8"):
            number, type_ = "%wide", shaped(shape, "f16")
            widen = f"%wide = tt.fp_to_fp %value : {value.type} -> {type_}"
        body = f"""
            %on = arith.cmpi ne, %survey, %zero : i64
            scf.if %on {{
              %address = arith.addi %survey, %offset : i64
              %cell = tt.int_to_ptr %address : i64 -> !tt.ptr<i8>
              %one = arith.constant 1 : i8
              {_spread("cells", "%cell", shape, "!tt.ptr<i8>")}
              {_spread("ones", "%one", shape, "i8")}
              {widen}
              %nans = arith.cmpf uno, {number}, {number} : {type_}
              %writes = arith.andi %nans, %mask : {shaped(shape, "i1")}
              tt.store %cells, %ones, %writes : {shaped(shape, "!tt.ptr<i8>")}
            }}"""
        lanes = {"value": (value.name, value.type), "mask": self.mask(mask, shape)}
        self.call("flag", body, survey=(SURVEY, "i64"), offset=offset, **lanes)


class LinalgRecorders(Recorders):
    DIALECT, MEMORY = "func", "memref<i64>"

    def address_of_log(self) -> str:
        index = self.emit(
            "memref.extract_aligned_pointer_as_index %explorer.memory : memref<i64> -> index", ""
        )
        return self.emit(f"arith.index_cast {index[0]} : index to i64", "i64")[0]

    def grid(self, parameters: Sequence[str]) -> Sequence[str]:
        return parameters[-len(_GRID) :]

    def pointer(self, name: str, address: str, offset: int) -> str:
        return (
            f"{_offset(name, address, offset)}\n%{name}.at = llvm.inttoptr %{name}.address : i64 to !llvm.ptr"
        )

    def load(self, name: str, address: str, offset: int) -> str:
        return f"{self.pointer(name, address, offset)}\n%{name} = llvm.load %{name}.at : !llvm.ptr -> i64"

    def store(self, name: str, address: str, offset: int) -> str:
        at = f"{name}.stored"
        return f"{self.pointer(at, address, offset)}\nllvm.store %{name}, %{at}.at : i64, !llvm.ptr"

    def increment(self, name: str, address: str, offset: int) -> str:
        return f"""{self.load(name, address, offset)}
            %{name}.next = arith.addi %{name}, %one : i64
            llvm.store %{name}.next, %{name}.at : i64, !llvm.ptr"""

    def copy(self, type_: str, shape: Sequence[int], element: str) -> str:
        lines = ["%target = llvm.inttoptr %address : i64 to !llvm.ptr"]
        if type_ == "index":
            lines.append(
                "%word = arith.index_cast %value : index to i64\nllvm.store %word, %target : i64, !llvm.ptr"
            )
        elif type_ == element:
            lines.append(f"llvm.store %value, %target : {type_}, !llvm.ptr")
        else:
            buffer, dtype = type_.replace("tensor", "memref", 1), log.dtype_named(element)
            assert dtype is not None
            lines += [
                f"%buffer = bufferization.to_buffer %value read_only : {type_} to {buffer}",
                f"%index = memref.extract_aligned_pointer_as_index %buffer : {buffer} -> index",
                "%word = arith.index_cast %index : index to i64",
                "%source = llvm.inttoptr %word : i64 to !llvm.ptr",
                f"%bytes = arith.constant {math.prod(shape) * dtype.itemsize} : i64",
                '"llvm.intr.memcpy"(%target, %source, %bytes) <{isVolatile = false}>'
                " : (!llvm.ptr, !llvm.ptr, i64) -> ()",
            ]
        return "\n".join(lines)
