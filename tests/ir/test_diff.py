import random
import re

import pytest

from explorer.ir.diff import Diff

MLIR = """module {
  func.func @f(%a: i32, %b: i32) -> i32 {
    %0 = arith.constant 2 : i32 loc("k.py":3:1)
    %1 = arith.subi %a, %b : i32 loc(#loc1)
    cf.br ^bb1(%1 : i32)
  ^bb1(%2: i32):  // pred: ^bb0
    %3 = arith.muli %2, %0 : i32
    return %3 : i32
  }
}
#loc1 = loc("k.py":4:1)
"""
LLVM = """define i32 @f(i32 %0, i32 %1) !dbg !4 {
  %3 = sub i32 %0, %1, !dbg !5
  br label %4
4:                                                ; preds = %2
  %5 = mul i32 %3, %1
  ret i32 %5
}
!5 = !DILocation(line: 3, scope: !4)
"""
PTX = """.version 8.0
.visible .entry f(
\t.loc\t1 3 0
\tld.param.b32 %r1, [f_param_0];
\tmov.u32 %r2, %tid.x;
$L__BB0_1:
\tsub.s32 %r3, %r1, %r2;
\tst.global.b32 [%rd1], %r3;
\tbra $L__BB0_1;
"""
X86 = """\t.text
f:
\t.loc\t1 3 0
\tmovq\t%rdi, %rax
\tvmovups\t(%rax), %ymm0
\tvmovups\t32(%rax), %ymm1
.LBB0_1:
\tvsubps\t%ymm0, %ymm1, %ymm2
\tvmovups\t%ymm2, (%rsi)
\tjmp\t.LBB0_1
"""
SASS = """\t.elftype\t@"ET_EXEC"
\t//## File "k.py", line 3
        /*0010*/                   S2R R7, SR_TID.X ;
        /*0020*/                   LDC R9, c[0x0][0x220] ;
        /*0030*/                   IMAD R5, R9, R7, RZ ;
"""
AMDGCN = """\t.amdgcn_target "gfx942"
\ts_load_dwordx2 s[2:3], s[0:1], 0x0
\tv_mov_b32_e32 v1, 0
\tv_mov_b32_e32 v2, 1
\tv_sub_f32_e32 v3, v1, v2
"""


def replaced(text, changes):
    pattern = "|".join(map(re.escape, changes))
    return re.sub(pattern, lambda found: changes[found[0]], text)


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        (MLIR, {"%0": "%c2", "%1": "%3", "%3": "%1", "^bb1": "^bb7", ":3:1": ":9:9", "#loc1": "#loc5"}),
        (LLVM, {"%3": "%8", "%4": "%9", "4:": "9:", "%5": "%3", "!5": "!6", "line: 3": "line: 4"}),
        (PTX, {"%r1": "%r2", "%r2": "%r1", "BB0_1": "BB0_2", "1 3 0": "1 9 0"}),
        (X86, {"%rax": "%r8", "%ymm0": "%ymm1", "%ymm1": "%ymm0", "BB0_1": "BB0_4", "1 3 0": "1 9 0"}),
        (SASS, {"R7": "R1", "R9": "R7", "0010": "0110", "line 3": "line 4"}),
        (AMDGCN, {"s[2:3]": "s[4:5]", "v1": "v2", "v2": "v1"}),
        (MLIR, {"\n": "\r\n"}),
    ],
)
def test_renumbering_and_locations_are_not_changes(text, changes):
    diff = Diff(text, replaced(text, changes))
    assert (str(diff), diff.added, diff.removed) == ("", 0, 0)


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        (MLIR, "subi %a, %b", "subi %b, %a"),
        (MLIR, "constant 2", "constant 3"),
        (MLIR, "return %3", "return %2"),
        (LLVM, "%3, %1", "%3, %0"),
        (PTX, "%r1, %r2;", "%r2, %r1;"),
        (PTX, "%tid.x", "%tid.y"),
        (X86, "%ymm0, %ymm1, %ymm2", "%ymm1, %ymm0, %ymm2"),
        (X86, "%ymm2, (%rsi)", "%xmm2, (%rsi)"),
        (SASS, "R9, R7, RZ", "R9, R9, RZ"),
        (AMDGCN, "v3, v1, v2", "v3, v2, v1"),
    ],
)
def test_a_changed_operand_is_one_changed_line(text, old, new):
    diff = Diff(text, text.replace(old, new))
    assert (diff.added, diff.removed) == (1, 1)
    assert [line for line in str(diff).splitlines() if line.startswith("+") and new in line]


def test_only_the_changed_word_is_marked():
    diff = Diff(MLIR, replaced(MLIR, {"%3": "%9", "%2, %0": "%2, %1"}))
    (pair,) = [pair for pair in diff.pairs if not pair.same]
    old, new = diff.changed_words(pair)
    assert [diff.before.rows[pair.before][slice(*span)] for span in old] == ["%0"]
    assert [diff.after.rows[pair.after][slice(*span)] for span in new] == ["%1"]


def test_text_in_a_string_is_neither_a_name_nor_a_location():
    before = 'tt.print "%1 loc(a)" : %0 : i32\n'
    assert Diff(before, before.replace("%1", "%2"))
    assert Diff(before, before.replace("loc(a)", "loc(b)"))


def random_program(rng, length=60):
    return [(rng.choice(["addi", "subi"]), rng.randrange(n), rng.randrange(n)) for n in range(2, length)]


def printed(program, rng):
    name = [f"%{number}" for number in rng.sample(range(1000), len(program) + 2)]
    body = [f"  {name[n]} = arith.{op} {name[x]}, {name[y]} : i32" for n, (op, x, y) in enumerate(program, 2)]
    return "\n".join([f"func.func @f({name[0]}: i32, {name[1]}: i32) {{", *body, "}"])


@pytest.mark.parametrize("seed", range(40))
def test_one_changed_operand_is_found_under_any_renaming(seed):
    rng = random.Random(seed)
    program = random_program(rng)
    assert not Diff(printed(program, rng), printed(program, rng))
    row = rng.randrange(len(program))
    op, x, y = program[row]
    edited = [*program[:row], (op, (x + 1) % (row + 2), y), *program[row + 1 :]]
    diff = Diff(printed(program, rng), printed(edited, rng))
    assert [pair.after for pair in diff.pairs if not pair.same] == [row + 1]
