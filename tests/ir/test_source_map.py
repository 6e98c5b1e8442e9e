import pytest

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
