"""Writes random kernels, and runs the same source on a few lines of NumPy that stand in for Triton."""

import importlib.util
import random
from dataclasses import dataclass
from types import SimpleNamespace
from unittest import mock

import numpy as np
import triton

from explorer.cpu.options import CpuOptions
from explorer.cpu.passes import pipeline

MEMORY = 12_000
SPAN = 3_000  # Every generated offset is between -SPAN and SPAN.
DTYPES = ("float32", "float32", "int32", "float64", "int64", "float16", "int8")


class Writer:
    """Values stay small integers, so that every order of summing gives the same bits."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.dtype = self.random.choice(DTYPES)
        self.rows = self.random.choice((1, 2, 8, 16))
        self.columns = self.random.choice((self.rows, self.rows, 4, 32))
        self.is_flat = self.random.random() < 0.3  # One long row, as in softmax.
        if self.is_flat:
            self.rows, self.columns = 1, 128
        self.lines, self.values, self.moving, self.depth = [], [], [], 1

    def pick(self, *choices):
        return self.random.choice(choices)

    def scalar(self):
        return self.pick("n", "m", "3", "k", "(k + m)", "(n - 2)")

    def scalars(self):
        return [self.pick(2, 3, 5, 7, 9), self.pick(0, 2, 3, 6, 7), self.pick(32, 33, 40)]

    def trips(self):
        return "m % 4"

    def offsets(self):
        """Distinct for each element, so that a store has one outcome."""
        rows, columns = self.rows, self.columns
        if self.is_flat:
            return self.pick("j", "j", f"j + {self.scalar()}", "j + stride", "-j", "j * 2")
        return self.pick(
            f"i * {columns} + j",
            f"i * {columns} + j",
            "i * stride + j",
            "j * stride + i",
            f"(i + {self.scalar()}) * stride + (j + {self.scalar()})",
            f"(i * stride + j).to(tl.int64) - {self.scalar()}",
            "-(i * stride) - j",
            f"i * stride + ({columns - 1} - j)",
            f"((i + {self.scalar()}) % (m + {rows})) * stride + j",
            f"i * stride + (j + {self.scalar()}) % (n + {columns})",
            "i * stride * 2 + j * 2",
            "(i << 6) + (j ^ 1)",
            "(i ^ 1) * stride + j",
            f"(i * i + i) * {columns} - j",
            f"((i * {columns} + j + n) // 40) * 50 + (i * {columns} + j + n) % 40",
        )

    def mask(self):
        def bound():
            index, limit = self.pick("i", "j", "(i + k)", "(j - 1)", "(5 - j)"), self.scalar()
            relation = self.pick("<", "<", "<=", ">", ">=")
            return self.pick(f"({index} {relation} {limit})", f"({limit} {relation} {index})")

        if self.is_flat:
            return self.pick(None, *["(j < stride * 3)"] * 4, "(j < m)", "(j < n * 20)", "(j >= n)")
        return self.pick(
            None, "(i < 99)", "(j < n + 99)", bound(), bound(), f"{bound()} & {bound()}",
            f"{bound()} | {bound()}", "(i >= j)", f"{bound()} & (n > m)", "(j % 2 == 0)",
            f"(i % 3 != 1) & {bound()}",
        )  # fmt: skip

    def pointers(self):
        if self.moving and self.random.random() < 0.6:
            return self.pick(*self.moving)
        base = self.pick("a", "b", "c", "a", "b", "c", "(a + m)", "(b if n > m else c)")
        return f"{base} + ({self.offsets()})"

    def value(self):
        return self.pick(*self.values[-4:])

    def expression(self):
        x, y = self.value(), self.value()
        choices = [
            f"{x} + {y}", f"{x} * {y}", f"{x} - (i + j).to({x}.dtype)", f"tl.maximum({x}, {y})",
            f"tl.where({self.mask() or f'{x} > {y}'}, {x}, {y})", f"{x} + tl.sum({y}, 0)[None, :]",
            f"{x} - tl.max({y}, 1)[:, None]", f"tl.cumsum({x}, {self.pick(0, 1)})", f"{y} + tl.min({x})",
        ]  # fmt: skip
        if self.is_flat:
            choices[5:8] = f"{x} + tl.sum({y}, 0)", f"{x} - tl.max({y}, 0)", f"tl.cumsum({x}, 0)"
        if self.rows == self.columns:
            choices.append(f"{x} + tl.trans({y})")
            if self.dtype == "float32":
                choices += [f"tl.dot({x}, {y}, {self.value()})"] * 3
        return f"(({self.pick(*choices)}).to(tl.int32) & 7).to(tl.{self.dtype})"

    def write(self, line):
        self.lines.append("    " * self.depth + line)

    def define(self, expression):
        self.values.append(f"v{len(self.lines)}")
        self.write(f"{self.values[-1]} = {expression}")

    def load(self):
        mask, other = self.mask(), self.pick("0", "5", *self.values[-1:])
        self.define(f"tl.load({self.pointers()}" + (f", {mask}, {other})" if mask else ")"))

    def store(self):
        self.write(f"tl.store({self.pointers()}, {self.value()}, {self.mask()})")

    def block(self):
        kind, carried = self.pick("for", "for", "for", "while", "if"), self.values[-2:]
        pointer, outer = f"p{len(self.lines)}", (list(self.values), list(self.moving))
        self.write(f"{pointer} = {self.pick('a', 'b')} + ({self.offsets()})")
        counter = f"t{len(self.lines)}"
        if kind == "while":
            self.write(f"{counter} = 0")
        self.write(
            {
                "for": f"for {counter} in range({self.trips()}):",
                "while": f"while {counter} < 2:",
                "if": "if n > m:",
            }[kind]
        )
        self.depth += 1
        self.moving.append(pointer)
        self.statements(self.random.randint(1, 3))
        self.write(f"{', '.join(carried)} = {', '.join(self.value() for _ in carried)}")
        self.write(f"{pointer} += {self.pick('1', 'm', 'stride', 'i * 0 + 2')}")
        self.write(f"k = {counter}" if kind == "for" else f"{counter} += 1" if kind == "while" else "k = 1")
        self.depth -= 1
        self.values, self.moving = outer[0], [*outer[1], pointer]

    def statements(self, count):
        def compute():
            self.define(self.expression())

        for _ in range(count):
            self.pick(self.load, compute, compute, self.store, *[self.block] * (self.depth < 3))()

    def indices(self):
        self.write("i = 0" if self.is_flat else f"i = tl.arange(0, {self.rows})[:, None]")
        self.write(f"j = tl.arange(0, {self.columns})" + "[None, :]" * (not self.is_flat))

    def source(self):
        self.indices()
        self.write("k = n % 2")
        self.load()
        self.load()
        self.statements(self.random.randint(1, 6))
        self.store()
        self.write(f"tl.store(c + i * {self.columns} + j, {self.values[-1]})")
        return "def kernel(a, b, c, n, m, stride):\n" + "\n".join(self.lines) + "\n"


class RowWriter(Writer):
    """As Inductor and libraries write: long rows, unit dimensions, flat indices and several sums."""

    def __init__(self, seed):
        super().__init__(seed)
        self.kind = self.pick("flat", "flat", "one row", "one row", "rows", "columns")
        self.is_flat = self.kind == "flat"
        self.rows = {"rows": 2, "columns": 8}.get(self.kind, 1)
        self.columns = 32 if self.kind == "columns" else self.pick(128, 128, 512)
        self.is_loading = False

    def trips(self):
        return self.pick("m % 4", "2", "1, 4, 2")

    def indices(self):
        super().indices()
        self.write("big = stride * 0 + 2147483600")  # So that `big + j` wraps within a block.

    def offsets(self):
        if self.kind == "columns":
            return self.pick(*["j * stride + i"] * 4, f"j * 8 + i + {self.scalar()}", "i * stride + j")
        row = f"i * {self.columns} + "
        flat, divisor = f"(j + {self.scalar()} * 9)", self.pick("16", "24", "100", "stride", "(n * 9)")
        plain = [
            row + each for each in ("j", "j", f"j + {self.scalar()}", f"{flat} // 40 * 50 + {flat} % 40")
        ]
        if not self.is_loading or self.random.random() < 0.4:
            return self.pick(*plain)
        flat = self.pick(flat, flat, flat, "(j - 50)", "(j * 2 + m)", f"{flat}.to(tl.int64)")
        return row + self.pick(
            f"{flat} % {divisor}",
            f"{flat} // {divisor}",
            f"{flat} % {divisor} + {flat} // {divisor} % 3 * 200",
            f"{flat} % 100 % {divisor} * 2",
            f"{flat} // 32 - {flat} % {divisor}",
            f"{flat} % -{divisor}",
            f"(big + j) % {divisor}",
            f"((big + j).to(tl.int64) + 9) % {divisor}",
            f"(tl.load(a + {flat} // 32).to(tl.int32) & 7) * 40 + {flat} % 32",
        )

    def mask(self):
        limit = self.pick("stride * 3", "stride * 3", "100", "100", "n * 20", "m")
        bound = f"(j < {limit})"
        odd = (
            "(j >= n)",
            "(j % 32 <= n)",
            "(40 - j * 3 > m)",
            "(big + j > 0)",
            "(j * 2 >= stride)",
            "(j % 2 == 0)",
        )
        return self.pick(None, bound, bound, bound, f"{bound} & (i + m < n)", self.pick(*odd))

    def load(self):
        self.is_loading = True
        pointers, self.is_loading = self.pointers(), False
        mask, other = self.mask(), self.pick("0", "0", "5", *self.values[-1:])
        self.define(f"tl.load({pointers}" + (f", {mask}, {other})" if mask else ")"))

    def store(self):
        if self.random.random() < 0.3:  # As a norm saves its mean, between a row's load and its last use.
            place = f"{self.pick('a', 'b', 'c')} + {self.scalar()}"
            self.write(f"tl.store({place}, tl.max({self.value()}).to(tl.{self.dtype}))")
        else:
            super().store()

    def expression(self):
        x, y = self.value(), self.value()
        axis, spread = (0, "") if self.is_flat else (1, "[:, None]")
        wide = f"{y}.to(tl.float32)"
        choices = [
            f"{x} + {y}", f"{x} * {y}", f"tl.where({self.mask() or f'{x} > {y}'}, {x}, {y})",
            f"{x} + tl.sum({wide}, {axis}){spread}", f"{x} - tl.reduce({wide}, {axis}, larger){spread}",
            f"{x} + tl.reduce({wide}, {axis}, odd_sum){spread}",
            f"{x} + tl.reduce((i + j * j + n).to(tl.int32) & 5, {axis}, odd_sum){spread}",
            f"{x} * tl.sum({wide} - 1, {axis}){spread} + tl.sum(({wide} - 1) * {x}, {axis}){spread}",
            f"{wide} - 2 - tl.max({wide} - 2, {axis}){spread}",
        ]  # fmt: skip
        if not self.is_flat:
            choices.append(f"{x} + tl.sum({wide}, 0)[None, :]")
        return f"(({self.pick(*choices)}).to(tl.int32) & 7).to(tl.{self.dtype})"


class TotalWriter(RowWriter):
    """Inductor's reduction loops: masked running totals, and `where` under a load's mask or another."""

    def __init__(self, seed):
        super().__init__(seed)
        self.masks = []

    def mask(self):
        limit = self.pick("stride * 3", "100", "n * 20", "m", "0", "600", "-n", "m - 4")
        lane = self.pick("j", "j", "j + k * 64", "j + m", "big + j")
        bound = f"({lane} {self.pick('<', '<', '<=')} {limit})"
        self.masks.append(
            self.pick(bound, bound, f"{bound} & (i + m < n)", f"{bound} & (n > m)", f"{bound} & (j >= m)")
        )
        return self.pick(*self.masks[-2:])

    def expression(self):
        self.load()
        x, y, mask = self.value(), self.value(), self.pick(*self.masks[-2:])
        chosen = f"tl.where({mask}, {self.values[-1]} + {x}, {self.pick(y, '3')})"
        total = f"{y} + (tl.sum({chosen}.to(tl.int32)) & 7)"
        return f"(({self.pick(chosen, total)}).to(tl.int32) & 7).to(tl.{self.dtype})"

    def block(self):
        totals, counter = self.values[-self.pick(1, 2) :], f"t{len(self.lines)}"
        self.write(f"for {counter} in range({self.trips()}):")
        self.depth += 1
        self.write(f"k = {counter}")
        mask = self.mask()
        self.write(f"x{counter} = tl.load({self.pointers()} + k, {mask}, 0)")
        for total in totals:
            update = self.pick(f"{total} + x{counter}", f"tl.maximum({total}, x{counter})")
            kept = self.pick(total, total, total, totals[0])
            self.write(f"{total} = tl.where({self.pick(mask, mask, self.mask())}, {update}, {kept})")
        self.depth -= 1
        for total in totals:
            self.define(f"({total}.to(tl.int32) & 7).to(tl.{self.dtype})")

    def statements(self, count):
        self.block()
        super().statements(count // 2)


class Tensor(np.ndarray):
    def to(self, dtype):
        return self.astype(dtype)

    def __mod__(self, divisor):  # Triton's integers divide as C's do.
        return np.fmod(self, divisor)

    def __floordiv__(self, divisor):
        return np.floor_divide(self - self % divisor, divisor)


@dataclass
class Pointer:
    memory: np.ndarray
    offsets: object

    def __add__(self, step):
        return Pointer(self.memory, self.offsets + step)


def _load(pointer, mask=True, other=0):
    return np.where(mask, pointer.memory[pointer.offsets], other).astype(pointer.memory.dtype).view(Tensor)


def _store(pointer, values, mask=None):
    offsets, values, mask = np.broadcast_arrays(pointer.offsets, values, True if mask is None else mask)
    pointer.memory[offsets[mask]] = values[mask]


def _odd_sum(block, axis):
    return np.sum(block, axis, dtype=block.dtype) + (block.shape[axis] - 1)


COMBINERS = """
@triton.jit
def larger(a, b):
    return tl.where((a > b) | (a != a), a, b)
