import pytest

from explorer.ir.listing import listing_of
from explorer.render.highlight import LONGEST_LEXED, python_tokens, tokens_of
from explorer.render.python_names import mentions_in, with_mentions_apart
from tests.explorations import explored


@pytest.mark.parametrize("target", ["cpu", "cuda:90", "hip:gfx942"])
def test_highlighting_changes_no_character(target):
    for text in explored("softmax", target).stages.values():
        listing = listing_of(text, locations=True)
        for line in listing.rows:
            assert "".join(part for _, part in tokens_of(line, listing.language)) == line


@pytest.mark.parametrize(
    ("language", "line", "operation", "value"),
    [
        ("mlir", "%0 = tt.load %p : tensor<8x!tt.ptr<f32>>", "tt.load", "%p"),
        ("mlir", '%0 = "tt.reduce"(%p) <{axis = 0 : i32}> ({', '"tt.reduce"', "%p"),
        ("llvm", "  %3 = getelementptr float, ptr %0, i64 4", "getelementptr", "%0"),
        ("llvm", "  store float %1, ptr %0, align 4", "store", "%1"),
        ("ptx", "\t@%p1 ld.global.v4.b32 { %r1 }, [ %rd1 + 0 ];", "ld.global.v4.b32", "%rd1"),
        ("sass", "   /*0170*/   @!P0 LDG.E R6, desc[UR6][R18.64] ;", "LDG.E", "R18"),
        ("amdgcn", "\ts_load_dwordx2 s[2:3], s[0:1], 0x0", "s_load_dwordx2", "s[2:3]"),
        ("asm", "\tvaddps\t(%rsi,%rax,4), %ymm0, %ymm0", "vaddps", "%rax"),
    ],
)
def test_operations_and_values_are_whole_tokens(language, line, operation, value):
    assert {("op", operation), ("value", value)} <= set(tokens_of(line, language))


def test_a_huge_line_is_kept_whole():
    line = "%0 = arith.constant dense<[" + "1, " * LONGEST_LEXED + "]>"
    assert "".join(part for _, part in tokens_of(line, "mlir")) == line


def test_a_python_string_may_span_lines():
    assert python_tokens('x = """a\nif b"""')[1] == (("string", 'if b"""'),)


def test_a_kernels_variables_and_accesses_are_found_by_column_in_an_indented_function():
    text = '    def f(x, é):\n        y = g("é", x) + tl.load(x)\n        z.y = y\n'
    rows, lines = mentions_in(text, 1), text.split("\n")
    words = [
        [(line[each.start : each.stop], each.defines) for each in row]
        for line, row in zip(lines, rows, strict=True)
    ]
    assert words == [
        [("x", True)],
        [("y", True), ("x", False), ("load", False), ("x", False)],
        [("y", False)],
        [],
    ]
    tokens = with_mentions_apart(python_tokens(text)[1], rows[1])
    assert "".join(part for _, part in tokens) == lines[1]
    assert ("variable", "x") in tokens
