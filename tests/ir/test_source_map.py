import re

import numpy as np
import pytest
import triton
import triton.language as tl

from explorer import explore, explore_ir
from explorer.ir.languages import language_of
from explorer.ir.listing import listing_of
from explorer.ir.source_map import origins_of
from explorer.pipeline import Place
from tests import kernels
from tests.explorations import explored, line_of

pytestmark = pytest.mark.versions

# For each stage: its language, and part of an instruction that only the exponential or the sum makes.
STAGES = [
    ("cpu", "ttir", "mlir", "math.exp", "tl.exp"),
    ("cpu", "linalg", "mlir", "arith.addf", "tl.sum"),
    ("cpu", "llvm-mlir", "mlir", "llvm.fdiv", "tl.sum"),
    ("cpu", "llvm-ir", "llvm", "fdiv", "tl.sum"),
    ("cpu", "asm", "asm", "div", "tl.sum"),
    ("cuda:90", "ttgir", "mlir", '"tt.reduce"(%row', "tl.max"),
    ("cuda:90", "llvm-ir", "llvm", "fadd", "tl.sum"),
    ("cuda:90", "ptx", "ptx", "add.f32", "tl.sum"),
    ("cuda:90", "sass", "sass", "MUFU.EX2", "tl.exp"),
    ("hip:gfx942", "amdgcn", "amdgcn", "v_exp_f32", "tl.exp"),
]


@pytest.mark.parametrize(("target", "stage", "language", "instruction", "python"), STAGES)
def test_an_instruction_leads_to_its_python_line(target, stage, language, instruction, python):
    text = explored("softmax", target).stages[stage]
    listing = listing_of(text)
    origins = [
        origin for row, origin in zip(listing.rows, origins_of(listing), strict=True) if instruction in row
    ]
    assert language_of(text) == language
    assert Place("kernels.py", line_of(kernels.softmax, python)) in origins[-1]
    assert not [
        row for row in listing.rows if any(sign in row for sign in (" loc(", ".loc\t", "!dbg", "kernels.py"))
    ]


def test_a_region_takes_the_location_after_its_last_brace():
    text = """scf.if %c {
  tt.store %p, %x loc("k.py":3:1)
} else {
} loc(callsite("name"("lib.py":9:1) at #loc1))
#loc1 = loc("/a/caf\\C3\\A9.py":2:1)
"""
    whole = (Place("lib.py", 9), Place("café.py", 2))
    assert origins_of(listing_of(text)) == [whole, (Place("k.py", 3),), whole, whole]


def test_sass_lists_the_frames_of_an_inlined_call():
    text = """\t.elftype\t@"ET_EXEC"
\t//## File "/lib/standard.py", line 216 inlined at "/project/k.py", line 24
\t//## File "/project/k.py", line 24
        /*0290*/                   S2UR UR5, SR_CgaCtaId ;
"""
    assert origins_of(listing_of(text))[-1] == (Place("standard.py", 216), Place("k.py", 24))


@triton.jit
def divide(x, out, n, TWICE: tl.constexpr):
    offsets = tl.arange(0, 128)
    values = tl.load(x + offsets) // n
    if TWICE:
        values = (values + offsets) // (n + 1)
    tl.store(out + offsets, values)


@pytest.mark.parametrize("twice", [False, True])
def test_a_routine_of_ptxas_has_the_line_that_calls_it_and_none_if_several_do(twice):
    x = np.ones(128, np.int64)
    ex = explore(divide, "cuda:90")[(1,)](x, x.copy(), 7, twice)
    rows = ex.stages["sass"].splitlines()
    start = next(at for at, row in enumerate(rows) if row.startswith("$__internal_"))
    assert set(ex.lines("sass")[start:]) - {None} == (set() if twice else {line_of(divide, "// n")})


@triton.jit
def ratio(x, y, out, n):
    offsets = tl.arange(0, 1024)
    top = tl.load(x + offsets, mask=offsets < n)
    bottom = tl.load(y + offsets, mask=offsets < n)
    largest = tl.max(top)
    tl.store(out + offsets, largest / bottom, mask=offsets < n)


# What only the loads make, and only the division, in each stage. The CPU fuses loads into their users.
_MLIR = {"ttir": ("tt.load", "arith.divf"), "ttgir": (r"tt\.load|buffer_load", "arith.divf")}
_CUDA = {
    "llvm-mlir": ("ld.global", r"div\.full"),
    "llvm-ir": ("ld.global", r"call .*div\.full"),
    "ptx": ("ld.global", r"div\.full"),
    "sass": ("LDG", "MUFU.RCP"),
}
_HIP = {
    "llvm-mlir": (r"buffer\.load|llvm\.load .*ptr<1>", "llvm.fdiv"),
    "llvm-ir": (r"call .*buffer\.load|= load .*addrspace\(1\)", "fdiv"),
    "amdgcn": ("(buffer|global)_load", "v_div_fixup"),
}
_CPU = {"linalg": "arith.divf", "llvm-mlir": "llvm.fdiv", "llvm-ir": "fdiv", "asm": r"\s\w*div"}
INSTRUCTIONS = {
    "cpu": {"ttir": _MLIR["ttir"]} | {stage: (None, division) for stage, division in _CPU.items()},
    **{f"cuda:{arch}": _MLIR | _CUDA for arch in (80, 90, 100, 120)},
    **{f"hip:gfx{arch}": _MLIR | _HIP for arch in (942, 950, 1100)},
}


@pytest.mark.parametrize("target", INSTRUCTIONS)
def test_every_stage_has_a_python_line_for_each_of_its_lines(target):
    x = np.ones(1024, np.float32)
    ex = explore(ratio, target)[(1,)](x, x, x, 1024)
    first, maximum, store = (line_of(ratio, text) for text in ("top =", "tl.max", "tl.store"))
    assert list(ex.stages) == list(INSTRUCTIONS[target])
    for stage, patterns in INSTRUCTIONS[target].items():
        rows = list(zip(ex.stages[stage].splitlines(), ex.lines(stage), strict=True))
        for pattern, expected in zip(patterns, ({first, first + 1}, {store}), strict=True):
            if pattern:
                assert {line for row, line in rows if re.search(pattern, row)} == expected, (stage, pattern)
        lines = set(ex.lines(stage)) - {None}
        assert maximum in lines, "code from Triton's own files has the line that called it"
        assert line_of(ratio, "def ") <= min(lines) <= max(lines) == store


def test_ir_without_locations_has_no_lines_and_an_unknown_stage_is_refused():
    ex = explore_ir("tt.func @nothing() { tt.return }")
    assert set(ex.lines("ttir")) == set(ex.lines("asm")) == {None}
    with pytest.raises(ValueError, match="Nearest: ttir"):
        ex.lines("ttri")
