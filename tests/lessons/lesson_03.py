"""Lesson 3. What a pass does."""

from tests.lessons.answers import right, wrong

SHOWS = [r'"cse#1"\) +2 in TTIR, 1 in linalg', r"\+ .*math\.sqrt", r"mismatch: out is wrong"]

EXACT = "abs(math.frexp(number)[0]) == 0.5"
POWER = "number > 0 and number.bit_count() == 1"
PLACES = "number.bit_length() - 1"
OTHER_KERNEL = """
@triton.jit
def twins(x, out, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), tl.exp(4 * tl.load(x + tl.arange(0, BLOCK))))

both = explore(twins, expect={"out": np.exp(4 * x)})[(1,)](x, np.zeros_like(x), BLOCK=512)
merged = both.with_pass(double_by_adding, after="symbol-dce")
"""

EXERCISES = [
    [
        right(EXACT, "number > 0 and math.log2(number).is_integer()"),
        wrong(EXACT, "number % 2 == 0", says="Dividing by 6.0"),
        wrong(EXACT, "number == 8", says="division by 0.25 is still there"),
        wrong(EXACT, "1 / number * number == 1", says="Dividing by 3.0"),
        wrong(EXACT, "number != 3", says="Dividing by 6.0"),
        wrong("constant(1 / number, like=value)", "1 / number", says=r"constant\(0.125, like="),
    ],
    [
        right(POWER, "number & (number - 1) == 0", PLACES, "int(np.log2(number))"),
        wrong(PLACES, "8", says="Multiplying by 2 now"),
        wrong(POWER, "number > 0 and number % 2 == 0", says="Multiplying by 12 now"),
        wrong(POWER, "number.bit_count() == 1", says="Multiplying by -4 now"),
        wrong(POWER, "number == 256", says=r"\* 2 is not an arith.shli"),
        wrong(PLACES, "np.log2(number)", says="needs an int, and 8.0 is a float"),
        wrong("number and number > 0 and ", "", says=r"number.bit_count\(\) == 1:\nThe rule was looking at"),
    ],
    [
        right('merged = merged.with_pass("cse", after="double_by_adding")'),
        right('merged = merged.moved(double_by_adding, after="canonicalize#1")'),
        wrong('"inline"', '"cse#1"', says="has 2 math.exp"),
        wrong('"inline"', '"ttir-to-generic"', says="has 2 math.exp"),
        wrong('"inline"', '"llvm-O3"', says="no longer MLIR"),
        wrong(OTHER_KERNEL, says="Let the pass do the work"),
    ],
]