@triton.jit
def odd_sum(a, b):
    return a + b + 1
"""

NUMPY_TL = SimpleNamespace(
    arange=lambda start, stop: np.arange(start, stop, dtype=np.int32).view(Tensor),
    where=lambda *operands: np.where(*operands).view(Tensor),
    dot=lambda a, b, total: a @ b + total,
    load=_load,
    store=_store,
    trans=np.transpose,
    reduce=lambda block, axis, combine: combine(block, axis),
    **{name: getattr(np, name) for name in ("maximum", "sum", "min", "cumsum", *DTYPES)},
    max=lambda *operands: np.asarray(np.max(*operands)).view(Tensor),
)


@dataclass
class Generated:
    source: str
    kernel: object
    memory: np.ndarray
    starts: list  # Of the three arguments, which often overlap or coincide.
    scalars: list
    folder: object

    def expected(self):
        memory, scope = self.memory.copy(), {"tl": NUMPY_TL, "larger": np.max, "odd_sum": _odd_sum}
        exec(self.source, scope)
        scope["kernel"](*(Pointer(memory, start) for start in self.starts), *self.scalars)
        return memory

    def run(self, **options):
        memory = self.memory.copy()
        self.kernel[(1,)](*(memory[start:] for start in self.starts), *self.scalars, **options)
        return memory

    def run_without(self, passes):
        steps = [step for step in pipeline(CpuOptions()).steps if step.enabled and step.name not in passes]
        listed = mock.patch("explorer.cpu.passes.pipeline", return_value=SimpleNamespace(steps=steps))
        with listed, triton.knobs.cache.scope():
            triton.knobs.cache.dir = str(self.folder)  # Nothing may take this build for the preset's.
            return self.run(num_stages=7)  # The CPU ignores it, but the kernel's own cache does not.


def generate(seed, folder, kind=Writer):
    writer = kind(seed)
    source, path = writer.source(), folder / f"generated_{seed}.py"
    path.write_text(f"import triton\nimport triton.language as tl{COMBINERS}@triton.jit\n{source}")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    memory = np.random.default_rng(seed).integers(0, 8, MEMORY).astype(writer.dtype)
    starts = [SPAN + writer.pick(0, 0, 1, 3, 40, 2500, 5000) for _ in range(3)]
    return Generated(source, module.kernel, memory, starts, writer.scalars(), folder)
