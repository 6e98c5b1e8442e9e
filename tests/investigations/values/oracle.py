"""Runs a kernel's Python on NumPy, and keeps what each name is assigned."""

import ast
import textwrap
from collections import defaultdict
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from explorer.targets.gpu import driver
from tests.cpu.generated import NUMPY_TL, Tensor

ON_A_CARD = [pytest.mark.gpu, pytest.mark.skipif(driver.present() is None, reason="needs an NVIDIA GPU")]
TARGETS = ["cpu", pytest.param("cuda", marks=ON_A_CARD)]


@dataclass
class Pointer:
    argument: str
    memory: np.ndarray
    start: int = 0
    offsets: object = 0

    def __add__(self, step):
        return Pointer(self.argument, self.memory, self.start, self.offsets + step)


def load(pointer, mask=True, other=0):
    read = pointer.memory.take(pointer.start + pointer.offsets, mode="clip")
    return np.where(mask, read, other).astype(read.dtype).view(Tensor)


def store(pointer, values, mask=None):
    offsets, values, mask = np.broadcast_arrays(pointer.offsets, values, True if mask is None else mask)
    pointer.memory[pointer.start + offsets[mask]] = values[mask]


def largest(block, axis=None):
    return np.asarray(np.max(block, axis)).view(Tensor)


class Logging(ast.NodeTransformer):
    def logs(self, target):
        names = [each.id for each in ast.walk(target) if isinstance(each, ast.Name)]
        return [ast.parse(f"assigned[{name!r}].append({name})").body[0] for name in names]

    def visit_Assign(self, node):
        return [node, *self.logs(node.targets[0])]

    def visit_AugAssign(self, node):
        value = ast.BinOp(ast.Name(node.target.id, ast.Load()), node.op, node.value)
        return self.visit_Assign(ast.Assign([node.target], value))

    def visit_For(self, node):
        self.generic_visit(node).body[:0] = self.logs(node.target)
        return node


def assignments(source, arguments, constants=(), program=(0, 0, 0)):
    language = SimpleNamespace(
        **vars(NUMPY_TL) | {"load": load, "store": store, "max": largest},
        program_id=lambda axis: program[axis],
        cdiv=lambda a, b: -(-a // b),
        zeros=np.zeros,
        full=np.full,
        exp=np.exp,
        sqrt=np.sqrt,
        constexpr=None,
    )
    language.dot = lambda a, b, total=0: (a.astype(np.float32) @ b.astype(np.float32) + total).view(Tensor)
    tree = ast.fix_missing_locations(Logging().visit(ast.parse(textwrap.dedent(source))))
    scope = {"tl": language, "assigned": defaultdict(list)}
    exec(compile(tree, "oracle", "exec"), scope)
    scope[tree.body[0].name](*arguments, **dict(constants))
    return scope["assigned"]


def assert_same(values, assigned, tolerance=0):
    assert assigned
    for name, expected in assigned.items():
        assert len(values[name]) == len(expected), name
        for recorded, right in zip(values[name], expected, strict=True):
            if isinstance(right, Pointer):
                assert recorded.argument == right.argument
                right = right.offsets
            assert recorded.shape == np.shape(right), name
            np.testing.assert_allclose(np.asarray(recorded, float), right, tolerance, tolerance, err_msg=name)
