"""A kernel compiles here if it does in stock Triton, and an error gives its Python line."""

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language import core

from explorer import explore
from explorer.targets import gpu
from explorer.triton_adapter import ptxas
from explorer.triton_adapter.backends import TRITON_VERSION
from tests.explorations import line_of
from tests.kernels import Case, add_case, softmax, softmax_case
from tests.targets.gpu.stock import compiled_by_triton, explored

pytestmark = pytest.mark.versions


@triton.jit
def assembly(out, TEXT: tl.constexpr, CONSTRAINTS: tl.constexpr):
    value = tl.load(out + tl.arange(0, 64))
    value = tl.inline_asm_elementwise(TEXT, CONSTRAINTS, [value], tl.float32, True, 1)
    tl.store(out + tl.arange(0, 64), value)


@core.extern
def undefined(value, _semantic=None):
    symbols = {(tl.float32,): ("nowhere", tl.float32)}
    return core.extern_elementwise("", "", [value], symbols, is_pure=True, _semantic=_semantic)


@triton.jit
def unlinkable(out):
    value = undefined(tl.load(out))
    tl.store(out, value)


@triton.jit
def widen(out):
    value = tl.load(out).to(tl.float8e5)
    tl.store(out, value.to(tl.float64).to(tl.float32))


@triton.jit
def normalise(x):
    softmax(x, x, 8, 8)


@pytest.mark.parametrize(
    ("kernel", "target", "constants", "python"),
    [
        (assembly, "cuda:90", ("mov.b32 $0, $1;\nmov.b32 $0, $1;\nbogus $0;", "=r,r"), "inline_asm"),
        (assembly, "cuda:90", ("mov.b32 $0, $5;", "=r,r"), "inline_asm"),
        (assembly, "hip:gfx942", ("tanh.approx.f32 $0, $1;", "=r,r"), "inline_asm"),
        (assembly, "cpu", ("bogus $0, $1;", "=r,r"), "inline_asm"),
        (unlinkable, "cuda:90", (), "undefined("),
        (widen, "cuda:90", (), "tl.float64"),
        (widen, "hip:gfx942", (), "tl.float64"),
    ],
)
def test_an_error_in_any_stage_has_its_python_line(kernel, target, constants, python):
    error = explore(kernel, target)[(1,)](np.zeros(64, np.float32), *constants).error
    assert error.line == line_of(kernel, python), error
    assert "PassManager" not in error.message


def test_an_error_in_another_files_function_has_the_line_that_calls_it():
    error = explore(normalise)[(1,)](np.zeros(8, np.float32)).without("convert-scf-to-cf").error
    assert "kernels.py" in error.message
    assert error.line == line_of(normalise, "softmax(")


@pytest.mark.parametrize(
    ("text", "constraints"), [("tanh.approx.f32 $0, $1;", "=r,r"), ("v_mov_b32 $0, $1", "=v,v")]
)
def test_hip_code_compiles_only_if_it_assembles(text, constraints):
    out = np.zeros(64, np.float32)
    case = Case(assembly, (1,), (out,), {"TEXT": text, "CONSTRAINTS": constraints}, out)
    ex = explored(case, "hip:gfx942")
    assert text.split()[0] in ex.stages["amdgcn"]
    if text.startswith("v_"):
        assert ex.error is None and compiled_by_triton(case, "hip:gfx942")
    else:
        assert "invalid instruction" in ex.error.message and not ex.resources
        with pytest.raises(RuntimeError):
            compiled_by_triton(case, "hip:gfx942")


def test_edited_amdgcn_is_assembled_too():
    ex = explored(add_case(), "hip:gfx942")
    text = ex.stages["amdgcn"].replace("s_endpgm", "s_finish")
    error = ex.edited("llvm-codegen", text).error
    assert (error.step, text.split("\n")[error.ir_line - 1].strip()) == ("llvm-codegen#1", "s_finish")


def test_a_target_that_only_the_disassembler_refuses_compiles():
    target = "cuda:103" if TRITON_VERSION.startswith("3.6") else "cuda:70"
    ex = explored(add_case(4096, 1024), target)
    assert ex.error is None and compiled_by_triton(add_case(4096, 1024), target)
    assert "not decoded" in ex.stages["sass"]
    assert ex.resources["registers"] > 0
    assert ex.without("tritongpu-coalesce").resources["instructions"] > ex.resources["instructions"] > 0


def test_the_cubin_has_tritons_instructions():
    ex, stock = explored(softmax_case(), "cuda:90"), compiled_by_triton(softmax_case(), "cuda:90")
    instructions = list(ptxas._undecoded(gpu.find("cuda:90").binary(ex.program, ex.compile()).cubin))
    assert instructions == list(ptxas._undecoded(stock.asm["cubin"]))
    assert len(instructions) == ex.resources["instructions"]
